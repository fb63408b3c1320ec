"""The default model's learning step: AdaGrad on one set's weights, anchors, metrics and projection.

With u_a = z − anchor_a, gradients g = ∂loss/∂score and the code γ = softmax(−metric_a · u_a²):

    ∂/∂weights_a = γ_a g u_a          ∂/∂bias_a = γ_a g
    e_a = γ_a (s_a − Σ_b γ_b s_b)     where s_a = g · (weights_a · u_a + bias_a)
    ∂/∂u_a = γ_a g · weights_a − 2 e_a metric_a u_a          ∂/∂log metric_a = −e_a metric_a u_a²

Each anchor's numbers lie in one lane of a vector. The work is cut into short loops over the
anchors, since the processor cannot overlap the long chains of dependent instructions in one loop.
"""

import numpy as np

from loclin.kernels.local.records import AnchorSet, Rates, Workspace
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import helper
from loclin.kernels.runtime.simd import (
    LANES,
    load,
    load_first,
    maximum,
    minimum,
    rough_inverse_root,
    splat,
    store,
    total,
    totals,
)

# The rows of `Workspace.lanes`. From WEIGHT_SQUARES on there is one for each active score.
CODE, MULTIPLIER, LOCAL_GRADIENT, EXCESS = range(4)  # γ_a, what multiplies its rates, s_a and e_a
MOVE, STRETCH = range(4, 6)  # AdaGrad's sums of the position and the metric, and then their steps
WEIGHT_RATE, BIAS_CHANGE, WEIGHT_CHANGE, KEPT, WEIGHT_SQUARES = range(6, 11)


@helper
def choose(work: Workspace, r: int, least: float) -> int:
    """List the neighbours whose code in row r is over least. Returns how many."""
    count = np.uint64(0)
    for n in range(work.neighbors.shape[1]):
        share = work.codes[r, n]
        work.chosen[count], work.lanes[CODE, count] = work.neighbors[r, n], share
        count += np.uint64(share > least)
    return np.int64(count)  # type: ignore[return-value]


@helper
def differentiate(
    anchor_set: AnchorSet, work: Workspace, r: int, n_chosen: int, n_active: int, rates: Rates
) -> None:
    """Find each chosen anchor's g · weights_a, its s_a, and the rate of its weights."""
    gradients, active, summands, weights = (
        work.gradients,
        work.active,
        work.summands,
        anchor_set.weights,
    )
    first, gradient = active[0], gradients[0]
    for n in range(n_chosen):
        a = work.chosen[n]
        bias = gradient * anchor_set.biases[a, first]
        for q in range(1, n_active):
            bias += gradients[q] * anchor_set.biases[a, active[q]]
        store(summands, (0, n, 0), splat(bias * np.float32(1 / LANES)))
        store(summands, (1, n, 0), splat(0))
    for j in range(0, work.z.shape[1], LANES):
        z = load(work.z, (r, j))
        for n in range(n_chosen):
            a = work.chosen[n]
            product = load(weights, (a, first, j)) * gradient
            for q in range(1, n_active):
                product += load(weights, (a, active[q], j)) * gradients[q]
            store(work.offset_gradients, (n, j), product)
            offset = z - load(anchor_set.anchors, (a, j))
            store(summands, (0, n, 0), load(summands, (0, n, 0)) + product * offset)
            store(summands, (1, n, 0), load(summands, (1, n, 0)) + offset * offset)
    for n in range(0, n_chosen, LANES):
        store(work.lanes, (LOCAL_GRADIENT, n), totals(summands, (0, n, 0)))
        # A step moves the score by its size times the squared offset, so far rows would overshoot.
        reach = totals(summands, (1, n, 0))
        store(work.lanes, (WEIGHT_RATE, n), rates.weights / (reach * rates.damping + 1))


@helper
def _step_weights(
    anchor_set: AnchorSet, work: Workspace, r: int, n_chosen: int, n_active: int, rates: Rates
) -> None:
    lanes, squares, weights = work.lanes, anchor_set.weight_squares, anchor_set.weights
    for q in range(n_active):
        c, gradient = work.active[q], work.gradients[q]
        for n in range(0, n_chosen, LANES):
            own = load(lanes, (CODE, n)) * gradient
            store(lanes, (WEIGHT_SQUARES + q, n), own * own)
        for n in range(n_chosen):
            a = work.chosen[n]
            squares[a, c] = lanes[WEIGHT_SQUARES + q, n] = (
                squares[a, c] * rates.memory + lanes[WEIGHT_SQUARES + q, n]
            )
    for q in range(n_active):
        c, gradient = work.active[q], work.gradients[q]
        for n in range(0, n_chosen, LANES):
            step = rough_inverse_root(load(lanes, (WEIGHT_SQUARES + q, n)) + rates.weight_start)
            step *= load(lanes, (CODE, n)) * load(lanes, (MULTIPLIER, n))
            store(lanes, (BIAS_CHANGE, n), step * (rates.biases * gradient))
            step *= load(lanes, (WEIGHT_RATE, n))
            store(lanes, (WEIGHT_CHANGE, n), step * gradient)
            store(lanes, (KEPT, n), maximum(1 - step * rates.decay, 0.5))
        for n in range(n_chosen):
            anchor_set.biases[work.chosen[n], c] -= lanes[BIAS_CHANGE, n]
        for j in range(0, work.z.shape[1], LANES):
            z = load(work.z, (r, j))
            for n in range(n_chosen):
                a = work.chosen[n]
                change = (z - load(anchor_set.anchors, (a, j))) * lanes[WEIGHT_CHANGE, n]
                store(weights, (a, c, j), load(weights, (a, c, j)) * lanes[KEPT, n] - change)


@helper
def _differentiate_anchors(
    anchor_set: AnchorSet,
    work: Workspace,
    r: int,
    n_moved: int,
    mean: float,
    rates: Rates,
    z_gradient: np.ndarray,
) -> None:
    """Find e_a and ∂loss/∂u_a, and update AdaGrad's sums."""
    lanes, summands, squares = work.lanes, work.summands, anchor_set.anchor_squares
    for n in range(0, n_moved, LANES):
        excess = load(lanes, (CODE, n)) * (load(lanes, (LOCAL_GRADIENT, n)) - mean)
        excess = minimum(maximum(excess, -rates.steepest_code), rates.steepest_code)
        store(lanes, (EXCESS, n), excess)
        store(lanes, (STRETCH, n), excess * excess)
    for n in range(n_moved):
        store(summands, (0, n, 0), splat(0))
    for j in range(0, work.z.shape[1], LANES):
        z, whole = load(work.z, (r, j)), load(z_gradient, j)
        for n in range(n_moved):
            a = work.chosen[n]
            by_code = (z - load(anchor_set.anchors, (a, j))) * load(anchor_set.metric, (a, j))
            gradient = (
                load(work.offset_gradients, (n, j)) * lanes[CODE, n]
                - (by_code + by_code) * lanes[EXCESS, n]
            )
            store(work.offset_gradients, (n, j), gradient)
            store(summands, (0, n, 0), load(summands, (0, n, 0)) + gradient * gradient)
            whole += gradient
        store(z_gradient, j, whole)
    for n in range(0, n_moved, LANES):
        store(lanes, (MOVE, n), totals(summands, (0, n, 0)))
    for n in range(n_moved):
        a = work.chosen[n]
        squares[a, 0] = lanes[MOVE, n] = squares[a, 0] * rates.memory + lanes[MOVE, n]
        squares[a, 1] = lanes[STRETCH, n] = squares[a, 1] * rates.memory + lanes[STRETCH, n]


@helper
def _step_anchors(
    anchor_set: AnchorSet, work: Workspace, r: int, n_moved: int, rates: Rates
) -> None:
    lanes = work.lanes
    for n in range(0, n_moved, LANES):
        multiplier = load(lanes, (MULTIPLIER, n))
        move = rough_inverse_root(load(lanes, (MOVE, n)) + rates.anchor_start)
        stretch = rough_inverse_root(load(lanes, (STRETCH, n)) + rates.anchor_start)
        store(lanes, (MOVE, n), move * (multiplier * rates.anchors))
        store(lanes, (STRETCH, n), stretch * (multiplier * rates.metric * load(lanes, (EXCESS, n))))
    for j in range(0, work.z.shape[1], LANES):
        z = load(work.z, (r, j))
        for n in range(n_moved):
            a = work.chosen[n]
            anchor, metric = load(anchor_set.anchors, (a, j)), load(anchor_set.metric, (a, j))
            store(
                anchor_set.anchors,
                (a, j),
                anchor + load(work.offset_gradients, (n, j)) * lanes[MOVE, n],
            )
            # A bounded multiplicative step keeps the metric positive.
            change = (z - anchor) * (z - anchor) * (metric * lanes[STRETCH, n])
            store(anchor_set.metric, (a, j), metric + metric * minimum(maximum(change, -0.3), 0.3))


@helper
def step_chosen(
    anchor_set: AnchorSet,
    work: Workspace,
    r: int,
    n_chosen: int,
    n_moved: int,
    n_active: int,
    mean: float,
    rates: Rates,
    z_gradient: np.ndarray,
) -> None:
    """After `differentiate`, step the chosen local models, and move the first n_moved anchors.

    `mean` is Σ γ_a s_a. The moved anchors' ∂loss/∂u_a are added to z_gradient.
    """
    _differentiate_anchors(anchor_set, work, r, n_moved, mean, rates, z_gradient)
    _step_weights(anchor_set, work, r, n_chosen, n_active, rates)
    _step_anchors(anchor_set, work, r, n_moved, rates)


@helper
def step_projection(
    anchor_set: AnchorSet,
    rows: Rows,
    count: int,
    rates: Rates,
    rate_multiplier: float,
    work: Workspace,
) -> None:
    """Take the steps of the first `count` rows in work.stepped, one after the other."""
    dense, indptr, indices, values = rows
    projection, sums, n_dense = anchor_set.projection, anchor_set.projection_squares, dense.shape[1]
    gradients, steps, sizes = work.z_gradients, work.feature_steps, work.z_squares
    width, memory, least = gradients.shape[1], rates.projection_memory, rates.projection_start
    rate = np.float32(rate_multiplier) * anchor_set.projection_unit[0] * rates.sparse_projection
    for r in range(count):
        head = load(gradients, (r, 0))
        squares = head * head
        for j in range(LANES, width, LANES):
            squares += load(gradients, (r, j)) * load(gradients, (r, j))
        sizes[r] = size = total(squares)
        i = work.stepped[r]
        for entry in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            feature, x = np.uint64(n_dense + indices[entry]), values[entry]
            if feature < np.uint64(len(projection)):
                sums[feature] = new = sums[feature] * memory + size * x * x
                step = rate * x * rough_inverse_root(new + least)
                store(projection, (feature, 0), load(projection, (feature, 0)) - head * step)
                for j in range(LANES, width, LANES):
                    store(
                        projection,
                        (feature, j),
                        load(projection, (feature, j)) - load(gradients, (r, j)) * step,
                    )
    rate = np.float32(rate_multiplier) * anchor_set.projection_unit[0] * rates.dense_projection
    # Dense features find their steps 16 at a time, and then add them up 4 at a time.
    for first in range(0, n_dense, LANES):
        n_features = min(LANES, n_dense - first)
        squares = load_first(sums, first, n_features)
        for r in range(count):
            xs = load_first(dense, (work.stepped[r], first), n_features)
            squares = squares * memory + xs * xs * sizes[r]
            store(steps, (r, 0), xs * rough_inverse_root(squares + least) * rate)
        store(steps, (count, 0), squares)
        for f in range(n_features):
            sums[first + f] = steps[count, f]
        for j in range(0, width, LANES):
            for f in range(0, n_features, 4):
                a = b = c = d = splat(0)
                for r in range(count):
                    gradient, own = load(gradients, (r, j)), steps[r, f:]
                    a += gradient * own[0]
                    b += gradient * own[1]
                    c += gradient * own[2]
                    d += gradient * own[3]
                for n in range(first + f, first + min(f + 4, n_features)):
                    store(projection, (n, j), load(projection, (n, j)) - a)
                    a, b, c = b, c, d
