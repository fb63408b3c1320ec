"""How rows differ from the typical row, and what a linear map makes of each difference."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from loclin.kernels.local.paired_dots import paired_dots
from loclin.kernels.records import Rows
from loclin.model.terms.base import Reference
from loclin.model.terms.basis import Basis, features
from loclin.rows.ragged import slice_ragged, take_ragged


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
        """List the sparse entries, with their features' numbers for columns."""
        dense, indptr, indices, values = rows
        entries = slice(indptr[0], indptr[-1])
        owners = np.repeat(np.arange(len(dense)), np.diff(indptr))
        return cls(owners, dense.shape[1] + indices[entries].astype(np.int64), values[entries])


def numbered(keys: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Return np.unique with its inverse, without a sort where most keys below the limit occur."""
    if limit > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    occurs = np.zeros(limit, bool)
    occurs[keys] = True
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]


class LinearMap:
    """features(row) @ matrix, where each feature comes from the column that `places` gives."""

    def __init__(self, reference: Reference, basis: Basis | None, matrix: np.ndarray) -> None:
        typical, places = reference[:2]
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
        """Return the features that are not typical, each with its difference."""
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
        """Return what each group of changes adds to the result."""
        from scipy.sparse import coo_array

        entries = changes.values, (groups, changes.columns)
        return coo_array(entries, (n_groups, len(self.matrix))).tocsr() @ self.matrix

    def along(self, changes: Coordinates, gradients: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """Return what each change adds to the result, times the gradients of its group."""
        dots = np.empty(len(groups))
        paired_dots(self.matrix, changes.columns, gradients, groups, dots)
        return dots * changes.values

    def squared_lengths(self, changes: Coordinates) -> np.ndarray:
        """Return the squared length of what each change adds, kept just above zero."""
        return np.square(changes.values, dtype=float) * self._squares[changes.columns] + 1e-100

    @cached_property
    def _squares(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.matrix, self.matrix, dtype=float)
