"""A Polars lazy frame as a source. Its query runs a block at a time, and again for each read."""

import re
import uuid
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from loclin.errors import DataError
from loclin.io.layout import Table
from loclin.io.memory.sequences import as_target
from loclin.io.memory.tables import TableSource, as_values
from loclin.rows.raw import RawBlock

_BLOCK_ROWS, _BLOCK_CELLS = 65_536, 1 << 20
_QUOTED = re.compile(r'"[^"\n]*"|SCAN \[.*')  # names, values and paths in a printed plan
# The lines of a plan whose steps give their rows in the same order in every run.
_ORDERED_STEP = re.compile(
    r"(?:SELECT|WITH_COLUMNS|FILTER|FROM|SLICE|ROW.INDEX|DF|PROJECT|SELECTION|ESTIMATED|PLAN \d"
    r"|CACHE|EXPLODE|UNNEST|RENAME|RECHUNK|(?:END )?HCONCAT|OPAQUE_PYTHON|simple|PYTHON|\w+ $)"
    r"|\[|$|.*maintain_order: true"
)
_UNORDERED_EXPRESSION = re.compile(r"\.(?:unique|shuffle|sample|value_counts|mode|top_k\w*)\(")


def is_lazy_frame(value: Any) -> bool:
    return hasattr(type(value), "collect_batches")


class LazyFrameSource(TableSource):
    def __init__(self, frame: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        self._frame, self.header = frame, frame.collect_schema().names()
        self.width = len(self.header)
        beside = {"y": y, "sample_weight": sample_weight, "groups": groups}
        if isinstance(y, str):
            empty = pa.table(frame.clear().collect()).column(self._take_target(y))
            self.target, beside["y"] = as_target(as_values(empty), 0), None  # shows its kind
        for name, values in beside.items():
            if is_lazy_frame(values):
                raise DataError(f"{name} is a lazy frame: make it a column of X, and name that")
            if values is not None:
                self.require_order(name)
        if given := [values for values in beside.values() if values is not None]:
            kind = self.target
            self.hold(len(given[0]), *beside.values())
            self.target = self.target if kind is None else kind

    def require_order(self, name: str | None = None) -> None:
        plan = _QUOTED.sub("", self._frame.explain(optimized=False))
        steps = (_ORDERED_STEP.match(line.lstrip()) for line in plan.splitlines())
        if not all(steps) or _UNORDERED_EXPRESSION.search(plan):
            advice = f"keep {name} as a column of X and name it, or " if name else ""
            raise DataError(
                "X is a lazy query that may give its rows in another order each time it runs, "
                f"as after group_by, unique, sort or a join, so {name or 'the results'} cannot be "
                f"matched to them: {advice}collect() it first"
            )

    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        stop = 0
        for table, target in self._batches(max(self.width, self._layout.schema.row_cells)):
            start, stop = stop, stop + len(table[0])
            if self.n_rows is None or stop <= self.n_rows:
                yield self._completed(self._read(table, start), start, target)
        if self.n_rows not in (None, stop):
            name = "y" if self._target_at is None else "sample_weight or groups"
            raise DataError(f"X has {stop:,} rows, but {name} has {self.n_rows:,}")

    def fingerprint(self) -> str:
        """Return a digest that matches nothing, as a query's result is unknown until it runs."""
        return uuid.uuid4().hex

    def _tables(self) -> Iterator[Table]:
        return (table for table, _ in self._batches(self.width))

    def _batches(self, n_cells: int) -> Iterator[tuple[Table, Any]]:
        """Yield each batch's columns, and its targets if they are one of the query's columns."""
        n_rows = max(1, min(_BLOCK_ROWS, _BLOCK_CELLS // max(n_cells, 1)))
        for batch in filter(len, self._frame.collect_batches(chunk_size=n_rows)):
            columns, target = [column.combine_chunks() for column in pa.table(batch).columns], None
            if self._target_at is not None:
                target = as_target(as_values(columns.pop(self._target_at)), len(batch))
            yield dict(enumerate(columns)), target
