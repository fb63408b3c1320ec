"""Scoring an estimator on a stream: each row is predicted, and only then learned."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing  # public, despite its name

from loclin.errors import DataError, SettingsError
from loclin.estimators.inputs import training_source
from loclin.estimators.online import Online
from loclin.io.memory.in_memory import as_source
from loclin.io.source import Source
from loclin.training.online.progressive_metrics import Outcome, ProgressiveMetrics


class ProgressiveScore(float):
    """The result of `progressive_score`: a float that is the accuracy, or a regressor's RMSE.

    Attributes
    ----------
    figures : dict
        The figures of ``loclin learn --json``, such as "rows" and "log_loss". Beside the model's
        are those of guessing the commonest class or the mean so far, and of repeating the last
        target. "window" has the same for the last 1,000 rows.
    """

    figures: dict[str, Any]


def progressive_score(
    model: Any, X: Any, y: Any = None, *, batch_size: int = 1, classes: Any = None
) -> ProgressiveScore:
    """Score an estimator on a stream: predict each row, and only then learn it.

    Parameters
    ----------
    model : estimator
        Any with `partial_fit`, from loclin or another library. It is trained in place, and may
        have been trained before.
    X : table, array of shape (n_rows, n_columns), or source
        The rows in the order of their arrival: what the model takes, or `loclin.scan`.
    y : array of shape (n_rows,), default=None
        Each row's target. Leave it out with `loclin.scan`, which has its own.
    batch_size : int, default=1
        The rows that are predicted before they are learned together. Other libraries' estimators
        are slow at one row a call.
    classes : list, default=None
        All labels, for a classifier that must be told them at first. By default they are read
        beforehand, which a pipe does not allow. A loclin model takes them as its `partial_fit`
        does.

    Returns
    -------
    ProgressiveScore
        The accuracy, or for a regressor the RMSE, with more in its `figures`.

    Examples
    --------
    >>> import loclin
    >>> score = loclin.progressive_score(loclin.LinearClassifier(), [[0], [1]] * 500, [0, 1] * 500)
    >>> score > 0.95, score.figures["last_label_accuracy"]
    (True, 0.0)
    """
    if not hasattr(model, "partial_fit"):
        raise SettingsError(f"{type(model).__name__} has no partial_fit, so it cannot learn online")
    if not isinstance(batch_size, int | np.integer) or batch_size < 1:
        raise SettingsError(f"batch_size must be a whole number of 1 or more, not {batch_size!r}")
    metrics = ProgressiveMetrics()
    if isinstance(model, Online) and batch_size == 1:
        outcomes = model._learn(training_source(model, X, y, None), classes=classes)
    else:
        outcomes = _by_batches(model, X, y, batch_size, classes)
    for outcome in outcomes:
        metrics.add(outcome, is_classifier(model))
    figures = metrics.summary()
    if (headline := figures["accuracy" if is_classifier(model) else "rmse"]) is None:
        raise DataError("There are too few rows with a target to measure the model on.")
    score = ProgressiveScore(headline)
    score.figures = figures
    return score


def _by_batches(model: Any, X: Any, y: Any, size: int, classes: Any) -> Iterator[Outcome]:
    source = as_source(X, y)

    def blocks() -> Iterator[tuple[Any, np.ndarray]]:
        given: Any = source if isinstance(X, Source) else [(X, np.asarray(y))]
        for rows, targets in given:
            known = np.flatnonzero([each is not None and each == each for each in targets])
            yield _safe_indexing(rows, known), targets[known]

    if y is None and not isinstance(X, Source):
        raise DataError("Progressive scoring needs a target, but y is missing.")
    is_fitted, options = any(name.endswith("_") for name in vars(model)), {}
    if is_classifier(model) and not is_fitted and not isinstance(model, Online):
        if classes is None and not source.repeatable:
            raise SettingsError("a pipe can be read only once, so give its classes")
        if classes is None:
            classes = sorted({label for _, targets in blocks() for label in targets.tolist()})
    if is_classifier(model) and classes is not None:
        options["classes"] = classes
    for rows, targets in blocks():
        predictions: list[Any] = []
        log_losses = np.full(len(targets), np.nan)
        for start in range(0, len(targets), size):
            span = slice(start, start + size)
            batch, truth = _safe_indexing(rows, span), targets[span]
            predictions += model.predict(batch).tolist() if is_fitted else [None] * len(truth)
            model.partial_fit(batch, truth, **options)
            is_fitted, options = True, {}
        yield Outcome(targets.tolist(), predictions, log_losses)
