"""What tables in memory and lazy frames share: finding the columns that the caller names."""

import contextlib
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import simplified, spelled_out
from loclin.columns.cells import listed, quoted
from loclin.columns.schema import Schema
from loclin.errors import DataError, for_table_in_memory
from loclin.io.header import Header
from loclin.io.inference import plan
from loclin.io.layout import Table, TableLayout, with_plain_texts
from loclin.io.memory.sequences import MemorySource
from loclin.io.source import Request
from loclin.rows.raw import RawBlock


class TableSource(MemorySource):
    """A column that `y` names is taken out, so it keeps its type as a separate `y` would."""

    header: list[str] | None
    width: int
    _labels: Sequence[Any] = ()  # of a pandas frame whose columns are not all named by strings
    _target_at: int | None = None  # among the columns as they were given

    @abstractmethod
    def _tables(self) -> Iterator[Table]:
        """Yield the rows to infer the columns from, without the target."""

    def _take_target(self, name: str) -> int:
        """Forget the column of this name, and return where it was."""
        self._given = given = Header(self.header, self.width, "X")
        if (at := self._position(name)) is None:
            have = listed([str(label) for label in self._labels] or given.names)
            raise DataError(f"y={quoted(name)} is none of X's columns, which are {have}")
        if self.width == 1:
            raise DataError("X has no feature column beside the target")
        self._target_at, self.width, self.target_name = at, self.width - 1, given.names[at]
        self.header = self.header and [*given.names[:at], *given.names[at + 1 :]]
        return at

    def _position(self, name: str, by_label: bool = True) -> int | None:
        """Find a column among those that were given: by label, by name, or by number from 1."""
        labels = [str(label) for label in self._labels] if by_label else []
        given = Header(self.header, self.width, "X") if self._target_at is None else self._given
        with contextlib.suppress(DataError):
            return labels.index(name) if name in labels else given.position(name, "")
        return None

    def _own_request(self, header: Header) -> Request:
        """Return the request, with its columns called what they are called in this header."""
        request, target = self.request, self._target_at
        if target is None and not self._labels:
            return request

        def own(name: str, by_label: bool = True) -> str | None:
            if (at := self._position(name, by_label)) is None:
                return name  # which the header will refuse
            return None if at == target else header.names[at - (target is not None and at > target)]

        def as_role(name: str, role: str, by_label: bool = True) -> str:
            if (found := own(name, by_label)) is None:
                raise DataError(f"{quoted(name)} cannot be both target and {role}")
            return found

        side = {role: as_role(n, role, not n.isdecimal()) for role, n in request.side.items()}
        dates = {as_role(name, "date"): format for name, format in request.dates.items()}
        request = replace(request, dates=dates, time=request.time and as_role(request.time, "time"))
        categorical, text, ignore = (
            tuple(filter(None, map(own, names)))
            for names in (request.categorical, request.text, request.ignore)
        )
        request = replace(request, keep=tuple(own(name) or name for name in request.keep))
        return replace(request, categorical=categorical, text=text, ignore=ignore, side=side)

    @property
    def _layout(self) -> TableLayout:
        if self._reading is None:
            header = Header(self.header, self.width, "X")
            request = self._own_request(header)
            with _advising_tables():
                self._reading = plan(header, self._tables(), request, has_target=False)
        return self._reading

    @property
    def notes(self) -> list[str]:
        return [for_table_in_memory(note) for note in self._layout.notes]

    def _infer(self) -> Schema:
        return self._layout.schema

    def _read(self, table: Table, first_row: int) -> RawBlock:
        with _advising_tables():
            return with_plain_texts(self._layout.read(table, "X", first_row))


@contextlib.contextmanager
def _advising_tables() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        error.args = (for_table_in_memory(error.args[0]),)
        raise


def as_values(column: Any) -> np.ndarray:
    """Convert an Arrow column to NumPy. In a dictionary array, a gap would take another's value."""
    whole = column if isinstance(column, pa.Array) else column.combine_chunks()
    return np.asarray(spelled_out(simplified(whole)))


def fits_by_position(schema: Schema, width: int) -> bool:
    """Tell whether so many columns are those that the model needs, or those of its training."""
    trained = len(schema.header) - (schema.target in schema.header)
    needed = len(schema.inputs)
    return not needed or width in (needed, trained) or schema.fits_with_side(width)
