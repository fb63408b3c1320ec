"""Chunks of delimited text in which nothing is unusual, parsed by compiled kernels.

This reader words no error. It declines a chunk, and Arrow then reads it or finds the fault.
"""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import from_numbers, pooled, spelled_out
from loclin.columns.cells import MISSING, without_markers
from loclin.columns.keys import TRUTHS
from loclin.io.layout import TableLayout, blank_rows
from loclin.io.streams import TextChunk
from loclin.kernels.parse import csv_cells as cells
from loclin.kernels.parse.bits import IS_LITTLE_ENDIAN
from loclin.rows.raw import RawBlock

_ROWS_AT_ONCE = 128
_NO_MARK = 256  # no byte, for where either decimal mark may be meant
_SLOTS = 2**12  # for the texts that recur in a column
_coded = partial(pa.DictionaryArray.from_arrays, safe=False)


class RegularReader:
    def __init__(self, layout: TableLayout, delimiter: str, width: int) -> None:
        self._layout, self._delimiter, self._width = layout, ord(delimiter), width
        spelling, plain, features = layout.spelling, layout.plain_positions, layout.features
        mark = spelling.decimal or "." * spelling.point_is_decimal
        self._mark = ord(mark) if mark else _NO_MARK
        self._words = _words_table(spelling.missing)
        self._n_numbers = sum(column.n_numbers for column in features.values())
        self._places = _pairs({at: start for at, start in layout.starts.items() if at in plain})
        self._parsed = [at for at in features if at not in plain]
        self._others = _pairs({at: n for n, at in enumerate(sorted(plain - features.keys()))})
        self._texts = [at for at in layout.positions if at not in plain]
        self._unread = sorted(set(range(width)).difference(layout.positions))

    def __call__(self, chunk: TextChunk) -> RawBlock | None:
        """Parse a chunk, with texts and labels as dictionary arrays. A BadCell has no line yet."""
        if (grid := self._grid(chunk)) is None:
            return None
        numbers = pooled(grid.n_rows * self._n_numbers, np.float64).reshape(grid.n_rows, -1)
        others = np.empty((grid.n_rows, len(self._others)))
        scratch = np.empty((2, _ROWS_AT_ONCE), np.uint64)
        for places, filled in ((self._others, others), (self._places, numbers)):
            if not cells.read_numbers(grid, places, self._mark, self._words, scratch, filled):
                return None
        # A stray quote could have moved the cells' bounds, even from a column that is not used.
        unread = self._unread if self._unread and b'"' in chunk.text else []
        if (table := _read_texts(grid, self._texts + unread)) is None:
            return None
        table |= {at: from_numbers(others[:, n]) for at, n in self._others.tolist()}
        if self._has_blank_row(numbers, others, [table[at] for at in self._texts]):
            return None
        return self._block(numbers, table)

    def _grid(self, chunk: TextChunk) -> cells.Grid | None:
        text = np.frombuffer(chunk.text, np.uint8)
        if not IS_LITTLE_ENDIAN or len(text) >= 2**31:
            return None
        starts = pooled(min(chunk.n_lines * self._width, len(text)) + 1 + cells.STRIDE, np.uint32)
        n_rows = cells.find_cells(text, self._delimiter, self._width, starts)
        return cells.Grid(text, starts, self._width, n_rows) if n_rows else None

    def _has_blank_row(
        self, numbers: np.ndarray, others: np.ndarray, texts: list[pa.Array]
    ) -> bool:
        places = self._places[:, 1]
        rows = np.flatnonzero(np.isnan(numbers[:, places[:1]]).all(axis=1))
        if len(rows):
            rows = rows[np.isnan(numbers[rows][:, places]).all(1) & np.isnan(others[rows]).all(1)]
        if not (len(rows) and texts):
            return bool(len(rows))
        return bool(len(blank_rows(spelled_out(each.take(from_numbers(rows))) for each in texts)))

    def _block(self, numbers: np.ndarray, table: dict[int, pa.Array]) -> RawBlock:
        layout, spelling = self._layout, self._layout.spelling
        if spelling.missing_numbers:
            plain = self._places[:, 1]
            numbers[:, plain] = without_markers(numbers[:, plain], spelling.missing_numbers)
        features = {
            at: spelled_out(table[at]) if layout.features[at].n_numbers else table[at]
            for at in self._parsed
        }
        texts = layout.parse_into(numbers, features)
        others = {at: spelled_out(table[at]) for at in (*layout.kept, *layout.side.values())}
        return layout.around(numbers, texts, self._target(table), others)

    def _target(self, table: dict[int, pa.Array]) -> Any:
        if (at := self._layout.target) is None or not pa.types.is_dictionary(table[at].type):
            return self._layout.target_of(table)
        parsed, codes = self._layout.target_of({at: table[at].dictionary}), table[at].indices
        if isinstance(parsed, np.ndarray):
            return parsed.take(np.from_dlpack(codes).astype(np.intp))
        return _coded(codes, parsed)


def has_tidy_quotes(text: bytes, delimiter: str) -> bool:
    """Tell whether the quotes of these lines leave whole rows, with nothing to mend."""
    view = np.frombuffer(text, np.uint8)
    return IS_LITTLE_ENDIAN and cells.has_tidy_quotes(view, ord(delimiter))


def _words_table(missing: tuple[str, ...]) -> np.ndarray:
    """List the words that may stand among numbers, as `read_numbers` takes them."""
    values = {
        spelled(word): float(digit)
        for spelled in (str.lower, str.title, str.upper)
        for word, digit in TRUTHS.items()
        if word not in map(str.lower, missing)
    } | dict.fromkeys(MISSING + missing, np.nan)
    words = [word.encode(errors="replace") for word in values]
    table = np.zeros((len(words), 2 + max(map(len, words))))
    for row, word, value in zip(table, words, values.values(), strict=True):
        row[: 2 + len(word)] = value, len(word), *word
    return table


def _pairs(places: dict[int, int]) -> np.ndarray:
    return np.array([*places.items()], np.int64).reshape(-1, 2)


def _read_texts(grid: cells.Grid, positions: list[int]) -> dict[int, pa.Array] | None:
    if not positions:
        return {}
    codes = pooled(len(positions) * grid.n_rows, np.int32).reshape(len(positions), -1)
    firsts, offsets = np.empty(len(positions) + 1, np.int64), pooled(codes.size + 1, np.int32)
    seen = np.empty((min(_SLOTS, 2 << grid.n_rows.bit_length()), 5), np.uint64)
    out = pooled(len(grid.text), np.uint8)
    if not cells.read_texts(grid, np.array(positions, np.int64), seen, codes, firsts, offsets, out):
        return None
    offsets = offsets[: firsts[-1] + 1]
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(out[: offsets[-1]])]
    written = pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)
    try:
        written.validate(full=True)  # as UTF-8
    except pa.ArrowInvalid:
        return None
    return {
        at: _coded(from_numbers(codes[n]), written[firsts[n] : firsts[n + 1]])
        for n, at in enumerate(positions)
    }
