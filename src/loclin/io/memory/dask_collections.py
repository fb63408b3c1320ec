"""Dask arrays and data frames as sources. Whoever has one has imported Dask already."""

import uuid
from collections.abc import Callable, Iterator
from typing import Any

from loclin.columns.schema import Schema
from loclin.errors import DataError
from loclin.io.source import Request, Source
from loclin.rows.raw import RawBlock


def is_collection(value: Any) -> bool:
    return hasattr(value, "to_delayed")


class PartitionedSource(Source):
    """On a cluster the pieces stay where they are. Otherwise they are computed one at a time."""

    in_memory = True

    def __init__(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, wrap: Callable[..., Source]
    ) -> None:
        """Cut the four into matching pieces. `wrap` makes a source of a computed one."""
        if X.ndim != 2:
            raise DataError(f"X must have rows and columns, but it has {X.ndim} dimensions")
        X = X.rechunk({1: -1}) if hasattr(X, "chunks") else X
        pieces = _pieces(X)
        others = [
            [None] * len(pieces) if column is None else _aligned(column, X, name)
            for name, column in (("y", y), ("sample_weight", sample_weight), ("groups", groups))
        ]
        self._wrap, self._pieces = wrap, list(zip(pieces, *others, strict=True))

    @property
    def schema(self) -> Schema:
        return self.request.schema or self._head[0]

    @property
    def notes(self) -> list[str]:
        return [] if self.request.schema else list(self._head[1])

    def delayed(self) -> list[Any]:
        """Return a delayed source for each piece."""
        import dask

        conformed = dask.delayed(_conformed, traverse=False)
        schema = dask.delayed(self.schema, traverse=False)
        return [
            conformed(self._wrap, schema, self.request.need_target, *piece)
            for piece in self._pieces
        ]

    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        for source in self.delayed():
            yield from source.compute().blocks(threads)

    def fingerprint(self) -> str:
        """Return a digest that matches nothing, as a graph's result is unknown until it runs."""
        return uuid.uuid4().hex

    @property
    def _head(self) -> tuple[Schema, list[str]]:
        import dask

        inferred, request = dask.delayed(_inferred), dask.delayed(self.request, traverse=False)
        for piece in self._pieces:
            self._reading = self._reading or inferred(self._wrap, request, *piece).compute()
        if self._reading is None:
            raise DataError("X has no rows")
        return self._reading


def _pieces(collection: Any) -> list[Any]:
    delayed = collection.to_delayed()
    return list(delayed.ravel() if hasattr(delayed, "ravel") else delayed)


def _aligned(column: Any, X: Any, name: str) -> list[Any]:
    """Cut a column into pieces that match those of X."""
    import dask.array

    lengths = X.chunks[0] if hasattr(X, "chunks") else (float("nan"),)
    if sum(lengths) >= 0 and not hasattr(column, "divisions"):  # unknown lengths are NaN
        column = dask.array.asarray(column)
        if column.shape[0] != sum(lengths):
            raise DataError(f"X has {sum(lengths):,} rows, but {name} has {column.shape[0]:,}")
        return _pieces(column.rechunk((lengths, *column.shape[1:])))
    if not is_collection(column) or column.npartitions != X.npartitions:
        raise DataError(f"{name} must be a Dask collection with the same partitions as X")
    return _pieces(column)


def _inferred(
    wrap: Callable[..., Source], request: Request, *piece: Any
) -> tuple[Schema, list[str]] | None:
    source = wrap(*piece).asking(**vars(request))
    return (source.schema, source.notes) if source.n_rows else None


def _conformed(
    wrap: Callable[..., Source], schema: Schema, need_target: bool, *piece: Any
) -> Source:
    return wrap(*piece).conform(schema, need_target=need_target)
