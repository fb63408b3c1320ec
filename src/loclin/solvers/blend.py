"""Weighing several models' scores on held-out rows. For classes this also calibrates them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_NEWTON_STEPS = 12


class Judge(NamedTuple):
    """Held-out targets, against which scores are measured."""

    targets: np.ndarray
    weights: np.ndarray
    prior: np.ndarray  # the scores of a model that ignores the columns
    is_regression: bool
    bend: float = np.inf  # Huber's: a value's error counts linearly beyond it

    def errors(self, scores: np.ndarray) -> np.ndarray:
        squares = squared_errors(scores, self.targets, self.is_regression)
        if self.bend == np.inf:
            return squares
        within = np.minimum(np.sqrt(squares), self.bend)
        return within * (2 * np.sqrt(squares) - within)

    def blend(self, parts: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """The best share of each part and then of the prior, and the blended scores."""
        stack = np.stack([*parts, np.broadcast_to(self.prior, parts[0].shape)])
        start = np.append(np.full(len(parts), 1 / len(parts)), 0)
        weights = self.weights / (self.weights.mean(dtype=np.float64) or 1.0)
        solve = _least_squares if self.is_regression else _most_likely
        if self.bend == np.inf:
            shares = solve(stack, self.targets, weights, start)
        else:
            shares = start
            for _ in range(_NEWTON_STEPS):  # Huber's loss, by reweighted least squares
                misses = np.abs(shares @ stack[:, :, 0] - self.targets)
                pulls = weights / np.maximum(misses / self.bend, 1)
                shares = solve(stack, self.targets, pulls, start)
        return shares, np.tensordot(shares, stack, 1)

    def gain(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
        """The share by which rows' errors fell, and its standard error."""
        level = np.mean(before * self.weights) or 1.0
        changes = (before - after) * self.weights / level
        return float(changes.mean()), float(changes.std() / np.sqrt(len(changes)))


def squared_errors(scores: np.ndarray, targets: np.ndarray, is_regression: bool) -> np.ndarray:
    """Each row's squared error: in the value, or in the probabilities (the Brier score)."""
    if is_regression:
        return np.square(scores[:, 0] - targets)
    misses = _probabilities(_by_class(scores))
    misses[targets.astype(np.intp), np.arange(len(scores))] -= 1
    return np.square(misses).sum(axis=0)


def _by_class(scores: np.ndarray) -> np.ndarray:
    """(..., classes, rows), since NumPy reduces a short last axis slowly."""
    scores = np.swapaxes(scores, -1, -2)
    if scores.shape[-2] == 1:
        scores = np.concatenate([0 * scores, scores], axis=-2)
    return np.ascontiguousarray(scores, np.float32)


def _probabilities(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(np.maximum(logits - logits.max(axis=0), -40))
    return odds / odds.sum(axis=0)


def _least_squares(
    stack: np.ndarray, targets: np.ndarray, weights: np.ndarray, start: np.ndarray
) -> np.ndarray:
    parts = stack[:, :, 0].astype(np.float64)
    misses = targets - start @ parts
    # One row's worth of belief in the start, which matters only when rows are few.
    belief = np.min(np.mean(weights * np.square(targets - parts), axis=1)) + 1e-12
    curvature = (parts * weights) @ parts.T + belief * np.eye(len(parts))
    return start + np.linalg.lstsq(curvature, parts @ (weights * misses))[0]


def _most_likely(
    stack: np.ndarray, targets: np.ndarray, weights: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """Newton's method on the log loss. The pull toward the start keeps separable rows finite."""
    parts = _by_class(stack)
    parts -= parts.mean(axis=1, keepdims=True)
    own = parts[:, targets.astype(np.intp), np.arange(len(targets))]
    shares = start.copy()
    for _ in range(_NEWTON_STEPS):
        weighted = parts * _probabilities(np.tensordot(shares.astype(np.float32), parts, 1))
        means = weighted.sum(axis=1, dtype=np.float64)
        gradient = (means - own) @ weights + (shares - start)
        weighted *= weights.astype(np.float32)
        second = weighted.reshape(len(parts), -1) @ parts.reshape(len(parts), -1).T
        curvature = second - (means * weights) @ means.T + np.eye(len(parts))
        step = np.linalg.lstsq(curvature, gradient)[0]
        size = np.abs(step).max()
        # Where scores are too confident the loss is nearly linear, and a full step overshoots.
        shares -= step * min(1, 0.4 * max(np.abs(shares).max(), 0.1) / (size or 1))
        if size < 0.01:
            break
    return shares
