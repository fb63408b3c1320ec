"""The temperature: one divisor that turns a classifier's scores into log-odds."""

import numpy as np

_LIMITS = 1e-2, 1e2
_HALVINGS = 12  # of the range of its logarithm, which leaves it within a quarter of a percent


def fit_temperature(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    """The temperature of least log loss, which is convex in its inverse: bisect on the slope."""
    by_class = scores.T if scores.shape[1] > 1 else np.stack([0 * scores[:, 0], scores[:, 0]])
    gaps = np.ascontiguousarray(by_class - by_class.max(axis=0), np.float32)
    own = gaps[targets.astype(np.intp), np.arange(len(targets))]
    low, high = _LIMITS
    for _ in range(_HALVINGS):
        middle = (low * high) ** 0.5
        odds = np.exp(np.maximum(gaps / middle, -50))
        expected = (odds * gaps).sum(axis=0) / odds.sum(axis=0)
        too_sure = ((expected - own) * weights).sum(dtype=np.float64) > 0
        low, high = (middle, high) if too_sure else (low, middle)
    return (low * high) ** 0.5
