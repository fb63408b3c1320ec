"""The default model: local linear models on learned anchors, with nothing to tune."""

from dataclasses import dataclass

from loclin.estimators.base import Classifier, Regressor
from loclin.estimators.online import Online
from loclin.settings import Effort


@dataclass(kw_only=True, eq=False, repr=False)
class _LocallyLinear(Online):
    _kind = "local"

    effort: Effort = "balanced"
    n_anchors: int | None = None
    n_neighbors: int | None = None
    extrapolate: bool = False


@dataclass(kw_only=True, eq=False, repr=False)
class LocallyLinearClassifier(Classifier, _LocallyLinear):
    """A nonlinear classifier that blends the linear models of each row's nearest anchors.

    It scales columns, encodes text and dates, and learns from missing values by itself.

    Parameters
    ----------
    effort : "fast", "balanced" or "best"
        Time against accuracy.
    n_anchors, n_neighbors : int or None
        The local models, and how many of them score a row. None chooses from the data.
    extrapolate : bool
        Continue trends beyond a column's training range, instead of holding values at its ends.
    monotonic_cst : dict, list or None
        1 for a column that must never lower the prediction as it rises, and -1 for one that must
        never raise it. See docs/monotone.md.
    loss : "log", "squared_hinge" or "hinge"
        "log" gives the best probabilities.
    class_weight : "balanced", dict or None
        A weight for each label.

    The solver's and the machine's parameters are in docs/python-api.md.

    Examples
    --------
    >>> import loclin
    >>> from sklearn.datasets import make_circles
    >>> X, y = make_circles(1000, noise=0.1, factor=0.3, random_state=0)
    >>> model = loclin.LocallyLinearClassifier().fit(X, y)
    >>> model.predict([[0, 0], [1, 0]])
    array([1, 0])
    """


@dataclass(kw_only=True, eq=False, repr=False)
class LocallyLinearRegressor(Regressor, _LocallyLinear):
    """A nonlinear regressor that blends the linear models of each row's nearest anchors.

    `loss` is "squared", "huber", "poisson", "gamma", "tweedie" (with `power`) or "quantile" (with
    `quantile`). For these and `exposure`, see docs/losses.md. The input and the other parameters
    are those of `LocallyLinearClassifier`, without `class_weight`.

    Examples
    --------
    >>> import loclin, numpy as np
    >>> X = np.linspace(0, 10, 2000).reshape(-1, 1)
    >>> y = np.sin(X[:, 0])
    >>> loclin.LocallyLinearRegressor().fit(X, y).score(X, y) > 0.98
    True
    """
