"""Scoring and stepping the two terms of a model, for one row.

The linear term runs at one or several rates, whose scores are mixed by their recent losses. The
sets take the steps of kernels/local/step.py, without a trunk. Set s uses row s of the workspace.
"""

import math
from typing import Any

import numpy as np

from loclin.kernels.local.forward import add_local_terms, closeness
from loclin.kernels.local.records import AnchorSet, Rates, Workspace
from loclin.kernels.local.step import (
    CODE,
    LOCAL_GRADIENT,
    MULTIPLIER,
    choose,
    differentiate,
    step_chosen,
)
from loclin.kernels.losses import LossCode, loss_and_gradients
from loclin.kernels.monotone import carry_along, keep_signs
from loclin.kernels.online.arrays import Rules, Scratch, Stream
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.simd import LANES, load, rough_inverse_root, splat, store, total
from loclin.kernels.softmax import EXCLUDED, softmax
from loclin.kernels.trees.leaves import LEAVES

_ONE = np.float32(1)


@helper
def one_set(sets: AnchorSet, s: int) -> AnchorSet:
    return AnchorSet(
        sets.projection[s],
        sets.anchors[s],
        sets.metric[s],
        sets.weights[s],
        sets.biases[s],
        sets.weight_squares[s],
        sets.anchor_squares[s],
        sets.projection_squares[s],
        sets.projection_unit[s],
    )


@helper
def term_of(rows: Rows, i: int, n: int, rules: Rules) -> tuple[int, Any]:
    """The n-th term of row i, the intercept being the first: its place in linear, and its value."""
    n_dense = rows.dense.shape[1]
    if n <= n_dense:
        return n, rows.dense[i, n - 1] if n else np.float32(rules.intercept_feature)
    entry = rows.indptr[i] + n - 1 - n_dense
    return 1 + n_dense + rows.indices[entry], rows.values[entry]


@helper
def n_terms(rows: Rows, i: int) -> int:
    return 1 + rows.dense.shape[1] + rows.indptr[i + 1] - rows.indptr[i]


@helper
def score_linear(stream: Stream, rows: Rows, i: int, rules: Rules, scratch: Scratch) -> None:
    linear, by_rate, shares = stream.linear, scratch.by_rate, scratch.shares
    n_rates, least, mass = len(shares), np.inf, 0.0
    for r in range(n_rates):
        least = min(least, stream.regrets[r])
    for r in range(n_rates):
        shares[r] = math.exp(max(least - stream.regrets[r], -30.0))
        mass += shares[r]
    for r in range(n_rates + 1):
        for c in range(by_rate.shape[1]):
            by_rate[r, c] = 0
    for n in range(n_terms(rows, i)):
        j, x = term_of(rows, i, n, rules)
        for r in range(n_rates):
            for c in range(by_rate.shape[1]):
                by_rate[r, c] += linear[j, r, c] * x
    for r in range(n_rates):
        for c in range(by_rate.shape[1]):
            by_rate[n_rates, c] += by_rate[r, c] * shares[r] / mass


@kernel
def _select(bits: np.ndarray, n_anchors: int, neighbors: np.ndarray) -> None:
    """The least distances, with no branch to mispredict. Ties fall as in the batch search."""
    mask = np.uint32(1)
    while mask < n_anchors + 3:
        mask = np.uint32(2 * mask + 1)
    for a in range(n_anchors):
        bits[a] = bits[a] & ~mask | np.uint32(a)
    floor = np.uint32(0)
    for n in range(len(neighbors)):
        gap = np.uint32(2**32 - 1)
        for a in range(n_anchors):  # those already taken wrap round to the top
            gap = min(gap, np.uint32(bits[a] - floor))
        neighbors[n] = min(np.uint32(floor + gap) & mask, n_anchors - 1)
        floor = np.uint32(floor + gap + 1)


@helper
def score_set(
    anchor_set: AnchorSet, s: int, n_anchors: int, work: Workspace, scratch: Scratch
) -> None:
    """Search, code and score the point work.z[s]."""
    z, neighbors, codes, by_set = work.z[s], work.neighbors[s], work.codes[s], scratch.by_set[s]
    for a in range(n_anchors):
        offset = load(z, 0) - load(anchor_set.anchors, (a, 0))
        squares = offset * offset
        for j in range(LANES, len(z), LANES):
            offset = load(z, j) - load(anchor_set.anchors, (a, j))
            squares += offset * offset
        scratch.distances[s, a] = total(squares)
    _select(scratch.distance_bits[s], n_anchors, neighbors)
    for j in range(0, len(codes), LANES):
        store(codes, j, splat(EXCLUDED))
    for n in range(len(neighbors)):
        codes[n] = closeness(z, anchor_set.anchors, anchor_set.metric, neighbors[n])
    softmax(codes)
    for c in range(0, len(by_set), LANES):
        store(by_set, c, splat(0))
    add_local_terms(
        z, neighbors, codes, anchor_set.anchors, anchor_set.weights, anchor_set.biases, by_set
    )


@kernel
def gradients_of_sum(
    loss: LossCode, first: np.ndarray, second: np.ndarray, target: float, gradients: np.ndarray
) -> float:
    """The loss of the sum of two terms' scores."""
    for c in range(len(gradients)):
        gradients[c] = first[c] + second[c]
    return loss_and_gradients(loss, gradients, target, gradients)


@helper
def activate(
    work: Workspace, n_scores: int, only: int, weight: float, least: float, most: float
) -> int:
    """List the scores that are to step, with their weighted gradients. Returns how many."""
    count = 0
    for c in range(n_scores):
        gradient = work.gradients[c]
        work.active[count], work.gradients[count] = c, min(max(gradient, -most), most) * weight
        count += abs(gradient) > least and only in (-1, c)
    return count


@helper
def _boost(weight: float, is_sparse: bool, rules: Rules) -> Any:
    """AdaGrad's steps are bounded, so a best seller's weight would need thousands of them."""
    return max(np.float32(abs(weight) / rules.small_weight * is_sparse), _ONE)


@helper
def step_linear(
    stream: Stream,
    rows: Rows,
    i: int,
    r: int,
    n_active: int,
    rate: float,
    rules: Rules,
    work: Workspace,
) -> None:
    """AdaGrad, shortened as an implicit step would be, so that no rate overshoots."""
    linear, squares, gradients, rates = (
        stream.linear,
        stream.linear_squares,
        work.gradients,
        work.scores,
    )
    n_dense = rows.dense.shape[1]
    for q in range(n_active):
        rates[q] = 0  # first, how far a step at rate 1 would move the score
    for n in range(n_terms(rows, i)):
        j, x = term_of(rows, i, n, rules)
        for q in range(n_active):
            c = work.active[q]
            if r == 0:  # a wild row must not freeze the feature
                squares[j, c] += min(min((gradients[q] * x) ** 2, 10 * squares[j, c] + 10), 1e20)
            step = rough_inverse_root(squares[j, c] + _ONE)
            rates[q] += x * x * step * _boost(linear[j, r, c], n > n_dense, rules)
    for q in range(n_active):
        fastest = rules.longest_move / abs(gradients[q] * rates[q])
        rates[q] = min(rate / (1 + rate * rates[q] * rules.hessian), fastest)
    for n in range(n_terms(rows, i)):
        j, x = term_of(rows, i, n, rules)
        for q in range(n_active):
            c = work.active[q]
            step = rates[q] * rough_inverse_root(squares[j, c] + _ONE)
            step *= _boost(linear[j, r, c], n > n_dense, rules)
            linear[j, r, c] -= step * gradients[q] * x
            if j and rules.alpha:
                linear[j, r, c] /= 1 + step * rules.alpha
    if len(rules.signs):
        _keep_monotone(linear[:, r, 0], rows, i, rules)


@helper
def _keep_monotone(weights: np.ndarray, rows: Rows, i: int, rules: Rules) -> None:
    """Restore the constraints after row i's step, which moved one leaf of each tree."""
    keep_signs(weights[1:], rules.signs, 1.0)
    for n in range(n_terms(rows, i)):
        tree, leaf = divmod(term_of(rows, i, n, rules)[0] - rules.first_leaf, LEAVES)
        if 0 <= tree < rules.leaf_order.shape[1]:
            leaves = weights[rules.first_leaf + tree * LEAVES :]
            carry_along(leaves, leaf, rules.leaf_order[0, tree], rules.leaf_order[1, tree])


@helper
def step_set(
    anchor_set: AnchorSet,
    work: Workspace,
    r: int,
    n_active: int,
    rates: Rates,
    rate_multiplier: float,
    moves: bool,
) -> None:
    """Step the local models, and if so told the anchors. Leaves ∂loss/∂z in work.z_gradients[0]."""
    n_chosen, lanes = choose(work, r, rates.negligible), work.lanes
    for n in range(0, n_chosen, LANES):
        store(lanes, (MULTIPLIER, n), splat(rate_multiplier))
    differentiate(anchor_set, work, r, n_chosen, n_active, rates)
    mean: Any = np.float32(0)
    for n in range(n_chosen):
        mean += lanes[CODE, n] * lanes[LOCAL_GRADIENT, n]
    for j in range(0, work.z.shape[1], LANES):
        store(work.z_gradients, (0, j), splat(0))
    step_chosen(
        anchor_set, work, r, n_chosen, n_chosen * moves, n_active, mean, rates, work.z_gradients[0]
    )
