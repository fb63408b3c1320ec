"""Single rows, given as lists or dicts, as entries."""

import bisect
import functools
import math
import struct
from array import array
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from operator import getitem, itemgetter
from typing import Any

import numpy as np

from loclin.columns.arrow import strings
from loclin.columns.base import Column
from loclin.columns.cells import BadCell, Spelling, listed, quoted
from loclin.columns.keys import column_of
from loclin.columns.number import NUMBER
from loclin.columns.roles import EXPOSURE, WEIGHT, Role
from loclin.columns.schema import Schema
from loclin.errors import DataError
from loclin.io.header import Header, check_sparse_fits
from loclin.io.memory.in_memory import as_source
from loclin.io.source import Source
from loclin.preprocessing.encoder import Encoder
from loclin.rows.entries import Entries, join_entries

_LARGEST_INDEX = 10**18
_KNOWN_CELLS, _LONGEST_KNOWN = 2**16, 200  # texts whose reading is remembered, and their length
_NUMBERS: tuple[type, ...] = int, float, np.integer
_KEY = itemgetter(0)


def source_of_row(row: Any) -> Source:
    """Return a source that shows one row's columns. A dict of whole numbers is a sparse row."""
    if not hasattr(row, "keys"):
        return as_source([row])
    if all(isinstance(name, Integral) for name in row.keys()):  # noqa: SIM118
        from scipy.sparse import csr_array

        return as_source(csr_array((1, 1)))
    return as_source({name: [cell] for name, cell in row.items()})


class RowReader:
    """Reads one row as a file's would be read. Plain numbers and known categories are quick."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._spelling = schema.spelling
        self._names = {*schema.features, *schema.header, schema.target}
        self._trained = [name for name in schema.header if name != schema.target]  # ignored too
        numeric = [at for at, column in enumerate(schema.columns) if column.n_numbers]
        self._numbers = [(schema.columns[at], schema.features[at]) for at in numeric]
        self._unplain = [
            (at, each) for at, (each, _) in enumerate(self._numbers) if not each.is_plain
        ]
        self._known = [_Categories(schema, at) for at in range(len(schema.text_columns))]
        self._by_names: list[Callable[[Any], Sequence[Any]]] = []  # the numbers and the texts
        self._pick_numbers = _picker(numeric)
        self._pick_texts = _picker(schema.text_columns)
        n_numbers, n_texts = len(schema.number_columns), len(schema.text_columns)
        self._starts = np.array([0, n_numbers + n_texts])
        self._keys = np.arange(n_numbers + n_texts) + (schema.index_base or 0)
        self._ones = np.ones(n_numbers + n_texts)
        self._pack_numbers: Callable[..., None] = struct.Struct(f"{n_numbers}d").pack_into
        self._pack_keys: Callable[..., None] = struct.Struct(f"{n_texts}q").pack_into
        self._n_numbers, self._exposure = n_numbers, schema.exposure
        are_plain = [schema.kind(at).is_plain for at in schema.number_columns] + [False] * n_texts
        self._markers = [np.where(are_plain, m, np.nan) for m in self._spelling.missing_numbers]
        is_special = self._unplain or schema.word_columns or schema.exposure
        self._is_plain = schema.named and not is_special
        self._takes_arrays = bool(are_plain) and all(are_plain) and not schema.exposure

    def __call__(self, row: Any, *, strict: bool = False) -> Entries:
        """Read a row. With `strict`, a column that the model lacks is refused, not ignored."""
        schema = self._schema
        if hasattr(row, "keys"):
            if not schema.named:
                return self._sparse(row)
            if not (self._exposure or (strict and len(row) != len(schema.features))):
                pick_numbers, pick_texts = self._by_names or self._pickers_for(row)
                try:
                    numbers, texts = pick_numbers(row), pick_texts(row)
                except KeyError:
                    pass
                else:
                    return self._entries(numbers, texts)
            values = self._by_name(row, strict)
        elif isinstance(row, str | bytes) or not hasattr(row, "__iter__"):
            raise DataError(f"a row must be a list or a dict, not {quoted(row)}")
        elif self._takes_arrays and _is_vector(row, self._n_numbers):
            return Entries(self._starts, self._keys, self._unmarked(row.astype(np.float64)))
        else:
            values = row.tolist() if isinstance(row, np.ndarray) and row.ndim == 1 else list(row)
            if not schema.features:
                return self._sparse(dict(enumerate(values, schema.index_base or 0)))
            if len(values) != len(schema.inputs) and len(values) == len(self._trained):
                cells = dict(zip(self._trained, values, strict=True))
                values = [cells[name] for name in schema.inputs]
            if len(values) != (count := len(schema.inputs)):
                raise DataError(f"the row has {len(values)} cells, but the model takes {count}")
        if (name := self._exposure) is None:
            return self._dense(values)
        cell = values.pop(schema.inputs.index(name))
        return self._dense(values)._replace(exposure=self._side(EXPOSURE, cell))

    def weight(self, row: Any) -> float:
        """Return a row's cell in the column that weighed the training rows, or 1 without one."""
        name = self._schema.side.get(WEIGHT.name)
        if name is None or not (self._schema.named and hasattr(row, "keys") and name in row):
            return 1.0
        return self._side(WEIGHT, row[name]).item()

    def weights(self, rows: Sequence[Any]) -> np.ndarray:
        return np.array(_for_each(rows, self.weight), np.float64)

    def _side(self, role: Role, cell: Any) -> np.ndarray:
        name = self._schema.side[role.name]
        try:
            return role.checked(np.array(_parse(NUMBER, cell, self._spelling, name), float))
        except BadCell as error:
            raise DataError(f"column {quoted(name)}: {error.problem}") from None

    def _dense(self, values: Sequence[Any]) -> Entries:
        """Read a row that has a cell for each feature, in order."""
        if not self._known:
            return self._entries(values, ())
        return self._entries(self._pick_numbers(values), self._pick_texts(values))

    def _entries(self, numbers: Sequence[Any], texts: Sequence[Any]) -> Entries:
        cells = self._cells(numbers)
        if self._schema.gaps:
            self._schema.fill_gaps(cells)
        return self._with_texts(cells, texts) if texts else Entries(self._starts, self._keys, cells)

    def _with_texts(self, cells: np.ndarray, texts: Sequence[Any]) -> Entries:
        try:
            named = list(map(getitem, self._known, texts))
        except TypeError:  # a cell cannot be hashed
            named = list(map(_Categories.read, self._known, texts))
        starts, keys, first = self._starts, self._keys.copy(), self._n_numbers
        self._pack_keys(keys, keys.itemsize * first, *map(_KEY, named))
        for at in self._schema.word_columns:
            words, shares = self._known[at].words(named[at][1] or "")
            keys, cells = np.concatenate((keys, words)), np.concatenate((cells, shares))
            starts = np.array((0, len(keys)))
        return Entries(starts, keys, cells, lambda entry: named[entry - first][1])

    def many(self, rows: Sequence[Any], *, strict: bool = False, name: str = "rows") -> Entries:
        if self._is_plain and not strict and all(type(row) is dict for row in rows):
            with suppress(KeyError, TypeError, OverflowError, DataError):  # located below
                return self._all_at_once(rows)
        return join_entries(_for_each(rows, functools.partial(self, strict=strict), name))

    def _all_at_once(self, rows: Sequence[Mapping[Any, Any]]) -> Entries:
        """Read rows of finite numbers and categories column by column, or raise."""
        first, shape = self._n_numbers, (len(rows), len(self._keys))
        keys, cells, named = np.tile(self._keys, (len(rows), 1)), np.ones(shape), []
        for at, (_, name) in enumerate(self._numbers):
            cells[:, at] = array("d", [row[name] for row in rows])
        for at, known in enumerate(self._known, first):
            named.append([known[row[known.name]] for row in rows])
            keys[:, at] = [*map(_KEY, named[-1])]
        if np.isinf(cells).any():
            raise OverflowError

        def text_of(entry: int) -> str | None:
            row, at = divmod(entry, shape[1])
            return named[at - first][row][1]

        starts = np.arange(len(rows) + 1) * shape[1]
        return Entries(starts, keys.ravel(), self._unmarked(cells).ravel(), text_of)

    def expect(self, encoder: Encoder) -> None:
        """Read the commoner phrases now, as splitting one takes longer than scoring a row."""
        columns = column_of(np.array([*map(int, encoder.category_names)], np.int64)).tolist()
        for column, name in zip(columns, encoder.category_names.values(), strict=True):
            if column in self._schema.word_columns:
                self._known[column].words(self._known[column][name][1] or "")

    def _pickers_for(self, row: Mapping[Any, Any]) -> list[Callable[[Any], Sequence[Any]]]:
        """Pick cells by this row's own key objects: later rows share them, so they match sooner."""
        own = {name: name for name in row.keys()}  # noqa: SIM118
        names = [own.get(name, name) for name in self._schema.features]
        self._by_names = [_picker(pick(names)) for pick in (self._pick_numbers, self._pick_texts)]
        return self._by_names

    def _by_name(self, row: Mapping[Any, Any], strict: bool) -> list[Any]:
        features = self._schema.inputs
        if not strict or len(row) == len(features):
            try:
                return [row[name] for name in features]
            except KeyError:
                pass
        given = dict(row)
        columns, values = Header(list(map(str, given)), len(given), "the row"), [*given.values()]
        found = [columns.find(name) for name in features]
        if absent := [name for name, at in zip(features, found, strict=True) if at is None]:
            raise DataError(f"the row lacks {listed(absent)}; give None for a missing value")
        extra = set(columns.names) - {columns.names[at or 0] for at in found} - self._names
        if strict and extra:
            raise DataError(f"the model has no column {listed(sorted(extra))} to learn from")
        return [values[at or 0] for at in found]

    def _sparse(self, row: Mapping[Any, Any]) -> Entries:
        """Read a row whose keys are indices, as in the model's training data."""
        schema, cells = self._schema, {}
        check_sparse_fits(schema, "the row")
        low = schema.index_base or 0
        high = len(schema.features) or _LARGEST_INDEX
        for index, value in row.items():
            if not (str(index).isdecimal() and len(str(index)) < 20 and low <= int(index) < high):
                raise DataError(
                    f"the model's columns have no names, so {quoted(index)} must be an index "
                    f"from {low} to {high - 1}; or give the row as a list"
                )
            cells[int(index)] = _parse(NUMBER, value, self._spelling, str(index))[0]
        keys = sorted(cells)
        values = np.array([cells[key] for key in keys], np.float64)
        return Entries(np.array([0, len(keys)]), np.array(keys, np.int64), values)

    def _cells(self, values: Sequence[Any]) -> np.ndarray:
        """Return the numbers of these cells, and then a 1 for each text."""
        cells, numbers = self._ones.copy(), values
        try:
            if self._unplain:
                numbers = list(values)
                for at, column in reversed(self._unplain):
                    numbers[at : at + 1] = column.parse_one(values[at], self._spelling)[
                        : column.n_numbers
                    ]
            try:
                self._pack_numbers(cells, 0, *numbers)
            except struct.error:
                self._pack_numbers(cells, 0, *[math.nan if x is None else x for x in numbers])
            if _are_finite_or_nan(cells):
                return self._unmarked(cells)
        except (BadCell, struct.error):
            pass
        numbers = []
        for value, (column, name) in zip(values, self._numbers, strict=True):
            numbers += _parse(column, value, self._spelling, name)[: column.n_numbers]
        cells[: len(numbers)] = numbers
        return cells

    def _unmarked(self, cells: np.ndarray) -> np.ndarray:
        for marker in self._markers:
            cells[cells == marker] = np.nan
        return cells


class _Categories(dict[Any, tuple[int, str | None]]):
    """The key and the text of one text column's cells, which are read when first asked for."""

    def __init__(self, schema: Schema, slot: int) -> None:
        at = schema.text_columns[slot]
        self._schema, self._slot = schema, slot
        self._column, self.name = schema.columns[at], schema.features[at]
        self._part = self._column.n_numbers + slot - bisect.bisect_left(schema.text_columns, at)
        self._room = max(_KNOWN_CELLS // len(schema.text_columns), 64)
        self._read_typed = functools.lru_cache(16, typed=True)(self.read)
        self._known_words = functools.lru_cache(self._room)(self._words)

    def __missing__(self, value: Any) -> tuple[int, str | None]:
        if is_number := isinstance(value, _NUMBERS):
            if value != value:  # no NaN equals another, so each would be a new key
                return self[None]
            if value in (0, 1):  # as keys, 1 and True would be one
                return self._read_typed(value)
        found = self.read(value)
        is_short = isinstance(value, str) and len(value) < _LONGEST_KNOWN
        if is_short or value is None or (is_number and -1e15 < value < 1e15):
            if len(self) >= self._room:
                self.clear()
            self[value] = found
        return found

    def read(self, value: Any) -> tuple[int, str | None]:
        text = _parse(self._column, value, self._schema.spelling, self.name)[self._part]
        return self._schema.texts[self._slot].key(text, self._slot), text

    def words(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        return (self._known_words if len(text) < _LONGEST_KNOWN else self._words)(text)

    def _words(self, text: str) -> tuple[np.ndarray, np.ndarray]:
        return self._schema.free_texts[self._slot].words(strings([text]), self._slot)[1:]


def _for_each(rows: Sequence[Any], read: Callable[[Any], Any], name: str = "rows") -> list[Any]:
    results: list[Any] = []
    try:
        for row in rows:
            results.append(read(row))
    except DataError as error:
        raise DataError(f"{name}[{len(results)}]: {error}") from None
    return results


def _picker(places: Sequence[Any]) -> Callable[[Any], Sequence[Any]]:
    return itemgetter(*places) if len(places) > 1 else lambda row: [row[at] for at in places]


def _is_vector(row: Any, length: int) -> bool:
    is_numeric = type(row) is np.ndarray and row.dtype.kind in "fiu" and row.itemsize <= 8
    return is_numeric and row.shape == (length,) and _are_finite_or_nan(row)


def _are_finite_or_nan(cells: np.ndarray) -> bool:
    return b"\x01" not in np.isinf(cells).tobytes()  # quicker than any() for one row


def _parse(column: Column, value: Any, spelling: Spelling, name: str) -> list[Any]:
    try:
        return column.parse_one(value, spelling)
    except BadCell as error:  # its advice is about files
        raise DataError(f"column {quoted(name)}: {error.problem}") from None
