"""Splitting the trees' scores among the columns: exact Shapley values against the typical row.

Within a tree, a row differs from the typical one in a set of splits. Its value is the sum, over
the subsets of that set, of what each subset adds beyond its own subsets (the Möbius transform).
The columns of a subset share that equally.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from loclin.kernels.records import Rows
from loclin.kernels.trees.leaves import DEPTH, FACTOR, FEATURE, LEAVES
from loclin.model.terms.base import Attributor, Reference

if TYPE_CHECKING:
    from loclin.model.terms.trees.term import ObliviousTrees

_SHARES_AT_ONCE = 2**21


class TreeShapley(Attributor):
    def __init__(self, trees: ObliviousTrees, reference: Reference) -> None:
        from scipy.sparse import csr_array

        typical, places, self._n_columns, _ = reference
        self._trees, self._typical = trees, trees.leaves(typical)
        factors, n_dense = trees.inputs.factors, typical.dense.shape[1]
        self._typical_levels = factors.levels(typical)
        n_plain = factors.count - len(factors.crosses)
        # A cross counts as a column of its own, after the real ones, until its two share it.
        self._columns = self._n_columns - n_plain + np.arange(factors.count)
        is_level = np.flatnonzero(factors.factor_of >= 0)
        self._columns[factors.factor_of[is_level]] = places[n_dense + is_level]
        origins = trees.inputs.origins[trees.splits]
        by_factor = np.append(self._columns, 0)[origins[..., FACTOR]]
        owners = np.where(origins[..., FEATURE] >= 0, places[origins[..., FEATURE]], by_factor)
        shape = self._n_columns + len(factors.crosses), owners.size
        self._to_owners = csr_array(
            (np.ones(owners.size), (owners.ravel(), np.arange(owners.size))), shape
        )
        values = trees.weights.reshape(len(owners), LEAVES, -1) * float(trees.scale)
        by_difference = np.take_along_axis(
            values, (self._typical ^ np.arange(LEAVES))[..., None], 1
        )
        self._shares = _shapley(by_difference, owners)

    def __call__(self, rows: Rows, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        step = max(1, _SHARES_AT_ONCE // self._trees.splits.size)
        starts = range(0, len(chosen), step)
        parts = [self._split(rows.slice(at, at + step), chosen[at : at + step]) for at in starts]
        values = np.vstack(parts).ravel()
        keys = np.flatnonzero(values)
        return keys, values[keys]

    def scratch(self, n_values: int) -> int:
        return self._n_columns

    def _split(self, rows: Rows, chosen: np.ndarray) -> np.ndarray:
        factors, differences = self._trees.inputs.factors, self._trees.leaves(rows) ^ self._typical
        shares = self._shares[np.arange(len(differences))[:, None], differences, chosen]
        owned = self._to_owners @ shares.swapaxes(1, 2).reshape(-1, len(chosen))
        differs = factors.levels(rows) != self._typical_levels
        for pair, shared in zip(factors.crosses, owned[self._n_columns :], strict=True):
            owned[self._columns[pair]] += (
                shared * differs[pair] / np.maximum(differs[pair].sum(0), 1)
            )
        return owned[: self._n_columns].T


def _shapley(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Turn (trees, subsets, scores) into each split's share (trees, subsets, scores, DEPTH)."""
    members = (np.arange(LEAVES)[:, None] >> np.arange(DEPTH) & 1).astype(bool)
    same = owners[:, :, None] == owners[:, None, :]
    # Each column's equal part goes in equal parts to its splits.
    parts = members / np.maximum(members.astype(np.float32) @ same, 1)
    parts /= np.maximum(parts.sum(axis=2, keepdims=True), 1)
    shares = _over_subsets(values, -1).astype(np.float32)[..., None] * parts[:, :, None].astype(
        np.float32
    )
    return _over_subsets(shares, 1)


def _over_subsets(values: np.ndarray, sign: int) -> np.ndarray:
    """Sum over subsets along axis 1, in place. A sign of -1 gives the inverse transform."""
    for bit in range(DEPTH):
        halves = values.reshape(len(values), LEAVES >> bit + 1, 2, -1)
        halves[:, :, 1] += sign * halves[:, :, 0]
    return values
