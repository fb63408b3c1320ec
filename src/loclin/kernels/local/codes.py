"""The two published codings: how a row shares a weight of 1 among its nearest anchors.

Both take float32 points (rows, width) and anchors (anchors, width) with int32 neighbors (rows, k),
and fill the float32 codes (rows, k).
"""

import numpy as np

from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.simd import LANES, load, splat, total

RIDGE = 1e-4  # relative to the mean squared distance; keeps the solve regular when k > width


def reconstruction_codes(
    z: np.ndarray, anchors: np.ndarray, neighbors: np.ndarray, codes: np.ndarray
) -> None:
    """The weights with which the neighbours best rebuild the row.

    With D the matrix of (anchor − z), solve (D Dᵀ + (RIDGE / k) tr(D Dᵀ) I) c = 1 and divide c by
    its sum.
    """
    k = neighbors.shape[1]
    scratch = np.empty((k, anchors.shape[1])), np.empty((k, k)), np.empty(k)
    _reconstruct(z, anchors, neighbors, codes, *scratch)


@kernel
def inverse_distance_codes(
    z: np.ndarray, anchors: np.ndarray, neighbors: np.ndarray, codes: np.ndarray
) -> None:
    """Weights in proportion to 1 / distance⁴. Anchors that coincide with the row share it all."""
    k = neighbors.shape[1]
    for i in range(len(neighbors)):
        least = np.float32(np.inf)
        for place in range(k):
            squares = splat(0)
            for j in range(0, anchors.shape[1], LANES):
                offset = load(z, (i, j)) - load(anchors, (neighbors[i, place], j))
                squares += offset * offset
            codes[i, place] = total(squares)
            least = min(least, codes[i, place])
        weight = 0.0
        for place in range(k):
            ratio = 1.0 if codes[i, place] == least else least / codes[i, place]
            codes[i, place] = ratio * ratio
            weight += ratio * ratio
        for place in range(k):
            codes[i, place] /= weight


@helper
def _solve_for_ones(matrix: np.ndarray, solution: np.ndarray) -> None:
    """Gaussian elimination on the lower triangle of a positive definite matrix."""
    k = len(solution)
    for p in range(k):
        solution[p] = 1.0
    for p in range(k - 1, 0, -1):
        for q in range(p):
            factor = matrix[p, q] / matrix[p, p]
            solution[q] -= factor * solution[p]
            for r in range(q + 1):
                matrix[q, r] -= factor * matrix[p, r]
    for p in range(k):
        for q in range(p):
            solution[p] -= matrix[p, q] * solution[q]
        solution[p] /= matrix[p, p]


@kernel
def _reconstruct(
    z: np.ndarray,
    anchors: np.ndarray,
    neighbors: np.ndarray,
    codes: np.ndarray,
    offsets: np.ndarray,
    gram: np.ndarray,
    solution: np.ndarray,
) -> None:
    k, width = offsets.shape
    for i in range(len(neighbors)):
        trace = 0.0
        for p in range(k):
            anchor = neighbors[i, p]
            for j in range(width):
                offsets[p, j] = np.float64(anchors[anchor, j]) - z[i, j]
            for q in range(p + 1):
                product = 0.0
                for j in range(width):
                    product += offsets[p, j] * offsets[q, j]
                gram[p, q] = product
            trace += gram[p, p]
        for p in range(k):
            gram[p, p] += RIDGE / k * trace if trace > 0 else 1.0
        _solve_for_ones(gram, solution)
        weight = 0.0
        for p in range(k):
            weight += solution[p]
        for p in range(k):
            codes[i, p] = solution[p] / weight
