"""Progressive figures in bounded memory, beside those of two guesses that need no model."""

import math
from typing import Any, NamedTuple

import numpy as np

from loclin.preprocessing.labels import Label
from loclin.training.online.warm_up import WARM_UP_ROWS

WINDOW = 1000


class Outcome(NamedTuple):
    """For each row, what was predicted before its target was seen."""

    targets: list[Label]  # spelled as the classes are
    predictions: list[Any]  # None for the very first row
    log_losses: np.ndarray  # NaN where the row's class was not known

    def take(self, rows: np.ndarray) -> "Outcome":
        targets, predictions = ([each[row] for row in rows] for each in self[:2])
        return Outcome(targets, predictions, self.log_losses[rows])


class ProgressiveMetrics:
    """A row's error is 1 for a wrong class, or its squared error.

    The usual guess is the commonest class so far, or the mean so far. The other repeats the last
    target. On the very first row every guess is wrong, or for numbers left out.
    """

    def __init__(self, window: int | None = None) -> None:
        self._window = window or WINDOW
        self._head: list[Outcome] = []
        self._start(is_classifier=True)

    def add(self, outcome: Outcome, is_classifier: bool) -> None:
        """A cold start may change its mind about the task. The first rows are then recounted."""
        if is_classifier != self.is_classifier:
            self._start(is_classifier)
            for earlier in self._head:
                self._add(earlier)
        if self.rows < WARM_UP_ROWS:
            self._head.append(outcome)
        self._add(outcome)

    def summary(self) -> dict[str, Any]:
        """The figures as plain values; None where they are undefined."""
        recent = self._figures(*_sums(self._recent))
        overall = self._figures(self._sums, self._counts)
        return {"rows": self.rows, **overall, "window": {"rows": self._recent.shape[1], **recent}}

    def _figures(self, sums: np.ndarray, counts: np.ndarray) -> dict[str, float | None]:
        means = [float(s / n) if n else None for s, n in zip(sums, counts, strict=True)]
        if self.is_classifier:
            names = "accuracy", "majority_accuracy", "last_label_accuracy"
            rates = {n: None if m is None else 1 - m for n, m in zip(names, means, strict=False)}
            return rates | {"log_loss": means[-1]}
        names = "rmse", "mean_rmse", "last_value_rmse"
        return {n: m and math.sqrt(m) for n, m in zip(names, means, strict=False)}

    def _start(self, is_classifier: bool) -> None:
        self.is_classifier, self.rows = is_classifier, 0
        self._sums, self._counts, self._recent = np.zeros(4), np.zeros(4), np.zeros((4, 0))
        self._labels: dict[Label, int] = {}
        self._usual: Any = None
        self._last: Any = None

    def _add(self, outcome: Outcome) -> None:
        targets, predictions, log_losses = outcome
        if not targets:
            return
        lasts = [self._last, *targets[:-1]]
        if self.is_classifier:
            guesses = np.array([predictions, self._majorities(targets), lasts], object)
            errors = np.vstack([guesses != np.array(targets, object), log_losses])
        else:
            values = np.array(targets, np.float64)
            before = self._usual or 0.0
            means = before + np.cumsum(values - before) / (self.rows + 1 + np.arange(len(values)))
            guesses = np.array([predictions, [self._usual, *means[:-1]], lasts], np.float64)
            errors = np.vstack([np.square(guesses - values), np.full(len(values), np.nan)])
            self._usual = means[-1]
        sums, counts = _sums(errors)
        self._sums, self._counts = self._sums + sums, self._counts + counts
        self._recent = np.hstack([self._recent, errors])[:, -self._window :]
        self._last, self.rows = targets[-1], self.rows + len(targets)

    def _majorities(self, targets: list[Label]) -> list[Label | None]:
        counts, usual, guesses = self._labels, self._usual, []
        most = counts.get(usual, 0)
        for label in targets:
            guesses.append(usual)
            count = counts[label] = counts.get(label, 0) + 1
            if count > most:
                usual, most = label, count
        self._usual = usual
        return guesses


def _sums(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.nansum(errors, axis=1), np.count_nonzero(errors == errors, axis=1)
