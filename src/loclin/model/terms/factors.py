"""Factors' levels on the other paths of a term: checks, one row, explanations and ONNX."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from loclin.kernels.records import Rows
from loclin.kernels.runtime.direct import Step, bound
from loclin.kernels.trees.leaves import find_levels
from loclin.model.terms.base import Reference, all_within
from loclin.preprocessing.factors import Factors

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value
    from loclin.graph.encoded import Encoded


def check_factors(factors: Factors, n_sparse: int) -> None:
    arrays = factors.factor_of, factors.pairs, factors.crosses
    if not (
        [array.shape[1:] for array in arrays] == [(), (), (2,)]
        and all(array.dtype == np.int64 and array.ndim for array in arrays)
        and len(factors.factor_of) <= n_sparse
        and all_within(factors.factor_of, -1, n_sparse)
        and all_within(factors.crosses, 0, factors.count - len(factors.crosses))
    ):
        raise ValueError("a term's categories do not fit the columns")


def row_levels(factors: Factors, row: Rows) -> tuple[np.ndarray, list[Step]]:
    """Return an array (factors, 1), and the calls that fill it from what is then in `row`."""
    levels = np.empty((factors.count, 1), np.int32)
    lookups = factors.factor_of, factors.crosses, factors.pair_table
    return levels, [bound(find_levels, row, *lookups, levels)] if factors.count else []


def level_places(levels: np.ndarray, typical: np.ndarray, reference: Reference) -> np.ndarray:
    """Return the column that makes each level differ from the typical one, if it does.

    In one-hot input each level is a column of its own, so it is the row's if it has one.
    """
    n_dense = reference.typical.dense.shape[1]
    return reference.places[n_dense + np.where(levels >= 0, levels, typical)]


def graph_levels(g: Graph, rows: Encoded, factors: Factors) -> Value:
    """Return int64 (rows, factors + 1), as `Factors.levels` does. The last column is all -1."""
    n_known, n_plain = len(factors.factor_of), factors.count - len(factors.crosses)
    known = np.flatnonzero(factors.factor_of >= 0)
    if not len(known):
        return g.Pad(rows.numbers.take(np.zeros(0, np.int64)).cast(np.int64), [0, 0, 0, 1], -1)
    if rows.levels and rows.slot_of[known].min() >= 0:
        slots = np.zeros(n_plain, np.int64)
        slots[factors.factor_of[known]] = rows.slot_of[known]
        levels = rows.levels.take(slots)
        levels = g.Where(levels < n_known, levels, -1)  # online learning adds categories
    else:
        own = (np.flatnonzero(factors.factor_of == factor) for factor in range(n_plain))
        levels = g.join([_one_hot_level(g, rows, features) for features in own])
    parts = [levels]
    if len(factors.crosses):
        pairs = levels.take(factors.crosses[:, 0]) * 2**32 + levels.take(factors.crosses[:, 1])
        numbered = {pair: at for at, pair in enumerate(factors.pairs.tolist(), n_known)}
        parts.append(g.look_up(pairs, numbered, -1))
    return g.Pad(g.join(parts), [0, 0, 0, 1], -1)


def _one_hot_level(g: Graph, rows: Encoded, features: np.ndarray) -> Value:
    places = np.searchsorted(rows.sparse_numbers, features) - len(rows.sparse_numbers)
    return g.ReduceMax(g.Where(rows.numbers.take(places).equals(0.0), -1, features), [1])
