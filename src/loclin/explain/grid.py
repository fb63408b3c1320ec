"""Choosing the values of a number at which to draw its effect, so that no step is skipped."""

import numpy as np

from loclin.kernels.trees.leaves import FEATURE
from loclin.model.model import Model
from loclin.model.terms.trees.term import ObliviousTrees

_EVEN_POINTS, _MOST_POINTS = 21, 100
_TAIL = 0.02  # the share of rows at each end that may be too far out to draw
_TOLERANCE = 0.02  # of a curve's height: how far from the model a line between points may pass


def even_points(cells: np.ndarray) -> np.ndarray:
    """Return quantiles of the cells, and their ends less any outliers."""
    shares = np.linspace(_TAIL, 1 - _TAIL, _EVEN_POINTS)
    if len(points := np.unique(np.quantile(cells, shares, method="nearest"))) <= 2:
        points = np.unique([*points, *np.quantile(np.unique(cells), shares, method="nearest")])
    margin = np.ptp(points) / 2
    near = cells[(points[0] - margin <= cells) & (cells <= points[-1] + margin)]
    return np.unique([near.min(), *points, near.max()])


def candidates_for(model: Model, key: int, cells: np.ndarray, even: np.ndarray) -> np.ndarray:
    """Return the even points, values between them, and round ones beside each tree's threshold."""
    encoder, low, high = model.encoder, even[0], even[-1]
    found = [np.zeros(0)]
    for feature in np.flatnonzero(encoder.keys == key):
        for trees in (term for term in model.terms if isinstance(term, ObliviousTrees)):
            own = trees.thresholds[trees.inputs.origins[trees.splits, FEATURE] == feature]
            found.append(own.astype(float) * encoder.scales[feature] + encoder.centers[feature])
    thresholds = np.unique(np.concatenate(found))
    thresholds = thresholds[(low < thresholds) & (thresholds < high)]
    gaps = np.diff([-np.inf, *thresholds, np.inf]).clip(max=(high - low) / 200)
    distinct = np.unique(cells)
    digits = np.ceil(-np.log10(np.minimum(gaps[:-1], gaps[1:]) / 2))
    digits = np.minimum(digits, _decimals(distinct)).astype(int).tolist()
    beside = (
        round(threshold + side * 10.0**-n, n)
        for threshold, n in zip(thresholds.tolist(), digits, strict=True)
        for side in (-1, 0, 1)
    )
    between = np.quantile(distinct, np.linspace(0, 1, _MOST_POINTS), method="nearest")
    return np.unique(np.clip([*even, *between, *beside], low, high))


def _decimals(values: np.ndarray) -> float:
    """Return the decimals that the values are written with. No point needs more."""
    return next((n for n in range(7) if np.array_equal(values.round(n), values)), np.inf)


def telling_points(values: np.ndarray, curves: np.ndarray, even: np.ndarray) -> np.ndarray:
    """Add to the even points the value that lines between them miss most, until none matters."""
    is_chosen, tolerance = np.isin(values, even), _TOLERANCE * np.ptp(curves, axis=0).max()
    while is_chosen.sum() < _MOST_POINTS:
        drawn = [np.interp(values, values[is_chosen], curve[is_chosen]) for curve in curves.T]
        if (errors := np.abs(curves.T - drawn).max(axis=0)).max() <= tolerance:
            break
        is_chosen[errors.argmax()] = True
    return values[is_chosen]
