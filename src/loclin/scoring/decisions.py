"""Deciding between two classes: which one is sought, and at what probability a row is flagged."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from loclin.errors import SettingsError, hint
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
    costs: tuple[float, float] | None = None  # of a false alarm and of a miss

    def classes(self, scores: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        if self.threshold is None:
            return best_class(scores)
        is_flagged = probabilities[:, self.positive] >= self.threshold
        return np.where(is_flagged, self.positive, 1 - self.positive)


def decision_for(
    model: Model,
    positive: Any = None,
    threshold: float | None = None,
    costs: Sequence[float | str] | None = None,
) -> Decision:
    classes = model.encoder.classes
    if len(classes) != 2:
        if positive is None and threshold is None and costs is None:
            return Decision()
        has = f"has {len(classes):,}" if classes else "predicts numbers"
        options = hint("--threshold, --positive and --costs")
        raise SettingsError(options + f" need two classes, but this model {has}")
    if threshold is not None and not 0 <= threshold <= 1:
        problem = f" must be a probability from 0 to 1, not {threshold:g}"
        raise SettingsError(hint("--threshold", "threshold") + problem)
    number = _sought_class(model) if positive is None else int(match_labels([positive], classes)[0])
    if number == UNSEEN:
        raise SettingsError(
            f"the model has no class {positive!r}, only {str(classes[0])!r} and {str(classes[1])!r}"
        )
    return Decision(number, threshold, None if costs is None else _checked_costs(costs))


def _checked_costs(costs: Sequence[float | str]) -> tuple[float, float]:
    with suppress(TypeError, ValueError):
        false_alarm, miss = map(float, costs)
        if 0 < false_alarm < 1e100 and 0 < miss < 1e100 and not isinstance(costs, str):
            return false_alarm, miss
    raise SettingsError(
        hint("--costs", "costs")
        + " must be two positive numbers, for a false alarm and for a miss, such as "
        + hint("5,100", "(5, 100)")
    )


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
                if costs := self._decision.costs:
                    lines[-1]["cost"] = float(costs[0] * wrong + costs[1] * (n_positive - right))
        return lines
