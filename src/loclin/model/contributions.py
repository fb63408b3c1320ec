"""Splitting scores among the columns.

With a row's codes held fixed, the model is a sum of one term a column: the row's local linear
model. A column's contribution is its term for the row, less its term for the typical row. The
baseline is the rest: what the same local model gives the typical row.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loclin.data.encoder import Encoder
from loclin.kernels.records import Rows
from loclin.model.expansion import Basis, Expansion, features
from loclin.model.landscape import assumed_landscape
from loclin.model.model import Model
from loclin.model.scoring import locate

_CELLS_AT_ONCE = 2**19  # bounds the intermediate arrays, and keeps them in the cache


class Entries(NamedTuple):
    """Numbers that each belong to a row and to an input column."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def joined(cls, parts: list["Entries"]) -> "Entries":
        nothing = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))


class Split(NamedTuple):
    """What made the scores of some rows."""

    contributions: Entries  # to the raw scores; in order of row and column, without zeros
    wild: Entries  # the cells far beyond the training rows' range, in encoded units
    distances: np.ndarray  # (rows,) to the nearest anchors; few training rows come near 1
    neighbors: np.ndarray  # (rows, sets, neighbours)
    codes: np.ndarray  # of the same shape


class Splitter:
    def __init__(self, model: Model) -> None:
        encoder, parameters = model.encoder, model.parameters
        self.model, self.landscape = model, model.landscape or assumed_landscape(encoder)
        expansion = model.expansion or Expansion()
        self._basis = expansion.for_local
        self._n_sets = len(parameters.anchors) if model.n_anchors else 0
        projection = parameters.projection
        if not projection.shape[1]:  # then z is the dense features
            n_dense = self._basis.n_dense if self._basis else encoder.n_dense
            identity = np.eye(n_dense, projection.shape[2], dtype=np.float32)
            projection = np.stack([identity] * len(projection))
        self._global = _Term(encoder, expansion.for_global, parameters.linear[0])
        self._local = _Term(encoder, self._basis, np.hstack(list(projection)))
        a_row = parameters.anchors.shape[2] * model.n_neighbors + 4 * encoder.n_dense
        self.rows_at_once = max(1, _CELLS_AT_ONCE // (a_row + encoder.n_scores + 64))

    def __call__(self, rows: Rows, chosen: np.ndarray) -> Split:
        """Split score number chosen[i] of each row i."""
        model, parameters, reach = self.model, self.model.parameters, self.landscape.reach
        shape = len(chosen), self._n_sets, model.n_neighbors
        neighbors, codes = np.empty(shape, np.int32), np.empty(shape, np.float32)
        slopes, distances = [], np.zeros(len(chosen))
        local = features(self._basis, rows)
        for s in range(self._n_sets):
            z, near, code = locate(parameters, s, local, model.n_neighbors, model.settings.coding)
            neighbors[:, s], codes[:, s] = near, code
            weights = parameters.weights[s][near, chosen[:, None]]
            slopes.append(np.einsum("ik,ikj->ij", code, weights, dtype=float) / self._n_sets)
            if s < len(reach):
                offsets = np.subtract(z, parameters.anchors[s][near[:, 0]], dtype=float)
                distances += np.linalg.norm(offsets, axis=1) / reach[s] / len(reach)

        typical = self.landscape.typical_rows(len(chosen))
        one_hot = np.equal.outer(chosen, np.arange(model.encoder.n_scores)).astype(float)
        parts = list(self._global.changes(typical, rows, one_hot))
        if slopes:
            parts += self._local.changes(typical, rows, np.hstack(slopes))
        return Split(_summed(parts), self._wild(rows), distances, neighbors, codes)

    def _wild(self, rows: Rows) -> Entries:
        """Distances in z miss these, since it clamps long tails and drops some directions."""
        encoder, (low, high) = self.model.encoder, self.landscape.bounds
        at, dense = np.nonzero((rows.dense < low) | (rows.dense > high))
        owners, sparse, values = _sparse_cells(rows)
        large = (np.abs(values) > self.landscape.sparse_bound) & (encoder.keys[sparse] >= 0)
        return Entries(
            np.append(at, owners[large]),
            encoder.feature_columns[np.append(dense, sparse[large])],
            np.append(rows.dense[at, dense], values[large]),
        )


class _Term:
    """A part of the score: features(row) @ matrix, times slopes that are the row's own."""

    def __init__(self, encoder: Encoder, basis: Basis | None, matrix: np.ndarray) -> None:
        n_dense, self._columns = encoder.n_dense, encoder.feature_columns
        if basis and basis.reduction.size and len(matrix):
            # The reduction is linear in the columns, so it folds into the matrix.
            reduced, rest = np.split(matrix, [basis.n_dense])
            matrix = np.vstack([basis.reduction[:, : len(reduced)].astype(float) @ reduced, rest])
            kept, centers = np.arange(n_dense), np.zeros(n_dense, np.float32)
            basis = replace(basis, kept=kept, centers=centers, reduction=Basis().reduction)
        if basis:
            knots = np.repeat(basis.columns, np.diff(basis.starts))
            own = np.arange(n_dense, len(self._columns))
            self._columns = self._columns[np.concatenate([basis.kept, knots, own])]
        self._basis, self._matrix = basis, matrix

    def changes(self, before: Rows, after: Rows, slopes: np.ndarray) -> Iterator[Entries]:
        """What each feature adds on the way from one row to the other."""
        matrix = self._matrix
        if not len(matrix):
            return
        before, after = features(self._basis, before), features(self._basis, after)
        moves = np.subtract(after.dense, before.dense, dtype=float)[:, : len(matrix)]
        at, dense = np.nonzero(moves)
        effects = slopes @ matrix[: moves.shape[1]].T
        yield Entries(at, self._columns[dense], (moves * effects)[at, dense])

        owners, sparse, values = _sparse_cells(before)
        at, sparse, sizes = _summed([_sparse_cells(after), Entries(owners, sparse, -values)])
        weighed = np.flatnonzero(sparse < len(matrix))
        step = max(1, _CELLS_AT_ONCE // matrix.shape[1])
        for start in range(0, len(weighed), step):
            some = weighed[start : start + step]
            effects = np.einsum("ij,ij->i", slopes[at[some]], matrix[sparse[some]])
            yield Entries(at[some], self._columns[sparse[some]], sizes[some] * effects)


def _sparse_cells(rows: Rows) -> Entries:
    """With features' numbers for columns."""
    dense, indptr, indices, values = rows
    cells = slice(indptr[0], indptr[-1])
    owners = np.repeat(np.arange(len(dense)), np.diff(indptr))
    return Entries(owners, dense.shape[1] + indices[cells].astype(np.int64), values[cells])


def _summed(parts: list[Entries]) -> Entries:
    """One entry for each row and column whose entries do not cancel."""
    rows, columns, values = Entries.joined(parts)
    order = np.lexsort((columns, rows))
    rows, columns = rows[order], columns[order]
    firsts = np.flatnonzero(np.diff(rows, prepend=-1) | np.diff(columns, prepend=-1))
    sums = np.add.reduceat(values[order], firsts)
    kept = firsts[sums != 0]
    return Entries(rows[kept], columns[kept], sums[sums != 0])
