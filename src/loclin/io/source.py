"""What every source of rows offers."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from loclin.columns.ranges import RangeName
from loclin.columns.schema import Schema
from loclin.cores import all_cores
from loclin.errors import INDEX_FROM_ZERO, DataError
from loclin.io.iteration import Objects, features_of, labels_of
from loclin.rows.raw import RawBlock
from loclin.settings import Task

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """How an input is to be read. None means inferred."""

    target: str | None = None
    categorical: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    dates: dict[str, str] = field(default_factory=dict)  # by column, a format
    time: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    decimal: str | None = None
    date_order: str | None = None
    format: str | None = None
    index_base: int | None = None
    schema: Schema | None = None  # of the trained model that the rows are for, or of a first file
    is_continuation: bool = False  # a later file, whose target must be of the first one's kind
    need_target: bool = True
    keep: tuple[str, ...] = ()
    keep_option: str = "--keep"  # the option that named them, for messages
    task: Task | None = None  # settles a target that could be numbers or labels
    target_range: RangeName | None = None
    side: dict[str, str] = field(default_factory=dict)  # by role, a column; see columns/roles.py


class Source(ABC):
    """Rows in files or in memory. Nothing is inferred until it is first needed."""

    request = Request()
    paths: Sequence[str] = ()  # with patterns expanded
    repeatable = True  # False for a pipe, which can be read only once
    in_memory = False
    lends_memory = False  # its blocks may be views of the caller's array
    n_rows: int | None = None
    size_hint: int | None = None  # in bytes as stored, like bytes_read
    bytes_read = 0
    _reading: Any = None  # what was inferred under the request

    @property
    @abstractmethod
    def schema(self) -> Schema:
        """The columns, as inferred from the head of the input or as given to `conform`."""

    @property
    def notes(self) -> list[str]:
        """What was inferred, in words for the user."""
        return []

    @property
    def from_file(self) -> bool:
        """Whether the labels are a file's, which have no types, and may be spelled variously."""
        return not self.in_memory

    @abstractmethod
    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        """Yield the rows in order, in blocks whose bounds do not depend on `threads`."""

    def coded_blocks(self, threads: int) -> Iterator[RawBlock]:
        """Yield the same blocks, with texts and labels that may still be dictionary arrays."""
        return self._map(lambda block: block, threads)

    def _map(self, function: Callable[[RawBlock], T], threads: int) -> Iterator[T]:
        """Apply a function to each block, whose texts may still be dictionary arrays."""
        return map(function, self.blocks(threads))

    @abstractmethod
    def fingerprint(self) -> str:
        """Return a digest that changes when the data does."""

    def require_order(self) -> None:  # noqa: B027
        """Refuse rows whose order the caller cannot know, and so cannot match results to."""

    def partitions(self) -> list["Source"]:
        """Return picklable pieces that give the same rows, and can each be read on their own."""
        return [self]

    def conform(self, schema: Schema, *, need_target: bool, keep: Sequence[str] = ()) -> Self:
        """Return the same input, read as a model trained on `schema` expects it."""
        conformed = copy.copy(self)
        conformed.request = replace(
            self.request, schema=schema, need_target=need_target, keep=tuple(map(str, keep))
        )
        conformed._reading = None
        return conformed

    def for_task(self, task: Task | None) -> Self:
        """Return the same input, with its target read as this task needs it."""
        return self if self.in_memory or task is None else self.asking(task=task)

    def asking(self, **changes: Any) -> Self:
        """Return the same input, under a request with these changes."""
        if (request := replace(self.request, **changes)) == self.request:
            return self
        source = copy.copy(self)
        source.request, source._reading = request, None
        return source

    def __iter__(self) -> Iterator[tuple[Any, np.ndarray | None]]:
        """Yield blocks as (X, y). X has floats, or objects if there is text, or is sparse."""
        schema, threads = self.schema, all_cores()
        base, width = schema.index_base or 0, 1
        if not schema.features and self.repeatable:  # so that every block is as wide
            for block in self.blocks(threads):
                base, width = _extent(block, base, width)

        def prepare(block: RawBlock) -> tuple[RawBlock, Any, Any]:
            y = block.target
            is_text = y is not None and not isinstance(y, np.ndarray)
            return block, features_of(block, schema), labels_of(y) if is_text else y

        for block, *parts in self._map(prepare, threads):
            X, y = (part.array() if isinstance(part, Objects) else part for part in parts)
            if block.sparse is None:
                yield X, y
                continue
            from scipy.sparse import csr_array

            lowest, width = _extent(block, base, width)
            if lowest < base:
                raise DataError("index 0 turned up late in the input; " + INDEX_FROM_ZERO)
            indptr, columns, values = block.sparse
            index = np.int32 if width < 2**31 else np.int64  # scikit-learn's solvers need int32
            cells = values, (columns - base).astype(index), indptr.astype(index)
            yield csr_array(cells, shape=(len(block), max(width - base, 1))), y


def _extent(block: RawBlock, low: int, high: int) -> tuple[int, int]:
    """Widen a range of sparse columns to hold the block's."""
    if block.sparse is None:
        return low, high
    columns = block.sparse.columns
    return int(columns.min(initial=low)), int(columns.max(initial=high - 1)) + 1
