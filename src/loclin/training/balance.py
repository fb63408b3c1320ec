"""Setting the default model's level, so that it predicts the training rows' total or class counts.

Noise in a score raises the mean of its exponential, shrinking lowers it, and learners stop short of
large targets. Held-out rows are too few to measure the net effect where most targets are zero, the
tail is long or a class is rare, so all rows do.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from loclin.backends.base import RemotePartitions, Sums
from loclin.backends.threads import partitions
from loclin.dataset.dataset import Dataset
from loclin.kernels.runtime.alignment import aligned
from loclin.losses.blending import by_class, probabilities
from loclin.losses.losses import Loss
from loclin.model.model import Terms
from loclin.model.terms.base import score
from loclin.model.terms.linear import Linear
from loclin.pool import ordered_map
from loclin.rows.encoded import Block
from loclin.training.deadline import Deadline
from loclin.training.solver import Solution

_LARGE, _LARGE_SHARE = 4.0, 0.01  # a prediction counts less past so many means, and of the total
_LONG_TAIL = 8.0  # standard deviations
_RARE = 0.25  # of an even share of the rows
_ENOUGH_EVENTS = 2500  # of the rarest class, whose rate is then known to 2%
_PRIOR_ROWS = 0.5
_MOST_STEPS, _SHORT_STEP, _LONGEST = 3, 0.4, 2.0  # steps are in log odds
_MOST_CLASSES = 32  # with more, the pass would need too much memory for its scores


def balanced(solution: Solution, dataset: Dataset, loss: Loss, deadline: Deadline) -> Solution:
    terms, counts = solution.terms, dataset.class_counts
    if loss.target_scaling.is_relative:
        large = max(_LARGE, _LARGE_SHARE * dataset.n_rows)
        actual, predicted = _summed(_totals, (terms, loss, large), dataset, deadline)
        terms = _shifted(terms, np.log(actual / predicted)) if actual else terms
    elif not (len(counts) or loss.has_bounded_gradient) and _has_long_tail(dataset):
        target = dataset.encoder.target
        floor = -target.center / target.scale if target.is_never_negative else -np.inf
        residual, weight = _summed(_residuals, (terms, floor), dataset, deadline)
        terms = _shifted(terms, residual / weight) if weight else terms
    # Given rows, or subjects that count once each, show the classes' shares in later rows.
    elif 0 < len(counts) <= _MOST_CLASSES and not (dataset.given or solution.weighs_subjects):
        is_rare = counts < _RARE * counts.mean()
        share = _ENOUGH_EVENTS / max(counts.min(), _ENOUGH_EVENTS)
        for _ in range(_MOST_STEPS * bool(is_rare.any())):
            shifts = _class_shifts(*_summed(_counts, terms, dataset, deadline, share)) * is_rare
            terms = _shifted(terms, np.diff(shifts) if len(shifts) == 2 else shifts)
            if np.abs(shifts).max() < _SHORT_STEP:
                break
    return replace(solution, terms=terms)


def _has_long_tail(dataset: Dataset) -> bool:
    target = dataset.encoder.target
    return bool(np.abs(dataset.target_tails - target.center).max() > _LONG_TAIL * target.scale)


def _shifted(terms: Terms, shift: np.ndarray) -> Terms:
    linear = cast(Linear, terms[0])
    return replace(linear, intercept=aligned(linear.intercept + shift)), *terms[1:]


def _summed(
    function: Callable[[Block, Any], Sequence[Any]],
    shared: Any,
    dataset: Dataset,
    deadline: Deadline,
    share: float = 1.0,
) -> Sums:
    blocks = partitions(dataset)
    if dataset.starts is not None or isinstance(blocks, RemotePartitions):
        return blocks.sum(function, shared)
    # Shuffled blocks are random samples, so a share, or those that time allows, stand for all.
    wanted = range(math.ceil(share * len(blocks)))
    timely = (index for index in wanted if not index or deadline.left)
    parts = ordered_map(lambda at: function(blocks[at], shared), timely, dataset.threads)
    return tuple(np.sum(each, axis=0) for each in zip(*parts, strict=True))


def _totals(block: Block, shared: tuple[Terms, Loss, float]) -> tuple[float, float]:
    """Large predictions count less as far as they are noisier, so that no few set the level."""
    terms, loss, large = shared
    means = loss.link.inverse(score(terms, block.rows)[:, 0].astype(float))
    power = loss.target_scaling.variance_power or 1
    weights = loss.total_weights(block) * np.maximum(means / large, 1) ** (1 - power)
    return weights @ block.targets, weights @ means


def _residuals(block: Block, shared: tuple[Terms, float]) -> tuple[np.ndarray, ...]:
    """Return the residuals' sum, and the weight of the predictions that a shift would move."""
    terms, floor = shared
    scores, weights = score(terms, block.rows)[:, 0], block.weights.astype(np.float64)
    return weights @ (block.targets - np.maximum(scores, floor)), weights @ (scores > floor)


def _counts(block: Block, terms: Terms) -> tuple[np.ndarray, ...]:
    """Return each class's weight, its expected weight and that one's Hessian, and the rows."""
    chances = probabilities(by_class(score(terms, block.rows)))
    weights = block.weights.astype(np.float64)
    actual = np.bincount(block.targets.astype(np.intp), weights, len(chances))
    return actual, chances @ weights, (chances * (1 - chances)) @ weights, np.array(len(weights))


def _class_shifts(
    actual: np.ndarray, expected: np.ndarray, hessians: np.ndarray, n_rows: np.ndarray
) -> np.ndarray:
    """Take a Newton step on the log of each class's expected count.

    Where classes are nearly separated the counts hardly move, so a prior keeps the step short.
    """
    prior = _PRIOR_ROWS * actual.sum() / n_rows + 1e-30
    actual, expected = actual + prior, expected + prior
    return np.clip(np.log(actual / expected) * expected / (hessians + prior), -_LONGEST, _LONGEST)
