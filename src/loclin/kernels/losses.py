"""The losses. Each sees only a row's scores and its target."""

import math

import numpy as np

from loclin.kernels.jit import helper

LOG, SQUARED_HINGE, HINGE, SQUARED, HUBER = range(5)
LOSS_CODES = {
    "log": LOG,
    "squared_hinge": SQUARED_HINGE,
    "hinge": HINGE,
    "squared": SQUARED,
    "huber": HUBER,
}
HUBER_BEND = 1.0  # the error, in the standardised target, beyond which the loss is linear


@helper
def loss_and_slopes(loss: int, scores: np.ndarray, target: float, slopes: np.ndarray) -> float:
    """One row's loss. Its derivative by each score goes into slopes, which may be scores itself.

    A single score is a regression's estimate, or class 1 against class 0. With several, the log
    loss is the softmax cross-entropy and the hinges set each class against the rest.
    """
    if loss in (SQUARED, HUBER):
        error = scores[0] - target
        slope = error if loss == SQUARED else min(max(error, -HUBER_BEND), HUBER_BEND)
        slopes[0] = slope
        return slope * (error - 0.5 * slope)

    n_scores = len(scores)
    own = int(target) if n_scores > 1 else int(target) - 1
    total = 0.0
    if loss != LOG:
        for c in range(n_scores):
            sign = 2.0 * (c == own) - 1.0
            shortfall = max(1.0 - sign * scores[c], 0.0)
            pull = shortfall if loss == SQUARED_HINGE else 1.0 * (shortfall > 0)
            slopes[c] = -sign * pull * (2.0 if loss == SQUARED_HINGE else 1.0)
            total += pull * shortfall
        return total

    if n_scores == 1:
        sign = 2.0 * target - 1.0
        margin = sign * scores[0]
        odds = math.exp(-abs(margin))
        slopes[0] = -sign * (odds if margin > 0 else 1.0) / (1.0 + odds)
        return math.log(1.0 + odds) + max(-margin, 0.0)

    top = scores[0]
    for c in range(n_scores):
        top = max(top, scores[c])
    lead = top - scores[own]
    for c in range(n_scores):
        slopes[c] = math.exp(scores[c] - top)
        total += slopes[c]
    share = 1.0 / total
    for c in range(n_scores):
        slopes[c] *= share
    slopes[own] -= 1.0
    return math.log(total) + lead
