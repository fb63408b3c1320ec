"""Values such as -999 that may stand for a gap. Left among the others, they would squash them.

Such a value may also be real, as a price of 99.99 is. So its flag is not the one for blanks.
"""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from loclin.kernels.encode.features import PLACEHOLDER
from loclin.kernels.encode.placeholders import blank_placeholders
from loclin.kernels.runtime.direct import Direct
from loclin.rows.keyed import Cells
from loclin.rows.ragged import SparseCells

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

_NINES = re.compile(r"-?9{2,}\.9*0*")
_FEWEST_ROWS = 3
_FEWEST_OTHERS = 10  # a placeholder that is not all nines needs this many other distinct values
_FAR = 5  # and must lie this many times their range away
_blank = Direct(blank_placeholders)


@dataclass(frozen=True, eq=False)
class Placeholders:
    """Each of some numeric columns has one value that is encoded as a flag."""

    keys: np.ndarray  # int64, sorted
    values: np.ndarray  # float32, so that they match whatever type the input has
    have_own_flags: bool = True  # otherwise each sets its column's missing flag

    def __post_init__(self) -> None:
        is_typed = (self.keys.dtype, self.values.dtype) == (np.int64, np.float32)
        if not (is_typed and self.keys.shape == self.values.shape == (self.keys.size or -1,)):
            raise ValueError("the placeholders do not fit their columns")

    @np.errstate(over="ignore")
    def blank(self, keys: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Replace the placeholders with NaN. `keys` has each cell's key, or each column's."""
        at = self.keys.searchsorted(keys)
        is_listed = self.keys.take(at, mode="clip") == keys
        is_equal = cells.astype(np.float32) == self.values.take(at, mode="clip")
        return np.where(is_listed & is_equal, np.nan, cells)

    @property
    def flags(self) -> np.ndarray:
        """The keys of their own flags."""
        return ~(self.keys + PLACEHOLDER)

    def blank_entries(self, keys: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Blank the placeholders among entries, and mark their keys to set their flags."""
        keys, cells = keys.astype(np.int64), cells.astype(np.float64)
        _blank.call(keys, cells, self.keys, self.values, PLACEHOLDER * self.have_own_flags)
        return keys, cells

    def blank_cells(self, cells: Cells, index_base: int) -> Cells:
        if cells.sparse:
            indptr, keys, values = cells.sparse
            return cells._replace(sparse=SparseCells(indptr, keys, self.blank(keys, values)))
        keys = np.arange(cells.numbers.shape[1]) + index_base
        return cells._replace(numbers=self.blank(keys, cells.numbers))

    def nodes(self, g: "Graph", keys: list[int], cells: "Value") -> "Value":
        """Blank the placeholders in an ONNX tensor whose columns have these keys."""
        by_key = dict(zip(self.keys.tolist(), self.values, strict=True))
        values = np.array([by_key.get(key, np.nan) for key in keys], np.float32)
        return g.Where(cells.cast(np.float32).equals(values), np.float64(np.nan), cells)


def is_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(f"{value:.3f}"))


def placeholder_in(values: np.ndarray) -> float | None:
    """Return a column's least or greatest value, if it recurs and stands far from all others."""
    distinct, rows = np.unique(values[values == values], return_counts=True)
    if len(distinct) < 3:
        return None
    for end, others in ((0, distinct[1:]), (-1, distinct[:-1])):
        value, span = float(distinct[end]), others[-1] - others[0]
        gap = abs(value - others[end])
        if is_nines(value):
            is_apart = gap > span or value < 0 <= others[0]
        else:
            is_apart = gap > _FAR * span and len(others) >= _FEWEST_OTHERS
        if is_apart and rows[end] >= _FEWEST_ROWS and 0 < abs(value) < 1e38:
            return value
    return None
