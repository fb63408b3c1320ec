"""Oblivious trees: all nodes of a level share one split, so six comparisons find a row's leaf."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from loclin.kernels.records import Rows
from loclin.kernels.runtime.direct import Step, bound
from loclin.kernels.trees.leaves import (
    DEPTH,
    LEAVES,
    add_leaf_scores,
    add_row_leaf_scores,
    find_leaves,
)
from loclin.model.terms.base import Attributor, BlockScorer, LookupTerm, Reference, all_within
from loclin.model.terms.trees.graph import graph_leaves
from loclin.model.terms.trees.inputs import SplitInputs
from loclin.model.terms.trees.shapley import TreeShapley
from loclin.preprocessing.encoder import Encoder

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value
    from loclin.graph.encoded import Encoded

_ROWS_AT_ONCE = 256  # so that their inputs and scores stay in the nearest cache


@dataclass(frozen=True, eq=False)
class ObliviousTrees(LookupTerm):
    """score = Σ_t weights[t × LEAVES + leaf_t(x)] / √trees"""

    inputs: SplitInputs
    splits: np.ndarray  # int64 (trees, DEPTH): the input that each level compares
    thresholds: np.ndarray  # float32 (trees, DEPTH)
    weights: np.ndarray  # float32 (trees × LEAVES, scores)
    kind: Literal["trees"] = "trees"

    @property
    def scale(self) -> np.float32:
        """A leaf's value as a feature, with which all of a row's leaves learn as one feature."""
        return np.float32(len(self.splits) ** -0.5)

    def leaves(self, rows: Rows) -> np.ndarray:
        """Return each row's leaf of each tree, uint8 (trees, rows)."""
        leaves = np.empty((len(self.splits), len(rows.dense)), np.uint8)
        find_leaves(self.inputs.values(rows), self.splits, self.thresholds, leaves)
        return leaves

    def look_up(self, rows: Rows) -> tuple[np.ndarray, int, np.float32]:
        return self.leaves(rows), LEAVES, self.scale

    def check(self, n_dense: int, n_sparse: int) -> None:
        self.inputs.check(n_dense, n_sparse)
        if not (
            (self.splits.dtype, self.thresholds.dtype) == (np.int64, np.float32)
            and self.splits.shape[1:] == (DEPTH,)
            and self.thresholds.shape == self.splits.shape != (0, DEPTH)
            and all_within(self.splits, 0, len(self.inputs.origins))
            and self.weights.shape[:-1] == (len(self.splits) * LEAVES,)
        ):
            raise ValueError("the trees' arrays do not fit together")

    def block_scorer(self, most_rows: int) -> BlockScorer:
        def add_scores(rows: Rows, sums: np.ndarray) -> None:
            for start in range(0, len(sums), _ROWS_AT_ONCE):
                stop = start + _ROWS_AT_ONCE
                leaves = self.leaves(rows.slice(start, stop))
                add_leaf_scores(leaves, self.scale, self.weights, sums[start:stop])

        return add_scores

    def row_steps(self, row: Rows, sums: np.ndarray) -> list[Step]:
        values, steps = self.inputs.row_values(row)
        splits = self.splits.astype(np.uint32).ravel(), self.thresholds.flatten()
        scored = self.scale, self.weights, np.empty(len(self.splits), np.uint32), sums[0]
        return [*steps, bound(add_row_leaf_scores, values.ravel(), *splits, *scored)]

    def attributor(self, reference: Reference) -> Attributor:
        return TreeShapley(self, reference)

    def graph_scores(self, g: Graph, rows: Encoded, encoder: Encoder) -> Value:
        leaves = graph_leaves(g, rows, encoder.n_dense, self)
        return g.Gather(self.weights * self.scale, leaves).sum(1)

    @property
    def graph_width(self) -> int:
        return self.splits.size * self.n_scores
