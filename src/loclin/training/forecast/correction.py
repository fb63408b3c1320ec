"""Boosted trees on what other scores leave, validated on whole stretches of time."""

from typing import NamedTuple

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.losses.losses import Loss
from loclin.model.terms.trees.term import ObliviousTrees
from loclin.model_selection.holdout import Split
from loclin.model_selection.validation import ValidationSet
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows, take_rows
from loclin.training.deadline import Deadline
from loclin.training.effort import EFFORTS
from loclin.training.forecast.bins import Bins
from loclin.training.trees.boosting import Boosting

_STRETCHES, _FOLDS = 24, 4
_STAGES = 4, 8, 16, 28, 48, 80, 130
_LEAST_GAIN = 0.003
_EFFORT = EFFORTS["fast"]._replace(tree_rate=0.25)
# The other terms have learned the held-out rows, which therefore favour too few trees.
_MORE_TREES = 1.5
_NEWTON_STEPS, _LONGEST_STEP = 8, 1.0


class Correction(NamedTuple):
    constant: np.ndarray
    trees: ObliviousTrees | None
    held_out: Block
    scores: np.ndarray  # of the held-out rows, from trees that had not learned them


def best_shift(
    loss: Loss, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    shift, weights = np.zeros(scores.shape[1], np.float32), weights / (weights.mean() or 1)
    for _ in range(_NEWTON_STEPS):
        gradients, hessians = loss.derivatives((scores + shift).T, targets, weights)
        step = gradients.sum(axis=1) / (hessians.sum(axis=1) + 1)
        shift -= np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)
    return shift


def fit_correction(
    dataset: Dataset, block: Block, offsets: np.ndarray, bins: Bins, loss: Loss, deadline: Deadline
) -> Correction:
    offsets = offsets.astype(np.float32)
    offsets += (constant := best_shift(loss, offsets, block.targets, block.weights))

    stretches = bins.of_row * min(_STRETCHES, len(bins.times)) // len(bins.times)
    is_held = stretches % _FOLDS == _FOLDS // 2
    order, n_learned = np.argsort(is_held, kind="stable"), int(np.count_nonzero(~is_held))
    block, offsets = take_rows(block, order), offsets[order]
    held_out, scores = slice_rows(block, n_learned, len(order)), offsets[n_learned:]
    validation = ValidationSet(held_out.targets, held_out.weights, 0 * constant, loss)

    def boosting_on(count: int) -> Boosting:
        sample, rest = slice_rows(block, 0, count), slice_rows(block, count, len(order))
        folds = np.zeros(len(rest.targets), int)
        split = Split(dataset, dataset, sample, rest, rest.weights, folds, 1, len(folds))
        seed, now = dataset.settings.seed, deadline.now
        return Boosting(dataset.encoder, split, validation, _EFFORT, seed, now, offsets=offsets)

    boosting, best = boosting_on(n_learned), 0
    for n_rounds in _STAGES * bool(boosting.count):
        if best and boosting.rounds_within(deadline.left) < (1 + _MORE_TREES) * n_rounds:
            deadline.cut_stages.add("the forecast")
            break
        grown = boosting.grow(n_rounds)
        if validation.gain(validation.errors(scores), validation.errors(grown))[0] <= _LEAST_GAIN:
            break
        scores, best = grown, n_rounds
    if not best:
        return Correction(constant, None, held_out, scores)
    boosting, best = boosting_on(len(order)), int(_MORE_TREES * best)
    boosting.grow(best)
    return Correction(constant, boosting.refit(best, 1), held_out, scores)
