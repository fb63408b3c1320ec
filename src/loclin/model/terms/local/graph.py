"""The local models' scores, as ONNX nodes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from loclin.kernels.local.codes import RIDGE
from loclin.model.terms.basis_graph import weighted
from loclin.preprocessing.encoder import Encoder

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value
    from loclin.graph.encoded import Encoded
    from loclin.model.terms.local.term import LocalModels

_RIVALS = 3  # further anchors that may tie with the last neighbour


def local_scores(g: Graph, rows: Encoded, encoder: Encoder, term: LocalModels) -> Value:
    """Return float32 (rows, scores), averaged over the sets."""
    (n_sets, n_anchors, n_scores, _), k = term.weights.shape, term.n_neighbors
    if term.projection.shape[1]:
        is_used = term.projection.any(axis=(0, 1)) | term.anchors.any(axis=(0, 1))
        width = int(np.flatnonzero(is_used).max(initial=0)) + 1  # without the padding
        projection = np.hstack(list(term.projection[:, :, :width]))
        z = weighted(g, rows, encoder, term.basis, projection).reshape(0, n_sets, width)
    else:
        width = max(encoder.n_dense, 1)
        z = g.Pad(rows.numbers, [0, 0, 0, 1]).take([[*range(encoder.n_dense)] or [-1]] * n_sets)
    anchors = term.anchors[..., :width]
    neighbors = _nearest(g, z, anchors, k) + np.arange(n_sets)[:, None] * n_anchors

    def of_neighbors(array: np.ndarray) -> Value:
        return g.Gather(array.reshape(n_sets * n_anchors, *array.shape[2:]), neighbors)

    offsets = z.unsqueeze(2) - of_neighbors(anchors)  # (rows, sets, k, width)
    if term.coding == "softmax":
        squares = offsets * offsets * of_neighbors(-term.metric[..., :width])
        codes = g.Softmax(squares.sum(3), axis=2)
    elif term.coding == "reconstruction":
        codes = _reconstruction(g, offsets, k)
    else:
        codes = _inverse_distance(g, offsets)
    codes = codes.unsqueeze(3)
    # A bias is the weight of one more coordinate, which is 1.
    by_coordinate = term.weights[..., :width].swapaxes(2, 3)
    weights = np.concatenate([by_coordinate, term.biases[:, :, None]], axis=2) / np.float32(n_sets)
    terms = g.join([offsets * codes, codes], axis=3).reshape(0, 1, -1)
    return (terms @ of_neighbors(weights).reshape(0, -1, n_scores)).reshape(0, n_scores)


def _nearest(g: Graph, z: Value, anchors: np.ndarray, k: int) -> Value:
    """Return int64 (rows, sets, k), for z (rows, sets, width)."""
    centers = anchors.mean(axis=1, keepdims=True)  # an offset would drown the distances in float32
    points, anchors = g.Transpose(z, perm=[1, 0, 2]) - centers, anchors - centers
    nearness = points @ anchors.swapaxes(1, 2) - np.square(anchors).sum(axis=2)[:, None] / 2
    nearness, numbers = g.several(2, "TopK", nearness, [min(k + _RIVALS, anchors.shape[1])])
    # Settle near-ties as the search kernel does: a number takes the lowest bits of its distance.
    halves = g.Max(g.ReduceSumSquare(points, [2]) * 0.5 - nearness, 1e-20)
    last_bit = g.Pow(2.0, g.Floor(g.Log(halves) / math.log(2)) - 23.0)
    step = last_bit * float(2 ** (anchors.shape[1] + 3).bit_length())
    tagged = g.Floor(halves / step) * step + numbers.cast(np.float32) * last_bit
    chosen = g.several(2, "TopK", tagged, [k], largest=0)[1]
    return g.Transpose(g.GatherElements(numbers, chosen, axis=2), perm=[1, 0, 2])


def _inverse_distance(g: Graph, offsets: Value) -> Value:
    squares = (offsets * offsets).sum(3)
    least = g.ReduceMin(squares, [2])
    ratios = g.Where(squares.equals(least), 1.0, least / squares)
    shares = ratios * ratios
    return shares / shares.sum(2, keepdims=True)


def _reconstruction(g: Graph, offsets: Value, k: int) -> Value:
    """ONNX has no solver, so this is Gauss-Jordan elimination, a pivot at a time."""
    offsets, identity = offsets.cast(np.float64), np.eye(k)
    trace = (offsets * offsets).sum(2, 3, keepdims=True)
    ridge = g.Where(trace > np.float64(0), trace * np.float64(RIDGE / k), np.float64(1))
    gram = g.Einsum(offsets, offsets, equation="nspj,nsqj->nspq") + ridge * identity
    system = g.Pad(gram, [0, 0, 0, 0, 0, 0, 0, 1], np.float64(1))
    for p in range(k):
        row = system.take([p], 2)
        system = system - (system.take([p], 3) - identity[:, [p]]) * (row / row.take([p], 3))
    solution = system.take(k, 3)
    return (solution / solution.sum(2, keepdims=True)).cast(np.float32)
