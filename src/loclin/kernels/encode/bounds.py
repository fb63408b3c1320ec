"""Finding the cells of a table that lie outside their column's bounds."""

import numpy as np

from loclin.kernels.runtime.jit import kernel


@kernel
def count_outside(numbers: np.ndarray, bounds: np.ndarray) -> int:
    """Count the cells outside the bounds, which are (2, the first so many columns)."""
    count, low, high = 0, bounds[0], bounds[1]
    for row in range(len(numbers)):
        cells = numbers[row]
        for column in range(len(low)):
            count += (cells[column] < low[column]) | (cells[column] > high[column])
    return count
