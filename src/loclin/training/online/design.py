"""The linear term and the terms that look features up, which learn online as one linear model.

Its features are the dense, the looked-up and the sparse ones, which come last as they grow.
"""

from dataclasses import replace

import numpy as np

from loclin.dataset.constraints import signs_of
from loclin.kernels.records import Rows
from loclin.kernels.trees.leaves import FEATURE
from loclin.model.model import Model, Terms
from loclin.model.terms.base import LookupTerm
from loclin.model.terms.basis import feature_counts, features
from loclin.model.terms.trees.term import ObliviousTrees
from loclin.training.trees.order import leaf_order, split_signs


class Design:
    def __init__(self, model: Model) -> None:
        self._linear = model.linear
        self._lookups = [term for term in model.terms if isinstance(term, LookupTerm)]
        sizes = model.encoder.n_dense, model.encoder.n_sparse
        self.n_dense, self._n_sparse = feature_counts(self._linear.basis, *sizes)
        self.is_plain = not (self._linear.basis or self._lookups)
        self.signs = signs_of(model.settings, model.encoder)
        if len(self.signs) and self._linear.basis:
            raise ValueError("derived features cannot keep monotone constraints")
        self.first_leaf, self.leaf_order = 1 + self.n_dense, np.zeros((2, 0), np.int64)
        for term in self._lookups if len(self.signs) else ():
            if isinstance(term, ObliviousTrees):
                compared = term.inputs.origins[term.splits, FEATURE]
                self.leaf_order = leaf_order(split_signs(self.signs, compared, term.thresholds))
                break
            self.first_leaf += len(term.weights)

    def features(self, rows: Rows) -> Rows:
        own = features(self._linear.basis, rows)
        for term in reversed(self._lookups):
            own = term.prepend_to(own, rows)
        return own

    def weights(self) -> np.ndarray:
        """Return (1 + features, scores), the intercept first."""
        linear = self._linear
        own = np.zeros((self.n_dense + self._n_sparse, linear.n_scores))
        own[: len(linear.weights)] = linear.weights
        found = [term.weights for term in self._lookups]
        return np.vstack([linear.intercept, own[: self.n_dense], *found, own[self.n_dense :]])

    def terms(self, weights: np.ndarray) -> Terms:
        """Return the terms with other weights, which are laid out as `weights` gives them."""
        ends = np.cumsum([1, self.n_dense, *(len(term.weights) for term in self._lookups)])
        intercept, dense, *found, sparse = np.split(weights, ends)
        linear = replace(self._linear, weights=np.vstack([dense, sparse]), intercept=intercept[0])
        pairs = zip(self._lookups, found, strict=True)
        return linear, *(replace(term, weights=own) for term, own in pairs)
