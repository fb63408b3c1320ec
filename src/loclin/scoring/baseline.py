"""How a regressor that ignores the columns would score, found in the same one pass."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from loclin.losses.losses import Loss
from loclin.scoring.histogram import Histogram


class ValueBaseline:
    """It predicts the rows' mean or the quantile that is sought; with an exposure, one rate.

    Each figure of totals is that figure of their rates, weighted by a power of the exposure.
    """

    def __init__(self, loss: Loss) -> None:
        self._loss, self._targets = loss, Histogram()
        self._rates: dict[float, Histogram] = defaultdict(Histogram)  # by that power
        self._own_power = 2 - (loss.target_scaling.variance_power or 1)

    def add(self, truth: np.ndarray, exposure: np.ndarray | None) -> None:
        if exposure is None:
            self._targets.add(truth)
            return
        for power in {1, 2, self._own_power}:
            self._rates[power].add(truth / exposure, exposure.astype(float) ** power)

    def merge(self, other: "ValueBaseline") -> None:
        self._targets.merge(other._targets)
        for power, rates in other._rates.items():
            self._rates[power].merge(rates)

    def figures(self, rows: int, mean: float, spread: float) -> dict[str, Any]:
        """Given the targets' number, mean and sum of squares about it."""
        if not rows:
            return {}
        if self._rates:
            plain, squares, own = (self._rates[power] for power in (1, 2, self._own_power))
            name, answer = "rate", float(np.average(plain.values, weights=plain.weights))
            squared = np.square(squares.values - answer) @ squares.weights
        else:
            plain = own = self._targets
            name, answer = "prediction", self._loss.best_constant(mean, own.values, own.weights)
            squared = spread + (answer - mean) ** 2 * rows
        figures = {
            name: answer,
            "rmse": math.sqrt(squared / rows),
            "mae": float(np.abs(plain.values - answer) @ plain.weights / rows),
            "r2": float(1 - squared / spread) if spread else None,
        }
        if self._loss.figure:
            measured = self._loss.measure(np.full(len(own.weights), answer), own.values)
            figures[self._loss.figure] = float(measured @ own.weights / rows)
        return figures
