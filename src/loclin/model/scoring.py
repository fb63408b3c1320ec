"""The one prediction path: from encoded rows and parameters to scores."""

import numpy as np

from loclin.kernels.codes import inverse_distance_codes, reconstruction_codes
from loclin.kernels.forward import add_global_scores, add_local_scores, project, softmax_codes
from loclin.kernels.neighbors import aligned_zeros, nearest
from loclin.kernels.records import Parameters, Rows
from loclin.kernels.simd import padded
from loclin.model.expansion import Expansion, features
from loclin.settings import Coding

# Few enough rows that their points, codes and scores stay in the cache between the stages.
_ROWS_AT_ONCE = 4096


def score(
    parameters: Parameters,
    rows: Rows,
    n_neighbors: int,
    coding: Coding,
    expansion: Expansion | None = None,
) -> np.ndarray:
    """Float32 (rows, scores), averaged over the sets. Runs on the calling thread."""
    n_sets, n_anchors, n_scores = parameters.biases.shape
    expansion = expansion or Expansion()
    scores = aligned_zeros(len(rows.dense), padded(n_scores))
    for start in range(0, len(scores), _ROWS_AT_ONCE):
        piece = rows.slice(start, start + _ROWS_AT_ONCE)
        sums = scores[start : start + _ROWS_AT_ONCE]
        local = features(expansion.for_local, piece)
        for s in range(n_sets if n_anchors else 0):
            z, neighbors, codes = _locate(parameters, s, local, n_neighbors, coding)
            anchors, weights = parameters.anchors[s], parameters.weights[s]
            add_local_scores(z, neighbors, codes, anchors, weights, parameters.biases[s], sums)
        sums /= np.float32(n_sets)
        if parameters.linear.size:
            add_global_scores(features(expansion.for_global, piece), parameters.linear[0], sums)
    return scores[:, :n_scores] + parameters.intercept


def locate(
    parameters: Parameters, set_index: int, rows: Rows, n_neighbors: int, coding: Coding
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's point z, its nearest anchors in one set, and its code over them."""
    z, neighbors, codes = _locate(parameters, set_index, rows, n_neighbors, coding)
    return z, neighbors, np.ascontiguousarray(codes[:, :n_neighbors])


def points(projection: np.ndarray, rows: Rows) -> np.ndarray:
    """z for each row, under one set's projection."""
    n_rows, n_dense = rows.dense.shape
    z = aligned_zeros(n_rows, projection.shape[1])
    if len(projection):
        project(rows, 0, n_rows, projection, z)
    else:
        z[:, :n_dense] = rows.dense
    return z


def _locate(
    parameters: Parameters, set_index: int, rows: Rows, k: int, coding: Coding
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    z, anchors = points(parameters.projection[set_index], rows), parameters.anchors[set_index]
    if coding == "softmax":
        neighbors, codes = nearest(z, anchors, k), aligned_zeros(len(z), padded(k))
        softmax_codes(z, anchors, parameters.metric[set_index], neighbors, codes)
        return z, neighbors, codes
    # These codings serve raw features, whose offset would drown the distances in float32.
    center = anchors.mean(axis=0)
    neighbors, codes = nearest(z - center, anchors - center, k), aligned_zeros(len(z), k)
    fill = reconstruction_codes if coding == "reconstruction" else inverse_distance_codes
    fill(z, anchors, neighbors, codes)
    return z, neighbors, codes
