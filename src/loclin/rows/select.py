"""Taking, slicing and joining the rows of any record: raw, keyed or encoded."""

from collections.abc import Callable, Sequence
from dataclasses import is_dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import from_numbers
from loclin.columns.schema import Schema
from loclin.kernels.records import Rows
from loclin.rows.ragged import SparseCells, join_ragged, slice_ragged, take_ragged

Record = TypeVar("Record")


def take_rows(record: Record, rows: np.ndarray) -> Record:
    """Copy the listed rows."""

    def take(array: Any) -> Any:
        is_numpy = isinstance(array, np.ndarray)
        return array.take(rows, 0) if is_numpy else array.take(from_numbers(rows))

    return map_fields(take, lambda ragged: take_ragged(ragged, rows), record)


def slice_rows(record: Record, start: int, stop: int) -> Record:
    """Return consecutive rows that share the record's memory. Its arrays may be on disk."""
    return map_fields(lambda a: a[start:stop], lambda r: slice_ragged(r, start, stop), record)


def join_rows(records: Sequence[Record]) -> Record:
    """Stack records, in new memory unless there is only one."""

    def join(*arrays: Any) -> Any:
        if isinstance(arrays[0], np.ndarray):
            return np.concatenate(arrays)
        return pa.concat_arrays([array.cast(arrays[0].type) for array in arrays])

    if len(records) == 1:
        return records[0]
    return map_fields(join, lambda *parts: join_ragged(parts), *records)


def map_fields(of_array: Callable[..., Any], of_ragged: Callable[..., Any], *records: Any) -> Any:
    """Combine records field by field. A field that any of them lacks becomes None."""
    first = records[0]
    if any(record is None for record in records):
        return None
    if hasattr(first, "shape") or isinstance(first, pa.Array | pa.ChunkedArray):
        return of_array(*records)
    if isinstance(first, SparseCells):
        return SparseCells(*of_ragged(*records))
    if isinstance(first, Rows):
        dense = of_array(*(rows.dense for rows in records))
        return Rows(dense, *of_ragged(*(rows[1:] for rows in records)))
    if isinstance(first, tuple):
        fields = [map_fields(of_array, of_ragged, *each) for each in zip(*records, strict=True)]
        return getattr(first, "_make", tuple)(fields)
    if is_dataclass(first) and not isinstance(first, type | Schema):
        values = map_fields(of_array, of_ragged, *(tuple(vars(r).values()) for r in records))
        return replace(first, **dict(zip(vars(first), values, strict=True)))
    return first
