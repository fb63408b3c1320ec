"""Fast nonlinear classification and regression on tables, with nothing to tune.

Start with `LocallyLinearClassifier` or `LocallyLinearRegressor`, which are scikit-learn estimators.
`LinearClassifier`, `LinearRegressor` and `LocallyLinearSVC` take the same input. `scan` opens files
of any size, `load` reads a saved model, and `progressive_score` measures one on a stream. `plot`,
`datasets` and `errors` are modules. The `loclin` command does the same jobs without Python.

Examples
--------
>>> import loclin
>>> from sklearn.datasets import make_moons
>>> X, y = make_moons(1000, noise=0.1, random_state=0)
>>> loclin.LocallyLinearClassifier().fit(X, y).score(X, y) > 0.98
True
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from loclin.version import __version__ as __version__

if TYPE_CHECKING:
    from loclin import datasets as datasets
    from loclin import plot as plot
    from loclin.errors import LoclinError as LoclinError
    from loclin.estimators.linear import LinearClassifier as LinearClassifier
    from loclin.estimators.linear import LinearRegressor as LinearRegressor
    from loclin.estimators.loading import load as load
    from loclin.estimators.local import LocallyLinearClassifier as LocallyLinearClassifier
    from loclin.estimators.local import LocallyLinearRegressor as LocallyLinearRegressor
    from loclin.estimators.svc import LocallyLinearSVC as LocallyLinearSVC
    from loclin.io.scan import scan as scan
    from loclin.progressive import progressive_score as progressive_score
    from loclin.settings import InverseTime as InverseTime


# Names load at first use, so that the command line does not wait for scikit-learn.
_HOMES = {
    "InverseTime": "settings",
    "LinearClassifier": "estimators.linear",
    "LinearRegressor": "estimators.linear",
    "LocallyLinearClassifier": "estimators.local",
    "LocallyLinearRegressor": "estimators.local",
    "LocallyLinearSVC": "estimators.svc",
    "LoclinError": "errors",
    "load": "estimators.loading",
    "progressive_score": "progressive",
    "scan": "io.scan",
}
_MODULES = ("datasets", "errors", "plot")
_SAVED = ("InverseTime", "Linear", "LocallyLinear")

# All of our types that a saved estimator can name, for skops and MLflow to trust.
TRUSTED_TYPES = [f"loclin.{at}.{name}" for name, at in _HOMES.items() if name.startswith(_SAVED)]

__all__ = [*_HOMES, "TRUSTED_TYPES"]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"loclin.{name}")
    if name in _HOMES:
        return getattr(import_module(f"loclin.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'loclin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_MODULES, "__version__"])
