"""Dask arrays and data frames as sources. Whoever has one has imported Dask already."""

import re
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from loclin.columns.schema import Schema
from loclin.errors import DataError
from loclin.io.source import Request, Source
from loclin.rows.raw import RawBlock

_BESIDE = "y", "sample_weight", "groups"
# An array's own shuffles, which index it, have a certain order.
_FRAME_SHUFFLE = re.compile(r"(?:disk|task|simple|p2p)shuffle|shuffle-transfer|hash-?join")


def is_collection(value: Any) -> bool:
    return hasattr(value, "to_delayed")


class PartitionedSource(Source):
    """On a cluster the pieces stay where they are. Otherwise they are computed one at a time.

    Dask optimises each collection apart, which may give X and y other partitions and another
    order. So each piece of X is joined to its targets, weights and groups in one query.
    """

    in_memory = True

    def __init__(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, wrap: Callable[..., Source]
    ) -> None:
        """`wrap` makes a source of a computed piece."""
        if X.ndim != 2:
            raise DataError(f"X must have rows and columns, but it has {X.ndim} dimensions")
        self._X = X = X.rechunk({1: -1}) if hasattr(X, "chunks") else X
        self._wrap, self._target_name = wrap, y if isinstance(y, str) else None
        given = zip(_BESIDE, (None if self._target_name else y, sample_weight, groups), strict=True)
        self._beside = {name: _aligned(each, X, name) for name, each in given if each is not None}
        self._pieces: list[Any] = []  # shared with the copies that other requests make

    @property
    def schema(self) -> Schema:
        return self.request.schema or self._head[0]

    @property
    def notes(self) -> list[str]:
        return [] if self.request.schema else list(self._head[1])

    def require_order(self) -> None:
        X = self._X
        if not _shuffles(X):
            return
        is_sorted = getattr(X, "known_divisions", False)
        if not (
            is_sorted and X.map_partitions(_has_rising_index, meta=(None, bool)).compute().all()
        ):
            raise DataError(
                "X is a Dask query that may give its rows in another order each time it runs, as "
                "after a merge, so the results cannot be matched to them: persist() it first"
            )

    def delayed(self) -> list[Any]:
        """Return a delayed source for each piece."""
        return self._sources(replace(self.request, schema=self.schema))

    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        for source in self.delayed():
            yield from source.compute().blocks(threads)

    def fingerprint(self) -> str:
        """Return a digest that matches nothing, as a graph's result is unknown until it runs."""
        return uuid.uuid4().hex

    def _sources(self, request: Request) -> list[Any]:
        import dask

        if not self._pieces:
            self._pieces += _joined_pieces(self._X, self._beside)
        make, asked = dask.delayed(_source_of), dask.delayed(request, traverse=False)
        return [make(self._wrap, asked, self._target_name, piece) for piece in self._pieces]

    @property
    def _head(self) -> tuple[Schema, list[str]]:
        import dask

        for source in [] if self._reading else self._sources(self.request):
            self._reading = self._reading or dask.delayed(_inferred)(source).compute()
        if self._reading is None:
            raise DataError("X has no rows")
        return self._reading


class _Piece:
    """Some rows of X, and what was given beside them. Dask leaves its parts alone."""

    def __init__(self, X: Any, *columns: Any, names: tuple[str, ...]) -> None:
        self.X, self.beside = X, dict(zip(names, columns, strict=True))
        for name, column in self.beside.items():
            if hasattr(X, "iloc") and not X.index.equals(column.index):
                raise _unmatched(name)


def _joined_pieces(X: Any, beside: dict[str, Any]) -> list[Any]:
    """Return a delayed `_Piece` for each partition of X."""
    import dask

    options: dict[str, Any] = {"names": tuple(beside)}
    if hasattr(X, "chunks"):
        whole = X, *beside.values()
        cut = [each.to_delayed().ravel() for each in whole]
        pieces = [dask.delayed(_Piece)(*parts, **options) for parts in zip(*cut, strict=True)]
    else:
        options |= {"meta": (None, object), "enforce_metadata": False, "align_dataframes": False}
        pieces = X.map_partitions(_Piece, *beside.values(), **options).to_delayed()
    # Pieces that were computed one at a time would each come from another run of the shuffle.
    return list(dask.persist(*pieces)) if _shuffles(X) else pieces


def _shuffles(collection: Any) -> set[str]:
    """Return the names of the tasks that move rows between partitions, in no certain order."""
    if hasattr(collection, "expr") and hasattr(collection, "divisions"):
        names = {step._name for step in collection.optimize(fuse=False).expr.walk()}
    else:
        names = {str(key[0] if isinstance(key, tuple) else key) for key in collection.dask}
    return set(filter(_FRAME_SHUFFLE.search, names))


def _has_rising_index(frame: Any) -> bool:
    return frame.index.is_unique and frame.index.is_monotonic_increasing


def _aligned(column: Any, X: Any, name: str) -> Any:
    """Return a column in partitions that match those of X, or refuse it if that is not certain."""
    import dask.array

    if hasattr(X, "chunks"):
        if (_shuffles(column) if is_collection(column) else set()) != _shuffles(X):
            raise _unmatched(name)
        lengths = X.chunks[0]
        if sum(lengths) >= 0 and not hasattr(column, "divisions"):  # unknown lengths are NaN
            column = dask.array.asarray(column)
            if column.shape[0] != sum(lengths):
                raise DataError(f"X has {sum(lengths):,} rows, but {name} has {column.shape[0]:,}")
            return column.rechunk((lengths, *column.shape[1:]))
    if not is_collection(column) or column.npartitions != X.npartitions:
        raise DataError(f"{name} must be a Dask collection with the same partitions as X")
    if hasattr(X, "chunks"):
        return column.values if hasattr(column, "divisions") else column
    from dask.dataframe.dask_expr._expr import are_co_aligned

    if hasattr(column, "chunks"):
        raise _unmatched(name)
    is_indexed = X.known_divisions and X.divisions == column.divisions
    if are_co_aligned(X.expr, column.expr) or (is_indexed and not _shuffles(X) | _shuffles(column)):
        return column
    raise _unmatched(name)


def _unmatched(name: str) -> DataError:
    return DataError(
        f"{name} does not come from the same Dask query as X, so its rows may be in another "
        f"order: keep it as a column of X, and give that column's name as {name}"
    )


def _source_of(
    wrap: Callable[..., Source], request: Request, target_name: str | None, piece: _Piece
) -> Source:
    given = {"y": target_name} | piece.beside
    source = wrap(piece.X, **given).asking(**vars(request))
    if request.schema is None:
        return source
    return source.conform(request.schema, need_target=request.need_target, keep=request.keep)


def _inferred(source: Source) -> tuple[Schema, list[str]] | None:
    return (source.schema, source.notes) if source.n_rows else None
