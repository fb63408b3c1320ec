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


class SparseCells(NamedTuple):
    """Compressed sparse rows, with columns numbered as the source numbers them."""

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


class Block(NamedTuple):
    """Encoded rows with what is to be learned from them."""

    rows: Rows
    targets: np.ndarray  # float32: the class's number, or the standardised target
    weights: np.ndarray  # float32: sample weight times class weight
