"""From rows to scores with one set's parameters: project, code, add up.

The helpers handle one row, and are shared with the learning step.
"""

import numpy as np

from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.simd import (
    LANES,
    load,
    load_first,
    splat,
    store,
    total,
)
from loclin.kernels.softmax import EXCLUDED, softmax


@kernel
def project(rows: Rows, start: int, stop: int, projection: np.ndarray, z: np.ndarray) -> None:
    """z[:stop − start] = x[start:stop, :projected] @ projection"""
    dense, indptr, indices, values = rows
    n_dense = dense.shape[1]
    # Four rows at a time share each load of the projection, and hide each other's latency.
    for a in range(start, stop, 4):
        b, c, d = min(a + 1, stop - 1), min(a + 2, stop - 1), min(a + 3, stop - 1)
        for j in range(0, z.shape[1], LANES):
            first = second = third = fourth = splat(0)
            for feature in range(min(n_dense, len(projection))):
                direction = load(projection, (feature, j))
                first += direction * dense[a, feature]
                second += direction * dense[b, feature]
                third += direction * dense[c, feature]
                fourth += direction * dense[d, feature]
            store(z, (a - start, j), first)
            store(z, (b - start, j), second)
            store(z, (c - start, j), third)
            store(z, (d - start, j), fourth)
    for i in range(start, stop):
        for j in range(0, z.shape[1], LANES):
            # Two sums take turns, so that an addition need not wait for the last.
            point, other = load(z, (i - start, j)), splat(0)
            for entry in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                feature = n_dense + indices[entry]
                if feature < len(projection):
                    point, other = other, point + load(projection, (feature, j)) * values[entry]
            store(z, (i - start, j), point + other)


def points(projection: np.ndarray, rows: Rows, out: np.ndarray | None = None) -> np.ndarray:
    """z for each row, under one set's projection."""
    n_rows, n_dense = rows.dense.shape
    z = aligned_zeros(n_rows, projection.shape[1]) if out is None else out[:n_rows]
    if len(projection):
        project(rows, 0, n_rows, projection, z)
    else:
        z[:, :n_dense] = rows.dense
    return z


@helper
def closeness(z: np.ndarray, anchors: np.ndarray, metric: np.ndarray, a: int) -> np.float32:
    """−Σ_j metric_aj (z_j − anchor_aj)²"""
    squares = splat(0)
    for j in range(0, len(z), LANES):
        offset = load(z, j) - load(anchors, (a, j))
        squares += load(metric, (a, j)) * offset * offset
    return max(-total(squares), np.float32(-1e20))


@helper
def add_local_terms(
    z: np.ndarray,
    neighbors: np.ndarray,
    code: np.ndarray,
    anchors: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    scores: np.ndarray,
) -> None:
    """scores += Σ_a code_a (weights_a · (z − anchor_a) + bias_a)"""
    n_scores = biases.shape[1]
    grouped = n_scores - n_scores % 4
    for c in range(0, grouped, LANES):
        count = min(LANES, grouped - c)
        blend = load(scores, c)
        for n in range(len(neighbors)):
            blend += load_first(biases, (neighbors[n], c), count) * code[n]
        store(scores, c, blend)
    # Four scores at a time share each offset, and each needs only one sum across lanes.
    for c in range(0, grouped, 4):
        first = second = third = fourth = splat(0)
        for j in range(0, len(z), LANES):
            for n in range(len(neighbors)):
                a = neighbors[n]
                offset = (load(z, j) - load(anchors, (a, j))) * code[n]
                first += load(weights, (a, c, j)) * offset
                second += load(weights, (a, c + 1, j)) * offset
                third += load(weights, (a, c + 2, j)) * offset
                fourth += load(weights, (a, c + 3, j)) * offset
        scores[c] += total(first)
        scores[c + 1] += total(second)
        scores[c + 2] += total(third)
        scores[c + 3] += total(fourth)
    for c in range(grouped, n_scores):
        first, bias = splat(0), np.float32(0)
        for n in range(len(neighbors)):
            bias += biases[neighbors[n], c] * code[n]
        for j in range(0, len(z), LANES):
            for n in range(len(neighbors)):
                a = neighbors[n]
                offset = (load(z, j) - load(anchors, (a, j))) * code[n]
                first += load(weights, (a, c, j)) * offset
        scores[c] += total(first) + bias


@kernel
def softmax_codes(
    z: np.ndarray, anchors: np.ndarray, metric: np.ndarray, neighbors: np.ndarray, codes: np.ndarray
) -> None:
    """Fill codes, whose rows are padded to whole vectors."""
    k = neighbors.shape[1]
    for i in range(len(z)):
        for j in range(0, codes.shape[1], LANES):
            store(codes, (i, j), splat(EXCLUDED))
        for n in range(k):
            codes[i, n] = closeness(z[i], anchors, metric, neighbors[i, n])
    for i in range(len(z)):
        softmax(codes[i])


@kernel
def add_linear_scores(rows: Rows, linear: np.ndarray, scores: np.ndarray) -> None:
    """scores += x @ linear, for scores padded to whole vectors."""
    dense, indptr, indices, values = rows
    n_dense, n_scores = dense.shape[1], linear.shape[1]
    for i in range(len(scores)):
        for c in range(0, n_scores, LANES):
            count = min(LANES, n_scores - c)
            from_dense, from_sparse = load(scores, (i, c)), splat(0)
            for feature in range(n_dense):
                from_dense += load_first(linear, (feature, c), count) * dense[i, feature]
            for entry in range(indptr[i], indptr[i + 1]):
                feature = n_dense + indices[entry]
                from_sparse += load_first(linear, (feature, c), count) * values[entry]
            store(scores, (i, c), from_dense + from_sparse)


@kernel
def add_local_scores(
    z: np.ndarray,
    neighbors: np.ndarray,
    codes: np.ndarray,
    anchors: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    scores: np.ndarray,
) -> None:
    for i in range(len(z)):
        add_local_terms(z[i], neighbors[i], codes[i], anchors, weights, biases, scores[i])
