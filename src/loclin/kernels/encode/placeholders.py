"""Blanking the placeholders among (key, cell) entries."""

import numpy as np

from loclin.kernels.runtime.jit import kernel


@kernel
def blank_placeholders(
    keys: np.ndarray, cells: np.ndarray, marked: np.ndarray, values: np.ndarray, mark: int
) -> None:
    """Set to NaN each cell that has its key's value, and add `mark` to its key.

    `marked` is sorted, and not empty.
    """
    at = before = 0
    for entry in range(len(keys)):
        if keys[entry] < before:  # keys ascend only within a row's numbers
            at = 0
        before = keys[entry]
        while at < len(marked) - 1 and marked[at] < keys[entry]:
            at += 1
        if marked[at] == keys[entry] and np.float32(cells[entry]) == values[at]:
            keys[entry], cells[entry] = keys[entry] + mark, np.nan
