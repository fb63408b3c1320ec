"""Metrics accumulated block by block in bounded memory. Two of a kind merge into one.

Rows may have positive weights. `rows` is always their number, but the confusion matrix and the
counts by class and by bin are then sums of weights, as in scikit-learn.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from loclin.losses.losses import SQUARED, Loss
from loclin.model.readout import best_class
from loclin.preprocessing.moments import pool_moments
from loclin.scoring.baseline import ValueBaseline
from loclin.scoring.decisions import Decision, ThresholdCounts
from loclin.scoring.means import Means, ratio
from loclin.scoring.ranking import BINS, SMALLEST, RankCounts

CALIBRATION_BINS = 15
_UNKNOWN_LABELS = 100


class ClassificationMetrics:
    """Accuracy, log loss, ranking, calibration, per-class figures and confusion."""

    def __init__(
        self, classes: Sequence[object], decision: Decision | None = None, n_bins: int = BINS
    ) -> None:
        self.classes, self.decision = tuple(classes), decision or Decision()
        n_classes = len(classes)
        self.rows, self.is_weighted = 0, False
        self.confusion = np.zeros((n_classes, n_classes))  # (true, predicted)
        self.unknown_rows = 0  # whose label is no class; each counts as a mistake
        self.unknown: Counter[str] = Counter()  # the commonest of those labels
        self._means = Means(2)  # accuracy and log loss
        self._calibration = np.zeros((3, CALIBRATION_BINS))  # rows, confidence, hits
        self.ranks = RankCounts(
            [self.decision.positive] if n_classes == 2 else [*range(n_classes)], n_bins
        )
        self.levels = Means(2)  # of two classes: being positive, and its probability
        self._thresholds = ThresholdCounts(self.decision) if n_classes == 2 else None

    def add(
        self,
        truth: np.ndarray,
        scores: np.ndarray,
        probabilities: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> None:
        """Count rows, given each one's class number, scores and probabilities."""
        rows, likeliest = np.arange(len(truth)), best_class(scores)
        weights = np.ones(len(truth)) if weights is None else weights
        predicted = self.decision.classes(scores, probabilities)
        log_losses = -np.log(np.maximum(probabilities[rows, truth], SMALLEST))
        self._means.add([predicted == truth, log_losses], weights)
        np.add.at(self.confusion.reshape(-1), truth * len(self.classes) + predicted, weights)
        confidence = probabilities[rows, likeliest]
        bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.intp)
        for total, term in zip(self._calibration, (1, confidence, likeliest == truth), strict=True):
            total += np.bincount(bins, weights * term, CALIBRATION_BINS)
        self.ranks.add(truth, probabilities, weights)
        if self._thresholds:
            self._thresholds.add(truth, probabilities, weights)
            positive = self.decision.positive
            self.levels.add([truth == positive, probabilities[:, positive]], weights)
        self.rows += len(truth)

    def add_unknown(self, labels: Iterable[str], weights: np.ndarray | None = None) -> None:
        """Count rows whose label is no class."""
        found = Counter(labels)
        # They are mistakes, so they add only weight to the accuracy. They have no log loss.
        self._means.weights[0] += found.total() if weights is None else weights.sum()
        self._merge_unknown(found, found.total())
        self.rows += found.total()

    def merge(self, other: "ClassificationMetrics") -> None:
        self.rows += other.rows
        self.is_weighted |= other.is_weighted
        self.confusion += other.confusion
        self._merge_unknown(other.unknown, other.unknown_rows)
        self._means.merge(other._means)
        self._calibration += other._calibration
        self.ranks.merge(other.ranks)
        self.levels.merge(other.levels)
        if self._thresholds and other._thresholds:
            self._thresholds.merge(other._thresholds)

    def summary(self) -> dict[str, Any]:
        """Return the metrics as plain values. One that the rows leave undefined is None."""
        is_whole = (self.confusion % 1 == 0).all()
        confusion = self.confusion.astype(np.int64) if is_whole else self.confusion
        rankings, (accuracy, log_loss) = self.ranks.rankings().values(), self._means.values()
        counts, confidence, hits = self._calibration
        by_class = self.classes, confusion.diagonal(), confusion.sum(1), confusion.sum(0)
        return {
            "rows": self.rows,
            "weighted": self.is_weighted,
            "accuracy": accuracy,
            "log_loss": log_loss,
            "auc": _mean([each.auc for each in rankings]),
            "average_precision": _mean([each.average_precision for each in rankings]),
            "ece": ratio(np.abs(confidence - hits).sum(), counts.sum()),
            "baseline": self._baseline([each.share for each in rankings]),
            **self._decisions(),
            "classes": [
                {
                    "label": label,
                    "rows": true.item(),
                    "share": ratio(true, self._means.weights[0]),
                    "precision": ratio(hit, predicted),
                    "recall": ratio(hit, true),
                    "f1": ratio(2 * hit, true + predicted),
                }
                for label, hit, true, predicted in zip(*by_class, strict=True)
            ],
            "confusion": confusion.tolist(),
            "calibration": [
                {"rows": n if n % 1 else int(n), "confidence": total / n, "accuracy": hit / n}
                for n, total, hit in self._calibration.T.tolist()
                if n
            ],
            "unknown_rows": self.unknown_rows,
            "unknown_labels": list(self.unknown),
        }

    def _baseline(self, ranked_shares: list[float]) -> dict[str, Any]:
        """Return the metrics of a model that knows only each class's share of these rows."""
        rows = self.confusion.sum(axis=1)
        found = rows[rows > 0]
        return {
            "prediction": self.classes[rows.argmax()],
            "accuracy": ratio(rows.max(), self._means.weights[0]),
            "log_loss": ratio(found @ np.log(found.sum() / found), found.sum()),
            "auc": 0.5 if ranked_shares else None,
            "average_precision": _mean(ranked_shares),
            "ece": 0.0,
        }

    def _decisions(self) -> dict[str, Any]:
        if not self._thresholds:
            return {}
        positive, threshold, costs = self.decision
        figures: dict[str, Any] = {
            "positive": self.classes[positive],
            "threshold": 0.5 if threshold is None else threshold,
            "thresholds": self._thresholds.table(),
        }
        if costs:
            (false_alarm, miss), rows = costs, self.confusion.tolist()
            negatives, positives = rows[1 - positive], rows[positive]
            figures["cheapest_threshold"], least = self.ranks.cheapest(*costs)
            figures["costs"] = {
                "false_alarm": false_alarm,
                "miss": miss,
                "cheapest": least,
                "in_use": false_alarm * negatives[positive] + miss * positives[1 - positive],
                "baseline": min(false_alarm * sum(negatives), miss * sum(positives)),
            }
        return figures

    def _merge_unknown(self, labels: Counter[str], rows: int) -> None:
        self.unknown = Counter(dict((self.unknown + labels).most_common(_UNKNOWN_LABELS)))
        self.unknown_rows += rows


class RegressionMetrics:
    """RMSE, MAE and R², and the loss's own figure if it has one, in the target's units."""

    def __init__(self, loss: Loss = SQUARED) -> None:
        self.rows, self.is_weighted, self._loss = 0, False, loss
        self._errors = Means(2 + bool(loss.figure))  # squared, absolute, and the loss's own
        # The target's weight, mean, and sum of squares about the mean, which keeps its precision.
        self._moments = 0.0, 0.0, 0.0
        self._baseline = ValueBaseline(loss)
        self.levels = Means(2)  # the target and the prediction

    def add(
        self,
        truth: np.ndarray,
        predictions: np.ndarray,
        exposure: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        if not len(truth):
            return
        self._baseline.add(truth, exposure, weights)
        truth, weights = truth.astype(float), np.ones(len(truth)) if weights is None else weights
        self.levels.add([truth, predictions], weights)
        residuals = truth - predictions
        own = [self._loss.measure(predictions, truth)] if self._loss.figure else []
        self._errors.add([np.square(residuals), np.abs(residuals), *own], weights)
        mean = np.einsum("i,i", weights, truth) / (weight := weights.sum())
        squares = np.einsum("i,i", weights, np.square(truth - mean))
        self._moments = pool_moments(self._moments, (weight, mean, squares))
        self.rows += len(truth)

    def merge(self, other: "RegressionMetrics") -> None:
        self._moments = pool_moments(self._moments, other._moments)
        self._errors.merge(other._errors)
        self.levels.merge(other.levels)
        self._baseline.merge(other._baseline)
        self.is_weighted |= other.is_weighted
        self.rows += other.rows

    def summary(self) -> dict[str, Any]:
        mse, mae, *own = self._errors.values()
        unexplained = ratio(self._errors.sums[0], self._moments[2])
        return {
            "rows": self.rows,
            "weighted": self.is_weighted,
            "rmse": mse and math.sqrt(mse),
            "mae": mae,
            "r2": None if unexplained is None else 1 - unexplained,
            **({self._loss.figure: own[0]} if self._loss.figure else {}),
            "baseline": self._baseline.figures(*map(float, self._moments)),
        }


Metrics = ClassificationMetrics | RegressionMetrics


def commonest_mistakes(summary: dict[str, Any], count: int) -> list[tuple[str, str, int]]:
    """List the true label, the predicted one and the rows, from a classifier's summary."""
    labels, confusion = [str(each["label"]) for each in summary["classes"]], summary["confusion"]
    mistakes = [
        (labels[true], labels[predicted], rows)
        for true, line in enumerate(confusion)
        for predicted, rows in enumerate(line)
        if rows and true != predicted
    ]
    return sorted(mistakes, key=lambda mistake: -mistake[2])[:count]


def _mean(values: list[float]) -> float | None:
    return ratio(sum(values), len(values))
