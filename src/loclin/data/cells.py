"""Rows as plain arrays in the user's units: what is counted, stored and then encoded."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from loclin.data.blocks import RawBlock, SparseCells
from loclin.data.keys import category_keys
from loclin.data.ragged import join_ragged, take_ragged


class Cells(NamedTuple):
    sparse: SparseCells | None
    numbers: np.ndarray  # float32 or float64 (rows, numeric columns)
    categories: np.ndarray | None  # int64 keys (rows, text columns)
    target: np.ndarray | None = None  # label keys
    weights: np.ndarray | None = None


def cells_of(raw: RawBlock, target: np.ndarray | None = None) -> Cells:
    keys = [category_keys(strings, column) for column, strings in enumerate(raw.texts)]
    return Cells(raw.sparse, raw.numbers, np.stack(keys, 1) if keys else None, target, raw.weights)


def take_cells(cells: Cells, rows: np.ndarray) -> Cells:
    sparse = cells.sparse and SparseCells(*take_ragged(cells.sparse, rows))
    return _cells(sparse, [None if array is None else array[rows] for array in cells[1:]])


def slice_cells(cells: Cells, start: int, stop: int) -> Cells:
    """Consecutive rows. It only slices, so the arrays may be on disk."""
    sparse = None
    if cells.sparse:
        indptr = cells.sparse.indptr[start : stop + 1]
        entries = slice(indptr[0], indptr[-1])
        columns, values = cells.sparse.columns[entries], cells.sparse.values[entries]
        sparse = SparseCells(indptr - indptr[0], columns, values)
    return _cells(sparse, [None if array is None else array[start:stop] for array in cells[1:]])


def join_cells(parts: Sequence[Cells]) -> Cells:
    ragged = [part.sparse for part in parts if part.sparse]
    fields = zip(*(part[1:] for part in parts), strict=True)
    arrays = [None if field[0] is None else np.concatenate(field) for field in fields]
    return _cells(SparseCells(*join_ragged(ragged)) if ragged else None, arrays)


def narrowed(cells: Cells) -> Cells:
    """The same cells in 32 bits, for each array where that loses nothing."""
    sparse = cells.sparse and SparseCells(*map(_narrowed, cells.sparse))
    return _cells(sparse, [None if array is None else _narrowed(array) for array in cells[1:]])


def _narrowed(array: np.ndarray) -> np.ndarray:
    for part in (array[:16], array) if array.itemsize > 4 else ():
        with np.errstate(over="ignore"):
            narrow = part.astype(f"{array.dtype.kind}4")
        changed = narrow != part
        if changed.any() and not np.isnan(part[changed]).all():
            return array
        if part is array:
            return narrow
    return array


def _cells(sparse: SparseCells | None, arrays: list[Any]) -> Cells:
    return Cells(sparse, *arrays)
