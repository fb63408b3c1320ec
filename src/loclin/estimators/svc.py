"""The published locally linear support vector machine."""

from dataclasses import dataclass
from typing import Literal

from loclin.estimators.base import Classifier


@dataclass(kw_only=True, eq=False, repr=False)
class LocallyLinearSVC(Classifier):
    """The LL-SVM of Ladický and Torr: k-means anchors, one class against the rest.

    The defaults are Rumale's variant. The paper's own method is `loss="hinge"`,
    `coding="inverse_distance"` and `solver="sgd"`, best with `standardize=True`.

    Parameters
    ----------
    n_anchors, n_neighbors : int
        The k-means centroids, and how many of them code a row.
    coding : "reconstruction" or "inverse_distance"
        How a row's weight is shared among its nearest anchors.
    loss : "squared_hinge" or "hinge"
        "hinge" needs a solver other than L-BFGS.
    standardize : bool
        Off, as published: distances are between the raw rows.

    The solver's and the machine's parameters are in docs/python-api.md.

    Examples
    --------
    >>> import loclin
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = loclin.LocallyLinearSVC(n_anchors=16, n_neighbors=4).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    _kind = "svc"

    n_anchors: int = 128
    n_neighbors: int = 8
    coding: Literal["reconstruction", "inverse_distance"] = "reconstruction"
    loss: Literal["squared_hinge", "hinge"] = "squared_hinge"
    standardize: bool = False
