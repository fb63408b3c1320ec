"""Crosses: a weight for each recurring combination of some columns' values."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from loclin.columns.keys import table_of
from loclin.kernels.interactions.crosses import (
    FARTHEST,
    RESOLUTION,
    add_key_scores,
    fill_keys,
    find_keys,
)
from loclin.kernels.records import Rows
from loclin.kernels.runtime.direct import Step, bound
from loclin.model.terms.base import Attributor, BlockScorer, LookupTerm, Reference, all_within
from loclin.model.terms.factors import check_factors, graph_levels, level_places, row_levels
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.factors import Factors

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value
    from loclin.graph.encoded import Encoded


@dataclass(frozen=True, eq=False)
class Crosses(LookupTerm):
    """score = Σ_c weights[the place in `keys` of cross c's key for x], over the keys that are there

    A cross's members are factors, or after them dense features. See `fill_keys` for its key.
    """

    factors: Factors
    members: np.ndarray  # int64 (crosses, order)
    multipliers: np.ndarray  # int64, likewise; 0 where a cross has fewer members
    keys: np.ndarray  # int64
    weights: np.ndarray  # float32 (keys, scores)
    kind: Literal["crosses"] = "crosses"

    @classmethod
    def of(cls, factors: Factors, crosses: list[tuple[int, ...]], n_scores: int) -> Crosses:
        """Make the term for these members, with no keys yet."""
        members, multipliers = np.zeros((2, len(crosses), max(map(len, crosses))), np.int64)
        for at, cross in enumerate(crosses):
            members[at, : len(cross)] = cross
            multipliers[at, : len(cross)] = (
                np.random.default_rng(cross).integers(2**63, size=len(cross)) | 1
            )
        no_weights = np.zeros((0, n_scores), np.float32)
        return cls(factors, members, multipliers, np.zeros(0, np.int64), no_weights)

    @cached_property
    def _table(self) -> np.ndarray:
        return table_of(self.keys)

    def keys_of(self, rows: Rows) -> np.ndarray:
        """Return each row's keys, int64 (crosses, rows)."""
        keys = np.empty((len(self.members), len(rows.dense)), np.int64)
        fill_keys(self.factors.levels(rows), rows.dense, self.members, self.multipliers, keys)
        return keys

    def look_up(self, rows: Rows) -> tuple[np.ndarray, int, np.float32]:
        keys = self.keys_of(rows)
        find_keys(keys, self._table, found := np.empty(keys.shape, np.int32))
        return found, 0, np.float32(1)

    def check(self, n_dense: int, n_sparse: int) -> None:
        check_factors(self.factors, n_sparse)
        if not (
            self.members.dtype == self.multipliers.dtype == self.keys.dtype == np.int64
            and (self.members.ndim, self.keys.ndim, len(self.factors.crosses)) == (2, 1, 0)
            and self.members.shape == self.multipliers.shape
            and all_within(self.members, 0, self.factors.count + n_dense)
            and self.weights.shape[:-1] == self.keys.shape
        ):
            raise ValueError("the crosses do not fit the columns")

    def block_scorer(self, most_rows: int) -> BlockScorer:
        return lambda rows, sums: add_key_scores(self.look_up(rows)[0], self.weights, sums)

    def row_steps(self, row: Rows, sums: np.ndarray) -> list[Step]:
        (levels, steps), shape = row_levels(self.factors, row), (len(self.members), 1)
        keys, found = np.empty(shape, np.int64), np.empty(shape, np.int32)
        return [
            *steps,
            bound(fill_keys, levels, row.dense, self.members, self.multipliers, keys),
            bound(find_keys, keys, self._table, found),
            bound(add_key_scores, found, self.weights, sums),
        ]

    def attributor(self, reference: Reference) -> Attributor:
        return _EqualShares(self, reference)

    def graph_scores(self, g: Graph, rows: Encoded, encoder: Encoder) -> Value:
        levels = graph_levels(g, rows, self.factors).take(np.arange(self.factors.count))
        numbers = g.Clip(rows.numbers.take(np.arange(encoder.n_dense)), -FARTHEST, FARTHEST)
        values = g.join([levels, (numbers * RESOLUTION).cast(np.int64)]) + 2
        parts = zip(self.members.T, self.multipliers.T, strict=True)
        # ReduceSum goes through floats, which would not wrap round.
        first, *others = (values.take(members) * multipliers for members, multipliers in parts)
        numbered = {key: at for at, key in enumerate(self.keys.tolist())}
        found = g.look_up(sum(others, first), numbered, -1)
        return g.Gather(np.pad(self.weights, [(0, 1), (0, 0)]), found).sum(1)

    @property
    def graph_width(self) -> int:
        return len(self.members) * self.n_scores


@dataclass(frozen=True)
class _EqualShares(Attributor):
    """A cross's change is shared by those of its members that differ from the typical row."""

    term: Crosses
    reference: Reference

    def __call__(self, rows: Rows, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        term, (typical, places, n_columns, _) = self.term, self.reference
        own, usual = (term.look_up(each)[0] for each in (rows, typical))
        changes = term.weights[own, chosen] * (own >= 0) - term.weights[usual, chosen] * (
            usual >= 0
        )
        levels, typical_levels = term.factors.levels(rows), term.factors.levels(typical)
        differs = np.vstack([levels != typical_levels, (rows.dense != typical.dense).T])
        of_dense = np.broadcast_to(places[: rows.dense.shape[1], None], rows.dense.T.shape)
        places = np.vstack([level_places(levels, typical_levels, self.reference), of_dense])
        differs = differs[term.members] & (term.multipliers != 0)[..., None]
        cross, member, row = np.nonzero(differs & (changes != 0)[:, None])
        values = changes[cross, row] / differs.sum(axis=1)[cross, row]
        return row * n_columns + places[term.members[cross, member], row], values

    def scratch(self, n_values: int) -> int:
        return 4 * self.term.members.size + n_values
