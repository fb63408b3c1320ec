"""Linear models: the locally linear model with no anchors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from loclin.columns.keys import is_level
from loclin.docstrings import documented
from loclin.estimators.base import MOST_DENSE_WEIGHTS
from loclin.estimators.classifier import Classifier
from loclin.estimators.online import Online
from loclin.estimators.regressor import Regressor


@dataclass(kw_only=True, eq=False, repr=False)
class _Linear(Online):
    _kind = "linear"

    fit_intercept: bool = True

    @property
    def coef_(self) -> Any:
        """A weight for each input column, in the input's units."""
        encoder = self.model_.encoder
        is_number = encoder.keys >= 0
        weights, columns = self._weights[:, is_number], encoder.feature_columns[is_number]
        shape = len(weights), self.model_.n_columns or int(columns.max(initial=-1)) + 1
        coef: Any
        if shape[0] * shape[1] > MOST_DENSE_WEIGHTS:
            places = np.repeat(np.arange(len(weights)), len(columns)), np.tile(columns, shape[0])
            coef = csr_array((weights.ravel(), places), shape)
        else:
            coef = np.zeros(shape)
            coef[:, columns] = weights
            coef, schema = self._by_input(coef), encoder.schema
            for numbers in reversed(schema.vectors):
                at = schema.inputs.index(schema.features[schema.number_columns[numbers.start]])
                own = weights @ (encoder.keys[is_number, None] == np.array(numbers))
                coef = np.hstack([coef[:, :at], own, coef[:, at + 1 :]])
        return coef if self.model_.is_classifier else coef[0]

    @property
    def intercept_(self) -> Any:
        """The score of a row of zeros."""
        model, encoder = self.model_, self.model_.encoder
        unit, origin = self._units
        intercept = model.linear.intercept.astype(float) * unit
        intercept += origin - self._weights @ encoder.centers
        return intercept if model.is_classifier else float(intercept[0])

    @property
    def category_coef_(self) -> dict[str, Any]:
        """What "city=Oslo" or "age is missing" adds to the score, that column counting as 0."""
        encoder, weights = self.model_.encoder, self._weights
        columns = encoder.feature_columns
        fill: dict[int, Any] = {}
        for j in range(encoder.n_dense):
            fill[columns[j]] = fill.get(columns[j], 0) + weights[:, j] * encoder.centers[j]
        added: dict[str, Any] = {}
        for j in np.flatnonzero(is_level(encoder.keys)).tolist():  # a vector's flags share a name
            name = encoder.feature_name(j)
            added[name] = added.get(name, fill.get(columns[j], 0)) + weights[:, j]
        return added if self.model_.is_classifier else {k: float(v[0]) for k, v in added.items()}

    @property
    def _weights(self) -> np.ndarray:
        """(scores, features), for unscaled features."""
        weights = self.model_.linear.weights.astype(float).T
        return weights * self._units[0] / self.model_.encoder.scales

    @property
    def _units(self) -> tuple[float, float]:
        encoder = self.model_.encoder
        return self.model_.readout.loss.link.units(encoder.target.scale, encoder.target.center)


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class LinearClassifier(Classifier, _Linear):
    """Logistic regression or a linear SVM, for two classes or many.

    {input_overview}

    Parameters
    ----------
    {class_loss}
    {class_weight}
    {fit_intercept}
    {online}
    {columns}
    {validation}
    {convex_solver}
    {standardize}
    {descent}
    {machine}

    Attributes
    ----------
    {classes_}
    coef_ : ndarray of shape (n_classes, n_features_in_), or (1, n_features_in_) for two classes
        {coef_text}
    intercept_ : ndarray of shape (n_classes,), or (1,) for two classes
        The scores of a row of zeros.
    {category_coef_}
    {attributes}

    See Also
    --------
    LocallyLinearClassifier : A nonlinear model, which is mostly more accurate.

    Examples
    --------
    >>> import loclin
    >>> model = loclin.LinearClassifier().fit([[1], [2], [8], [9]], ["low", "low", "high", "high"])
    >>> model.predict([[0], [10]]).tolist()
    ['low', 'high']
    """


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class LinearRegressor(Regressor, _Linear):
    """Linear regression or a generalised linear model, with an L2 penalty.

    {input_overview}

    Parameters
    ----------
    {value_loss}
    {fit_intercept}
    {online}
    {columns}
    {validation}
    {convex_solver}
    {standardize}
    {descent}
    {machine}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features_in_,)
        {coef_text}
    intercept_ : float
        The score of a row of zeros. Under a log link, it and the weights are on the log scale.
    {category_coef_}
    {attributes}

    See Also
    --------
    LocallyLinearRegressor : A nonlinear model, which is mostly more accurate.

    Examples
    --------
    >>> import loclin
    >>> model = loclin.LinearRegressor().fit([[x] for x in range(100)], range(5, 205, 2))
    >>> model.coef_.round(1), round(model.intercept_)
    (array([2.]), 5)
    """
