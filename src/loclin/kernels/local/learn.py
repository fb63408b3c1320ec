"""The default model's learning step: AdaGrad on one set's weights, anchors, metrics and projection.

With u_a = z − anchor_a, gradients g = ∂loss/∂score and the code γ = softmax(−metric_a · u_a²):

    ∂/∂weights_a = γ_a g u_a          ∂/∂bias_a = γ_a g
    e_a = γ_a (s_a − Σ_b γ_b s_b)     where s_a = g · (weights_a · u_a + bias_a)
    ∂/∂u_a = γ_a g · weights_a − 2 e_a metric_a u_a          ∂/∂log metric_a = −e_a metric_a u_a²

The last anchor is the trunk: it stays at the origin and has code 1 in every row, so that what
holds everywhere is learned once.
"""

from typing import NamedTuple

import numpy as np

from loclin.kernels.local.forward import add_local_terms, closeness, project
from loclin.kernels.local.neighbors import search
from loclin.kernels.losses import LossCode, steepest_gradient, to_gradients
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.random import next_random
from loclin.kernels.runtime.simd import (
    LANES,
    load,
    maximum,
    minimum,
    rough_inverse_root,
    splat,
    store,
    total,
)
from loclin.kernels.softmax import EXCLUDED, softmax

NOISE_STARTS = 4096
_ONE = np.float32(1)


class AnchorSet(NamedTuple):
    """One set while it learns, all float32. The anchor axis ends with the trunk."""

    projection: np.ndarray  # (projected, width)
    anchors: np.ndarray  # (anchors + 1, width)
    metric: np.ndarray  # (anchors + 1, width)
    weights: np.ndarray  # (anchors + 1, scores, width)
    biases: np.ndarray  # (anchors + 1, scores)
    weight_squares: np.ndarray  # (anchors + 1, scores), sums of squared gradients
    anchor_squares: np.ndarray  # (anchors + 1, 2), of the position and of the metric
    projection_squares: np.ndarray  # (projected,)
    projection_unit: np.ndarray  # (1,), the starting size of its entries, which scales its rates


class Rates(NamedTuple):
    """Step sizes and regularisation, all np.float32."""

    weights: float
    biases: float
    trunk: float  # times the two above
    anchors: float
    metric: float
    dense_projection: float
    sparse_projection: float
    weight_start: float  # added to each sum of squares, so that faint gradients take small steps
    anchor_start: float
    projection_start: float
    memory: float  # the share of an anchor's sums of squares that outlasts an update
    projection_memory: float
    damping: float  # the weights' rate is divided by 1 + damping × ‖u_a‖²
    steepest_code: float  # the bound on e_a
    decay: float  # L2 on the local weights
    dropout: float  # the chance that a neighbour is left out
    jitter: float  # the deviation of the noise on each coordinate of z
    margin: float  # taken from the true class's score under the log loss
    negligible: float  # smaller gradients and codes are skipped
    faint: float  # an anchor does not step if its code times the largest gradient is smaller


class Workspace(NamedTuple):
    z: np.ndarray  # (rows of a chunk, width)
    neighbors: np.ndarray  # int32 (rows of a chunk, k)
    codes: np.ndarray  # (rows of a chunk, padded(k))
    half_norms: np.ndarray  # these four are the search's
    tile: np.ndarray
    best: np.ndarray
    best_bits: np.ndarray
    chosen: np.ndarray  # uint32 (k + 1,), the anchors that count for a row
    code: np.ndarray  # (k + 1,), theirs
    scores: np.ndarray  # (padded(scores),)
    gradients: np.ndarray  # the same
    active: np.ndarray  # uint32 (scores + 1,), the scores whose gradient counts
    local_gradients: np.ndarray  # (k + 1,), s_a
    pulls: np.ndarray  # (k + 2, width), g · weights_a, and last ∂loss/∂z
    noise: np.ndarray  # (2, NOISE_STARTS + width), normal values, and 1 for each coordinate in use


@helper
def _locate(
    anchor_set: AnchorSet, count: int, rates: Rates, work: Workspace, random: np.uint64
) -> np.uint64:
    """Jitter the chunk's points, find their neighbours, drop some, and code the others."""
    z, neighbors, codes = work.z, work.neighbors, work.codes
    for r in range(count):
        random = next_random(random)
        at = np.int64(random >> np.uint64(52))
        for j in range(0, z.shape[1], LANES):
            noise = load(work.noise, (0, at + j)) * load(work.noise, (1, j))
            store(z, (r, j), load(z, (r, j)) + noise * rates.jitter)
    n_anchors = len(anchor_set.anchors) - 1
    search(
        z,
        count,
        anchor_set.anchors,
        n_anchors,
        neighbors,
        work.half_norms,
        work.tile,
        work.best,
        work.best_bits,
    )
    odds = np.uint64(rates.dropout * 2**32)
    for r in range(count):
        for j in range(0, codes.shape[1], LANES):
            store(codes, (r, j), splat(EXCLUDED))
        for n in range(neighbors.shape[1]):
            random = next_random(random)
            dropped = np.float32(1e3) * np.float32((random >> np.uint64(32)) < odds)
            codes[r, n] = (
                closeness(z[r], anchor_set.anchors, anchor_set.metric, neighbors[r, n]) - dropped
            )
    for r in range(count):
        softmax(codes[r])
    return random


@helper
def _choose(work: Workspace, r: int, trunk: int, least: float) -> int:
    """List the anchors whose code in row r is over least, the trunk last. Returns how many."""
    count = np.uint64(0)
    for n in range(work.neighbors.shape[1]):
        share = work.codes[r, n]
        work.chosen[count], work.code[count] = work.neighbors[r, n], share
        count += np.uint64(share > least)
    work.chosen[count], work.code[count] = trunk, _ONE
    return int(count) + 1


@helper
def fill_pulls(
    anchor_set: AnchorSet, work: Workspace, r: int, n_chosen: int, n_active: int
) -> None:
    """Fill pulls and local_gradients."""
    gradients, active = work.gradients, work.active
    for n in range(n_chosen):
        a, products = work.chosen[n], splat(0)
        for j in range(0, work.z.shape[1], LANES):
            pull = splat(0)
            for q in range(n_active):
                pull += load(anchor_set.weights, (a, active[q], j)) * gradients[q]
            store(work.pulls, (n, j), pull)
            products += pull * (load(work.z, (r, j)) - load(anchor_set.anchors, (a, j)))
        local_gradient = total(products)
        for q in range(n_active):
            local_gradient += gradients[q] * anchor_set.biases[a, active[q]]
        work.local_gradients[n] = local_gradient


@helper
def step_weights(
    anchor_set: AnchorSet,
    work: Workspace,
    r: int,
    n: int,
    n_active: int,
    rates: Rates,
    rate_multiplier: float,
) -> None:
    a, share, reach = work.chosen[n], work.code[n], splat(0)
    for j in range(0, work.z.shape[1], LANES):
        offset = load(work.z, (r, j)) - load(anchor_set.anchors, (a, j))
        reach += offset * offset
    # A step moves the score by its size times the squared offset, so far rows would overshoot.
    rate = rates.weights / (_ONE + rates.damping * total(reach))
    for q in range(n_active):
        c, gradient = work.active[q], work.gradients[q] * share
        squares = anchor_set.weight_squares[a, c] * rates.memory + gradient * gradient
        anchor_set.weight_squares[a, c] = squares
        step = rate_multiplier * rough_inverse_root(squares + rates.weight_start)
        anchor_set.biases[a, c] -= step * rates.biases * gradient
        step *= rate
        kept = max(_ONE - step * share * rates.decay, np.float32(0.5))
        for j in range(0, work.z.shape[1], LANES):
            offset = load(work.z, (r, j)) - load(anchor_set.anchors, (a, j))
            moved = load(anchor_set.weights, (a, c, j)) * kept - offset * (step * gradient)
            store(anchor_set.weights, (a, c, j), moved)


@helper
def step_anchor(
    anchor_set: AnchorSet,
    work: Workspace,
    r: int,
    n: int,
    mean: float,
    rates: Rates,
    rate_multiplier: float,
) -> None:
    a, share, last = work.chosen[n], work.code[n], len(work.pulls) - 1
    excess = min(
        max(share * (work.local_gradients[n] - mean), -rates.steepest_code), rates.steepest_code
    )
    squares = splat(0)
    for j in range(0, work.z.shape[1], LANES):
        offset = load(work.z, (r, j)) - load(anchor_set.anchors, (a, j))
        by_code = offset * load(anchor_set.metric, (a, j)) * (excess + excess)
        gradient = load(work.pulls, (n, j)) * share - by_code
        store(work.pulls, (n, j), gradient)
        store(work.pulls, (last, j), load(work.pulls, (last, j)) + gradient)
        squares += gradient * gradient
    of_position = anchor_set.anchor_squares[a, 0] * rates.memory + total(squares)
    of_metric = anchor_set.anchor_squares[a, 1] * rates.memory + excess * excess
    anchor_set.anchor_squares[a, 0], anchor_set.anchor_squares[a, 1] = of_position, of_metric
    move = rate_multiplier * rates.anchors * rough_inverse_root(of_position + rates.anchor_start)
    stretch = (
        rate_multiplier * rates.metric * rough_inverse_root(of_metric + rates.anchor_start) * excess
    )
    for j in range(0, work.z.shape[1], LANES):
        anchor, metric = load(anchor_set.anchors, (a, j)), load(anchor_set.metric, (a, j))
        offset = load(work.z, (r, j)) - anchor
        store(anchor_set.anchors, (a, j), anchor + load(work.pulls, (n, j)) * move)
        # A bounded multiplicative step keeps the metric positive.
        change = minimum(maximum(metric * offset * offset * stretch, -0.3), 0.3)
        store(anchor_set.metric, (a, j), metric + metric * change)


@helper
def step_projection(
    anchor_set: AnchorSet,
    rows: Rows,
    i: int,
    gradient: np.ndarray,
    rates: Rates,
    rate_multiplier: float,
) -> None:
    dense, indptr, indices, values = rows
    projection, sums, n_dense = anchor_set.projection, anchor_set.projection_squares, dense.shape[1]
    rate_multiplier *= anchor_set.projection_unit[0]
    squares = splat(0)
    for j in range(0, len(gradient), LANES):
        squares += load(gradient, j) * load(gradient, j)
    size, rate = total(squares), rate_multiplier * rates.dense_projection
    for feature in range(n_dense):
        x = dense[i, feature]
        sums[feature] = sums[feature] * rates.projection_memory + size * x * x
        step = rate * x * rough_inverse_root(sums[feature] + rates.projection_start)
        for j in range(0, len(gradient), LANES):
            store(
                projection, (feature, j), load(projection, (feature, j)) - load(gradient, j) * step
            )
    rate = rate_multiplier * rates.sparse_projection
    for entry in range(indptr[i], indptr[i + 1]):
        feature, x = n_dense + indices[entry], values[entry]
        if feature < len(projection):
            sums[feature] = sums[feature] * rates.projection_memory + size * x * x
            step = rate * x * rough_inverse_root(sums[feature] + rates.projection_start)
            for j in range(0, len(gradient), LANES):
                store(
                    projection,
                    (feature, j),
                    load(projection, (feature, j)) - load(gradient, j) * step,
                )


@kernel
def learn(
    anchor_set: AnchorSet,
    rows: Rows,
    targets: np.ndarray,
    row_weights: np.ndarray,
    starts: np.ndarray,
    multipliers: np.ndarray,
    loss: LossCode,
    rates: Rates,
    seed: int,
    work: Workspace,
    losses: np.ndarray,
) -> None:
    """Learn the chunks of rows that begin at starts, with the rates times multipliers.

    A chunk is projected, searched and coded at once. Its rows are then learned one by one, each
    row's loss going to the next place in losses before its update.
    """
    z, scores, gradients, pulls = work.z, work.scores, work.gradients, work.pulls
    n_scores, n_anchors, width = anchor_set.biases.shape[1], len(anchor_set.anchors) - 1, z.shape[1]
    random = np.uint64(seed)
    done = 0
    for chunk in range(len(starts)):
        start, rate_multiplier = starts[chunk], multipliers[chunk]
        count = min(len(z), len(targets) - start)
        project(rows, start, start + count, anchor_set.projection, z)
        random = _locate(anchor_set, count, rates, work, random)
        for r in range(count):
            i = start + r
            n_chosen = _choose(work, r, n_anchors, rates.negligible)
            for c in range(0, len(scores), LANES):
                store(scores, c, splat(0))
            add_local_terms(
                z[r],
                work.chosen[:n_chosen],
                work.code,
                anchor_set.anchors,
                anchor_set.weights,
                anchor_set.biases,
                scores,
            )
            for c in range(0, len(scores), LANES):
                store(gradients, c, load(scores, c))
            losses[done] = to_gradients(loss, gradients, n_scores, targets[i], rates.margin)
            done += 1
            steepest = steepest_gradient(loss, gradients, n_scores, targets[i])
            if steepest <= rates.negligible or row_weights[i] == 0:
                continue
            n_active = 0
            for c in range(n_scores):
                gradient = gradients[c]
                work.active[n_active], gradients[n_active] = c, gradient * row_weights[i]
                n_active += abs(gradient) > rates.negligible

            n_chosen = _choose(work, r, n_anchors, rates.faint / steepest)
            fill_pulls(anchor_set, work, r, n_chosen, n_active)
            # Σ γ_a s_a, faint anchors included, is what the trunk leaves of g · score.
            mean = -work.local_gradients[n_chosen - 1]
            for q in range(n_active):
                mean += gradients[q] * scores[work.active[q]]
            for j in range(0, width, LANES):
                store(pulls, (len(pulls) - 1, j), load(pulls, (n_chosen - 1, j)))
            for n in range(n_chosen):
                is_trunk = n == n_chosen - 1
                step_weights(
                    anchor_set,
                    work,
                    r,
                    n,
                    n_active,
                    rates,
                    rate_multiplier * rates.trunk if is_trunk else rate_multiplier,
                )
                if not is_trunk:
                    step_anchor(anchor_set, work, r, n, mean, rates, rate_multiplier)
            step_projection(anchor_set, rows, i, pulls[len(pulls) - 1], rates, rate_multiplier)
