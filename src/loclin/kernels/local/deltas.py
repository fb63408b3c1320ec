"""Summing what copies of some arrays have changed."""

import numpy as np

from loclin.kernels.runtime.jit import kernel

Arrays = tuple[np.ndarray, ...]  # float32, each with a row for every anchor or for every feature


@kernel
def add_changes(
    start: Arrays, copy: Arrays, places: np.ndarray, n_plain: int, sums: Arrays, sizes: np.ndarray
) -> None:
    """Row i of the copy began as row places[i] of the start.

    The changes of the first n_plain arrays are added as they are, and their sum of squares goes to
    sizes. Those of the other arrays are weighted by it.
    """
    for i in range(len(places)):
        place, size = places[i], np.float32(0)
        for n in range(len(start)):
            before, after, total = start[n], copy[n], sums[n]
            weight, squares = np.float32(1) if n < n_plain else size, np.float32(0)
            for j in range(before.shape[1]):
                change = after[i, j] - before[place, j]
                total[place, j] += weight * change
                squares += change * change
            if n < n_plain:
                size += squares
        sizes[place] += size
