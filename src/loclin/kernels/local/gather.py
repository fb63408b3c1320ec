"""Gathering a region's rows from several blocks.

take_block and join_blocks give the same rows, but in many short calls that each need the GIL.
"""

import numpy as np

from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import kernel
from loclin.kernels.runtime.simd import LANES, prefetch

_AHEAD = 6  # rows
Labelled = tuple[Rows, np.ndarray, np.ndarray]  # the rows, their targets and their weights


@kernel
def find_inside(
    regions: np.ndarray, low: int, high: int, indptr: np.ndarray, found: np.ndarray
) -> tuple[np.int64, int]:
    """List the rows whose region is from low up to high. Counts them and their sparse entries."""
    n_rows, n_entries = np.uint64(0), 0
    for i in range(len(regions)):
        found[n_rows] = i  # with no branch, which would often be mispredicted
        n_rows += np.uint64((low <= regions[i]) & (regions[i] < high))
    for i in found[:n_rows]:
        n_entries += indptr[i + 1] - indptr[i]
    return np.int64(n_rows), n_entries


@kernel
def gather(chosen: np.ndarray, source: Labelled, into: Labelled, at: int) -> int:
    """Append the chosen rows from row `at` on. Returns the row after the last."""
    (rows, targets, weights), (out, out_targets, out_weights) = source, into
    for n, i in enumerate(chosen):
        ahead = chosen[min(n + _AHEAD, len(chosen) - 1)]
        prefetch(rows.indptr, chosen[min(n + 2 * _AHEAD, len(chosen) - 1)])
        prefetch(targets, ahead)
        prefetch(weights, ahead)
        for j in range(0, rows.dense.shape[1], LANES):
            prefetch(rows.dense, (ahead, j))
        for entry in range(rows.indptr[ahead], rows.indptr[ahead + 1], LANES):
            prefetch(rows.indices, entry)
            prefetch(rows.values, entry)
        out_targets[at], out_weights[at] = targets[i], weights[i]
        for j in range(rows.dense.shape[1]):
            out.dense[at, j] = rows.dense[i, j]
        end = np.uint64(out.indptr[at])
        for entry in range(np.uint64(rows.indptr[i]), np.uint64(rows.indptr[i + 1])):
            out.indices[end], out.values[end] = rows.indices[entry], rows.values[entry]
            end += np.uint64(1)
        at += 1
        out.indptr[at] = end
    return at
