"""The space in which the anchor sets learn, chosen from a sample."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.kernels.encode.packing import keep_first_features
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.model.terms.basis import Basis
from loclin.preprocessing.feature_map import empty_rows
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows
from loclin.settings import Settings
from loclin.training.local.bases import local_basis
from loclin.training.local.relevance import target_groups
from loclin.training.local.start import shared_projection, width_in_use

_BASIS_ROWS = 6000
_NOISE = 0.35  # of the features' deviation


class LocalSpace(NamedTuple):
    basis: Basis
    relevance: np.ndarray  # multiplies each dense feature
    mean_weight: float  # the rates suit weights of mean 1
    shared: np.ndarray  # these two start the projection; see shared_projection
    sizes: np.ndarray
    noise: float  # the deviation of the noise on each dense feature

    @property
    def width(self) -> int:
        return width_in_use(self.shared, self.sizes)

    def apply(self, block: Block) -> Block:
        """An encoded block, as the sets see it."""
        n_projected = len(self.shared) - self.basis.n_dense - self.basis.n_knots
        rows = _features(self.basis, self.relevance, _first_sparse(block.rows, n_projected))
        return Block(rows, block.targets, block.weights / self.mean_weight)


def choose_space(
    dataset: Dataset, sample: Block, evidence: np.ndarray, words: np.ndarray, settings: Settings
) -> LocalSpace:
    encoder, rng = dataset.encoder, np.random.default_rng(settings.seed)
    head = slice_rows(sample, 0, _BASIS_ROWS)
    groups = target_groups(head.targets, is_regression=not encoder.classes)
    free = np.delete(np.arange(encoder.n_dense), dataset.signs[:, 0])  # a blend is not monotone
    dense = head.rows.dense.take(free, axis=1)
    basis, relevance = local_basis(dense, groups, evidence[free], encoder.common_scale, rng)
    basis = _reading(basis, free, encoder.n_dense)
    rows = _features(basis, relevance, head.rows)
    shared, sizes = shared_projection(rows, basis, encoder, settings.effort, rng, relevance, words)
    noise = 0.0
    # Many measurements of one kind, such as pixels, keep their class under a little noise.
    are_alike = basis.reduction.size or (encoder.common_scale and not basis.n_knots)
    if are_alike and basis.n_dense and encoder.classes and not encoder.wide:
        noise = _NOISE * float(rows.dense.std())
    mean_weight = float(dataset.total_weight / dataset.n_rows)
    return LocalSpace(basis, relevance, mean_weight, shared, sizes, noise)


def _reading(basis: Basis, columns: np.ndarray, n_dense: int) -> Basis:
    """Turn a basis of the listed columns into one of whole rows, which ignores the others."""
    if not basis.reduction.size:
        return replace(basis, kept=columns[basis.kept], columns=columns[basis.columns])
    reduction = aligned_zeros(n_dense, basis.n_dense)
    reduction[columns] = basis.reduction
    return replace(basis, reduction=reduction)


def _first_sparse(rows: Rows, count: int) -> Rows:
    """Drop the entries that z does not read, such as rare words, which each set would step over."""
    indices = rows.indices[rows.indptr[0] : rows.indptr[-1]]
    if indices.max(initial=-1) < count:
        return rows
    kept = empty_rows(rows.dense, len(rows.dense), len(indices))  # only written pages take memory
    keep_first_features(rows, count, kept)
    end = kept.indptr[-1]
    return kept._replace(indices=kept.indices[:end], values=kept.values[:end])


def _features(basis: Basis, relevance: np.ndarray, rows: Rows) -> Rows:
    rows = basis.apply(rows)
    if relevance.min(initial=1) < 1:
        rows.dense[:] *= relevance
    return rows
