"""A Polars lazy frame as a source. Its query runs a block at a time, and again for each read."""

import uuid
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from loclin.columns.schema import Schema
from loclin.errors import DataError
from loclin.io.header import Header
from loclin.io.inference import plan
from loclin.io.layout import Table, TableLayout
from loclin.io.memory.sequences import MemorySource
from loclin.rows.raw import RawBlock

_BLOCK_ROWS, _BLOCK_CELLS = 65_536, 1 << 20


def is_lazy_frame(value: Any) -> bool:
    return hasattr(type(value), "collect_batches")


class LazyFrameSource(MemorySource):
    def __init__(self, frame: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        self._frame, self.header = frame, frame.collect_schema().names()
        self.width = len(self.header)
        if y is not None:
            self.hold(len(y), y, sample_weight, groups)

    def _infer(self) -> Schema:
        return self._layout.schema

    @property
    def notes(self) -> list[str]:
        return list(self._layout.notes)

    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        layout, stop = self._layout, 0
        for table in self._tables():
            start, stop = stop, stop + len(table[0])
            if self.target is None or stop <= len(self.target):
                yield self._completed(layout.read(table, "X", start), start)
        if self.n_rows not in (None, stop):
            raise DataError(f"X has {stop:,} rows, but y has {self.n_rows:,}")

    def fingerprint(self) -> str:
        """Return a digest that matches nothing, as a query's result is unknown until it runs."""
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
