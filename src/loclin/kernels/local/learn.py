"""The default model's pass over a block: each row is coded, scored and learned by one set.

The last anchor is the trunk: it stays at the origin and has code 1 in every row, so that what
holds everywhere is learned once.
"""

import numpy as np

from loclin.kernels.local.forward import add_local_terms, project
from loclin.kernels.local.neighbors import search
from loclin.kernels.local.records import (
    IN_USE,
    NORMAL,
    UNIFORM,
    AnchorSet,
    Rates,
    Workspace,
)
from loclin.kernels.local.step import (
    CODE,
    LOCAL_GRADIENT,
    MULTIPLIER,
    choose,
    differentiate,
    step_chosen,
    step_projection,
)
from loclin.kernels.losses import LossCode, steepest_gradient, to_gradients
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.llvm import keep_loops_scalar
from loclin.kernels.runtime.random import next_random
from loclin.kernels.runtime.simd import LANES, load, maximum, minimum, splat, store, totals
from loclin.kernels.softmax import EXCLUDED, softmax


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
            noise = load(work.noise, (NORMAL, at + j)) * load(work.noise, (IN_USE, j))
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
    k, summands = neighbors.shape[1], work.summands
    for n in range(k, codes.shape[1]):  # the lanes that have no neighbour
        store(summands, (2, n, 0), splat(-EXCLUDED))
    for r in range(count):
        for n in range(k):
            store(summands, (2, n, 0), splat(0))
        for j in range(0, z.shape[1], LANES):
            point = load(z, (r, j))
            for n in range(k):
                a = neighbors[r, n]
                offset = point - load(anchor_set.anchors, (a, j))
                square = load(anchor_set.metric, (a, j)) * offset * offset
                store(summands, (2, n, 0), minimum(load(summands, (2, n, 0)) + square, 1e19))
        random = next_random(random)
        for n in range(0, k, LANES):
            draws = load(work.noise, (UNIFORM, np.int64(random >> np.uint64(52)) + n))
            # It is 0 unless the draw is below the chance of dropout.
            dropped = maximum(minimum((draws - rates.dropout) * 1e12, 0), -1e3)
            store(codes, (r, n), dropped - totals(summands, (2, n, 0)))
    for r in range(count):
        softmax(codes[r])
    return random


@helper
def _choose(work: Workspace, r: int, trunk: int, least: float) -> int:
    """As `choose`, with the trunk last."""
    count = choose(work, r, least)
    work.chosen[np.uint64(count)], work.lanes[CODE, np.uint64(count)] = trunk, 1
    return count + 1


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
    row's loss going to the next place in losses before its update. The projection is not read again
    before the next chunk, so it takes all its steps at the end.
    """
    keep_loops_scalar()
    z, scores, gradients = work.z, work.scores, work.gradients
    n_scores, n_anchors, width = anchor_set.biases.shape[1], len(anchor_set.anchors) - 1, z.shape[1]
    random = np.uint64(seed)
    done = 0
    for chunk in range(len(starts)):
        start, rate_multiplier = starts[chunk], multipliers[chunk]
        count = min(len(z), len(targets) - start)
        project(rows, start, start + count, anchor_set.projection, z)
        random = _locate(anchor_set, count, rates, work, random)
        n_stepped = 0
        for r in range(count):
            i = start + r
            n_chosen = _choose(work, r, n_anchors, rates.negligible)
            for c in range(0, len(scores), LANES):
                store(scores, c, splat(0))
            add_local_terms(
                z[r],
                work.chosen[:n_chosen],
                work.lanes[CODE],
                anchor_set.anchors,
                anchor_set.weights,
                anchor_set.biases,
                scores,
            )
            for c in range(n_scores):
                gradients[c] = scores[c]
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
            trunk, z_gradient = n_chosen - 1, work.z_gradients[np.uint64(n_stepped)]
            for n in range(0, n_chosen, LANES):
                store(work.lanes, (MULTIPLIER, n), splat(rate_multiplier))
            work.lanes[MULTIPLIER, trunk] = rate_multiplier * rates.trunk
            differentiate(anchor_set, work, r, n_chosen, n_active, rates)
            # Σ γ_a s_a, faint anchors included, is what the trunk leaves of g · score.
            mean = -work.lanes[LOCAL_GRADIENT, trunk]
            for q in range(n_active):
                mean += gradients[q] * scores[work.active[q]]
            for j in range(0, width, LANES):
                store(z_gradient, j, load(work.offset_gradients, (trunk, j)))
            step_chosen(anchor_set, work, r, n_chosen, trunk, n_active, mean, rates, z_gradient)
            work.stepped[n_stepped] = i
            n_stepped += 1
        step_projection(anchor_set, rows, n_stepped, rates, rate_multiplier, work)
