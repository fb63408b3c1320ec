"""Scores, gradients and steps of a model whose anchors and codes are fixed.

    score = dense · x + sparse · x + intercept + Σ_a code_a local_a · (z − origin_a, bias_feature)

Features are float32; weights and sums are float64. A linear model has no anchors, and the published
LL-SVM has nothing else. Kernels visit the rows that `order` lists, and leave in `losses` each row's
loss before its update.
"""

import math
from typing import NamedTuple

import numpy as np

from loclin.kernels.jit import helper, kernel
from loclin.kernels.losses import loss_and_slopes
from loclin.kernels.records import Rows
from loclin.kernels.simd import LANES, prefetch
from loclin.kernels.spans import add_scaled, dot, keep_loops_plain

ADAGRAD_START = 0.1  # of each sum of squares, so that a faint first gradient takes no full step
_ROWS_AHEAD = 8


class Design(NamedTuple):
    """A block of rows, each with its place among the anchors."""

    rows: Rows  # the features of the global term
    z: np.ndarray  # float32 (rows, width)
    neighbors: np.ndarray  # int32 (rows, k)
    codes: np.ndarray  # float32 (rows, k)
    targets: np.ndarray  # float32 (rows,)
    weights: np.ndarray  # float32 (rows,)


class Form(NamedTuple):
    """What is fixed in the objective: the weighted mean loss + (alpha / 2) ‖penalised weights‖²."""

    loss: int
    alpha: float
    mean_weight: float  # of a row
    intercept_feature: float  # 1, or 0 for no intercept
    bias_feature: float
    origins: np.ndarray  # float32 (anchors, width)


class Weights(NamedTuple):
    """Views of one float64 vector. All but the intercept are penalised."""

    dense: np.ndarray  # (scores, span(d))
    local: np.ndarray  # (anchors, scores, span(width + 1)), the bias after the width
    sparse: np.ndarray  # (sparse features, scores)
    intercept: np.ndarray  # (scores,)


class Rate(NamedTuple):
    """Update t, counted from 0, has the rate start / (1 + decay t) × (1 − fade t)."""

    start: float
    decay: float = 0.0
    fade: float = 0.0


@helper
def _rate_at(rate: Rate, t: int) -> float:
    return rate.start / (1.0 + rate.decay * t) * (1.0 - rate.fade * t)


@helper
def _add_by_score(into: np.ndarray, values: np.ndarray, factor: float) -> None:
    if len(values) == 1:  # spares the common case the set-up of a vectorised loop
        into[0] += factor * values[0]
    else:
        for c in range(len(values)):
            into[c] += factor * values[c]


@helper
def _fetch_ahead(dense: np.ndarray, order: np.ndarray, n: int) -> None:
    keep_loops_plain()
    if n + _ROWS_AHEAD < len(order):
        for j in range(0, min(dense.shape[1], 8 * LANES), LANES):
            prefetch(dense, (order[n + _ROWS_AHEAD], j))


@helper
def _fill_terms(design: Design, i: int, form: Form, terms: np.ndarray) -> None:
    """The features that row i shows to each of its neighbours, (k, span(width + 1))."""
    keep_loops_plain()
    width = design.z.shape[1]
    for n in range(len(terms)):
        code, a = np.float64(design.codes[i, n]), design.neighbors[i, n]
        for j in range(width):
            terms[n, j] = code * (np.float64(design.z[i, j]) - form.origins[a, j])
        terms[n, width] = code * form.bias_feature


@helper
def _score(
    design: Design, i: int, terms: np.ndarray, weights: Weights, scale: float, scores: np.ndarray
) -> None:
    """With the penalised weights times scale."""
    keep_loops_plain()
    dense, indptr, indices, values = design.rows
    for c in range(len(scores)):
        score = dot(weights.dense[c], dense[i])
        for n in range(len(terms)):
            score += dot(weights.local[design.neighbors[i, n], c], terms[n])
        scores[c] = score
    for cell in range(indptr[i], indptr[i + 1]):
        _add_by_score(scores, weights.sparse[indices[cell]], values[cell])
    for c in range(len(scores)):
        scores[c] = scale * scores[c] + weights.intercept[c]


@helper
def _add_gradient(
    design: Design, i: int, terms: np.ndarray, slopes: np.ndarray, factor: float, into: Weights
) -> None:
    """Add factor times the gradient of row i's loss by the penalised weights."""
    keep_loops_plain()
    dense, indptr, indices, values = design.rows
    pulled = False
    for c in range(len(slopes)):
        if slopes[c] != 0:
            pulled = True
            add_scaled(into.dense[c], dense[i], factor * slopes[c])
            for n in range(len(terms)):
                add_scaled(into.local[design.neighbors[i, n], c], terms[n], factor * slopes[c])
    if pulled:
        for cell in range(indptr[i], indptr[i + 1]):
            _add_by_score(into.sparse[indices[cell]], slopes, factor * values[cell])


@kernel
def evaluate(
    design: Design,
    form: Form,
    weights: Weights,
    terms: np.ndarray,
    scores: np.ndarray,
    slopes: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Every row's scores, slopes and loss."""
    keep_loops_plain()
    for i in range(len(losses)):
        _fill_terms(design, i, form, terms)
        _score(design, i, terms, weights, 1.0, scores[i])
        losses[i] = loss_and_slopes(form.loss, scores[i], design.targets[i], slopes[i])


@kernel
def accumulate(
    design: Design,
    order: np.ndarray,
    form: Form,
    weights: Weights,
    gradient: Weights,
    terms: np.ndarray,
    slopes: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Add the rows' weighted gradients, with no penalty, to gradient."""
    keep_loops_plain()
    for n in range(len(order)):
        i = order[n]
        _fetch_ahead(design.rows.dense, order, n)
        _fill_terms(design, i, form, terms)
        _score(design, i, terms, weights, 1.0, slopes)
        losses[n] = loss_and_slopes(form.loss, slopes, design.targets[i], slopes)
        _add_gradient(design, i, terms, slopes, design.weights[i], gradient)
        _add_by_score(gradient.intercept, slopes, design.weights[i] * form.intercept_feature)


@kernel
def descend(
    design: Design,
    order: np.ndarray,
    form: Form,
    weights: Weights,
    penalised: np.ndarray,
    rate: Rate,
    first_update: int,
    terms: np.ndarray,
    slopes: np.ndarray,
    losses: np.ndarray,
) -> None:
    """θ ← θ − rate (mean gradient + alpha θ), for each batch of len(slopes) rows.

    The penalty shrinks one factor that all of `penalised` shares, so a step costs its non-zeros.
    """
    keep_loops_plain()
    size = len(slopes)
    share = 1.0 / (size * form.mean_weight)
    scale = 1.0
    n_batches = len(order) // size
    for batch in range(n_batches):
        for b in range(size):
            n = batch * size + b
            i = order[n]
            _fetch_ahead(design.rows.dense, order, n)
            _fill_terms(design, i, form, terms)
            _score(design, i, terms, weights, scale, slopes[b])
            losses[n] = loss_and_slopes(form.loss, slopes[b], design.targets[i], slopes[b])
        step = _rate_at(rate, first_update + batch)
        scale *= 1.0 - step * form.alpha
        if not 1e-9 < abs(scale) < 1e9 or batch == n_batches - 1:
            for j in range(len(penalised)):
                penalised[j] *= scale
            scale = 1.0
        for b in range(size):
            i = order[batch * size + b]
            if size > 1:
                _fill_terms(design, i, form, terms)
            factor = -step * share * design.weights[i]
            _add_gradient(design, i, terms, slopes[b], factor / scale, weights)
            _add_by_score(weights.intercept, slopes[b], factor * form.intercept_feature)


@helper
def _settle(paid: np.ndarray, account: int, t: int) -> float:
    updates, paid[account] = t - paid[account], t
    return updates


@helper
def _adapt(
    weights: np.ndarray,
    squares: np.ndarray,
    features: np.ndarray,
    slopes: np.ndarray,
    pull: float,
    step: float,
    owed: float,
    scratch: np.ndarray,
) -> None:
    """AdaGrad's step on weights (scores, features), with one sum of squares a feature."""
    moves, keeps = scratch[0], scratch[1]
    for j in range(len(features)):
        squares[j] += pull * features[j] * features[j]
        root = np.float64(math.sqrt(np.float32(ADAGRAD_START + squares[j])))
        share = 1.0 / (root + step * owed)
        moves[j], keeps[j] = step * share * features[j], root * share
    for c in range(len(slopes)):
        slope, row = slopes[c], weights[c]
        for j in range(len(features)):
            row[j] = keeps[j] * row[j] - slope * moves[j]


@kernel
def adagrad(
    design: Design,
    order: np.ndarray,
    form: Form,
    weights: Weights,
    squares: Weights,
    paid: np.ndarray,
    rate: Rate,
    first_update: int,
    terms: np.ndarray,
    slopes: np.ndarray,
    scratch: np.ndarray,
    losses: np.ndarray,
) -> None:
    """w ← (w − r g) / (1 + r alpha n) for the weights that a row touches.

    r is the rate over the root of the feature's sum of squared gradients, and n the number of
    updates since its penalty was last paid. `squares` is shaped for one score; `paid` holds update
    numbers: one for all dense features, then one a sparse feature, then one an anchor.
    """
    keep_loops_plain()
    dense, indptr, indices, values = design.rows
    for n in range(len(order)):
        i, t = order[n], first_update + n + 1
        _fetch_ahead(dense, order, n)
        _fill_terms(design, i, form, terms)
        _score(design, i, terms, weights, 1.0, slopes)
        losses[n] = loss_and_slopes(form.loss, slopes, design.targets[i], slopes)
        pull = 0.0
        for c in range(len(slopes)):
            slopes[c] *= design.weights[i] / form.mean_weight
            pull += slopes[c] * slopes[c]
        if pull == 0:
            continue
        step = _rate_at(rate, t - 1)

        squares.intercept[0] += pull
        move = step / math.sqrt(ADAGRAD_START + squares.intercept[0])
        _add_by_score(weights.intercept, slopes, -move * form.intercept_feature)
        owed = form.alpha * _settle(paid, 0, t)
        _adapt(weights.dense, squares.dense[0], dense[i], slopes, pull, step, owed, scratch)
        for place in range(len(terms)):
            a = design.neighbors[i, place]
            owed = form.alpha * _settle(paid, 1 + len(weights.sparse) + a, t)
            local, sums = weights.local[a], squares.local[a, 0]
            _adapt(local, sums, terms[place], slopes, pull, step, owed, scratch)
        for cell in range(indptr[i], indptr[i + 1]):
            j, value = indices[cell], values[cell]
            owed = form.alpha * _settle(paid, 1 + j, t)
            squares.sparse[j, 0] += pull * value * value
            root = math.sqrt(ADAGRAD_START + squares.sparse[j, 0])
            share = 1.0 / (root + step * owed)
            keep, move, row = root * share, step * share * value, weights.sparse[j]
            for c in range(len(slopes)):
                row[c] = keep * row[c] - move * slopes[c]
