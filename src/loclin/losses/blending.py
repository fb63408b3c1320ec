"""Solving for the shares in which to add several models' scores, stacked (models, rows, scores).

The shares are pulled toward a start, with `belief` as the precision of that prior.
"""

from collections.abc import Callable

import numpy as np

NEWTON_STEPS = 12


def by_class(scores: np.ndarray) -> np.ndarray:
    """(..., classes, rows), since NumPy reduces a short last axis slowly."""
    scores = np.swapaxes(scores, -1, -2)
    if scores.shape[-2] == 1:
        scores = np.concatenate([0 * scores, scores], axis=-2)
    return np.ascontiguousarray(scores, np.float32)


def probabilities(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(np.maximum(logits - logits.max(axis=0), -40))
    return odds / odds.sum(axis=0)


def least_squares(
    stack: np.ndarray, targets: np.ndarray, weights: np.ndarray, start: np.ndarray, belief: float
) -> np.ndarray:
    parts = stack[:, :, 0].astype(np.float64)
    misses = targets - start @ parts
    belief *= np.min(np.mean(weights * np.square(targets - parts), axis=1)) + 1e-12
    curvature = (parts * weights) @ parts.T + belief * np.eye(len(parts))
    return start + np.linalg.lstsq(curvature, parts @ (weights * misses))[0]


def by_newton(
    stack: np.ndarray,
    terms: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    start: np.ndarray,
    belief: float,
) -> np.ndarray:
    """For one score, whose `terms` are the rows' weighted slopes and curvatures."""
    parts, shares = stack[:, :, 0].astype(np.float64), start.copy()
    last, length = np.zeros(len(shares)), 1.0
    for _ in range(2 * NEWTON_STEPS):
        (slopes,), (curvatures,) = terms((shares @ parts)[None])
        pull = belief * (slopes @ slopes) / (curvatures.sum() + 1e-30) + 1e-12
        curvature = (parts * curvatures) @ parts.T + pull * np.eye(len(parts))
        gradient = parts @ slopes + pull * (shares - start)
        if gradient @ last < 0:  # it stepped over the minimum, as it does at a kink
            length /= 2
        last = length * np.linalg.lstsq(curvature, gradient)[0]
        shares -= last
        if np.abs(last).max() < 0.001:
            break
    return shares


def most_likely(
    stack: np.ndarray, targets: np.ndarray, weights: np.ndarray, start: np.ndarray, belief: float
) -> np.ndarray:
    """Newton's method on the log loss. The pull toward the start keeps separable rows finite."""
    parts = by_class(stack)
    parts -= parts.mean(axis=1, keepdims=True)
    at_target = parts[:, targets.astype(np.intp), np.arange(len(targets))]
    shares = start.copy()
    for _ in range(NEWTON_STEPS):
        weighted = parts * probabilities(np.tensordot(shares.astype(np.float32), parts, 1))
        means = weighted.sum(axis=1, dtype=np.float64)
        gradient = (means - at_target) @ weights + belief * (shares - start)
        weighted *= weights.astype(np.float32)
        second = weighted.reshape(len(parts), -1) @ parts.reshape(len(parts), -1).T
        curvature = second - (means * weights) @ means.T + belief * np.eye(len(parts))
        step = np.linalg.lstsq(curvature, gradient)[0]
        size = np.abs(step).max()
        # Where scores are too confident the loss is nearly linear, and a full step overshoots.
        shares -= step * min(1, 0.4 * max(np.abs(shares).max(), 0.1) / (size or 1))
        if size < 0.01:
            break
    return shares
