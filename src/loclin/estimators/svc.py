"""The published locally linear support vector machine."""

from dataclasses import dataclass
from typing import Literal

from loclin.docstrings import documented
from loclin.estimators.classifier import Classifier


@documented
@dataclass(kw_only=True, eq=False, repr=False)
class LocallyLinearSVC(Classifier):
    """The locally linear SVM of Ladický and Torr: k-means anchors, one class against the rest.

    The defaults are those of the variant in the Ruby library Rumale. The paper's own method is
    ``loss="hinge"``, ``coding="inverse_distance"`` and ``solver="sgd"``, best with
    ``standardize=True``. It takes the same input as the other estimators, but cannot learn online.

    Parameters
    ----------
    n_anchors : int, default=128
        How many k-means centroids there are, each with its own linear model.
    n_neighbors : int, default=8
        How many of the nearest centroids score a row.
    coding : {"reconstruction", "inverse_distance"}, default="reconstruction"
        How a row's weight is shared among those: so as to rebuild the row from them best, or in
        proportion to 1 / distance⁴.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        "hinge" needs a solver other than "lbfgs".
    {class_weight}
    {columns}
    {validation}
    {convex_solver}
    standardize : bool, default=False
        Scale the columns first. By default distances are between the raw rows.
    {descent}
    {machine}

    Attributes
    ----------
    {classes_}
    {attributes}

    See Also
    --------
    LocallyLinearClassifier : Learns its anchors too, and is mostly more accurate.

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
