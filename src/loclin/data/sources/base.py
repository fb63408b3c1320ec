"""What every source of rows offers."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from loclin.data.blocks import RawBlock, Schema


@dataclass(frozen=True)
class Request:
    """How an input is to be read. None means inferred."""

    target: str | None = None
    categorical: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    delimiter: str | None = None
    header: bool | None = None
    decimal: str | None = None
    date_order: str | None = None
    format: str | None = None
    index_base: int | None = None
    schema: Schema | None = None  # of the trained model that the rows are for
    need_target: bool = True
    keep: tuple[str, ...] = ()


class Source(ABC):
    """Rows in files or in memory. Nothing is inferred until it is first needed."""

    request = Request()
    paths: Sequence[str] = ()  # with patterns expanded
    repeatable = True  # False for a pipe, which can be read only once
    in_memory = False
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

    @abstractmethod
    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        """The rows in order, in blocks whose bounds do not depend on `threads`."""

    @abstractmethod
    def fingerprint(self) -> str:
        """A digest that changes when the data does."""

    def partitions(self) -> list["Source"]:
        """Picklable pieces that give the same rows, each of which can be read on its own."""
        return [self]

    def conform(self, schema: Schema, *, need_target: bool, keep: Sequence[str] = ()) -> Self:
        """The same input, read as a model trained on `schema` expects it."""
        conformed = copy.copy(self)
        conformed.request = replace(
            self.request, schema=schema, need_target=need_target, keep=tuple(map(str, keep))
        )
        conformed._reading = None
        return conformed

    def __iter__(self) -> Iterator[tuple[Any, np.ndarray | None]]:
        """Blocks as (X, y). X is a float array, an object array if there is text, or sparse."""
        width = 0
        for block in self.blocks():
            y = block.target
            if y is not None and not isinstance(y, np.ndarray):
                y = np.array(y.to_pylist(), dtype=object)
            if block.sparse is None:
                yield _side_by_side(block, self.schema), y
                continue
            from scipy.sparse import csr_array

            indptr, columns, values = block.sparse
            columns = columns - (self.schema.index_base or 0)
            width = max(width, int(columns.max(initial=0)) + 1)
            if max(width, len(values)) < 2**31:  # scikit-learn's solvers take no other type
                indptr, columns = indptr.astype(np.int32), columns.astype(np.int32)
            X = csr_array((values, columns, indptr), shape=(len(block), width))
            X.check_format()
            yield X, y


def _side_by_side(block: RawBlock, schema: Schema) -> np.ndarray:
    if not block.texts:
        return block.numbers
    is_text = np.array(schema.kinds) == "text"
    X = np.empty((len(block), len(is_text)), dtype=object)
    X[:, ~is_text] = block.numbers
    for position, texts in zip(np.flatnonzero(is_text), block.texts, strict=True):
        X[:, position] = texts.to_pylist()
    return X
