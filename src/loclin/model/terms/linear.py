"""The linear term, which every model has, as it holds the intercept."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from loclin.kernels.local.forward import add_linear_scores
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned
from loclin.kernels.runtime.direct import Step, bound
from loclin.model.terms.base import Attributor, BlockScorer, Reference, Term
from loclin.model.terms.basis import Basis, feature_counts, features, row_features
from loclin.model.terms.basis_graph import weighted
from loclin.model.terms.changes import LinearMap
from loclin.preprocessing.encoder import Encoder

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value
    from loclin.graph.encoded import Encoded


@dataclass(frozen=True, eq=False)
class Linear(Term):
    """score = features(x) @ weights + intercept"""

    weights: np.ndarray  # float32 (features, scores); no features if only the intercept is used
    intercept: np.ndarray  # float32 (scores,)
    basis: Basis | None = None
    kind: Literal["linear"] = "linear"

    learned = outputs = "weights", "intercept"

    @classmethod
    def constant(cls, intercept: np.ndarray) -> Linear:
        return cls(np.zeros((0, len(intercept)), np.float32), intercept.astype(np.float32))

    @classmethod
    def sum_of(cls, parts: list[tuple[float, Linear]]) -> Linear:
        """Add up terms on the encoded features, each times its share."""
        intercept = np.sum([share * term.intercept for share, term in parts], axis=0)
        weights = [share * term.weights for share, term in parts if share and term.weights.size]
        return cls(aligned(np.sum(weights or [parts[0][1].weights], axis=0)), aligned(intercept))

    @property
    def n_scores(self) -> int:
        return self.intercept.size

    def check(self, n_dense: int, n_sparse: int) -> None:
        if self.basis:
            self.basis.check(n_dense)
        n_features = sum(feature_counts(self.basis, n_dense, n_sparse)) * bool(self.weights.size)
        if self.intercept.ndim != 1 or self.weights.shape != (n_features, self.n_scores):
            raise ValueError("the linear weights do not fit the columns")

    def block_scorer(self, most_rows: int) -> BlockScorer:
        def add_scores(rows: Rows, sums: np.ndarray) -> None:
            if self.weights.size:
                add_linear_scores(features(self.basis, rows), self.weights, sums)
            sums[:, : self.n_scores] += self.intercept

        return add_scores

    def row_steps(self, row: Rows, sums: np.ndarray) -> list[Step]:
        sums[0, : self.n_scores] = self.intercept
        if not self.weights.size:
            return []
        row, steps = row_features(self.basis, row)
        return [*steps, bound(add_linear_scores, row, self.weights, sums)]

    def attributor(self, reference: Reference) -> Attributor:
        return _ByWeights(LinearMap(reference, self.basis, self.weights), reference.n_columns)

    def graph_scores(self, g: Graph, rows: Encoded, encoder: Encoder) -> Value:
        if not self.weights.size:
            return g.value(self.intercept)
        return weighted(g, rows, encoder, self.basis, self.weights) + self.intercept

    @property
    def graph_width(self) -> int:
        return self.basis.n_knots if self.basis else 0


@dataclass(frozen=True)
class _ByWeights(Attributor):
    to_scores: LinearMap
    n_columns: int

    def __call__(self, rows: Rows, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        at, feature, sizes = self.to_scores.changes(rows)
        values = sizes.astype(float) * self.to_scores.matrix[feature, chosen[at]]
        return at * self.n_columns + self.to_scores.places[feature], values

    def scratch(self, n_values: int) -> int:
        return 16 * n_values
