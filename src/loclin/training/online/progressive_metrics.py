"""Progressive validation: the metrics of predictions made before learning, and two baselines."""

import math
from typing import Any, NamedTuple

import numpy as np

from loclin.preprocessing.labels import Label
from loclin.scoring.means import Means
from loclin.training.online.warm_up import WARM_UP_ROWS

WINDOW = 1000


class Outcome(NamedTuple):
    """For each row, what was predicted before its target was seen."""

    targets: list[Label]  # spelled as the classes are
    predictions: list[Any]  # None for the very first row
    log_losses: np.ndarray  # NaN where the row's class was not known


class ProgressiveMetrics:
    """A row's error is 1 for a wrong class, or its squared error.

    One baseline predicts the commonest class so far, or the mean so far. The other repeats the
    last target. On the very first row every class is wrong, and a number is left out.
    """

    def __init__(self, window: int | None = None) -> None:
        self._window = window or WINDOW
        self._head: list[Outcome] = []
        self._start(is_classifier=True)

    def add(self, outcome: Outcome, is_classifier: bool) -> None:
        """Count rows. If a cold start has changed the task, the first rows are counted again."""
        if is_classifier != self.is_classifier:
            self._start(is_classifier)
            for earlier in self._head:
                self._add(earlier)
        if self.rows < WARM_UP_ROWS:
            self._head.append(outcome)
        self._add(outcome)

    def summary(self) -> dict[str, Any]:
        """Return the metrics as plain values, with None for those that are undefined."""
        recent = self._figures(Means(4).add_known(self._recent))
        window = {"rows": self._recent.shape[1], **recent}
        return {"rows": self.rows, **self._figures(self._errors), "window": window}

    def _figures(self, errors: Means) -> dict[str, float | None]:
        means = errors.values()
        if self.is_classifier:
            names = "accuracy", "majority_accuracy", "last_label_accuracy"
            rates = {n: None if m is None else 1 - m for n, m in zip(names, means, strict=False)}
            return rates | {"log_loss": means[-1]}
        names = "rmse", "mean_rmse", "last_value_rmse"
        return {n: m and math.sqrt(m) for n, m in zip(names, means, strict=False)}

    def _start(self, is_classifier: bool) -> None:
        self.is_classifier, self.rows = is_classifier, 0
        # The errors of the model and of both baselines, and the model's log loss.
        self._errors, self._recent = Means(4), np.zeros((4, 0))
        self._labels: dict[Label, int] = {}
        self._baseline: Any = None
        self._last: Any = None

    def _add(self, outcome: Outcome) -> None:
        targets, predictions, log_losses = outcome
        if not targets:
            return
        lasts = [self._last, *targets[:-1]]
        if self.is_classifier:
            predicted = np.array([predictions, self._majorities(targets), lasts], object)
            errors = np.vstack([predicted != np.array(targets, object), log_losses])
        else:
            values = np.array(targets, np.float64)
            before = self._baseline or 0.0
            means = before + np.cumsum(values - before) / (self.rows + 1 + np.arange(len(values)))
            predicted = np.array([predictions, [self._baseline, *means[:-1]], lasts], np.float64)
            errors = np.vstack([np.square(predicted - values), np.full(len(values), np.nan)])
            self._baseline = means[-1]
        self._errors.add_known(errors)
        self._recent = np.hstack([self._recent, errors])[:, -self._window :]
        self._last, self.rows = targets[-1], self.rows + len(targets)

    def _majorities(self, targets: list[Label]) -> list[Label | None]:
        counts, majority, predicted = self._labels, self._baseline, []
        most = counts.get(majority, 0)
        for label in targets:
            predicted.append(majority)
            count = counts[label] = counts.get(label, 0) + 1
            if count > most:
                majority, most = label, count
        self._baseline = majority
        return predicted
