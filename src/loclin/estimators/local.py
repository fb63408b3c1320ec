"""The default model: local linear models on learned anchors, with nothing to tune."""

from dataclasses import dataclass

from loclin.docstrings import documented
from loclin.estimators.classifier import Classifier
from loclin.estimators.online import Online
from loclin.estimators.regressor import Regressor
from loclin.settings import Effort


@dataclass(kw_only=True, eq=False, repr=False)
class _LocallyLinear(Online):
    _kind = "local"

    effort: Effort = "balanced"
    n_anchors: int | None = None
    n_neighbors: int | None = None
    extrapolate: bool = False


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class LocallyLinearClassifier(Classifier, _LocallyLinear):
    """A nonlinear classifier for tables, with nothing to tune.

    {input_overview}

    {local_overview}

    Parameters
    ----------
    {local_model}
    {class_loss}
    {class_weight}
    {online}
    {columns}
    {validation}
    {local_solver}
    {standardize}
    {descent}
    {machine}

    Attributes
    ----------
    {classes_}
    {attributes}

    See Also
    --------
    LocallyLinearRegressor : The same model for numbers.
    LinearClassifier : Logistic regression or a linear SVM, on the same input.

    Examples
    --------
    >>> import loclin
    >>> visits = {
    ...     "age": [25, 61, None, 58] * 50,
    ...     "city": ["Oslo", "Oslo", "Lima", "Lima"] * 50,
    ...     "bought": ["yes", "no", "no", "yes"] * 50,
    ... }
    >>> model = loclin.LocallyLinearClassifier().fit(visits, "bought")
    >>> new = {"age": [25, 61], "city": ["Oslo", "Oslo"]}
    >>> model.predict(new).tolist()
    ['yes', 'no']
    >>> model.classes_.tolist(), model.predict_proba(new).round().tolist()
    (['no', 'yes'], [[0.0, 1.0], [1.0, 0.0]])
    >>> model.save("visits.loclin")
    >>> loclin.load("visits.loclin").predict_one({"age": 58, "city": "Lima"})
    'yes'
    """


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class LocallyLinearRegressor(Regressor, _LocallyLinear):
    """A nonlinear regressor for tables, with nothing to tune.

    {input_overview}

    {local_overview}

    Parameters
    ----------
    {local_model}
    {value_loss}
    {online}
    {columns}
    {validation}
    {local_solver}
    {standardize}
    {descent}
    {machine}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    LocallyLinearClassifier : The same model for classes.
    LinearRegressor : Linear regression and GLMs, on the same input.

    Examples
    --------
    >>> import loclin, numpy as np
    >>> X = np.linspace(0, 10, 300).reshape(-1, 1)
    >>> y = np.sin(X[:, 0])
    >>> loclin.LocallyLinearRegressor().fit(X, y).score(X, y) > 0.98
    True
    """
