"""The linear term and the trees' leaves, which learn online as one linear model.

Its features are the dense ones, the leaves and the sparse ones, which come last as they grow.
"""

from dataclasses import replace

import numpy as np

from loclin.kernels.records import Rows
from loclin.kernels.trees.leaves import prepend_leaves
from loclin.model.model import Model, Terms, term_of
from loclin.model.terms.basis import feature_counts, features
from loclin.model.terms.trees.term import ObliviousTrees
from loclin.preprocessing.feature_map import empty_rows


class Design:
    def __init__(self, model: Model) -> None:
        self._linear, self._trees = model.linear, term_of(model.terms, ObliviousTrees)
        sizes = model.encoder.n_dense, model.encoder.n_sparse
        self.n_dense, self._n_sparse = feature_counts(self._linear.basis, *sizes)
        self.is_plain = not (self._linear.basis or self._trees)

    def features(self, rows: Rows) -> Rows:
        own = features(self._linear.basis, rows)
        if not self._trees:
            return own
        leaves = self._trees.leaves(rows)
        out = empty_rows(own.dense, len(own.dense), leaves.size + own.indptr[-1] - own.indptr[0])
        prepend_leaves(leaves, self._trees.scale, own, out)
        return out

    def weights(self) -> np.ndarray:
        """Return (1 + features, scores), the intercept first."""
        linear = self._linear
        own = np.zeros((self.n_dense + self._n_sparse, linear.n_scores))
        own[: len(linear.weights)] = linear.weights
        leaves = [self._trees.weights] if self._trees else []
        return np.vstack([linear.intercept, own[: self.n_dense], *leaves, own[self.n_dense :]])

    def terms(self, weights: np.ndarray) -> Terms:
        """Return the terms with other weights, which are laid out as `weights` gives them."""
        first = 1 + self.n_dense
        leaves = slice(first, first + len(self._trees.weights) if self._trees else first)
        own = np.delete(weights, leaves, axis=0)
        linear = replace(self._linear, weights=own[1:], intercept=own[0])
        return (linear, replace(self._trees, weights=weights[leaves])) if self._trees else (linear,)
