"""Low-rank interactions of categories, as in a field-weighted factorisation machine."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from loclin.kernels.interactions.products import add_product_scores
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned, aligned_zeros
from loclin.kernels.runtime.direct import Step, bound
from loclin.kernels.runtime.simd import LANES
from loclin.model.terms.base import Attributor, BlockScorer, Reference, Term
from loclin.model.terms.factors import check_factors, graph_levels, level_places, row_levels
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.factors import Factors

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value
    from loclin.graph.encoded import Encoded

_PAIR_SIZE = 0.5  # at the start


@dataclass(frozen=True, eq=False)
class LowRank(Term):
    """score = Σ_{f<g} pair_weights[f, g] · (embeddings[level_f(x)] × embeddings[level_g(x)])"""

    factors: Factors
    embeddings: np.ndarray  # float32 (sparse features up to the last level, 16)
    pair_weights: np.ndarray  # float32 (scores, factors, factors, 16), symmetric
    kind: Literal["low_rank"] = "low_rank"

    learned = "embeddings", "pair_weights"
    outputs = ("pair_weights",)

    @classmethod
    def untrained(cls, factors: Factors, n_scores: int) -> LowRank:
        shape = n_scores, factors.count, factors.count, LANES
        pairs = np.full(shape, _PAIR_SIZE) * (1 - np.eye(factors.count))[..., None]
        if n_scores > 1:  # what all classes share has no effect, and so no gradient
            pairs *= np.random.default_rng(0).choice([-1, 1], (n_scores, 1, 1, LANES))
        return cls(factors, aligned_zeros(len(factors.factor_of), LANES), aligned(pairs))

    @property
    def n_scores(self) -> int:
        return len(self.pair_weights)

    def scratch(self) -> np.ndarray:
        return aligned_zeros(1 + self.n_scores, self.factors.count, LANES)

    def check(self, n_dense: int, n_sparse: int) -> None:
        factors = self.factors
        check_factors(factors, n_sparse)
        if not (
            self.embeddings.shape == (len(factors.factor_of), LANES)
            and self.pair_weights.shape[1:] == (factors.count, factors.count, LANES)
            and not len(factors.crosses)
        ):
            raise ValueError("the embeddings do not fit the categories")

    def block_scorer(self, most_rows: int) -> BlockScorer:
        arrays = self.embeddings, self.pair_weights, self.scratch()
        return lambda rows, sums: add_product_scores(self.factors.levels(rows), *arrays, sums)

    def row_steps(self, row: Rows, sums: np.ndarray) -> list[Step]:
        levels, steps = row_levels(self.factors, row)
        arrays = self.embeddings, self.pair_weights, self.scratch()
        return [*steps, bound(add_product_scores, levels, *arrays, sums)]

    def attributor(self, reference: Reference) -> Attributor:
        return _PairShapley(self, reference)

    def graph_scores(self, g: Graph, rows: Encoded, encoder: Encoder) -> Value:
        levels = graph_levels(g, rows, self.factors).take(np.arange(self.factors.count))
        vectors = g.Gather(np.pad(self.embeddings, [(0, 1), (0, 0)]), levels)
        gradients = g.Einsum(vectors, self.pair_weights / 2, equation="ngk,cfgk->ncfk")
        return (gradients * vectors.unsqueeze(1)).sum(2, 3)

    @property
    def graph_width(self) -> int:
        return self.pair_weights[:, 0].size


@dataclass(frozen=True)
class _PairShapley(Attributor):
    """In a quadratic, the gradient half way from the typical row gives the Shapley values."""

    term: LowRank
    reference: Reference

    def __call__(self, rows: Rows, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        term = self.term
        levels, typical = (term.factors.levels(each) for each in (rows, self.reference.typical))
        own, usual = (term.embeddings[each] * (each >= 0)[..., None] for each in (levels, typical))
        values = np.zeros(levels.shape)
        for score in np.unique(chosen):
            at = chosen == score
            middle = (own[:, at] + usual) / 2
            gradients = np.einsum("fgk,gik->fik", term.pair_weights[score], middle, optimize=True)
            values[:, at] = np.sum(gradients * (own[:, at] - usual), axis=2)
        factor, row = np.nonzero(values)
        places = level_places(levels, typical, self.reference)[factor, row]
        return row * self.reference.n_columns + places, values[factor, row]

    def scratch(self, n_values: int) -> int:
        return 4 * LANES * self.term.factors.count
