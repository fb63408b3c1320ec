"""Deciding between two classes: which one is sought, and at what probability a row is flagged."""

from typing import Any, NamedTuple

import numpy as np

from loclin.errors import SettingsError
from loclin.model.model import Model
from loclin.model.readout import best_class
from loclin.preprocessing.labels import UNSEEN, match_labels

_RARE = 1 / 3  # of the training rows
DENIALS = ("no", "n", "false", "f", "0")
_STEPS = [float(f"{digit}e{power}") for power in range(-6, -1) for digit in (1, 2, 5)]
_THRESHOLDS = (*_STEPS, *(tenths / 10 for tenths in range(1, 10)), 0.95, 0.99)


class Decision(NamedTuple):
    positive: int = 1  # the class's number
    threshold: float | None = None  # without one, the likeliest class is predicted

    def classes(self, scores: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        if self.threshold is None:
            return best_class(scores)
        is_flagged = probabilities[:, self.positive] >= self.threshold
        return np.where(is_flagged, self.positive, 1 - self.positive)


def decision_for(
    model: Model, positive: str | None = None, threshold: float | None = None
) -> Decision:
    classes = model.encoder.classes
    if len(classes) != 2:
        if positive is None and threshold is None:
            return Decision()
        has = f"has {len(classes):,}" if classes else "predicts numbers"
        raise SettingsError(f"--threshold and --positive need two classes, but this model {has}")
    if threshold is not None and not 0 <= threshold <= 1:
        raise SettingsError(f"--threshold must be a probability from 0 to 1, not {threshold:g}")
    if positive is None:
        return Decision(_sought_class(model), threshold)
    if (number := int(match_labels([positive], classes)[0])) == UNSEEN:
        raise SettingsError(
            f"the model has no class {positive!r}, only {str(classes[0])!r} and {str(classes[1])!r}"
        )
    return Decision(number, threshold)


def _sought_class(model: Model) -> int:
    """The second, as 1 and yes are. But among other words the order means nothing: fraud, ok."""
    first, rows = model.encoder.classes[0], model.class_rows
    is_word = isinstance(first, str) and first[:1].isalpha() and first.lower() not in DENIALS
    return 0 if is_word and rows[0] < _RARE * rows.sum() else 1


class ThresholdCounts:
    """Exact counts of the rows that round thresholds, and the decision's own, would flag.

    With weights, a count is the sum of its rows' weights.
    """

    def __init__(self, decision: Decision) -> None:
        self._decision = decision
        self._own = 0.5 if decision.threshold is None else decision.threshold
        self._thresholds = np.unique([*_THRESHOLDS, self._own])
        self._counts = np.zeros((len(self._thresholds) + 1, 2))  # negative, positive

    def add(self, truth: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> None:
        positive = self._decision.positive
        passed = np.searchsorted(self._thresholds, probabilities[:, positive], "right")
        np.add.at(self._counts.reshape(-1), 2 * passed + (truth == positive), weights)

    def merge(self, other: "ThresholdCounts") -> None:
        self._counts += other._counts

    def table(self) -> list[dict[str, Any]]:
        """In rising order, less thresholds that flag no row or are far below the class's share."""
        everything, *flagged = self._counts[::-1].cumsum(axis=0)[::-1]
        n_rows, n_positive = everything.sum(), everything[1]
        lowest = min(n_positive / (n_rows or 1) / 4, 0.1)
        lines = []
        for threshold, (wrong, right) in zip(self._thresholds.tolist(), flagged, strict=True):
            rows = float(wrong + right)
            if threshold == self._own or (rows and threshold >= lowest):
                precision = float(right / rows) if rows else None
                has_lift = precision is not None and n_positive
                lines.append(
                    {
                        "threshold": threshold,
                        "flagged": rows if rows % 1 else int(rows),
                        "precision": precision,
                        "recall": float(right / n_positive) if n_positive else None,
                        "lift": float(right / rows * n_rows / n_positive) if has_lift else None,
                    }
                )
        return lines
