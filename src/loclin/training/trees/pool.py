"""Drawing the rows that boosting learns from, out of all rows, by the size of their gradients.

A row's weight is divided by its chance, so sums over the pool estimate those over all rows. Rare
events and the rows that a pilot model gets wrong are all kept, and easy rows are thinned.
"""

import zlib
from functools import partial
from typing import NamedTuple

import numpy as np

from loclin.backends.threads import partitions
from loclin.dataset.dataset import Dataset
from loclin.losses.losses import Loss
from loclin.model.model import Terms
from loclin.model.terms.base import score
from loclin.model_selection.validation import ValidationSet
from loclin.rows.encoded import Block
from loclin.rows.select import join_rows, slice_rows, take_rows

_FLOOR = 1.0  # added to each row's size, as a fraction of the mean
_ENOUGH_VARIANCE = 1.15  # of a sum of gradients, over what all rows would give
_MOST_SCANNED = 64  # times the pool
_PROBED_ROWS = 100_000


class Pool(NamedTuple):
    rows: Block  # in random order
    inflation: float  # the rows that each stands for, on average
    is_enough: bool  # all rows would tell little more


def draw_pool(
    dataset: Dataset, sample: Block, pilot: Terms, validation: ValidationSet, fewest: int, most: int
) -> Pool:
    """Take as few rows as tell nearly all, judged on a uniform sample, within these bounds."""
    blocks, sizes_of = (
        partitions(dataset),
        partial(_sizes, pilot, validation.loss, validation.prior),
    )
    n_scanned = min(len(blocks), -(-len(blocks) * _MOST_SCANNED * most // dataset.n_rows))
    n_rows = dataset.n_rows * n_scanned / len(blocks)
    sizes = sizes_of(slice_rows(sample, 0, min(_PROBED_ROWS, len(sample.targets)))).astype(float)
    floor = _FLOOR * sizes.mean() + 1e-30
    for factor in np.geomspace(1e-4, 1, 100) / floor:
        chances = np.minimum(factor * (sizes + floor), 1)
        is_enough = np.sum(sizes**2 / chances) <= _ENOUGH_VARIANCE * np.sum(sizes**2)
        if (count := n_rows * chances.mean()) > 0.9 * most or (is_enough and count >= fewest):
            break
    order = np.arange(n_scanned) * len(blocks) // n_scanned
    seed = dataset.settings.seed
    drawn = blocks.map(partial(_drawn, sizes_of, floor, factor, seed))
    rows = join_rows(list(drawn.stream(order.tolist())))
    if dataset.starts is not None:
        rows = take_rows(rows, np.random.default_rng(seed).permutation(len(rows.targets)))
    return Pool(rows, n_rows / len(rows.targets), is_enough and n_scanned == len(blocks))


def _sizes(pilot: Terms, loss: Loss, prior: np.ndarray, block: Block) -> np.ndarray:
    """Early trees start from the prior and late ones from the pilot, so both gradients count."""
    scores = np.ascontiguousarray(score(pilot, block.rows).T)
    both = scores, np.broadcast_to(prior[:, None], scores.shape)
    gradients = (loss.derivatives(each, block.targets, block.weights)[0] for each in both)
    return np.abs(np.vstack(list(gradients))).sum(axis=0)


def _drawn(
    sizes_of: partial[np.ndarray], floor: float, factor: float, seed: int, block: Block
) -> Block:
    chances = np.minimum(factor * (sizes_of(block) + floor), 1) * (block.weights > 0)
    rng = np.random.default_rng([seed, zlib.crc32(block.targets.tobytes())])
    block = take_rows(block, kept := np.flatnonzero(rng.random(len(chances)) < chances))
    return block._replace(weights=(block.weights / chances[kept]).astype(np.float32))
