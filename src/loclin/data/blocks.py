"""The two kinds of block: as read from a source, and as encoded for the kernels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from loclin.kernels.records import Rows


@dataclass(frozen=True)
class Schema:
    """The columns of the training input. A model reads all later input through it."""

    features: tuple[str, ...]  # in the input's order; empty for sparse input
    kinds: tuple[str, ...]  # "number", "date" or "text", one a feature
    named: bool  # False when the names are only positions: "1", "2", ...
    target: str | None = None
    index_base: int | None = None  # of a LIBSVM file
    columns: tuple[str, ...] = ()  # with the target and ignored ones, for input without a header
    target_kind: str = "number"
    decimal: str | None = None  # these two settle later input that could be read either way
    date_order: str | None = None

    def __post_init__(self) -> None:
        if len(self.kinds) != len(self.features) or set(self.kinds) - {"number", "date", "text"}:
            raise ValueError("each feature must be a number, a date or text")
        if self.columns and not set(self.features) <= set(self.columns):
            raise ValueError("each feature must be one of the columns")
        if self.index_base not in (None, 0, 1):
            raise ValueError("indices must start at 0 or 1")


class SparseCells(NamedTuple):
    """Compressed sparse rows. Columns ascend in each row and count from the schema's base."""

    indptr: np.ndarray  # int64 (rows + 1,)
    columns: np.ndarray  # int32 or int64
    values: np.ndarray  # float32 or float64, NaN where missing


@dataclass(frozen=True)
class RawBlock:
    """Consecutive rows of a source, typed but in the user's units."""

    numbers: np.ndarray  # float32 or float64 (rows, number and date columns); NaN where missing
    texts: tuple[pa.Array, ...] = ()  # one array of strings a text column; null where missing
    sparse: SparseCells | None = None
    target: np.ndarray | pa.Array | None = None  # numbers (NaN) or strings (null where missing)
    weights: np.ndarray | None = None
    kept: pa.Table | None = None  # columns to copy to the output

    def __len__(self) -> int:
        return len(self.numbers)

    def slice(self, start: int, stop: int) -> "RawBlock":
        """Some of the rows, sharing their memory."""
        sparse = self.sparse
        if sparse is not None:
            indptr = sparse.indptr[start : stop + 1]
            cells = slice(indptr[0], indptr[-1])
            sparse = SparseCells(indptr - indptr[0], sparse.columns[cells], sparse.values[cells])
        rows = slice(start, stop)
        return RawBlock(
            self.numbers[rows],
            tuple(texts[rows] for texts in self.texts),
            sparse,
            None if self.target is None else self.target[rows],
            None if self.weights is None else self.weights[rows],
            None if self.kept is None else self.kept[rows],
        )


class Block(NamedTuple):
    """Encoded rows with what is to be learned from them."""

    rows: Rows
    targets: np.ndarray  # float32: the class's number, or the standardised target
    weights: np.ndarray  # float32: sample weight times class weight
