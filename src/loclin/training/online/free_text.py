"""Telling free text from categories by a warm-up's rows, where one row had to tell it first."""

from dataclasses import replace

from loclin.columns.arrow import strings
from loclin.columns.category import CATEGORY
from loclin.columns.kinds import tally
from loclin.columns.schema import Schema
from loclin.columns.text import WORDS

Texts = list[list[str | None]]  # each row's cells in the text columns


def with_kinds_of(texts: Texts, schema: Schema) -> Schema:
    """The schema, with each text column of the kind that a fit on these rows would give it."""
    kinds = list(schema.kinds)
    for at, cells in zip(schema.text_columns, zip(*texts, strict=True), strict=True):
        if filled := [cell for cell in cells if cell]:
            distinct, counts = tally(strings(filled), schema.spelling)
            kinds[at] = (
                WORDS if len(distinct) and WORDS.suits(distinct, counts) else CATEGORY
            ).name
    return replace(schema, kinds=tuple(kinds))
