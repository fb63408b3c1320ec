"""Splitting scores among the columns, against the typical row.

Tables aside (see tables.py), each feature comes from one column. So changing a column from its
typical value to the row's adds a fixed amount to the global term, and moves z by a fixed step.
What the step is worth is measured in one of two ways:

- By the slopes of the row's own local linear model. This is exact for that model, but leaves in
  its baseline whatever the columns do by choosing the anchors.
- By taking the steps one after another from the typical row, scoring after each, and averaging
  over a few orders. This estimates the Shapley values, and leaves the typical row's score.
  A row of many columns takes several in one step. They share its gain by the slopes half way
  along it, and what those leave by their squared lengths.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loclin.explain.tables import TableSplitter
from loclin.kernels.local.forward import points
from loclin.kernels.local.paired_dots import paired_dots
from loclin.kernels.records import Parameters, Rows
from loclin.model.expansion import Basis, Expansion, features
from loclin.model.model import Model
from loclin.model.scores import locate, score
from loclin.rows.ragged import slice_ragged, take_ragged

MANY_COLUMNS = 64  # a walk has at most so many steps, and with more columns only one order
_ORDERS = 4  # each is also walked backward, which shares an interaction of two columns evenly
_CELLS_AT_ONCE = 2**21


class Coordinates(NamedTuple):
    """Numbers that each belong to a row and to a column."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def joined(cls, parts: list["Coordinates"]) -> "Coordinates":
        nothing = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32)
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    @classmethod
    def of_dense(cls, values: np.ndarray, wanted: np.ndarray) -> "Coordinates":
        rows, columns = np.nonzero(wanted)
        return cls(rows, columns, values[wanted])

    @classmethod
    def of_sparse(cls, rows: Rows) -> "Coordinates":
        """The sparse cells, with their features' numbers for columns."""
        dense, indptr, indices, values = rows
        cells = slice(indptr[0], indptr[-1])
        owners = np.repeat(np.arange(len(dense)), np.diff(indptr))
        return cls(owners, dense.shape[1] + indices[cells].astype(np.int64), values[cells])


class Splitter:
    def __init__(self, model: Model, local: bool) -> None:
        encoder, parameters = model.encoder, model.parameters
        self._model, self._typical = model, model.known_summary.typical_row
        self.columns, places = np.unique(encoder.feature_columns, return_inverse=True)
        expansion = model.expansion or Expansion()
        self._basis, projection = expansion.for_local, parameters.projection
        if not projection.shape[1]:  # then z is the dense features
            n_dense = self._basis.n_dense if self._basis else encoder.n_dense
            identity = np.eye(n_dense, projection.shape[2], dtype=np.float32)
            projection = np.stack([identity] * len(projection))
        basis, linear, self._tables = expansion.for_global, parameters.linear[0], None
        if basis and basis.tables:
            first = basis.n_dense + basis.n_knots
            before, cells, after = np.split(linear, [first, first + basis.tables.n_cells])
            self._tables = TableSplitter(basis.tables, cells, places, self._typical)
            basis, linear = replace(basis, tables=None), np.vstack([before, after])
        self._to_score = _Map(places, self._typical, basis, linear)
        self._to_z = _Map(places, self._typical, self._basis, np.hstack(list(projection)))
        self._worth = self._by_slopes if local else self._by_walks
        rng, count = np.random.default_rng(0), len(self.columns)
        n_orders = _ORDERS if count <= MANY_COLUMNS else 1
        self._ranks = [rng.permutation(count) for _ in range(n_orders)]

    def __call__(self, rows: Rows, chosen: np.ndarray) -> Coordinates:
        """Split raw score number chosen[i] of each row i. In order of row and input column."""
        parameters = self._model.parameters
        n_sets, _, n_scores, width = parameters.weights.shape
        cells = (rows.dense.size + rows.indptr[-1] - rows.indptr[0]) // max(len(chosen), 1)
        size = 16 * cells + min(cells + 16, MANY_COLUMNS) * (2 * n_sets * width + n_scores)
        step = max(1, _CELLS_AT_ONCE // (size + len(self.columns) * bool(self._tables)))
        parts = []
        for start in range(0, len(chosen), step):
            keys, values = self._split(
                rows.slice(start, start + step), chosen[start : start + step]
            )
            at, places = np.divmod(keys[values != 0], len(self.columns))
            parts.append(Coordinates(start + at, self.columns[places], values[values != 0]))
        at, columns, values = Coordinates.joined(parts)
        return Coordinates(at, columns, values.astype(float, copy=False))

    def _split(self, rows: Rows, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A key is a row's number times the number of columns, plus a column's place."""
        count, to_score = len(self.columns), self._to_score
        at, feature, sizes = to_score.changes(rows)
        keys = [at * count + to_score.places[feature]]
        values = [sizes.astype(float) * to_score.matrix[feature, chosen[at]]]
        if self._tables:
            by_tables = self._tables(rows, chosen).ravel()
            keys.append(np.flatnonzero(by_tables))
            values.append(by_tables[keys[-1]])
        if self._model.n_anchors and len((changes := self._to_z.changes(rows)).rows):
            keys.append(changes.rows * count + self._to_z.places[changes.columns])
            worth = self._worth(features(self._basis, rows), chosen, changes, keys[-1])
            values.append(worth / len(self._model.parameters.anchors))
        distinct, numbers = _numbered(np.concatenate(keys), len(chosen) * count)
        return distinct, np.bincount(numbers, np.concatenate(values), len(distinct))

    # These two give each change its worth, summed over the sets.

    def _by_slopes(
        self, rows: Rows, chosen: np.ndarray, changes: Coordinates, keys: np.ndarray
    ) -> np.ndarray:
        z = np.hstack([points(each, rows) for each in self._model.parameters.projection])
        return self._to_z.along(changes, self._slopes(z, chosen), changes.rows)

    def _by_walks(
        self, rows: Rows, chosen: np.ndarray, changes: Coordinates, keys: np.ndarray
    ) -> np.ndarray:
        projections, count = self._model.parameters.projection, len(self.columns)
        origin, ends = (
            np.hstack([points(projection, each) for projection in projections])
            for each in (features(self._basis, self._typical), rows)
        )
        cells, cell_of = _numbered(keys, len(chosen) * count)
        lengths = self._to_z.squared_lengths(changes)
        worth = np.zeros(len(keys))
        for ranks in self._ranks:
            at, step_of = _steps(*np.divmod(cells, count), ranks)
            step_of = step_of[cell_of]
            steps = self._to_z.summed(changes, step_of, len(at))
            gains, z = self._walk(origin, ends, chosen, at, steps)
            back_gains, back_z = self._walk(origin, ends, chosen, at[::-1], steps[::-1])
            gains = (gains + back_gains[::-1]) / 2
            if len(at) < len(cells):  # some steps have several columns
                middles = z - steps / 2, back_z[::-1] - steps / 2
                slopes = np.mean([self._slopes(each, chosen[at]) for each in middles], axis=0)
                by_slopes = self._to_z.along(changes, slopes, step_of)
                gains -= np.bincount(step_of, by_slopes)
                worth += by_slopes
            worth += lengths * (gains / np.bincount(step_of, lengths))[step_of]
        return worth / len(self._ranks)

    def _walk(
        self,
        origin: np.ndarray,
        ends: np.ndarray,
        chosen: np.ndarray,
        at: np.ndarray,
        steps: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """What each step gains, and the point after it. A row's steps follow one another."""
        is_first, is_last = np.diff(at, prepend=-1) != 0, np.diff(at, append=-1) != 0
        walked = np.zeros((len(at) + 1, steps.shape[1]))
        np.cumsum(steps, 0, float, walked[1:])
        firsts = np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
        z = (walked[1:] - walked[firsts] + origin).astype(np.float32)
        z[is_last] = ends[at[is_last]]  # to the bit, or a tie of anchors might fall the other way
        after = self._local_scores(z)[np.arange(len(at)), chosen[at]]
        at_origin = self._local_scores(origin)[0, chosen[at]]
        return after - np.where(is_first, at_origin, np.roll(after, 1)), z

    def _slopes(self, z: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Of the local linear models at these points, with the sets side by side."""
        model, slopes = self._model, []
        for alone, rows in self._by_set(z):
            _, near, codes = locate(alone, 0, rows, model.n_neighbors, model.settings.coding)
            weights = alone.weights[0][near, chosen[:, None]]
            slopes.append(np.matmul(codes[:, None], weights)[:, 0])
        return np.hstack(slopes)

    def _local_scores(self, z: np.ndarray) -> np.ndarray:
        """Summed over the sets."""
        k, coding = self._model.n_neighbors, self._model.settings.coding
        return np.sum([score(*each, k, coding) for each in self._by_set(z)], axis=0, dtype=float)

    def _by_set(self, z: np.ndarray) -> Iterator[tuple[Parameters, Rows]]:
        """Each set as a model of its own, whose rows are its part of the points."""
        linear, intercept, projection, *by_set = self._model.parameters
        no_cells = np.zeros(len(z) + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)
        for s, part in enumerate(np.hsplit(z, len(projection))):
            of_set = (array[s : s + 1] for array in by_set)
            alone = Parameters(linear[:, :0], 0 * intercept, projection[:1, :0], *of_set)
            yield alone, Rows(np.ascontiguousarray(part, np.float32), *no_cells)


def _numbered(keys: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """As np.unique with its inverse, but with no sort where most keys below the limit occur."""
    if limit > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    occurs = np.zeros(limit, bool)
    occurs[keys] = True
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]


def _steps(at: np.ndarray, columns: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each step's row, and each cell's step. Cells come by row, and go in their columns' order."""
    counts = np.bincount(at)
    n_steps = np.minimum(counts, MANY_COLUMNS)
    turns = _numbered(at * len(ranks) + ranks[columns], len(counts) * len(ranks))[1]
    turns -= (np.cumsum(counts) - counts)[at]
    step_of = (np.cumsum(n_steps) - n_steps)[at] + turns * n_steps[at] // counts[at]
    return np.repeat(np.arange(len(counts)), n_steps), step_of


class _Map:
    """features(row) @ matrix, where each feature comes from the column that `places` gives."""

    def __init__(
        self, places: np.ndarray, typical: Rows, basis: Basis | None, matrix: np.ndarray
    ) -> None:
        n_dense = typical.dense.shape[1]
        if basis and basis.reduction.size and len(matrix):
            # The reduction is linear in the columns, so it folds into the matrix.
            reduced, rest = np.split(matrix, [basis.n_dense])
            matrix = np.vstack([basis.reduction[:, : len(reduced)] @ reduced, rest])
            kept, centers = np.arange(n_dense), np.zeros(n_dense, np.float32)
            basis = replace(basis, kept=kept, centers=centers, reduction=Basis().reduction)
        if basis:
            knots = np.repeat(basis.columns, np.diff(basis.starts))
            places = np.concatenate([places[basis.kept], places[knots], places[n_dense:]])
        self.places, self._basis, self.matrix = places, basis, np.ascontiguousarray(matrix)
        self._typical = features(basis, typical)

    def changes(self, rows: Rows) -> Coordinates:
        """By how much the features that are not typical differ. Its columns are features."""
        from scipy.sparse import csr_array

        rows, typical = features(self._basis, rows), self._typical
        moves = rows.dense - typical.dense
        shape = len(moves), len(self.places) - moves.shape[1]
        own, copies = (
            csr_array(ragged[::-1], shape)
            for ragged in (
                slice_ragged(rows[1:], 0, len(moves)),
                take_ragged(typical[1:], np.zeros(len(moves), np.int64)),
            )
        )
        left = own - copies
        sparse = Coordinates.of_sparse(Rows(moves, left.indptr, left.indices, left.data))
        changes = Coordinates.joined([Coordinates.of_dense(moves, moves != 0), sparse])
        is_used = changes.columns < len(self.matrix)
        return changes if is_used.all() else Coordinates(*(part[is_used] for part in changes))

    def summed(self, changes: Coordinates, groups: np.ndarray, n_groups: int) -> np.ndarray:
        """What each group of changes adds to the result."""
        from scipy.sparse import coo_array

        cells = changes.values, (groups, changes.columns)
        return coo_array(cells, (n_groups, len(self.matrix))).tocsr() @ self.matrix

    def along(self, changes: Coordinates, slopes: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """What each change adds to the result, times the slopes of its group."""
        dots = np.empty(len(groups))
        paired_dots(self.matrix, changes.columns, slopes, groups, dots)
        return dots * changes.values

    def squared_lengths(self, changes: Coordinates) -> np.ndarray:
        """Of what each change adds to the result. None is quite zero."""
        return np.square(changes.values, dtype=float) * self._squares[changes.columns] + 1e-100

    @cached_property
    def _squares(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.matrix, self.matrix, dtype=float)
