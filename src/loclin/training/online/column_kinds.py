"""Choosing the columns' kinds afresh from a warm-up's rows, since one row shows too little."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from loclin.columns.amount import OPEN, AmountColumn
from loclin.columns.category import CATEGORY, CategoryColumn
from loclin.columns.cells import BadCell
from loclin.columns.kinds import AnyColumn, infer_column
from loclin.columns.number import NUMBER, NumberColumn
from loclin.columns.schema import Schema
from loclin.dataset.constraints import signs_by_key
from loclin.io.header import Header
from loclin.io.memory.row_reader import RowReader
from loclin.io.source import Source
from loclin.rows.entries import Entries, entries_of
from loclin.rows.keyed import cells_of
from loclin.rows.raw import RawBlock
from loclin.settings import Settings

Texts = list[list[str | None]]  # each row's parsed texts


def with_open_columns(schema: Schema, row: Any, settings: Settings) -> Schema:
    """Leave open each column that is blank in the first row, or may yet show other currencies."""
    cells = RowReader(schema)(row).cells
    blank = {at for at, cell in zip(schema.number_columns, cells, strict=False) if cell != cell}
    blank = {at for at in blank if not schema.kind(at).is_time}  # its kind is known
    priced = {at for at, column in enumerate(schema.columns) if _has_currency(column)}
    return _opened(schema, blank | priced, settings)


def with_blanks_open(source: Source, settings: Settings) -> Schema:
    """Leave open each column that is blank in all of a table's rows, and so taken for numbers."""
    schema = source.schema
    blank = np.array([schema.kind(at) == NUMBER for at in schema.number_columns], bool)
    if source.lends_memory or not (source.repeatable and blank.any()):  # an array is all numbers
        return schema
    for block in source.blocks():
        if not (blank := blank & np.isnan(block.numbers).all(axis=0)).any():
            break
    return _opened(schema, {*np.compress(blank, schema.number_columns).tolist()}, settings)


def _opened(schema: Schema, positions: set[int], settings: Settings) -> Schema:
    if positions:  # a monotone constraint says that its column is a number
        positions -= {schema.number_columns[key] for key in signs_by_key(settings, schema)}
    columns = (OPEN if at in positions else column for at, column in enumerate(schema.columns))
    return replace(schema, columns=tuple(columns))


def read_again(
    entries: Entries, texts: Texts, schema: Schema, declared: Sequence[str], is_last: bool
) -> tuple[Schema, Entries, Texts] | None:
    """Give the open and the text columns the kinds that a fit would, if that changes any."""
    header = Header(schema.header, len(schema.header), "the row")
    settled = {header.names[header.position(name, "")] for name in declared}
    columns, spelling = list(schema.columns), schema.spelling
    parts: list[list[Any]] = [[] for _ in columns]  # each column's numbers, and then its texts
    for place, at in enumerate(schema.number_columns):
        parts[at].append(entries.cells[entries.starts[:-1] + place])
    for at, written in zip(schema.text_columns, zip(*texts, strict=True), strict=True):
        parts[at].append(cells := pa.array(written, pa.string()))
        if schema.features[at] in settled:
            continue
        column = _kind_for(columns[at], infer_column(cells, spelling), is_last)
        try:
            shown = column.settle([cells], spelling)
            if column != columns[at]:
                columns[at], parts[at], spelling = column, column.parse(cells, shown), shown
        except BadCell:  # as with dates whose order of day and month has not shown yet
            pass
    if tuple(columns) == schema.columns:
        return None
    schema = replace(
        schema, columns=tuple(columns), decimal=spelling.decimal, date_order=spelling.date_order
    )
    schema, numbers = schema.with_gaps(), []
    for column, old, own in zip(schema.columns, columns, parts, strict=True):
        numbers += own[: old.n_numbers - len(old.since)] + own[:1] * len(column.since)
    strings = tuple(part for own in parts for part in own if isinstance(part, pa.Array))
    block = RawBlock(np.reshape(numbers, (-1, len(texts))).T, strings, schema=schema)
    schema.fill_gaps(block.numbers)
    return schema, *entries_and_texts(block, schema)


def entries_and_texts(block: RawBlock, schema: Schema) -> tuple[Entries, Texts]:
    lists = [part.to_pylist() for part in block.texts]
    texts = [[own[row] for own in lists] for row in range(len(block))]
    return entries_of(cells_of(block), schema, lambda *_: None), texts


def _kind_for(column: AnyColumn, inferred: AnyColumn | None, is_last: bool) -> AnyColumn:
    if column == OPEN:
        is_shown = inferred and not _has_currency(inferred)
        return (inferred or AmountColumn()) if is_shown or is_last else OPEN
    if not (inferred and isinstance(column, CategoryColumn)):
        return column
    return inferred if inferred.texts else CATEGORY  # it has had text, so it must take more


def _has_currency(column: AnyColumn) -> bool:
    return isinstance(column, NumberColumn) and column.currency is not None
