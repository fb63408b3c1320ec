"""Arrays, sparse matrices and data frames as sources."""

import functools
import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import as_column
from loclin.columns.cells import quoted, without_markers
from loclin.columns.number import NUMBER
from loclin.columns.schema import Schema
from loclin.errors import DataError
from loclin.io.header import Header, check_sparse_fits
from loclin.io.layout import Table
from loclin.io.memory.dask_collections import PartitionedSource, is_collection
from loclin.io.memory.polars_lazy import LazyFrameSource, is_lazy_frame
from loclin.io.memory.sequences import MemorySource, as_array
from loclin.io.memory.tables import TableSource, as_values
from loclin.io.source import Source
from loclin.pool import ordered_map
from loclin.rows.ragged import SparseCells, slice_ragged
from loclin.rows.raw import RawBlock
from loclin.settings import READING_OPTIONS

_BLOCK_ROWS = 65_536
_BLOCK_CELLS = 1 << 21
_FEWEST_SHARED_ROWS = 4096  # converting a table has a fixed cost for each column
_BLOCKS_SURVEYED = 4


def as_source(X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Source:
    """Wrap an array, a list of rows, a sparse matrix or a data frame. A source passes through.

    The other arguments have a value for each row, or name a column of X.
    """
    side = {"weight": sample_weight, "group": groups}
    if named := {role: name for role, name in side.items() if isinstance(name, str)}:
        source = as_source(X, y, *(None if role in named else side[role] for role in side))
        return source.asking(side=source.request.side | named)
    if isinstance(X, Source):
        if groups is not None:
            raise DataError("a scanned file holds its own groups: name their column")
        if not isinstance(y, str | None) or sample_weight is not None:
            raise DataError(
                "a scanned file holds its own target: pass no y or sample_weight, or name a column"
            )
        return X if y is None else X.asking(target=y)
    if is_lazy_frame(X):
        return LazyFrameSource(X, y, sample_weight, groups)
    if is_collection(X):
        return PartitionedSource(X, y, sample_weight, groups, as_source)
    source = _in_memory(X)
    if isinstance(y, str):
        source = source._as_table(slice(None)) if isinstance(source, _ArraySource) else source
        if not isinstance(source, _TableSource):
            raise DataError("X is sparse, so y cannot name a column of it: give y's values")
        y = as_values(source.columns.pop(source._take_target(y)))
    return source.hold(source.n_rows, y, sample_weight, groups)


def _in_memory(X: Any) -> "_WholeSource":
    if hasattr(X, "tocsr"):
        return _SparseSource(X)
    if hasattr(X, "iloc") and X.ndim == 2:  # pandas
        named = all(isinstance(name, str) for name in X.columns)
        columns = [as_column(_values_of(column)) for _, column in X.items()]
        source = _TableSource(columns, list(X.columns) if named else None)
        source._labels, source._index = () if named else list(X.columns), X.index
        return source
    if isinstance(X, list) and X and all(isinstance(row, dict) for row in X):
        X = _by_column(X)
    if isinstance(X, dict):
        for name, cells in X.items():
            if isinstance(cells, str | bytes) or not isinstance(cells, Iterable):
                raise DataError(
                    f"X's column {quoted(name)} is one value, not a list of them. "
                    "For one row, pass [row] or use predict_one or learn_one."
                )
        columns = [as_column(column) for column in X.values()]
        return _TableSource(columns, list(map(str, X)))
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):
        table = pa.table(X)
        return _TableSource(list(table.columns), table.column_names)
    if _are_rows_with_lists(X):
        return _TableSource([as_column(list(column)) for column in zip(*X, strict=True)])
    array = as_array(X, "X")
    if array.ndim != 2:
        raise DataError(
            f"X must have rows and columns, but its shape is {array.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row"
        )
    if array.dtype.kind in "fiub":
        return _ArraySource(array)
    return _TableSource([as_column(column) for column in array.T])


def _are_rows_with_lists(X: Any) -> bool:
    """Tell whether X is a list of equally long rows, the first of which has a vector."""
    if not (isinstance(X, list) and X and isinstance(X[0], list | tuple)):
        return False
    has_list = any(isinstance(cell, list | tuple | np.ndarray) for cell in X[0])
    return has_list and all(isinstance(row, list | tuple) and len(row) == len(X[0]) for row in X)


def _values_of(series: Any) -> Any:
    """Unwrap a series, since Arrow converts the array in it several times as fast."""
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy() if series.dtype in (np.float64, np.int64) else series
    return series.array if hasattr(series.array, "__arrow_array__") else series


def _by_column(rows: list[dict[Any, Any]]) -> dict[Any, list[Any]]:
    names = dict.fromkeys(name for row in rows for name in row)
    if len(names) * len(rows) > max(_BLOCK_CELLS, 20 * sum(map(len, rows))):
        raise DataError(
            f"The rows of X have {len(names):,} keys in all, and few each: "
            "make a sparse matrix of them, as scikit-learn's DictVectorizer does."
        )
    return {name: [row.get(name) for row in rows] for name in names}


class _WholeSource(MemorySource):
    n_rows: int

    def __init__(self, shape: tuple[int, int], cells: int) -> None:
        self.n_rows, self.width = shape
        if not self.width:
            raise DataError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
        self.step = max(1, min(_BLOCK_ROWS, _BLOCK_CELLS * self.n_rows // max(cells, 1)))

    @abstractmethod
    def _features(self, rows: slice) -> RawBlock: ...

    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        return self._blocks(self.step, 1)

    def _blocks(self, step: int, threads: int) -> Iterator[RawBlock]:
        def block_at(start: int) -> RawBlock:
            rows = slice(start, min(start + step, self.n_rows))
            return self._completed(self._features(rows), start)

        return ordered_map(block_at, range(0, self.n_rows, step), threads)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for block in self.blocks():
            parts = block.numbers, *block.texts, *(block.sparse or ()), block.target, block.exposure
            for part in (*parts, block.groups):
                if isinstance(part, np.ndarray):
                    digest.update(part.tobytes())
                elif part is not None:
                    digest.update(repr(part.to_pylist()).encode())
        digest.update(b"" if self.weights is None else self.weights.tobytes())
        return digest.hexdigest()


@functools.lru_cache(maxsize=4)
def _numbered(width: int) -> Schema:
    names = Header(None, width, "X").names
    return Schema(names, (NUMBER,) * width, header=names)


class _ArraySource(_WholeSource):
    lends_memory = True

    def __init__(self, array: np.ndarray) -> None:
        super().__init__((array.shape[0], array.shape[1]), array.size)
        self.array = array

    def _infer(self) -> Schema:
        return self._as_table(slice(1)).schema if self._has_options else _numbered(self.width)

    @property
    def _has_options(self) -> bool:
        names = "side", "keep", "dates", "time", *READING_OPTIONS
        return any(getattr(self.request, name) for name in names)

    def _as_table(self, rows: slice) -> "_TableSource":
        table = _TableSource([as_column(column) for column in self.array[rows].T])
        return table.asking(**vars(self.request))

    def _features(self, rows: slice) -> RawBlock:
        numbers = self.array[rows]
        model = self.request.schema
        is_plain = not model or not model.features or model.is_all_numbers(self.width)
        if self._has_options or (model and model.side) or not is_plain:
            table = self._as_table(rows)
            return table._read(table._table(slice(None)), rows.start)
        if numbers.dtype != np.float32 and numbers.dtype != np.float64:
            numbers = numbers.astype(np.float32 if numbers.itemsize <= 2 else np.float64)
        return RawBlock(without_markers(numbers, model.spelling.missing_numbers if model else ()))


class _SparseSource(_WholeSource):
    def __init__(self, matrix: Any) -> None:
        if matrix.ndim != 2 or matrix.dtype.kind == "c":
            raise DataError("a sparse X must have rows and columns of real numbers")
        self.matrix = matrix.tocsr()
        if not self.matrix.has_canonical_format:
            self.matrix = self.matrix.copy()
            self.matrix.sum_duplicates()
        super().__init__(matrix.shape, self.matrix.nnz)

    def _infer(self) -> Schema:
        for role in self.request.side:
            raise DataError(f"X is sparse, so it has no {role} column: give a data frame")
        for name in ("categorical", "text", "ignore", "dates", "time"):
            if getattr(self.request, name):
                raise DataError(f"X is sparse, so it cannot take {name}=: give a data frame")
        return Schema(missing=self.request.missing)

    def _features(self, rows: slice) -> RawBlock:
        stored = self.matrix.indptr, self.matrix.indices, self.matrix.data
        indptr, columns, values = slice_ragged(stored, rows.start, rows.stop)
        if values.dtype != np.float32:
            values = values.astype(np.float64, copy=False)
        indptr = indptr.astype(np.int64)
        values = without_markers(values, self.schema.spelling.missing_numbers)
        if model := self.request.schema:
            check_sparse_fits(model, "X", self.width)
            if model.index_base:
                columns = columns.astype(np.int64) + model.index_base
        return RawBlock(np.empty((len(indptr) - 1, 0)), sparse=SparseCells(indptr, columns, values))


class _TableSource(_WholeSource, TableSource):
    _index: Any = None  # of a pandas frame

    def __init__(self, columns: list[Any], header: list[str] | None = None) -> None:
        if len(set(map(len, columns))) > 1:
            raise DataError("the columns of X differ in length")
        n_rows = len(columns[0]) if columns else 0
        super().__init__((n_rows, len(columns)), n_rows * len(columns))
        self.columns, self.header = columns, header

    @property
    def notes(self) -> list[str]:
        index = self._index
        if index is None or (index.dtype.kind in "iu" and index.name is None):
            return super().notes
        return [*super().notes, "The index is no feature, unless reset_index() makes it a column"]

    def conform(self, schema: Schema, *, need_target: bool, keep: Sequence[str] = ()) -> Self:
        """Also offer the index, which a model that was trained on a Parquet file may need."""
        source = super().conform(schema, need_target=need_target, keep=keep)
        for level, name in enumerate([] if self._index is None else self._index.names):
            name = f"__index_level_{level}__" if name is None else name
            if source.header and name in schema.inputs and name not in source.header:
                cells = as_column(self._index.get_level_values(level).to_series())
                source.columns, source.header = [*source.columns, cells], [*source.header, name]
                source.width += 1
        return source

    def _tables(self) -> Iterator[Table]:
        step = _BLOCKS_SURVEYED * self.step
        return (self._table(slice(at, at + step)) for at in range(0, self.n_rows, step))

    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        n_cells = self._layout.schema.row_cells  # settled here, before the threads need it
        step = min(self.step, _BLOCK_CELLS // max(n_cells, 1) or 1)
        if self.request.schema:  # no score depends on where its block ends
            step = min(step, max(-(-self.n_rows // threads), _FEWEST_SHARED_ROWS))
        return self._blocks(step, threads)

    def _table(self, rows: slice) -> dict[int, pa.Array]:
        parts = (column[rows] for column in self.columns)
        return dict(enumerate(p if isinstance(p, pa.Array) else p.combine_chunks() for p in parts))

    def _features(self, rows: slice) -> RawBlock:
        return self._read(self._table(rows), rows.start)
