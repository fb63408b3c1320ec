"""Compressed sparse rows: taking, slicing and joining them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loclin.columns.keys import read_only
from loclin.kernels.encode.packing import copy_ranges

Ragged = tuple[np.ndarray, np.ndarray, np.ndarray]  # indptr, then two arrays with a cell an entry


def slice_ragged(ragged: Ragged, start: int, stop: int) -> Ragged:
    """Return consecutive rows. This only slices, so the arrays may be on disk."""
    indptr = ragged[0][start : stop + 1]
    entries = slice(indptr[0], indptr[-1])
    return indptr - indptr[0], ragged[1][entries], ragged[2][entries]


class SparseCells(NamedTuple):
    """Compressed sparse rows. Columns ascend in each row and count from the schema's base."""

    indptr: np.ndarray  # int64 (rows + 1,)
    columns: np.ndarray  # int32 or int64
    values: np.ndarray  # float32 or float64, NaN where missing


def take_ragged(ragged: Ragged, rows: np.ndarray) -> Ragged:
    indptr = np.zeros(len(rows) + 1, np.int64)
    if not len(ragged[1]):
        return indptr, ragged[1].copy(), ragged[2].copy()
    starts = ragged[0].take(rows).astype(np.int64, copy=False)
    np.cumsum(ragged[0][1:].take(rows) - starts, out=indptr[1:])

    def take(array: np.ndarray) -> np.ndarray:
        source, result = read_only(array).view(np.uint8), np.empty(indptr[-1], array.dtype)
        copy_ranges(source, starts, indptr, array.itemsize, result.view(np.uint8))
        return result

    return indptr, take(ragged[1]), take(ragged[2])


def join_ragged(parts: Sequence[Ragged]) -> Ragged:
    """Stack the parts. Each part's indptr runs from 0 to its number of entries."""
    if len(parts) == 1:
        return parts[0]
    offsets = np.cumsum([0, *(len(part[1]) for part in parts)])
    ends = [part[0][1:] + offset for part, offset in zip(parts, offsets, strict=False)]
    return (
        np.concatenate([offsets[:1], *ends]),
        np.concatenate([part[1] for part in parts]),
        np.concatenate([part[2] for part in parts]),
    )


def side_by_side(parts: Sequence[Ragged]) -> Ragged:
    """Join the parts so that row i has the entries of each part's row i."""
    if len(parts) == 1:
        return parts[0]
    order = np.arange(len(parts) * (len(parts[0][0]) - 1)).reshape(len(parts), -1).T.ravel()
    indptr, keys, values = take_ragged(join_ragged(parts), order)
    return indptr[:: len(parts)].copy(), keys, values
