"""From keyed cells to scaled features. Blocks, streams and single rows all pass through here."""

from collections import Counter
from functools import cached_property

import numpy as np

from loclin.columns.keys import column_of, is_text, read_only, table_of
from loclin.errors import DataError
from loclin.kernels.encode.features import encode_entries, scale_dense
from loclin.kernels.hash_table import look_up_features
from loclin.kernels.records import Rows
from loclin.kernels.runtime.direct import Direct
from loclin.preprocessing.later_times import LaterTimes
from loclin.preprocessing.placeholders import Placeholders
from loclin.rows.entries import Entries, table_entries
from loclin.rows.keyed import Cells, infinity_error
from loclin.rows.ragged import Ragged, slice_ragged
from loclin.rows.select import take_rows

# No encoded value is larger, so that no score overflows.
LARGEST = 1e15

_ONE_ROW = np.zeros(1, np.int64)
_encode = Direct(encode_entries, lambda entries, *rest: (tuple(map(read_only, entries)), *rest))


class FeatureMap:
    """An encoder's arrays as the kernels take them, with room for so many more features.

    Encoding blanks the placeholders, then scales and clips each value, then imputes later times.
    """

    def __init__(
        self,
        keys: np.ndarray,
        centers: np.ndarray,
        scales: np.ndarray,
        limits: np.ndarray,
        placeholders: Placeholders | None,
        later_times: LaterTimes | None = None,
        base: int = 0,
        room: int = 0,
    ) -> None:
        self._placeholders, self._later_times, self._base = placeholders, later_times, base
        n_dense = limits.shape[1]
        self._dense_keys, self._sparse_keys = keys[:n_dense], keys[n_dense:]
        # A table must have so many numeric columns.
        self.width = int(keys[n_dense - 1]) - base + 1 if n_dense else 0
        self.table = table_of(keys, room)
        self.scaling = np.outer([0, 1, -LARGEST, LARGEST], np.ones(len(keys) + room))
        self.scaling[:2, : len(keys)] = centers, 1 / scales
        self.scaling[2:, :n_dense] = limits
        zeros = -centers[:n_dense] * self.scaling[1, :n_dense]
        self.blank = np.clip(zeros, *limits).astype(np.float32)  # the dense features of zeros

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return each key's feature, or -1."""
        look_up_features(read_only(keys), self.table, found := np.empty(len(keys), np.int64))
        return found

    def empty(self, n_rows: int, n_entries: int) -> Rows:
        return empty_rows(np.empty((n_rows, len(self.blank)), np.float32), n_rows, n_entries)

    def encode(self, entries: Entries, rows: Rows | None = None) -> Rows:
        """Encode entries, into `rows` if given. The sparse arrays may be longer than is needed."""
        starts, keys, cells, _, _ = entries
        n_rows = len(starts) - 1
        rows = rows or self.empty(n_rows, len(keys))
        if self._placeholders:
            keys, cells = self._placeholders.blank_entries(keys, cells)
        arrays, order = (starts, keys, cells), _ONE_ROW if n_rows == 1 else np.arange(n_rows)
        _encode.call(arrays, order, self.table, self.scaling, self.blank, rows, order)
        if self._later_times:
            self._later_times.replace_in(rows.dense)
        return rows

    def encode_cells(
        self,
        cells: Cells,
        rows: np.ndarray,
        dense: np.ndarray,
        places: np.ndarray,
        counts: Counter[str] | None,
    ) -> Ragged:
        """Write the dense features of cells[rows] to dense[places], and return the sparse ones."""
        if self._placeholders:
            cells, rows = take_rows(cells, rows), np.arange(len(rows))
        given = cells
        if cells.sparse:
            (starts, keys, values), blank = cells.sparse, self.blank
        else:
            if self._placeholders:
                cells = self._placeholders.blank_cells(cells, self._base)
            numbers = read_only(cells.numbers)
            if numbers.shape[1] < self.width:
                raise DataError(
                    f"The input has {numbers.shape[1]} numeric columns, "
                    f"but the model uses {self.width}."
                )
            n_gaps = scale_dense(numbers, rows, self._runs, self.scaling, dense, places)
            if not (n_gaps or self._has_sparse_numbers) and cells.categories is None:
                return empty_rows(dense, len(rows), 0)[1:]
            starts, keys, values = self._other_entries(given, numbers, rows, n_gaps > 0)
            rows, blank = np.arange(len(rows)), self.blank[:0]
        if self._placeholders:
            keys, values = self._placeholders.blank_entries(keys, values)
        capacity = int((starts[1:].take(rows) - starts.take(rows)).sum())
        result = empty_rows(dense, len(rows), capacity if len(self._sparse_keys) else 0)
        entries = read_only(starts, np.int64), read_only(keys), read_only(values)
        missing, infinite, unknown = encode_entries(
            entries, rows, self.table, self.scaling, blank, result, places
        )
        if infinite:
            raise infinity_error(cells)
        if counts is not None and missing + unknown:
            unknown *= cells.categories is None
            counts.update(+Counter({"missing cells": missing, "unseen indices": unknown}))
        return slice_ragged(result[1:], 0, len(rows))

    def _other_entries(
        self, cells: Cells, blanked: np.ndarray, rows: np.ndarray, has_gaps: bool
    ) -> Ragged:
        """Return the entries of a table's rows that the dense features do not cover."""
        is_needed = has_gaps or self._has_sparse_numbers
        numbers = cells.numbers[rows] if is_needed else np.empty((len(rows), 0))
        wanted = ~np.isfinite(blanked if is_needed and self._placeholders else numbers)
        if self._has_sparse_numbers:
            columns = np.arange(numbers.shape[1]) + self._base
            wanted |= (numbers != 0) & np.isin(columns, self._sparse_keys)
        categories, words = take_rows((cells.categories, cells.words), rows)
        return table_entries(Cells(None, numbers, categories, words=words), self._base, wanted)

    @cached_property
    def _has_sparse_numbers(self) -> bool:
        """Whether some numeric column is no dense feature, but has a sparse one."""
        keys = self._sparse_keys
        return not np.isin(column_of(keys[~is_text(keys)]), self._dense_keys).all()

    @cached_property
    def _runs(self) -> np.ndarray:
        """The stretches of columns that are all dense features, as `scale_dense` takes them."""
        columns = self._dense_keys - self._base
        firsts = np.flatnonzero(np.diff(columns, prepend=-2) != 1)
        return np.stack([columns[firsts], firsts, np.diff(firsts, append=len(columns))], 1)


def unlimited(n_dense: int) -> np.ndarray:
    return np.outer([-LARGEST, LARGEST], np.ones(n_dense))


def empty_rows(dense: np.ndarray, n_rows: int, n_entries: int) -> Rows:
    indptr = np.zeros(n_rows + 1, np.int64)
    return Rows(dense, indptr, np.empty(n_entries, np.int32), np.empty(n_entries, np.float32))
