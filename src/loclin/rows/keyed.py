"""Rows as plain arrays in the user's units: what is counted, stored and then encoded."""

from typing import NamedTuple

import numpy as np

from loclin.columns.arrow import spelled_out
from loclin.columns.keys import read_only
from loclin.errors import DataError
from loclin.kernels.encode.packing import narrow
from loclin.rows.ragged import SparseCells, side_by_side, take_ragged
from loclin.rows.raw import RawBlock
from loclin.rows.select import map_fields


class Cells(NamedTuple):
    sparse: SparseCells | None
    numbers: np.ndarray  # float32 or float64 (rows, numeric columns)
    categories: np.ndarray | None  # int64 keys (rows, text columns)
    target: np.ndarray | None = None  # label keys
    weights: np.ndarray | None = None
    words: SparseCells | None = None  # of all the free text, with keys for columns
    exposure: np.ndarray | None = None
    groups: np.ndarray | None = None
    times: np.ndarray | None = None


def cells_of(
    raw: RawBlock, target: np.ndarray | None = None, keys: list[np.ndarray] | None = None
) -> Cells:
    """Turn a block's texts into keys, unless those are given, and into words."""
    schema = raw.schema
    keys = keys or [schema.texts[slot].keys(texts, slot) for slot, texts in enumerate(raw.texts)]
    free = schema.free_texts.items()
    words = [text.words(spelled_out(raw.texts[slot]), slot) for slot, text in free]
    categories = np.stack(keys, 1) if keys else None
    joined = SparseCells(*side_by_side(words)) if words else None
    return Cells(
        raw.sparse, raw.numbers, categories, target, raw.weights, joined, raw.exposure, raw.groups
    )


def sample_columns(cells: Cells, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return some numeric columns and then the target of the chosen rows, as float64."""
    sample = np.zeros((len(rows), len(keys) + 1))
    sample[:, -1] = np.nan if cells.target is None else cells.target[rows]
    if not cells.sparse:
        sample[:, :-1] = cells.numbers[rows[:, None], keys]
        return sample
    indptr, columns, values = take_ragged(cells.sparse, rows)
    wanted = np.flatnonzero(np.isin(columns, keys))
    places = np.searchsorted(indptr, wanted, "right") - 1, np.searchsorted(keys, columns[wanted])
    sample[places] = values[wanted]
    return sample


def infinity_error(cells: Cells) -> DataError:
    """Word the error for an array that holds infinity. Files are checked as they are parsed."""
    if cells.sparse:
        column = cells.sparse.columns[np.isinf(cells.sparse.values)][0]
    else:
        column = np.isinf(cells.numbers).any(0).argmax()
    return DataError(
        f"The input contains infinity, in numeric column {column} (counting from 0). "
        "Use NaN for a missing value."
    )


def narrowed(cells: Cells) -> Cells:
    """Cast each array to the smallest type that loses nothing."""
    sparse = cells.sparse
    if sparse:
        columns = sparse.columns.astype(np.min_scalar_type(sparse.columns.max(initial=0)))
        columns = columns if columns.itemsize < 4 else sparse.columns
        indptr = sparse.indptr.astype(np.int32) if len(columns) < 2**31 else sparse.indptr
        sparse = SparseCells(indptr, columns, _narrowed(sparse.values))
    return map_fields(_narrowed, tuple, cells._replace(sparse=sparse))


def widened(cells: Cells) -> Cells:
    """Cast narrowed cells back to the types that the kernels take."""
    sparse = cells.sparse and SparseCells(
        cells.sparse.indptr,
        _widened(cells.sparse.columns, np.int32),
        _widened(cells.sparse.values, np.float32),
    )
    return cells._replace(sparse=sparse, numbers=_widened(cells.numbers, np.float32))


def _narrowed(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.float64:
        wide = read_only(array).reshape(-1)
        shorts, singles = np.empty(len(wide), np.int16), np.empty(len(wide), np.float32)
        for result, (a, b) in ((shorts, (shorts, singles[:0])), (singles, (shorts[:0], singles))):
            if not narrow(wide, a[:256], b[:256]) and not narrow(wide, a, b):
                return result.reshape(array.shape)
    return array


def _widened(array: np.ndarray, dtype: type) -> np.ndarray:
    return array.astype(dtype) if array.itemsize < 4 else array
