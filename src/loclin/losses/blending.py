"""Solving for the shares in which to add several models' scores, stacked (models, rows, scores).

The shares are pulled toward a start, with `precision` as the precision of that prior.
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
    odds = logits - logits.max(axis=0)
    np.exp(np.maximum(odds, -40, out=odds), out=odds)
    odds /= odds.sum(axis=0)
    return odds


def least_squares(
    stack: np.ndarray, targets: np.ndarray, weights: np.ndarray, start: np.ndarray, precision: float
) -> np.ndarray:
    parts = stack[:, :, 0].astype(np.float64)
    residuals = targets - start @ parts
    precision *= np.min(np.mean(weights * np.square(targets - parts), axis=1)) + 1e-12
    hessian = (parts * weights) @ parts.T + precision * np.eye(len(parts))
    return start + np.linalg.lstsq(hessian, parts @ (weights * residuals))[0]


def by_newton(
    stack: np.ndarray,
    terms: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    start: np.ndarray,
    precision: float,
) -> np.ndarray:
    """For one score, whose `terms` are the rows' weighted gradients and hessians."""
    parts, shares = stack[:, :, 0].astype(np.float64), start.copy()
    last, length = np.zeros(len(shares)), 1.0
    for _ in range(2 * NEWTON_STEPS):
        (gradients,), (hessians,) = terms((shares @ parts)[None])
        ridge = precision * (gradients @ gradients) / (hessians.sum() + 1e-30) + 1e-12
        hessian = (parts * hessians) @ parts.T + ridge * np.eye(len(parts))
        gradient = parts @ gradients + ridge * (shares - start)
        if gradient @ last < 0:  # it stepped over the minimum, as it does at a kink
            length /= 2
        last = length * np.linalg.lstsq(hessian, gradient)[0]
        shares -= last
        if np.abs(last).max() < 0.001:
            break
    return shares


def most_likely(
    stack: np.ndarray, targets: np.ndarray, weights: np.ndarray, start: np.ndarray, precision: float
) -> np.ndarray:
    """Newton's method on the log loss. The pull toward the start keeps separable rows finite."""
    parts = by_class(stack)
    parts -= parts.mean(axis=1, keepdims=True)
    at_target = parts[:, targets.astype(np.intp), np.arange(len(targets))]
    shares = start.copy()
    for _ in range(NEWTON_STEPS):
        weighted = parts * probabilities(np.tensordot(shares.astype(np.float32), parts, 1))
        means = weighted.sum(axis=1, dtype=np.float64)
        gradient = (means - at_target) @ weights + precision * (shares - start)
        weighted *= weights.astype(np.float32)
        second = weighted.reshape(len(parts), -1) @ parts.reshape(len(parts), -1).T
        hessian = second - (means * weights) @ means.T + precision * np.eye(len(parts))
        step = np.linalg.lstsq(hessian, gradient)[0]
        size = np.abs(step).max()
        # Where scores are too confident the loss is nearly linear, and a full step overshoots.
        shares -= step * min(1, 0.4 * max(np.abs(shares).max(), 0.1) / (size or 1))
        if size < 0.01:
            break
    return shares
