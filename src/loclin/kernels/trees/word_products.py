"""Products of the rows' words with 16 columns at once, for the ridge regressions on them.

The words are the sparse features from `first` on. Each of their values is raised to `power`,
which is 0, 1 or 2. The rows are read in place, since a copy would double a large sample.
"""

import numpy as np

from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.simd import load, splat, store


@helper
def _raised(value: np.float32, power: int) -> np.float32:
    return value if power == 1 else value * value if power else np.float32(1)


@kernel
def sum_by_row(rows: Rows, first: int, power: int, by_word: np.ndarray, by_row: np.ndarray) -> None:
    """by_row = words @ by_word"""
    _, indptr, indices, values = rows
    for i in range(len(by_row)):
        total = splat(0)
        for entry in range(indptr[i], indptr[i + 1]):
            word = indices[entry] - first
            if word >= 0:
                total += load(by_word, (word, 0)) * _raised(values[entry], power)
        store(by_row, (i, 0), total)


@kernel
def sum_by_word(
    rows: Rows, first: int, power: int, by_row: np.ndarray, by_word: np.ndarray
) -> None:
    """by_word += words.T @ by_row"""
    _, indptr, indices, values = rows
    for i in range(len(by_row)):
        row = load(by_row, (i, 0))
        for entry in range(indptr[i], indptr[i + 1]):
            word = indices[entry] - first
            if word >= 0:
                added = row * _raised(values[entry], power)
                store(by_word, (word, 0), load(by_word, (word, 0)) + added)
