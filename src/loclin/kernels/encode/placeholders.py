"""Blanking one row's placeholders."""

import numpy as np

from loclin.kernels.runtime.jit import kernel


@kernel
def blank_placeholders(
    keys: np.ndarray, cells: np.ndarray, marked: np.ndarray, values: np.ndarray
) -> None:
    """As `Placeholders.blank`, in place. The numbers' keys come first, and sorted."""
    at = 0
    for entry in range(len(keys)):
        while at < len(marked) - 1 and marked[at] < keys[entry]:
            at += 1
        if marked[at] == keys[entry] and np.float32(cells[entry]) == values[at]:
            cells[entry] = np.nan
