"""Anchor sets in training: the step over a block, and the term that they amount to."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loclin.kernels.local.learn import learn
from loclin.kernels.local.neighbors import search_scratch
from loclin.kernels.local.records import (
    IN_USE,
    NOISE_STARTS,
    NORMAL,
    UNIFORM,
    AnchorSet,
    Rates,
    Workspace,
)
from loclin.kernels.local.step import WEIGHT_SQUARES
from loclin.kernels.losses import LossCode
from loclin.kernels.runtime.alignment import aligned, aligned_zeros
from loclin.kernels.runtime.simd import LANES, padded
from loclin.model.terms.local.term import LocalModels
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows

CHUNK_ROWS = 96  # coded at once, before the anchors move again
_BY_ANCHOR = "anchors", "metric", "weights", "biases", "weight_squares", "anchor_squares"
_NOISE_ROWS = 2048
_MOST_NOISY_CELLS = 2**22  # of the table of noise, and of each thread's noisy copy of a block


class SetStepper(NamedTuple):
    """What is fixed while sets learn. It is small and picklable."""

    loss: LossCode
    rates: Rates
    n_neighbors: int
    used_width: int
    shuffle: bool
    input_noise: float = 0.0  # the deviation of the noise on each dense feature

    def __call__(
        self,
        anchor_set: AnchorSet,
        block: Block,
        multipliers: tuple[float, float],
        seed: Sequence[int],
    ) -> np.ndarray:
        """Learn a block in place, the rates going from multipliers[0] to [1] times their own.

        Returns each row's loss before its update, in the order of learning.
        """
        rng, n_rows = np.random.default_rng(seed), len(block.targets)
        if self.input_noise and n_rows > 1 and block.rows.dense.size > _MOST_NOISY_CELLS:
            (first, last), half = multipliers, n_rows // 2
            middle = (first + last) / 2
            early = self(anchor_set, slice_rows(block, 0, half), (first, middle), (*seed, 1))
            late = self(anchor_set, slice_rows(block, half, n_rows), (middle, last), (*seed, 2))
            return np.concatenate([early, late])
        starts = np.arange(0, n_rows, CHUNK_ROWS)
        if self.shuffle:
            rng.shuffle(starts)
        if self.input_noise:
            dense = block.rows.dense
            table = _input_noise(dense.shape[1], self.input_noise)
            noisy = table.take(rng.integers(len(table), size=n_rows), axis=0)
            block = block._replace(rows=block.rows._replace(dense=np.add(noisy, dense, out=noisy)))
        middles = (np.arange(len(starts), dtype=np.float32) + 0.5) / len(starts)
        losses = np.empty(n_rows, np.float32)
        learn(
            anchor_set,
            *block[:3],
            starts,
            (multipliers[0] + (multipliers[1] - multipliers[0]) * middles).astype(np.float32),
            self.loss,
            Rates(*map(np.float32, self.rates)),  # type: ignore[arg-type]
            int(rng.integers(2**62)),
            workspace(anchor_set.weights.shape, self.n_neighbors, self.used_width),
            losses,
        )
        return losses


def workspace(shape: tuple[int, ...], n_neighbors: int, used_width: int) -> Workspace:
    """Scratch for a set whose weights have this shape."""
    count, n_scores, width = shape
    k = min(n_neighbors, count - 1)
    half_norms, tile, best, best_bits = search_scratch(count, width, k)
    return Workspace(
        z=aligned_zeros(CHUNK_ROWS, width),
        neighbors=np.zeros((CHUNK_ROWS, k), np.int32),
        codes=aligned_zeros(CHUNK_ROWS, padded(k)),
        half_norms=half_norms,
        tile=tile,
        best=best,
        best_bits=best_bits,
        scores=aligned_zeros(padded(n_scores)),
        gradients=aligned_zeros(padded(n_scores)),
        active=np.zeros(n_scores + 1, np.uint32),
        chosen=np.zeros(padded(k + 1), np.uint32),
        lanes=aligned_zeros(WEIGHT_SQUARES + n_scores, padded(k + 1)),
        summands=aligned_zeros(3, padded(k + 1), LANES),
        offset_gradients=aligned_zeros(k + 1, width),
        stepped=np.zeros(CHUNK_ROWS, np.uint32),
        z_gradients=aligned_zeros(CHUNK_ROWS, width),
        z_squares=aligned_zeros(CHUNK_ROWS),
        feature_steps=aligned_zeros(CHUNK_ROWS + 1, LANES),
        noise=_point_noise(width, used_width, padded(k)),
    )


@functools.lru_cache(4)
def _input_noise(n_dense: int, deviation: float) -> np.ndarray:
    n_rows = min(_NOISE_ROWS, _MOST_NOISY_CELLS // n_dense)
    half = deviation * np.random.default_rng(0).standard_normal((n_rows // 2, n_dense), np.float32)
    return np.vstack([half, -half])


@functools.cache
def _point_noise(width: int, used_width: int, n_codes: int) -> np.ndarray:
    rng, length = np.random.default_rng(0), NOISE_STARTS + max(width, n_codes)
    noise = aligned_zeros(3, length)
    noise[NORMAL] = rng.standard_normal(length)
    noise[NORMAL] -= noise[NORMAL].mean()
    noise[IN_USE, :used_width] = used_width**-0.5
    noise[UNIFORM] = (rng.permutation(length) + 0.5) / length
    return noise


def copied(anchor_set: AnchorSet) -> AnchorSet:
    return AnchorSet(*map(aligned, anchor_set))


def with_anchors(anchor_set: AnchorSet, chosen: np.ndarray) -> AnchorSet:
    """A copy that has only the chosen anchors. The last must be the trunk."""
    return AnchorSet._make(
        aligned(array.take(chosen, axis=0) if name in _BY_ANCHOR else array)
        for name, array in zip(AnchorSet._fields, anchor_set, strict=True)
    )


def as_term(sets: Sequence[AnchorSet], n_neighbors: int, share: float = 1.0) -> LocalModels:
    """Copy the sets, with their scores times share.

    Codes sum to 1, so the trunk can be added to every anchor's own model.
    """

    def stacked(name: str) -> np.ndarray:
        return aligned(np.stack([getattr(anchor_set, name)[:-1] for anchor_set in sets]))

    projection = aligned_zeros(len(sets), *sets[0].projection.shape)
    np.stack([anchor_set.projection for anchor_set in sets], out=projection)
    anchors, weights, biases = stacked("anchors"), stacked("weights"), stacked("biases")
    for s, anchor_set in enumerate(sets):
        weights[s] += anchor_set.weights[-1]
        biases[s] += anchor_set.biases[-1] + np.einsum(
            "aj,cj->ac", anchors[s], anchor_set.weights[-1]
        )
    weights *= share
    biases *= share
    return LocalModels(
        projection=projection,
        anchors=anchors,
        metric=stacked("metric"),
        weights=weights,
        biases=biases,
        n_neighbors=min(n_neighbors, anchors.shape[1]),
    )
