"""Telling a few mistyped targets from the end of an honest long tail."""

import numpy as np

_TAIL = 32  # values that show how long the tail is
_FEWEST_IN_TAIL = 4
_UNLIKELY = 8  # an honest gap is so many times the usual one about once in 3,000 tails
_REACH = 1.5  # typos are pulled in to so many times the farthest honest distance


def typo_bounds(tails: np.ndarray, sample: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the least and greatest plausible value, each infinite where none stands apart.

    `tails` has the least and the greatest values of all rows.
    """
    sample = sample[sample == sample]
    median, bounds = np.median(sample), np.array([-np.inf, np.inf])
    few = max(1, min(max(5, n_rows // 500), n_rows // 20))
    for side, sign in enumerate((-1, 1)):
        # More than a few must stand much farther apart.
        reach = min(
            _honest_reach(sign * (tails - median), few, 4),
            _honest_reach(sign * (sample - median), len(sample) // 100, 100),
        )
        bounds[side] = median + sign * _REACH * reach
    return bounds


def _honest_reach(distances: np.ndarray, most: int, least_ratio: float) -> float:
    """Return the distance below the innermost gap that its tail cannot explain, or infinity.

    In a power-law tail, the i-th gap between logarithms, times i, is exponential with one mean
    (Hill's estimator). Lighter tails have smaller gaps, so the test errs toward precision.
    """
    logs = np.log(np.sort(distances[distances > 0])[::-1][: most + _TAIL + 1])
    gaps = -np.diff(logs)
    for count in np.flatnonzero(gaps[:most] > np.log(least_ratio))[::-1] + 1:
        below = gaps[count : count + _TAIL]
        if len(below) >= _FEWEST_IN_TAIL:
            usual = np.mean(below * np.arange(1, len(below) + 1))
            if gaps[count - 1] > _UNLIKELY * usual:
                return float(np.exp(logs[count]))
    return np.inf
