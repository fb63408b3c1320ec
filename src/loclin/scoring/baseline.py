"""How a regressor that ignores the columns would score, found in the same one pass."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from loclin.losses.losses import Loss
from loclin.scoring.histogram import Histogram


class ValueBaseline:
    """It predicts the mean or the wanted quantile, or with an exposure one rate for all rows.

    A metric of totals equals that metric of their rates, weighted by a power of the exposure.
    """

    def __init__(self, loss: Loss) -> None:
        self._loss, self._own_power = loss, 2 - (loss.target_scaling.variance_power or 1)
        self._by_power: dict[float, Histogram] = defaultdict(Histogram)  # 0 without an exposure

    def add(
        self, truth: np.ndarray, exposure: np.ndarray | None, weights: np.ndarray | None
    ) -> None:
        if exposure is None:
            self._by_power[0].add(truth, weights)
            return
        for power in {1, 2, self._own_power}:
            scale = exposure.astype(float) ** power
            self._by_power[power].add(truth / exposure, scale * (1 if weights is None else weights))

    def merge(self, other: "ValueBaseline") -> None:
        for power, histogram in other._by_power.items():
            self._by_power[power].merge(histogram)

    def figures(self, weight: float, mean: float, squares: float) -> dict[str, Any]:
        """Return the metrics, given the targets' weight, mean and sum of squares about the mean."""
        if not weight:
            return {}
        if 1 in self._by_power:
            plain, squared, own = (self._by_power[power] for power in (1, 2, self._own_power))
            name, answer = "rate", float(np.average(plain.values, weights=plain.weights))
            squared_error = np.square(squared.values - answer) @ squared.weights
        else:
            plain = own = self._by_power[0]
            name, answer = "prediction", self._loss.best_constant(mean, own.values, own.weights)
            squared_error = squares + (answer - mean) ** 2 * weight
        figures = {
            name: answer,
            "rmse": math.sqrt(squared_error / weight),
            "mae": float(np.abs(plain.values - answer) @ plain.weights / weight),
            "r2": float(1 - squared_error / squares) if squares else None,
        }
        if self._loss.figure:
            measured = self._loss.measure(np.full(len(own.weights), answer), own.values)
            figures[self._loss.figure] = float(measured @ own.weights / weight)
        return figures
