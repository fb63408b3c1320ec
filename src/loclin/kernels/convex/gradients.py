"""Scores and gradients of a model whose anchors and codes are fixed.

    score = dense · x + sparse · x + intercept + Σ_a code_a local_a · (z − origin_a, bias_feature)

Features are float32; weights and sums are float64. A linear model has no anchors, and the published
LL-SVM has nothing else. Kernels visit the rows that `order` lists, and leave in `losses` each row's
loss.
"""

from typing import NamedTuple

import numpy as np

from loclin.kernels.convex.spans import add_scaled, dot
from loclin.kernels.losses import LossCode, loss_and_gradients
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.llvm import keep_loops_plain
from loclin.kernels.runtime.simd import LANES, prefetch

_ROWS_AHEAD = 12


class Design(NamedTuple):
    """A block of rows, each with its place among the anchors."""

    rows: Rows  # the features of the linear term
    z: np.ndarray  # float32 (rows, width)
    neighbors: np.ndarray  # int32 (rows, k)
    codes: np.ndarray  # float32 (rows, k)
    targets: np.ndarray  # float32 (rows,)
    weights: np.ndarray  # float32 (rows,)


class ObjectiveConstants(NamedTuple):
    """What is fixed in the objective: the weighted mean loss + (alpha / 2) ‖penalised weights‖²."""

    loss: LossCode
    alpha: float
    mean_weight: float  # of a row
    intercept_feature: float  # multiplies the intercept's gradient: 0 for no intercept
    bias_feature: float
    origins: np.ndarray  # float32 (anchors, width)
    signs: np.ndarray  # that some dense weights must keep; see kernels/monotone.py


class WeightViews(NamedTuple):
    """Views of one float64 vector. All but the intercept are penalised."""

    dense: np.ndarray  # (scores, span(d))
    local: np.ndarray  # (anchors, scores, span(width + 1)), the bias after the width
    sparse: np.ndarray  # (sparse features, scores)
    intercept: np.ndarray  # (scores,)


@helper
def add_by_score(into: np.ndarray, values: np.ndarray, factor: float) -> None:
    if len(values) == 1:  # spares the common case the set-up of a vectorised loop
        into[0] += factor * values[0]
    else:
        for c in range(len(values)):
            into[c] += factor * values[c]


@helper
def fetch_ahead(design: Design, order: np.ndarray, n: int) -> None:
    keep_loops_plain()
    if n + _ROWS_AHEAD < len(order):
        i, dense = order[n + _ROWS_AHEAD], design.rows.dense
        for j in range(0, min(dense.shape[1], 8 * LANES), LANES):
            prefetch(dense, (i, j))
        prefetch(design.rows.indptr, i)
        prefetch(design.targets, i)
        prefetch(design.weights, i)


@helper
def fill_terms(design: Design, i: int, constants: ObjectiveConstants, terms: np.ndarray) -> None:
    """The features that row i shows to each of its neighbours, (k, span(width + 1))."""
    keep_loops_plain()
    width = design.z.shape[1]
    for n in range(len(terms)):
        code, a = np.float64(design.codes[i, n]), design.neighbors[i, n]
        for j in range(width):
            terms[n, j] = code * (np.float64(design.z[i, j]) - constants.origins[a, j])
        terms[n, width] = code * constants.bias_feature


@helper
def score_row(
    design: Design,
    i: int,
    terms: np.ndarray,
    weights: WeightViews,
    scale: float,
    scores: np.ndarray,
) -> None:
    """With the penalised weights times scale."""
    keep_loops_plain()
    dense, indptr, indices, values = design.rows
    for c in range(len(scores)):
        score = dot(weights.dense[c], dense[i])
        for n in range(len(terms)):
            score += dot(weights.local[design.neighbors[i, n], c], terms[n])
        scores[c] = score
    for entry in range(indptr[i], indptr[i + 1]):
        add_by_score(scores, weights.sparse[indices[entry]], values[entry])
    for c in range(len(scores)):
        scores[c] = scale * scores[c] + weights.intercept[c]


@helper
def add_gradient(
    design: Design,
    i: int,
    terms: np.ndarray,
    gradients: np.ndarray,
    factor: float,
    into: WeightViews,
) -> None:
    """Add factor times the gradient of row i's loss by the penalised weights."""
    keep_loops_plain()
    dense, indptr, indices, values = design.rows
    is_active = False
    for c in range(len(gradients)):
        if gradients[c] != 0:
            is_active = True
            add_scaled(into.dense[c], dense[i], factor * gradients[c])
            for n in range(len(terms)):
                add_scaled(into.local[design.neighbors[i, n], c], terms[n], factor * gradients[c])
    if is_active:
        for entry in range(indptr[i], indptr[i + 1]):
            add_by_score(into.sparse[indices[entry]], gradients, factor * np.float64(values[entry]))


@kernel
def evaluate(
    design: Design,
    constants: ObjectiveConstants,
    weights: WeightViews,
    terms: np.ndarray,
    scores: np.ndarray,
    gradients: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Every row's scores, gradients and loss."""
    keep_loops_plain()
    for i in range(len(losses)):
        fill_terms(design, i, constants, terms)
        score_row(design, i, terms, weights, 1.0, scores[i])
        losses[i] = loss_and_gradients(constants.loss, scores[i], design.targets[i], gradients[i])


@kernel
def accumulate(
    design: Design,
    order: np.ndarray,
    constants: ObjectiveConstants,
    weights: WeightViews,
    gradient: WeightViews,
    terms: np.ndarray,
    gradients: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Add the rows' weighted gradients, with no penalty, to gradient."""
    keep_loops_plain()
    for n in range(len(order)):
        i = order[n]
        fetch_ahead(design, order, n)
        fill_terms(design, i, constants, terms)
        score_row(design, i, terms, weights, 1.0, gradients)
        losses[n] = loss_and_gradients(constants.loss, gradients, design.targets[i], gradients)
        add_gradient(design, i, terms, gradients, design.weights[i], gradient)
        add_by_score(gradient.intercept, gradients, design.weights[i] * constants.intercept_feature)
