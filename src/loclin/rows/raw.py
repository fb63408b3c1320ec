"""Rows as read from a source."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from loclin.columns.schema import Schema
from loclin.rows.ragged import SparseCells
from loclin.rows.select import slice_rows

_NO_COLUMNS = Schema()


@dataclass(frozen=True)
class RawBlock:
    """Consecutive rows of a source, typed but in the user's units."""

    numbers: np.ndarray  # float32 or float64 (rows, number and date columns); NaN where missing
    texts: tuple[pa.Array, ...] = ()  # one array of strings a text column; null where missing
    sparse: SparseCells | None = None
    target: np.ndarray | pa.Array | None = None  # numbers (NaN) or strings (null where missing)
    weights: np.ndarray | None = None
    kept: pa.Table | None = None  # columns to copy to the output
    blank: np.ndarray | None = None  # which rows only hold their place in the output
    exposure: np.ndarray | None = None
    groups: np.ndarray | None = None  # int64 keys; 0 where blank
    schema: Schema = _NO_COLUMNS  # a block with texts needs it, to turn them into keys

    def __len__(self) -> int:
        return len(self.numbers)

    def slice(self, start: int, stop: int) -> "RawBlock":
        """Return consecutive rows that share this block's memory."""
        return slice_rows(self, start, stop)
