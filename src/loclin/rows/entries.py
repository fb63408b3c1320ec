"""Rows as (key, cell) entries: the form that can hold a feature which is not known yet."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from loclin.columns.keys import is_category
from loclin.columns.schema import Schema
from loclin.errors import INDEX_FROM_ZERO, DataError
from loclin.rows.keyed import Cells, infinity_error
from loclin.rows.ragged import (
    Ragged,
    SparseCells,
    join_ragged,
    side_by_side,
    slice_ragged,
    take_ragged,
)
from loclin.rows.raw import RawBlock


class Entries(NamedTuple):
    """Compressed rows of the keys of columns/keys.py. A category's cell is 1, a missing one NaN."""

    starts: np.ndarray  # int64 (rows + 1,), from 0
    keys: np.ndarray  # int64
    cells: np.ndarray  # float64
    text_of: Callable[[int], str | None] = lambda entry: None  # a category's name
    exposure: np.ndarray | None = None  # of each row

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    def slice(self, start: int, stop: int) -> "Entries":
        if stop - start == self.n_rows:
            return self
        first, arrays = self.starts[start], slice_ragged(self[:3], start, stop)
        exposure = None if self.exposure is None else self.exposure[start:stop]
        return Entries(*arrays, lambda entry: self.text_of(first + entry), exposure)

    def take(self, rows: np.ndarray) -> "Entries":
        starts, keys, places = take_ragged((*self[:2], np.arange(len(self.keys))), rows)
        cells, exposure = self.cells[places], None if self.exposure is None else self.exposure[rows]
        return Entries(starts, keys, cells, lambda entry: self.text_of(places[entry]), exposure)


def join_entries(parts: Sequence[Entries]) -> Entries:
    if len(parts) == 1:
        return parts[0]
    firsts = np.cumsum([0, *(len(part.keys) for part in parts)])

    def text_of(entry: int) -> str | None:
        part = int(np.searchsorted(firsts, entry, "right")) - 1
        return parts[part].text_of(entry - firsts[part])

    exposures = [part.exposure for part in parts if part.exposure is not None]
    exposure = np.concatenate(exposures) if exposures else None
    return Entries(*join_ragged([part[:3] for part in parts]), text_of, exposure)


def entries_of(
    cells: Cells, schema: Schema, name_of: Callable[[int, int, int], str | None]
) -> Entries:
    """Turn cells into entries. `name_of` gives a category's text from its key, row and slot."""
    if np.isinf(cells.sparse.values if cells.sparse else cells.numbers).any():
        raise infinity_error(cells)
    if cells.sparse:
        starts, columns, values = cells.sparse
        if columns.min(initial=1) < (schema.index_base or 0):
            raise DataError("index 0 turned up in input that counts from 1; " + INDEX_FROM_ZERO)
        if schema.features and columns.max(initial=0) >= len(schema.features):
            raise DataError(f"the input has more columns than the model's {len(schema.features)}")
        return Entries(starts.astype(np.int64), columns.astype(np.int64), values.astype(np.float64))
    starts, keys, values = table_entries(cells, schema.index_base or 0)

    def text_of(entry: int) -> str | None:
        row = int(np.searchsorted(starts, entry, "right")) - 1
        return name_of(int(keys[entry]), row, int(entry - starts[row]) - cells.numbers.shape[1])

    return Entries(starts, keys, values, text_of)


def table_entries(cells: Cells, base: int, wanted: np.ndarray | None = None) -> Ragged:
    """List each row's numbers, or only the wanted ones, then its categories and then its words."""
    n_rows, n_numbers = cells.numbers.shape
    width = n_numbers + (0 if cells.categories is None else cells.categories.shape[1])
    keys, values = np.empty((n_rows, width), np.int64), np.ones((n_rows, width))
    keys[:, :n_numbers], values[:, :n_numbers] = np.arange(n_numbers) + base, cells.numbers
    if cells.categories is not None:
        keys[:, n_numbers:] = cells.categories
    table = np.arange(n_rows + 1) * width, keys.ravel(), values.ravel()
    if wanted is not None and n_numbers:
        kept = np.hstack([wanted, np.ones((n_rows, width - n_numbers), bool)])
        table = np.append(0, np.count_nonzero(kept, axis=1).cumsum()), keys[kept], values[kept]
    return side_by_side([table, cells.words]) if cells.words else table


def block_of(entries: Entries, schema: Schema) -> RawBlock:
    """Turn rows that a `RowReader` gave back into a block."""
    starts, keys, cells = entries[:3]
    numbers = np.zeros((entries.n_rows, len(schema.number_columns)))
    if not schema.features:
        return RawBlock(numbers, sparse=SparseCells(starts, keys, cells))
    rows, is_number = np.repeat(np.arange(entries.n_rows), np.diff(starts)), keys >= 0
    numbers[rows[is_number], keys[is_number]] = cells[is_number]
    places = np.flatnonzero(is_category(keys)).reshape(entries.n_rows, len(schema.text_columns))
    texts = (pa.array(map(entries.text_of, column), pa.string()) for column in places.T.tolist())
    return RawBlock(numbers, tuple(texts), exposure=entries.exposure, schema=schema)
