"""From the columns of a table to raw blocks, the same for CSV, Parquet and data frames."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import from_numbers, spelled_out, to_floats, to_mask, to_matrix
from loclin.columns.base import ColumnKind
from loclin.columns.category import CATEGORY, as_keyed
from loclin.columns.cells import BadCell, Spelling, listed, quoted, without_markers
from loclin.columns.date import INSTANT
from loclin.columns.kinds import KINDS, infer_kind
from loclin.columns.number import NUMBER
from loclin.columns.ranges import check_range
from loclin.columns.roles import ROLES
from loclin.columns.schema import Schema
from loclin.columns.target import Target, infer_target, without_unit
from loclin.columns.text import WORDS
from loclin.errors import DataError, hint
from loclin.io.header import Header
from loclin.io.source import Request
from loclin.rows.raw import RawBlock
from loclin.settings import Task

# Columns by their position in the input. Those that nothing reads may be left out.
Table = Mapping[int, pa.Array]


@dataclass(frozen=True)
class TableLayout:
    """Where an input holds each part of a block, and how it spells its values."""

    schema: Schema
    names: tuple[str, ...]
    features: dict[int, ColumnKind]  # position and kind, in the schema's order
    target: int | None
    target_form: Target
    kept: tuple[int, ...]
    spelling: Spelling
    notes: tuple[str, ...]
    side: dict[str, int]  # by role

    @property
    def plain_positions(self) -> set[int]:
        """The columns that a reader may parse as floats."""
        kinds = {at: ROLES[role].kind for role, at in self.side.items()} | self.features
        plain = (at for at in self.positions if kinds.get(at, self.target_form).is_plain)
        return set(plain).difference(self.kept)

    @property
    def positions(self) -> list[int]:
        """Every column that has to be read."""
        target = [] if self.target is None else [self.target]
        return sorted({*self.features, *self.kept, *self.side.values(), *target})

    def block(self, table: Table, blank: np.ndarray | None = None) -> RawBlock:
        """Convert the rows, or raise BadCell. Blank ones only hold their place."""
        unparsed, texts = self.features, []
        numeric = {at: kind for at, kind in unparsed.items() if kind.n_numbers}
        if (numbers := _finite_floats(table, numeric, self.spelling)) is not None:
            unparsed = {at: kind for at, kind in unparsed.items() if at not in numeric}
            numbers = without_markers(numbers, self.spelling.missing_numbers)
        else:
            width = sum(kind.n_numbers for kind in numeric.values())
            numbers = np.empty((len(table[next(iter(unparsed))]), width))
        free_columns = iter(numbers.T)
        for position, kind in unparsed.items():
            parts = self._convert(table, position, kind.parse)
            for part in parts[: kind.n_numbers]:
                next(free_columns)[:] = part
            texts += parts[kind.n_numbers :]
        keys = self.schema.exact_keys
        keyed = tuple(as_keyed(column, at, keys) for at, column in enumerate(texts))
        return self.around(numbers, keyed, self.target_of(table), table, blank)

    def target_of(self, table: Table) -> Any:
        return (
            None if self.target is None else self._convert(table, self.target, self._parse_target)
        )

    def around(
        self,
        numbers: np.ndarray,
        texts: tuple[pa.Array, ...],
        target: Any,
        table: Table,
        blank: np.ndarray | None = None,
    ) -> RawBlock:
        """A block of these, with the table's kept and side columns."""
        kept = None
        if self.kept:
            names = [self.names[position] for position in self.kept]
            kept = pa.Table.from_arrays([table[position] for position in self.kept], names=names)
        side = {}
        for role, position in self.side.items():
            parse = partial(ROLES[role].parse, idle=_idle_rows(target, blank))
            side[ROLES[role].field] = self._convert(table, position, parse)
        return RawBlock(
            numbers,
            texts,
            target=target,
            kept=kept,
            ignores_case=self.schema.exact_keys is None,
            word_columns=self.schema.word_columns,
            blank=blank,
            **side,
        )

    def _convert(
        self, table: Table, position: int, function: Callable[[pa.Array, Spelling], Any]
    ) -> Any:
        try:
            return function(_simplified(table[position]), self.spelling)
        except BadCell as error:
            raise BadCell(error.row, error.problem, error.advice, position) from None
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            problem = f"cannot learn from values of type {table[position].type}"
            raise BadCell(0, problem, hint(" (see --ignore)"), position) from None

    def _parse_target(self, cells: pa.Array, spelling: Spelling) -> Any:
        check_range(target := self.target_form.parse(cells, spelling), self.schema.target_range)
        return target

    def read(self, table: Table, origin: str, first_row: int) -> RawBlock:
        """As `block`, with a fault located by its row."""
        try:
            return self.block(table)
        except BadCell as error:
            where = f"{origin}, row {first_row + error.row + 1}, "
            raise DataError(where + self.describe(error)) from None

    def describe(self, error: BadCell) -> str:
        number, name = str(error.column + 1), self.names[error.column]
        label = number if name == number else f"{number} ({quoted(name)})"
        return f"column {label}: {error.problem}" + error.advice


def blank_rows(columns: Iterable[pa.Array]) -> np.ndarray:
    """The rows with nothing in any column."""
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
    """The rows that will be neither learned nor predicted."""
    if target is None:
        return np.array(False) if blank is None else blank
    return (
        target != target
        if isinstance(target, np.ndarray)
        else to_mask(spelled_out(target).is_null())
    )


def _finite_floats(
    table: Table, kinds: dict[int, ColumnKind], spelling: Spelling
) -> np.ndarray | None:
    """All the columns in one call, if they need no conversion."""
    columns = [table[at] for at, kind in kinds.items() if kind.is_plain]
    types = {column.type for column in columns}
    # A marker such as 0.1 is another number in float32.
    are_floats = types == {pa.float64()} or (types == {pa.float32()} and not spelling.missing)
    if not are_floats or len(columns) < len(kinds):
        return None
    numbers = to_matrix(columns)
    return None if np.isinf(numbers).any() else numbers.astype(float, copy=False)


def _simplified(column: pa.Array) -> pa.Array:
    if pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type):
        return column.cast(pa.string())
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, _simplified(column.dictionary))
    return column


def plan(
    columns: Header,
    tables: Iterable[Table],
    request: Request,
    *,
    unused: Sequence[int] = (),
    has_target: bool = True,
    delimiter: str = ",",
) -> TableLayout:
    """Lay out an input from its first table, and from later ones while something is in doubt."""
    model = request.schema
    assign = columns.for_training if model is None else columns.for_model
    features, target, side = assign(request, unused, has_target)
    kinds: dict[int, ColumnKind | None] = dict.fromkeys(
        [*features, *([] if target is None else [target])]
    )
    if model is None:
        forced = [columns.position(name, "--categorical") for name in request.categorical]
        kinds.update({position: CATEGORY for position in forced if position in kinds})
        forced = [columns.position(name, "--text") for name in request.text]
        if target in forced:
            raise DataError("The target cannot be free text" + hint(" (see --text, --target)."))
        kinds.update({position: WORDS for position in forced if position in kinds})
    else:
        kinds.update({position: model.kind(at) for at, position in enumerate(features)})
        # Words where a model knows numbers are labels that it has not seen, and no mistake yet.
        is_known = KINDS[model.target_kind].n_texts or model.target_unit or request.is_continuation
        if target is not None and is_known:
            kinds[target] = KINDS[model.target_kind]
    kinds = {position: ROLES[role].kind for role, position in side.items()} | kinds
    spelling = Spelling(
        request.decimal,
        request.date_order,
        tuple(dict.fromkeys(request.missing + (model.missing if model else ()))),
        point_is_decimal=delimiter != ";",
        comma_is_grouping=delimiter == "," and (model is None or model.decimal != ","),
    )
    form = Target(NUMBER if target is None else kinds[target] or NUMBER)
    if model is not None:
        form = Target(form.kind, model.target_unit, model.na_is_label)
    # Where a model knows numbers, 007 is 7.
    task: Task | None = request.task if model is None or request.is_continuation else "regression"
    spelling, form = _survey(tables, kinds, target, spelling, form, task)

    feature_kinds = {position: kinds[position] or NUMBER for position in features}
    if model is None:
        width = len(columns.names)
        while width - 1 in unused and width - 1 not in (target, *side.values()):
            width -= 1
        schema = Schema(
            features=tuple(columns.names[position] for position in features),
            kinds=tuple(kind.name for kind in feature_kinds.values()),
            named=columns.named,
            target=None if target is None else columns.names[target],
            columns=columns.names[:width],
            target_kind=form.kind.name,
            decimal=spelling.decimal,
            date_order=spelling.date_order,
            missing=spelling.missing,
            target_unit=form.unit,
            na_is_label=form.na_is_label,
            target_range=request.target_range,
            side={role: columns.names[position] for role, position in side.items()},
        )
        notes = _notes(schema, columns.names)
    else:
        schema, notes = model, ()
        # A mark that is unusual beside this delimiter says nothing of a file that does not show it.
        usual = model.decimal if (model.decimal == ",") == (delimiter != ",") else None
        spelling = replace(
            spelling,
            decimal=spelling.decimal or usual,
            date_order=spelling.date_order or model.date_order,
        )
    kept = tuple(columns.position(name, "--keep") for name in request.keep)
    return TableLayout(
        schema, columns.names, feature_kinds, target, form, kept, spelling, notes, side
    )


def _survey(
    tables: Iterable[Table],
    kinds: dict[int, ColumnKind | None],
    target: int | None,
    spelling: Spelling,
    form: Target,
    task: Task | None,
) -> tuple[Spelling, Target]:
    """Fill in the kinds that are None, and settle the spelling and the target's form."""
    doubtful = list(kinds)
    for whole in tables:
        table = {position: _simplified(whole[position]) for position in doubtful}
        for position, column in table.items():
            if kinds[position] is None and position != target:
                kinds[position] = infer_kind(column, spelling)
            elif kinds[position] is None and (found := infer_target(column, spelling, task)):
                kinds[position], form = found.kind, found
        if target in table:  # its numbers too may show the decimal mark
            table[target] = without_unit(table[target], form.unit)
            if kinds[target]:
                form = form.watchful(table[target], spelling, task)
        doubtful = [position for position in table if kinds[position] is None]
        for kind in (*KINDS.values(), INSTANT):
            alike = {at: column for at, column in table.items() if kinds[at] is kind}
            spelling = kind.settle(list(alike.values()), spelling)
            doubtful += [at for at, column in alike.items() if kind.is_ambiguous(column, spelling)]
        if not doubtful:
            break
    return spelling, form


def _notes(schema: Schema, columns: Sequence[str]) -> tuple[str, ...]:
    notes = [] if schema.target is None else [f"Target: column {quoted(schema.target)}"]
    notes += [f"{role.capitalize()}: column {quoted(name)}" for role, name in schema.side.items()]
    for kind in reversed(KINDS.values()):
        names = [name for at, name in enumerate(schema.features) if schema.kind(at) is kind]
        if names and kind.heading:
            notes.append(f"{kind.heading}: {listed(names)}")
    used = {*schema.features, schema.target, *schema.side.values()}
    if unused := [name for name in columns if name not in used]:
        notes.append(f"Ignored: {listed(unused)}")
    if schema.target_unit:
        notes.append(f"The target is an amount in {quoted(schema.target_unit)}")
    if schema.na_is_label:
        notes.append("The label 'NA' is a class. For a gap: --missing NA")
    if schema.decimal == ",":
        notes.append("Numbers have a decimal comma")
    if schema.date_order:
        notes.append(f"Dates have the {'day' if schema.date_order == 'dmy' else 'month'} first")
    return tuple(notes)
