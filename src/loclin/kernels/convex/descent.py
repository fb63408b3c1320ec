"""Stochastic steps on the model of `convex`. `losses` gets each row's loss before its update."""

import math
from typing import NamedTuple

import numpy as np

from loclin.kernels.convex import gradients as convex
from loclin.kernels.convex.gradients import Design, ObjectiveConstants, WeightViews
from loclin.kernels.convex.spans import add_scaled, dot
from loclin.kernels.losses import loss_and_gradient, loss_and_gradients
from loclin.kernels.monotone import keep_signs
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.llvm import keep_loops_plain

ADAGRAD_START = 0.1  # of each sum of squares, so that a faint first gradient takes no full step


class Rate(NamedTuple):
    """Update t, counted from 0, has the rate start / (1 + decay t) × (1 − fade t)."""

    start: float
    decay: float = 0.0
    fade: float = 0.0


@helper
def _rate_at(rate: Rate, t: int) -> float:
    return rate.start / (1.0 + rate.decay * t) * (1.0 - rate.fade * t)


@helper
def _shrink(penalised: np.ndarray, scale: float, last: bool) -> float:
    """The scale to carry on with: 1 once it has gone into the weights, at the end or if extreme."""
    if 1e-9 < abs(scale) < 1e9 and not last:
        return scale
    for j in range(len(penalised)):
        penalised[j] *= scale
    return 1.0


@kernel
def descend(
    design: Design,
    order: np.ndarray,
    constants: ObjectiveConstants,
    weights: WeightViews,
    penalised: np.ndarray,
    rate: Rate,
    first_update: int,
    terms: np.ndarray,
    gradients: np.ndarray,
    losses: np.ndarray,
) -> None:
    """θ ← θ − rate (mean gradient + alpha θ), for each batch of len(gradients) rows.

    The penalty shrinks one factor that all of `penalised` shares, so a step costs its non-zeros.
    """
    keep_loops_plain()
    size = len(gradients)
    share = 1.0 / (size * constants.mean_weight)
    scale = 1.0
    n_batches = len(order) // size
    for batch in range(n_batches):
        for b in range(size):
            n = batch * size + b
            i = order[n]
            convex.fetch_ahead(design, order, n)
            convex.fill_terms(design, i, constants, terms)
            convex.score_row(design, i, terms, weights, scale, gradients[b])
            losses[n] = loss_and_gradients(
                constants.loss, gradients[b], design.targets[i], gradients[b]
            )
        step = _rate_at(rate, first_update + batch)
        scale = _shrink(penalised, scale * (1.0 - step * constants.alpha), batch == n_batches - 1)
        for b in range(size):
            i = order[batch * size + b]
            if size > 1:
                convex.fill_terms(design, i, constants, terms)
            factor = -step * share * design.weights[i]
            convex.add_gradient(design, i, terms, gradients[b], factor / scale, weights)
            convex.add_by_score(
                weights.intercept, gradients[b], factor * constants.intercept_feature
            )
        keep_signs(weights.dense[0], constants.signs, scale)


@kernel
def descend_linear(
    design: Design,
    order: np.ndarray,
    constants: ObjectiveConstants,
    weights: WeightViews,
    penalised: np.ndarray,
    rate: Rate,
    first_update: int,
    losses: np.ndarray,
) -> None:
    """descend for one score, no anchors and one row a step, where all else fits in registers."""
    keep_loops_plain()
    dense, indptr, indices, values = design.rows
    row, intercept, scale = weights.dense[0], weights.intercept[0], 1.0
    for n in range(len(order)):
        i = np.uintp(order[n])
        convex.fetch_ahead(design, order, n)
        score = dot(row, dense[i])
        for entry in range(indptr[i], indptr[i + np.uintp(1)]):
            score += weights.sparse[indices[entry], 0] * values[entry]
        losses[n], gradient = loss_and_gradient(
            constants.loss, scale * score + intercept, design.targets[i]
        )
        step = _rate_at(rate, first_update + n)
        scale = _shrink(penalised, scale * (1.0 - step * constants.alpha), n == len(order) - 1)
        factor = -step * design.weights[i] / constants.mean_weight
        intercept += factor * constants.intercept_feature * gradient
        move = (
            factor / scale * gradient
        )  # the next row waits for the gradient, but not for a division
        add_scaled(row, dense[i], move)
        keep_signs(row, constants.signs, scale)
        for entry in range(indptr[i], indptr[i + np.uintp(1)]):
            weights.sparse[indices[entry], 0] += move * values[entry]
    weights.intercept[0] = intercept


@helper
def _catch_up(decayed_at: np.ndarray, group: int, t: int) -> float:
    updates, decayed_at[group] = t - decayed_at[group], t
    return updates


@helper
def _adapt(
    weights: np.ndarray,
    squares: np.ndarray,
    features: np.ndarray,
    gradients: np.ndarray,
    squared: float,
    step: float,
    deferred: float,
    scratch: np.ndarray,
) -> None:
    """AdaGrad's step on weights (scores, features), with one sum of squares a feature."""
    moves, keeps = scratch[0], scratch[1]
    for j in range(len(features)):
        squares[j] += squared * features[j] * features[j]
        root = np.float64(math.sqrt(np.float32(ADAGRAD_START + squares[j])))
        share = 1.0 / (root + step * deferred)
        moves[j], keeps[j] = step * share * features[j], root * share
    for c in range(len(gradients)):
        gradient, row = gradients[c], weights[c]
        for j in range(len(features)):
            row[j] = keeps[j] * row[j] - gradient * moves[j]


@kernel
def adagrad(
    design: Design,
    order: np.ndarray,
    constants: ObjectiveConstants,
    weights: WeightViews,
    squares: WeightViews,
    decayed_at: np.ndarray,
    rate: Rate,
    first_update: int,
    terms: np.ndarray,
    gradients: np.ndarray,
    scratch: np.ndarray,
    losses: np.ndarray,
) -> None:
    """w ← (w − r g) / (1 + r alpha n) for the weights that a row touches.

    r is the rate over the root of the feature's sum of squared gradients, and n the number of
    updates since its L2 decay was last applied. `squares` is shaped for one score. `decayed_at`
    holds update numbers: one for all dense features, then one a sparse feature, then one an anchor.
    """
    keep_loops_plain()
    dense, indptr, indices, values = design.rows
    for n in range(len(order)):
        i, t = order[n], first_update + n + 1
        convex.fetch_ahead(design, order, n)
        convex.fill_terms(design, i, constants, terms)
        convex.score_row(design, i, terms, weights, 1.0, gradients)
        losses[n] = loss_and_gradients(constants.loss, gradients, design.targets[i], gradients)
        squared = 0.0
        for c in range(len(gradients)):
            gradients[c] *= design.weights[i] / constants.mean_weight
            squared += gradients[c] * gradients[c]
        if squared == 0:
            continue
        step = _rate_at(rate, t - 1)

        squares.intercept[0] += squared
        move = step / math.sqrt(ADAGRAD_START + squares.intercept[0])
        convex.add_by_score(weights.intercept, gradients, -move * constants.intercept_feature)
        deferred = constants.alpha * _catch_up(decayed_at, 0, t)
        _adapt(
            weights.dense, squares.dense[0], dense[i], gradients, squared, step, deferred, scratch
        )
        keep_signs(weights.dense[0], constants.signs, 1.0)
        for place in range(len(terms)):
            a = design.neighbors[i, place]
            deferred = constants.alpha * _catch_up(decayed_at, 1 + len(weights.sparse) + a, t)
            local, sums = weights.local[a], squares.local[a, 0]
            _adapt(local, sums, terms[place], gradients, squared, step, deferred, scratch)
        for entry in range(indptr[i], indptr[i + 1]):
            j, value = indices[entry], values[entry]
            deferred = constants.alpha * _catch_up(decayed_at, 1 + j, t)
            squares.sparse[j, 0] += squared * value * value
            root = math.sqrt(ADAGRAD_START + squares.sparse[j, 0])
            share = 1.0 / (root + step * deferred)
            keep, move, row = root * share, step * share * value, weights.sparse[j]
            for c in range(len(gradients)):
                row[c] = keep * row[c] - move * gradients[c]
