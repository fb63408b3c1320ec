"""From a model file to the estimator of its kind."""

import os
from dataclasses import fields
from typing import Any

from loclin.estimators.base import SETTING_NAMES
from loclin.estimators.linear import LinearClassifier, LinearRegressor
from loclin.estimators.local import LocallyLinearClassifier, LocallyLinearRegressor
from loclin.estimators.svc import LocallyLinearSVC
from loclin.training.online import saving

_CLASSIFIERS = LinearClassifier, LocallyLinearClassifier, LocallyLinearSVC
_REGRESSORS = LinearRegressor, LocallyLinearRegressor
_ESTIMATORS = {(each._kind, each._task): each for each in (*_CLASSIFIERS, *_REGRESSORS)}


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model file as a fitted estimator. Loading runs no code from the file.

    Parameters
    ----------
    path : str or path
        A file from an estimator's `save`, or from the command line. It may be from an earlier
        release.

    Returns
    -------
    estimator
        One of the class that was trained, with its parameters. Those of the machine, such as
        `n_jobs` and `memory`, are not saved, and have their defaults.

    Raises
    ------
    ModelFileError
        If the file is absent, damaged, no model, or of a newer format.

    Examples
    --------
    >>> import loclin
    >>> loclin.LinearRegressor().fit([[1], [2]] * 50, [2, 4] * 50).save("double.loclin")
    >>> loclin.load("double.loclin").predict([[10]]).round()
    array([20.])
    """
    model = saving.load(path)
    settings = model.settings
    kind = _ESTIMATORS[settings.kind, model.encoder.task]
    names = SETTING_NAMES & {field.name for field in fields(kind)}
    estimator = kind(random_state=settings.seed, **{n: getattr(settings, n) for n in names})
    estimator._adopt(model)
    return estimator
