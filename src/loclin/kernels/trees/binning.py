"""The inputs of trees as bins, and categories as statistics that do not hold the row's target."""

import numpy as np
from numba import uint64

from loclin.kernels.runtime.jit import kernel
from loclin.kernels.trees.leaves import MISSING

MOST_BINS = 256
_BY_ROWS = 0.75  # the other bins go by distinct values, or a column of mostly zeros would get few


@kernel
def choose_edges(
    ordered: np.ndarray, most_bins: np.ndarray, edges: np.ndarray, n_bins: np.ndarray
) -> None:
    """Fill edges (inputs, MOST_BINS) between each input's sorted values, and then infinity."""
    n_rows = ordered.shape[1]
    for j in range(len(ordered)):
        values, n_distinct, count = ordered[j], 1, 0
        for i in range(1, n_rows):
            n_distinct += values[i] != values[i - 1]
        seen, due = 0, 1.0
        edges[j] = np.inf
        for i in range(1, n_rows):
            low, high = values[i - 1], values[i]
            if low != high and count + 1 < most_bins[j]:
                seen += 1
                place = most_bins[j] * (_BY_ROWS * i / n_rows + (1 - _BY_ROWS) * seen / n_distinct)
                if place >= due or n_distinct <= most_bins[j] or low == MISSING:
                    middle = low / 2 + high / 2
                    edges[j, count] = middle if middle < high else low
                    count, due = count + 1, np.floor(place) + 1
        n_bins[j] = count + 1


@kernel
def to_bins(values: np.ndarray, edges: np.ndarray, n_bins: int, bins: np.ndarray) -> None:
    """Count the edges below each value. Rows go side by side, so that no branch is guessed."""
    for start in range(0, len(values), 1024):
        piece, out = values[start : start + 1024], bins[start : start + 1024]
        out[:] = 0
        for b in range(n_bins - 1):
            edge = edges[b]
            for i in range(len(piece)):
                out[i] += np.uint8(piece[i] > edge)


@kernel
def running_means(
    levels: np.ndarray,
    order: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    prior_weight: float,
    sums: np.ndarray,
    means: np.ndarray,
) -> None:
    """Give each row its level's shrunken mean target over the rows before it in the order.

    sums is (levels + 1, 2) and zero. Its last entry takes the rows that have no level.
    """
    for i in order:
        of_level = sums[levels[uint64(i)]]
        means[i] = of_level[0] / (of_level[1] + prior_weight) if levels[i] >= 0 else 0
        of_level[0] += weights[i] * targets[i]
        of_level[1] += weights[i]
