"""A Polars lazy frame as a source. Its query runs a block at a time, and again for each read."""

import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa

from loclin.columns.category import CATEGORY
from loclin.columns.number import NUMBER
from loclin.columns.schema import Schema
from loclin.errors import DataError
from loclin.io.header import Header
from loclin.io.layout import Table, TableLayout, plan
from loclin.io.memory.sequences import as_groups, as_target, as_weights, with_groups, with_target
from loclin.io.source import Source
from loclin.rows.raw import RawBlock

_BLOCK_ROWS, _BLOCK_CELLS = 65_536, 1 << 20


def is_lazy_frame(value: Any) -> bool:
    return hasattr(type(value), "collect_batches")


class LazyFrameSource(Source):
    """The target and the weights are held whole, since they are a column each."""

    in_memory = True

    def __init__(self, frame: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        self._frame, self.header = frame, frame.collect_schema().names()
        self.width = len(self.header)
        self.target = self.weights = self.groups = None
        self.target_name = name if isinstance(name := getattr(y, "name", None), str) else None
        if y is not None:
            self.n_rows = len(y)
            self.target = as_target(y, self.n_rows)
            self.weights = None if sample_weight is None else as_weights(sample_weight, self.n_rows)
            self.groups = None if groups is None else as_groups(groups, self.n_rows)

    @property
    def schema(self) -> Schema:
        if self.request.schema is not None:
            return self.request.schema
        schema = self._layout.schema
        name = None if self.target_name in schema.columns else self.target_name
        kind = CATEGORY if isinstance(self.target, pa.Array) else NUMBER
        return replace(schema, target=name, target_kind=kind.name)

    @property
    def notes(self) -> list[str]:
        return list(self._layout.notes)

    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        layout, stop = self._layout, 0
        for table in self._tables():
            start, stop = stop, stop + len(table[0])
            if self.target is None:
                yield layout.read(table, "X", start)
            elif stop <= len(self.target):
                block = with_groups(layout.read(table, "X", start), self.groups, start)
                yield with_target(block, self.target, self.weights, start, self.request)
        if self.n_rows not in (None, stop):
            raise DataError(f"X has {stop:,} rows, but y has {self.n_rows:,}")

    def fingerprint(self) -> str:
        """One that matches nothing, as what a query gives is unknown until it has run."""
        return uuid.uuid4().hex

    @property
    def _layout(self) -> TableLayout:
        if self._reading is None:
            columns = Header(self.header, self.width, "X")
            self._reading = plan(columns, self._tables(), self.request, has_target=False)
        return self._reading

    def _tables(self) -> Iterator[Table]:
        n_rows = max(1, min(_BLOCK_ROWS, _BLOCK_CELLS // max(self.width, 1)))
        for batch in filter(len, self._frame.collect_batches(chunk_size=n_rows)):
            yield {at: column.combine_chunks() for at, column in enumerate(pa.table(batch).columns)}
