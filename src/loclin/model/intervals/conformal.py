"""Split conformal calibration: a `ResidualModel` from the residuals of held-out rows."""

from typing import NamedTuple

import numpy as np

from loclin.model.intervals.residual_model import Curve, ResidualModel, Scale

_KNOT_ROWS, _MOST_KNOTS = 50, 16  # so many rows, times the square of the knots
_GROUP_ROWS, _MOST_GROUPS = 300, 10
_LEVELS = 101
_MARGIN = 0.35  # standard errors of each tail's share, as the same rows also steered the fit
_LEAST_SIZE = 1e-3  # of the mean residual


class Residuals(NamedTuple):
    """All float64 and in the target's units. Weights are positive."""

    predictions: np.ndarray
    targets: np.ndarray
    weights: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.abs(self.targets - self.predictions)


def curve_of(residuals: Residuals) -> Curve:
    """Knots are closer near the ends, where the noise changes fastest."""
    (predictions, _, weights), sizes = residuals, residuals.sizes
    count = int(np.clip((len(sizes) / _KNOT_ROWS) ** 0.5, 1, _MOST_KNOTS))
    groups = _groups(predictions, (1 - np.cos(np.pi * np.arange(1, count) / count)) / 2)
    means = np.array([np.average(sizes[rows], weights=weights[rows]) for rows in groups])
    least = max(_LEAST_SIZE * sizes.mean(), 1e-9 * np.abs(predictions).mean()) or 1e-30
    return Curve(_medians(predictions, groups), np.maximum(means, least))


def calibrated(scale: Scale, scales: np.ndarray, residuals: Residuals, sign: int) -> ResidualModel:
    """`scales` are those of the rows, whose own residuals should have had no part in them."""
    predictions, targets, weights = residuals
    ratios = (targets - predictions) / scales
    count = int(np.clip(_effective(weights) // _GROUP_ROWS, 1, _MOST_GROUPS))
    groups = _groups(predictions, np.arange(1, count) / count)
    edge = np.log(max(min(len(rows) for rows in groups), 2))
    levels = 1 / (1 + np.exp(np.linspace(edge, -edge, _LEVELS)))
    margins = _MARGIN * np.sqrt(levels * (1 - levels) / _effective(weights)) * (2 * levels - 1)
    quantiles = []
    for rows in groups:
        own, is_zero = ratios[rows], targets[rows] == 0
        if sign and is_zero.any():  # an interval that reaches one zero should reach them all
            own[is_zero] = -2 * sign * np.abs(own[is_zero]).max()
        quantiles.append(_quantiles(own, weights[rows], levels + margins))
    return ResidualModel(scale, _medians(predictions, groups), levels, np.array(quantiles), sign)


def sign_of(targets: np.ndarray) -> int:
    return 1 if targets.min() >= 0 else -1 if targets.max() <= 0 else 0


def _quantiles(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A new row falls below the i-th of n with the chance i / (n + 1)."""
    order, count = np.argsort(values, kind="stable"), _effective(weights)
    shares = weights[order] / weights.sum()
    places = (count * (np.cumsum(shares) - shares / 2) + 0.5) / (count + 1)
    return np.interp(levels, places, values[order])


def _effective(weights: np.ndarray) -> float:
    """The number of equal rows that would say as much."""
    return float(1 / np.square(weights / weights.sum()).sum())


def _groups(predictions: np.ndarray, cuts: np.ndarray) -> list[np.ndarray]:
    """Rows by rising prediction, cut near these shares. Equal predictions stay together."""
    order = np.argsort(predictions, kind="stable")
    ordered, starts = predictions[order], [0]
    wanted = (cuts * len(order)).astype(int)
    least = np.diff(wanted, prepend=0, append=len(order)).min() / 2
    for start in np.searchsorted(ordered, ordered[wanted], "right").tolist():
        if min(start - starts[-1], len(order) - start) >= max(least, 1):
            starts.append(start)
    return np.split(order, starts[1:])


def _medians(predictions: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    return np.array([predictions[rows[len(rows) // 2]] for rows in groups])
