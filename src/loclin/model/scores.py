"""From encoded rows and parameters to scores, for every kind of model."""

import numpy as np

from loclin.kernels.local.codes import inverse_distance_codes, reconstruction_codes
from loclin.kernels.local.forward import (
    add_global_scores,
    add_local_scores,
    points,
    softmax_codes,
)
from loclin.kernels.local.neighbors import search, search_scratch
from loclin.kernels.records import Parameters, Rows
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.kernels.runtime.simd import padded
from loclin.model.expansion import Expansion, features
from loclin.settings import Coding

# Few enough rows that their points, codes and scores stay in the cache between the stages.
_ROWS_AT_ONCE = 2048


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
    scores = np.empty((len(rows.dense), n_scores), np.float32)
    n_pieces = max(1, -(-len(scores) // _ROWS_AT_ONCE))
    size = max(1, -(-len(scores) // n_pieces))
    locator = _Locator(parameters, size, n_neighbors, coding) if n_anchors else None
    for start in range(0, len(scores), size):
        piece = rows.slice(start, start + size)
        sums = aligned_zeros(len(piece.dense), padded(n_scores))
        if locator:
            local = features(expansion.for_local, piece)
            for s in range(n_sets):
                terms = parameters.anchors[s], parameters.weights[s], parameters.biases[s]
                add_local_scores(*locator(s, local), *terms, sums)
            sums /= np.float32(n_sets)
        if parameters.linear.size:
            add = expansion.for_global.add_scores if expansion.for_global else add_global_scores
            add(piece, parameters.linear[0], sums)
        np.add(sums[:, :n_scores], parameters.intercept, out=scores[start : start + size])
    return scores


def locate(
    parameters: Parameters, set_index: int, rows: Rows, n_neighbors: int, coding: Coding
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's point z, its nearest anchors in one set, and its code over them."""
    locator = _Locator(parameters, len(rows.dense), n_neighbors, coding)
    z, neighbors, codes = locator(set_index, rows)
    return z, neighbors, np.ascontiguousarray(codes[:, :n_neighbors])


class _Locator:
    """Its results last until the next call: fresh memory would cost as much as a stage."""

    def __init__(self, parameters: Parameters, most_rows: int, k: int, coding: Coding) -> None:
        _, n_anchors, width = parameters.anchors.shape
        self._parameters, self._coding = parameters, coding
        self._z = aligned_zeros(most_rows, width)
        self._neighbors = np.empty((most_rows, k), np.int32)
        self._codes = aligned_zeros(most_rows, padded(k) if coding == "softmax" else k)
        self._scratch = search_scratch(n_anchors, width, k)

    def __call__(self, s: int, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        z = points(self._parameters.projection[s], rows, self._z)
        anchors = self._parameters.anchors[s]
        neighbors, codes = self._neighbors[: len(z)], self._codes[: len(z)]
        if self._coding == "softmax":
            search(z, len(z), anchors, len(anchors), neighbors, *self._scratch)
            softmax_codes(z, anchors, self._parameters.metric[s], neighbors, codes)
            return z, neighbors, codes
        # These codings serve raw features, whose offset would drown the distances in float32.
        center = anchors.mean(axis=0)
        search(z - center, len(z), anchors - center, len(anchors), neighbors, *self._scratch)
        fill = reconstruction_codes if self._coding == "reconstruction" else inverse_distance_codes
        fill(z, anchors, neighbors, codes)
        return z, neighbors, codes
