"""Metrics gathered block by block in bounded memory. Two of a kind merge into one."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from loclin.losses.losses import SQUARED, Loss
from loclin.model.readout import best_class
from loclin.scoring.baseline import ValueBaseline
from loclin.scoring.decisions import Decision, ThresholdCounts
from loclin.scoring.ranking import SMALLEST, RankCounts

CALIBRATION_BINS = 15
_UNKNOWN_LABELS = 100


class ClassificationMetrics:
    """Accuracy, log loss, ranking, calibration, per-class figures and confusion."""

    def __init__(self, classes: Sequence[object], decision: Decision | None = None) -> None:
        self.classes, self.decision = tuple(classes), decision or Decision()
        n_classes = len(classes)
        self.confusion = np.zeros((n_classes, n_classes), np.int64)  # (true, predicted)
        self.unknown_rows = 0  # whose label is no class; each counts as a mistake
        self.unknown: Counter[str] = Counter()  # the commonest of those labels
        self._log_loss = 0.0
        self._calibration = np.zeros((3, CALIBRATION_BINS))  # rows, confidence, hits
        self.ranks = RankCounts([self.decision.positive] if n_classes == 2 else [*range(n_classes)])
        self._thresholds = ThresholdCounts(self.decision) if n_classes == 2 else None

    @property
    def rows(self) -> int:
        return int(self.confusion.sum()) + self.unknown_rows

    def add(self, truth: np.ndarray, scores: np.ndarray, probabilities: np.ndarray) -> None:
        """Count rows, given each one's class number, scores and probabilities."""
        rows, likeliest = np.arange(len(truth)), best_class(scores)
        predicted = self.decision.classes(scores, probabilities)
        np.add.at(self.confusion.reshape(-1), truth * len(self.classes) + predicted, 1)
        self._log_loss -= np.log(np.maximum(probabilities[rows, truth], SMALLEST)).sum()
        self._add_calibration(probabilities[rows, likeliest], likeliest == truth)
        self.ranks.add(truth, probabilities)
        if self._thresholds:
            self._thresholds.add(truth, probabilities)

    def add_unknown(self, labels: Iterable[str]) -> None:
        found = Counter(labels)
        self._merge_unknown(found, found.total())

    def merge(self, other: "ClassificationMetrics") -> None:
        self.confusion += other.confusion
        self._merge_unknown(other.unknown, other.unknown_rows)
        self._log_loss += other._log_loss
        self._calibration += other._calibration
        self.ranks.merge(other.ranks)
        if self._thresholds and other._thresholds:
            self._thresholds.merge(other._thresholds)

    def summary(self) -> dict[str, Any]:
        """The figures as plain values. One that the rows leave undefined is None."""
        hits, rankings = self.confusion.diagonal(), self.ranks.rankings().values()
        counts, confidence, calibrated_hits = self._calibration
        return {
            "rows": self.rows,
            "accuracy": _ratio(hits.sum(), self.rows),
            "log_loss": _ratio(self._log_loss, counts.sum()),
            "auc": _mean([each.auc for each in rankings]),
            "average_precision": _mean([each.average_precision for each in rankings]),
            "ece": _ratio(np.abs(confidence - calibrated_hits).sum(), counts.sum()),
            "baseline": self._baseline([each.share for each in rankings]),
            **self._decisions(),
            "classes": [
                {
                    "label": label,
                    "rows": int(true),
                    "precision": _ratio(hit, predicted),
                    "recall": _ratio(hit, true),
                    "f1": _ratio(2 * hit, true + predicted),
                }
                for label, hit, true, predicted in zip(
                    self.classes, hits, self.confusion.sum(1), self.confusion.sum(0), strict=True
                )
            ],
            "confusion": self.confusion.tolist(),
            "calibration": [
                {"rows": int(n), "confidence": _ratio(sure, n), "accuracy": _ratio(hit, n)}
                for n, sure, hit in self._calibration.T
                if n
            ],
            "unknown_rows": self.unknown_rows,
            "unknown_labels": list(self.unknown),
        }

    def _baseline(self, ranked_shares: list[float]) -> dict[str, Any]:
        """The figures of a model that knows only each class's share of these rows."""
        rows = self.confusion.sum(axis=1)
        found = rows[rows > 0]
        return {
            "prediction": self.classes[rows.argmax()],
            "accuracy": _ratio(rows.max(), self.rows),
            "log_loss": _ratio(found @ np.log(found.sum() / found), found.sum()),
            "auc": 0.5 if ranked_shares else None,
            "average_precision": _mean(ranked_shares),
            "ece": 0.0,
        }

    def _decisions(self) -> dict[str, Any]:
        if not self._thresholds:
            return {}
        positive, threshold = self.decision
        return {
            "positive": self.classes[positive],
            "threshold": 0.5 if threshold is None else threshold,
            "thresholds": self._thresholds.table(),
        }

    def _merge_unknown(self, labels: Counter[str], rows: int) -> None:
        self.unknown = Counter(dict((self.unknown + labels).most_common(_UNKNOWN_LABELS)))
        self.unknown_rows += rows

    def _add_calibration(self, confidence: np.ndarray, hit: np.ndarray) -> None:
        bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
        for total, weights in zip(self._calibration, (None, confidence, hit), strict=True):
            total += np.bincount(bins, weights, CALIBRATION_BINS)


class RegressionMetrics:
    """RMSE, MAE and R², and the loss's own figure if it has one, in the target's units."""

    def __init__(self, loss: Loss = SQUARED) -> None:
        self.rows = 0
        self._loss, self._measured = loss, 0.0
        self._absolute = self._squared = 0.0  # sums of errors
        self._mean = self._spread = 0.0  # of the target; centred, so an offset costs no precision
        self._baseline = ValueBaseline(loss)

    def add(
        self, truth: np.ndarray, predictions: np.ndarray, exposure: np.ndarray | None = None
    ) -> None:
        if len(truth):
            errors = truth.astype(np.float64) - predictions
            part = RegressionMetrics()
            part.rows = len(truth)
            part._absolute, part._squared = np.abs(errors).sum(), np.square(errors).sum()
            part._mean = float(truth.mean(dtype=np.float64))
            part._spread = float(truth.var(dtype=np.float64)) * part.rows
            if self._loss.figure:
                part._measured = self._loss.measure(predictions, truth.astype(np.float64)).sum()
            self.merge(part)
            self._baseline.add(truth, exposure)

    def merge(self, other: "RegressionMetrics") -> None:
        shift, share = other._mean - self._mean, other.rows / max(self.rows + other.rows, 1)
        self._spread += other._spread + shift * shift * self.rows * share
        self._mean += shift * share
        self._absolute += other._absolute
        self._squared += other._squared
        self._baseline.merge(other._baseline)
        self._measured += other._measured
        self.rows += other.rows

    def summary(self) -> dict[str, Any]:
        unexplained = _ratio(self._squared, self._spread)
        return {
            "rows": self.rows,
            "rmse": math.sqrt(self._squared / self.rows) if self.rows else None,
            "mae": _ratio(self._absolute, self.rows),
            "r2": None if unexplained is None else 1 - unexplained,
            **({self._loss.figure: _ratio(self._measured, self.rows)} if self._loss.figure else {}),
            "baseline": self._baseline.figures(self.rows, self._mean, self._spread),
        }


Metrics = ClassificationMetrics | RegressionMetrics


def commonest_mistakes(summary: dict[str, Any], count: int) -> list[tuple[str, str, int]]:
    """From a classifier's summary: the true label, the predicted one, and the rows."""
    labels, confusion = [str(each["label"]) for each in summary["classes"]], summary["confusion"]
    mistakes = [
        (labels[true], labels[predicted], rows)
        for true, line in enumerate(confusion)
        for predicted, rows in enumerate(line)
        if rows and true != predicted
    ]
    return sorted(mistakes, key=lambda mistake: -mistake[2])[:count]


def _mean(values: list[float]) -> float | None:
    return _ratio(sum(values), len(values))


def _ratio(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None
