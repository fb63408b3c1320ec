"""Dividing rows by a column's values, or by ranges of them, into a bounded number of segments.

A survey of the column settles the segments before any row is measured. So they do not depend on
the order of the rows, and all workers of a cluster share them.
"""

from collections import Counter
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import from_numbers, spelled_out, strings, to_floats
from loclin.columns.base import Column
from loclin.columns.cells import BadCell, Spelling, nulled, quoted
from loclin.columns.date import DateColumn
from loclin.columns.kinds import infer_column
from loclin.columns.schema import Schema
from loclin.dataset.reservoir import Reservoir
from loclin.errors import DataError, hint
from loclin.rows.raw import RawBlock

_MOST_VALUES, _MOST_NUMBERS, _RANGES = 50, 20, 10
_SAMPLED = 50_000


@dataclass(frozen=True)
class Segments:
    """The values or the ranges come first, then one segment for all others and one for blanks."""

    values: tuple[str, ...]  # as written, or the ranges' descriptions
    edges: tuple[float, ...] = ()  # where each range but the first starts
    column: Column | None = None  # parses the cells, if there are ranges
    spelling: Spelling | None = None

    def describe(self, segment: int) -> dict[str, Any]:
        if segment < len(self.values):
            return {"value": self.values[segment], "kind": "range" if self.column else "value"}
        return {"value": None, "kind": "other" if segment == len(self.values) else "missing"}

    def of(self, raw: RawBlock) -> np.ndarray:
        """Return each row's segment."""
        encoded = _texts(raw).dictionary_encode()
        other, missing = len(self.values), len(self.values) + 1
        if self.column and self.spelling:
            numbers, strays = _parsed(encoded.dictionary, self.column, self.spelling)
            found = np.where(numbers == numbers, np.digitize(numbers, self.edges), missing)
            found[strays] = other
        else:
            places = pc.index_in(encoded.dictionary, strings(self.values))
            found = np.nan_to_num(to_floats(places), nan=other)
        codes = np.nan_to_num(to_floats(encoded.indices), nan=-1).astype(np.intp)
        return np.append(found, missing).astype(np.intp)[codes]


class SegmentFinder:
    """All values of the kept column while they are few, and a sample of its cells."""

    def __init__(self) -> None:
        self._name = ""
        self._distinct: set[str] = set()
        self._sample = Reservoir[pa.Array](_SAMPLED)

    def add(self, raw: RawBlock) -> None:
        if raw.kept is None:
            raise DataError(hint("--by", "by") + " names a column of a table, but X is sparse")
        self._name, texts = raw.kept.column_names[0], _texts(raw).drop_null()
        self._sample.offer(texts, np.ones(len(texts), bool))
        if len(self._distinct) <= _MOST_VALUES:
            self._distinct.update(texts.unique()[: _MOST_VALUES + 1].to_pylist())

    def merge(self, other: "SegmentFinder") -> None:
        self._name = self._name or other._name
        self._sample.include(other._sample)
        if len(self._distinct) <= _MOST_VALUES:
            self._distinct |= other._distinct

    def segments(self, schema: Schema) -> Segments:
        """Take each of a few values, ranges of many numbers or dates, or the commonest texts."""
        if (sample := self._sample.rows) is None:
            return Segments(())
        values = sorted(self._distinct)
        if len(values) > _MOST_VALUES:
            counts = Counter(sample.to_pylist())
            values = sorted(sorted(counts, key=lambda text: (-counts[text], text))[:_MOST_VALUES])
        spelling = Spelling(None, schema.date_order, schema.missing)
        # A feature keeps its kind, since its numbers may have been declared to be categories.
        kinds = {name: schema.kind(at) for at, name in enumerate(schema.features)}
        column = kinds.get(self._name) or infer_column(sample, spelling)
        if column is None or not column.n_numbers:
            return Segments(tuple(values))
        spelling = column.settle([sample], spelling)
        if len(values) > _MOST_NUMBERS:
            try:
                numbers = column.parse(sample, spelling)[0]
            except BadCell:
                return Segments(tuple(values))
            if edges := _edges(numbers[numbers == numbers], column):
                return Segments(_range_names(edges, column), edges, column, spelling)
        order = np.argsort(_parsed(strings(values), column, spelling)[0], kind="stable")
        return Segments(tuple(values[at] for at in order))


def _texts(raw: RawBlock) -> pa.Array:
    """Return the kept column as trimmed text, with null for blanks."""
    assert raw.kept is not None
    cells = spelled_out(raw.kept.column(0).combine_chunks())
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), pa.nulls(len(cells), cells.type), cells)
    try:
        texts = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        problem = f" needs one value a row, but {quoted(raw.kept.column_names[0])} holds "
        raise DataError(hint("--by", "by") + problem + str(cells.type)) from None
    return nulled(texts, pc.is_in(texts, strings([""])))


def _parsed(texts: pa.Array, column: Column, spelling: Spelling) -> tuple[np.ndarray, np.ndarray]:
    """Return the texts' numbers, and which texts could not be parsed."""
    strays = np.zeros(len(texts), bool)
    while True:
        try:
            return column.parse(nulled(texts, from_numbers(strays)), spelling)[0], strays
        except BadCell as error:
            strays[error.row] = True


def _edges(numbers: np.ndarray, column: Column) -> tuple[float, ...]:
    """Return the deciles, each rounded down as far as moves it past few rows."""
    if len(distinct := np.unique(numbers)) < 2:
        return ()
    numbers, edges = np.sort(numbers), set()
    for at in np.arange(1, _RANGES) * len(numbers) // _RANGES:
        decile = float(max(numbers[at], distinct[1]))  # so that a pile of zeros stands alone
        if isinstance(column, DateColumn):
            choices = [
                decile - column.on_the_clock(decile) % unit for unit in (86_400, 3600, 60, 1)
            ]
        else:
            choices = [
                float(Context(n, ROUND_FLOOR).create_decimal(str(decile))) for n in range(2, 16)
            ]
        moved = np.abs(numbers.searchsorted(choices) - numbers.searchsorted(decile))
        fits = (moved <= len(numbers) / _RANGES / 10) & np.greater(choices, distinct[0])
        edges.add(choices[fits.argmax()] if fits.any() else decile)
    return tuple(sorted(edges))


def _range_names(edges: tuple[float, ...], column: Column) -> tuple[str, ...]:
    shown = [str(column.show(edge)).removesuffix(".0") for edge in edges]
    between = (f"{low} to under {high}" for low, high in pairwise(shown))
    return f"under {shown[0]}", *between, f"{shown[-1]} and over"
