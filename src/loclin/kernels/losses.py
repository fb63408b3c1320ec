"""The compiled half of each loss in losses/losses.py. It sees only a row's scores and target."""

import math
from typing import NamedTuple

import numpy as np

from loclin.kernels.runtime.jit import helper
from loclin.kernels.softmax import EXCLUDED, softmax

LOG, SQUARED_HINGE, HINGE, SQUARED, HUBER, DEVIANCE, PINBALL = range(7)
HUBER_DELTA = 1.0  # the error, in the standardised target, beyond which the loss is linear
FARTHEST_LOG = 30.0  # a score under the log link counts as no farther out, so nothing overflows


class LossCode(NamedTuple):
    kind: int
    parameter: float = 0.0  # the power of a deviance, or the quantile


@helper
def _half_deviance(power: float, score: float, target: float) -> tuple[float, float]:
    """Of a Tweedie distribution with this log mean. Far out it goes on as a straight line."""
    near, y = min(max(np.float64(score), -FARTHEST_LOG), FARTHEST_LOG), np.float64(target)
    level = math.exp((2 - power) * near)  # the mean to the power 2 − p
    value, gradient = (level / (2 - power) if power < 2 else 0.0), level
    if y > 0:
        ratio = y * math.exp(-near)
        gradient, log = level * (1 - ratio), math.log(ratio)
        if power == 1:
            value = level * (1 - ratio + ratio * log)
        elif power == 2:
            value = ratio - 1 - log
        else:
            value += level * (ratio - math.exp((2 - power) * log) / (2 - power)) / (power - 1)
    return max(value, 0.0) + max(gradient * (score - near), 0.0), gradient


@helper
def loss_and_gradient(loss: LossCode, score: float, target: float) -> tuple[float, float]:
    """The loss of a single score, and its derivative. A classifier's target is 0 or 1."""
    if loss.kind in (SQUARED, HUBER):
        error = score - target
        gradient = error if loss.kind == SQUARED else min(max(error, -HUBER_DELTA), HUBER_DELTA)
        return gradient * (error - 0.5 * gradient), gradient
    sign = 2.0 * target - 1.0
    margin = sign * score
    if loss.kind == LOG:
        odds = math.exp(-abs(margin))
        residual = (odds if margin > 0 else 1.0) / (1.0 + odds)
        return math.log(1.0 + odds) + max(-margin, 0.0), -sign * residual
    shortfall = max(1.0 - margin, 0.0)
    if loss.kind == HINGE:
        return shortfall, -sign if shortfall > 0 else 0.0
    if loss.kind == SQUARED_HINGE:
        return shortfall * shortfall, -2.0 * sign * shortfall
    if loss.kind == DEVIANCE:
        return _half_deviance(loss.parameter, score, target)
    if loss.kind == PINBALL:  # scaled so that the gradient has a variance of 1 at any quantile
        above = math.sqrt((1 - loss.parameter) / loss.parameter)
        gradient = above if score > target else -1 / above if score < target else 0.0
        return gradient * (score - target), gradient
    return np.nan, np.nan


@helper
def loss_and_gradients(
    loss: LossCode, scores: np.ndarray, target: float, gradients: np.ndarray
) -> float:
    """One row's loss. Its derivative by each score goes into gradients, which may be scores itself.

    With several scores the target is a class's number. The log loss is then the softmax
    cross-entropy, and the hinges set each class against the rest.
    """
    n_scores, total = len(scores), 0.0
    if n_scores == 1 or loss.kind != LOG:
        for c in range(n_scores):
            class_target = target if n_scores == 1 else 1.0 * (c == target)
            part, gradients[c] = loss_and_gradient(loss, scores[c], class_target)
            total += part
        return total

    label = int(target)
    top = scores[0]
    for c in range(n_scores):
        top = max(top, scores[c])
    lead = top - scores[label]
    for c in range(n_scores):
        gradients[c] = math.exp(scores[c] - top)
        total += gradients[c]
    share = 1.0 / total
    for c in range(n_scores):
        gradients[c] *= share
    gradients[label] -= 1.0
    return math.log(total) + lead


@helper
def to_gradients(
    loss: LossCode, scores: np.ndarray, n_scores: int, target: float, margin: float
) -> float:
    """Turn padded scores into gradients, and return the loss. A log loss gives up the margin."""
    if loss.kind == LOG and n_scores > 1:
        for c in range(n_scores, len(scores)):
            scores[c] = EXCLUDED
        scores[int(target)] -= margin
        softmax(scores)
        chance = scores[int(target)]
        scores[int(target)] = chance - np.float32(1)
        return -np.log(chance)
    if loss.kind == LOG:
        scores[0] -= margin * (target + target - np.float32(1))
    return loss_and_gradients(loss, scores[:n_scores], target, scores[:n_scores])


@helper
def steepest_gradient(loss: LossCode, gradients: np.ndarray, n_scores: int, target: float) -> float:
    if loss.kind == LOG:  # under a softmax, that of the row's own class
        return abs(gradients[np.uint64(target) if n_scores > 1 else np.uint64(0)])
    steepest = abs(gradients[0])
    for c in range(n_scores):
        steepest = max(steepest, abs(gradients[c]))
    return steepest
