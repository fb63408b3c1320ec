"""Telling free text from categories by a warm-up's rows, where one row had to tell it first."""

from collections.abc import Sequence
from dataclasses import replace

from loclin.columns.arrow import strings
from loclin.columns.category import CATEGORY, CategoryColumn
from loclin.columns.cells import tally
from loclin.columns.schema import Schema
from loclin.columns.text import TextColumn
from loclin.io.header import Header

Texts = list[list[str | None]]  # each row's parsed texts


def with_kinds_of(texts: Texts, schema: Schema, declared: Sequence[str]) -> Schema:
    """Give each column of categories or free text the kind that a fit on these rows would."""
    columns, header = list(schema.columns), Header(schema.header, len(schema.header), "the row")
    settled = {header.names[header.position(name, "")] for name in declared}
    for at, cells in zip(schema.text_columns, zip(*texts, strict=True), strict=True):
        if (
            any(cells)
            and isinstance(columns[at], CategoryColumn)
            and schema.features[at] not in settled
        ):
            distinct, counts = tally(strings(filter(None, cells)), schema.spelling)
            found = TextColumn.infer_from_strings(distinct, counts) if len(distinct) else None
            columns[at] = found or CATEGORY
    return replace(schema, columns=tuple(columns))
