"""From the columns of a table to raw blocks, the same for CSV, Parquet and data frames."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import (
    from_numbers,
    simplified,
    spelled_out,
    to_floats,
    to_mask,
    to_matrix,
)
from loclin.columns.base import Column
from loclin.columns.cells import BadCell, Spelling, quoted, without_markers
from loclin.columns.ranges import check_range
from loclin.columns.roles import ROLES
from loclin.columns.schema import Schema
from loclin.columns.target import Target
from loclin.errors import DataError, hint
from loclin.rows.raw import RawBlock

# Columns by their position in the input. Those that nothing reads may be left out.
Table = Mapping[int, pa.Array]


@dataclass(frozen=True)
class TableLayout:
    """Where an input holds each part of a block, and how it spells its values."""

    schema: Schema
    names: tuple[str, ...]
    features: dict[int, Column]  # by position, in the schema's order
    target: int | None
    target_form: Target
    kept: tuple[int, ...]
    spelling: Spelling
    notes: tuple[str, ...]
    side: dict[str, int]  # by role

    @property
    def plain_positions(self) -> set[int]:
        """The columns that a reader may parse as floats."""
        columns = {at: ROLES[role].column for role, at in self.side.items()} | self.features
        plain = (at for at in self.positions if columns.get(at, self.target_form).is_plain)
        return set(plain).difference(self.kept)

    @property
    def positions(self) -> list[int]:
        """Every column that has to be read."""
        target = [] if self.target is None else [self.target]
        return sorted({*self.features, *self.kept, *self.side.values(), *target})

    @cached_property
    def starts(self) -> dict[int, int]:
        """By position, where each feature's numbers start among a row's."""
        widths = (column.n_numbers for column in self.features.values())
        return dict(zip(self.features, itertools.accumulate(widths, initial=0), strict=False))

    def block(self, table: Table, blank: np.ndarray | None = None) -> RawBlock:
        """Convert the rows, or raise BadCell. Blank ones only hold their place."""
        unparsed = [*self.features]
        if (numbers := self._finite_floats(table)) is not None:
            unparsed = [at for at, column in self.features.items() if not column.is_plain]
        else:
            width = sum(column.n_numbers for column in self.features.values())
            numbers = np.empty((len(table[unparsed[0]]), width))
        texts = self.parse_into(numbers, {at: table[at] for at in unparsed})
        return self.around(numbers, texts, self.target_of(table), table, blank)

    def parse_into(self, numbers: np.ndarray, table: Table) -> tuple[pa.Array, ...]:
        """Parse features. Write their numbers into the block's, and return their texts."""
        names, texts = self._parse_dictionaries(table), []
        for at, cells in table.items():
            if at in names:
                texts.append(_with_dictionary(cells, names[at]))
                continue
            column = self.features[at]
            parts = self._convert(cells, at, column.parse)
            for place, part in enumerate(parts[: column.n_numbers], self.starts[at]):
                numbers[:, place] = part
            texts += parts[column.n_numbers :]
        return tuple(texts)

    def _parse_dictionaries(self, table: Table) -> dict[int, pa.Array]:
        """Parse the dictionaries of coded texts. Calls are slow, so equal columns share one."""
        equal: dict[Column | int, list[int]] = {}
        for at, cells in table.items():
            if (column := self.features[at]).texts == (column,) and _is_worth_its_codes(cells):
                # Other types can fail to parse, and the error must name the right column.
                is_text = pa.types.is_string(cells.type.value_type)
                equal.setdefault(column if is_text else at, []).append(at)
        names = {}
        for positions in equal.values():
            first, written = positions[0], [table[at].dictionary for at in positions]
            (parsed,) = self._convert(pa.concat_arrays(written), first, self.features[first].parse)
            for at, dictionary in zip(positions, written, strict=True):
                names[at], parsed = parsed[: len(dictionary)], parsed[len(dictionary) :]
        return names

    def _finite_floats(self, table: Table) -> np.ndarray | None:
        """Return all the numbers in one call, if they need no conversion."""
        numeric = {at: column for at, column in self.features.items() if column.n_numbers}
        types = {table[at].type if column.is_plain else None for at, column in numeric.items()}
        # A marker such as 0.1 is another number in float32.
        if types != {pa.float64()} and (types != {pa.float32()} or self.spelling.missing):
            return None
        if np.isinf(numbers := to_matrix([table[at] for at in numeric])).any():
            return None
        return without_markers(numbers.astype(float, copy=False), self.spelling.missing_numbers)

    def target_of(self, table: Table) -> Any:
        at = self.target
        return None if at is None else self._convert(table[at], at, self._parse_target)

    def around(
        self,
        numbers: np.ndarray,
        texts: tuple[pa.Array, ...],
        target: Any,
        table: Table,
        blank: np.ndarray | None = None,
    ) -> RawBlock:
        """Make a block of parsed features and targets, with the table's kept and side columns."""
        kept = None
        if self.kept:
            names = [self.names[position] for position in self.kept]
            kept = pa.Table.from_arrays([table[position] for position in self.kept], names=names)
        side = {}
        for role, position in self.side.items():
            parse = partial(ROLES[role].parse, idle=_idle_rows(target, blank))
            side[ROLES[role].field] = self._convert(table[position], position, parse)
        (schema := self.schema).fill_gaps(numbers)
        return RawBlock(numbers, texts, None, target, kept=kept, blank=blank, schema=schema, **side)

    def _convert(self, cells: pa.Array, position: int, parse: Callable[..., Any]) -> Any:
        try:
            return parse(simplified(cells), self.spelling)
        except BadCell as error:
            raise BadCell(error.row, error.problem, error.advice, position) from None
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            problem = f"cannot learn from values of type {cells.type}"
            raise BadCell(0, problem, hint(" (see --ignore)"), position) from None

    def _parse_target(self, cells: pa.Array, spelling: Spelling) -> Any:
        check_range(target := self.target_form.parse(cells, spelling), self.schema.target_range)
        return target

    def read(self, table: Table, origin: str, first_row: int) -> RawBlock:
        """Convert the rows, or raise a DataError that names the bad cell's row."""
        try:
            return self.block(table)
        except BadCell as error:
            where = f"{origin}, row {first_row + error.row + 1}, "
            raise DataError(where + self.describe(error)) from None

    def describe(self, error: BadCell) -> str:
        number, name = str(error.column + 1), self.names[error.column]
        label = number if name == number else f"{number} ({quoted(name)})"
        return f"column {label}: {error.problem}" + error.advice


def _is_worth_its_codes(cells: pa.Array) -> bool:
    """Whether parsing a dictionary is less work than parsing the cells that it codes."""
    return pa.types.is_dictionary(cells.type) and len(cells.dictionary) <= len(cells)


def _with_dictionary(cells: pa.Array, names: pa.Array) -> pa.Array:
    """Give the cells' codes another dictionary, in which a null cell has a code too."""
    codes = cells.indices if cells.type.index_type == pa.int32() else cells.indices.cast(pa.int32())
    if codes.null_count:
        codes = codes.fill_null(from_numbers(np.full(1, len(names), np.int32))[0])
        names = pa.concat_arrays([names, pa.nulls(1, names.type)])
    return pa.DictionaryArray.from_arrays(codes, names, safe=False)


def with_plain_texts(block: RawBlock) -> RawBlock:
    """Decode the texts and labels that are still dictionary arrays."""
    target = spelled_out(block.target) if isinstance(block.target, pa.Array) else block.target
    return replace(block, texts=tuple(map(spelled_out, block.texts)), target=target)


def blank_rows(columns: Iterable[pa.Array]) -> np.ndarray:
    """Return the rows with nothing in any column."""
    rows = None
    for column in columns:
        cells = column if rows is None else column.take(from_numbers(rows))
        if pa.types.is_string(cells.type):
            blank = to_floats(pc.binary_length(pc.utf8_trim_whitespace(cells))) == 0
        else:
            blank = np.isnan(to_floats(cells)) if cells.null_count else np.empty(0, bool)
        rows = np.flatnonzero(blank) if rows is None else rows[np.flatnonzero(blank)]
        if not len(rows):
            break
    assert rows is not None
    return rows


def _idle_rows(target: Any, blank: np.ndarray | None) -> np.ndarray:
    """Return the rows that will be neither learned nor predicted."""
    if target is None:
        return np.array(False) if blank is None else blank
    is_numeric = isinstance(target, np.ndarray)
    return target != target if is_numeric else to_mask(spelled_out(target).is_null())
