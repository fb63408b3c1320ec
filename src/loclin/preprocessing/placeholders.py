"""Values such as -999 that may stand for a gap. Left among the others, they would squash them.

Such a value may also be real, as a price of 99.99 is. So its flag is not the one for blanks.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from loclin.kernels.encode.features import PLACEHOLDER, RANK_SHIFT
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
_MOST_CODES = 9  # at one end of a column, such as -999, -998 and -997
_MOST_A_COLUMN = PLACEHOLDER >> RANK_SHIFT
_blank = Direct(blank_placeholders)


@dataclass(frozen=True, eq=False)
class Placeholders:
    """Some values of numeric columns, each of which is encoded as a flag."""

    keys: np.ndarray  # int64, sorted; a column's key is repeated for each of its values
    values: np.ndarray  # float32, so that they match whatever type the input has
    have_own_flags: bool = True  # otherwise each sets its column's missing flag

    def __post_init__(self) -> None:
        is_typed = (self.keys.dtype, self.values.dtype) == (np.int64, np.float32)
        if not (is_typed and self.keys.shape == self.values.shape == (self.keys.size or -1,)):
            raise ValueError("the placeholders do not fit their columns")

        if self._ranks.min() < 0 or self._ranks.max() >= _MOST_A_COLUMN:
            raise ValueError("the placeholders are out of order, or too many")

    @classmethod
    def of(cls, pairs: list[tuple[int, float]]) -> "Placeholders | None":
        """Make the record of (key, value) pairs, or return None if there are none to keep."""
        keys = np.array([key for key, _ in pairs], np.int64)
        with np.errstate(over="ignore"):
            values = np.array([value for _, value in pairs], np.float32)
        order = np.argsort(keys, kind="stable")
        keys, values = keys[order], values[order]
        fits = (_ranks_of(keys) < _MOST_A_COLUMN) & (keys < 2**RANK_SHIFT) & np.isfinite(values)
        return cls(keys[fits], values[fits]) if fits.any() else None

    @cached_property
    def _ranks(self) -> np.ndarray:
        return _ranks_of(self.keys)

    @cached_property
    def _layers(self) -> list[tuple[np.ndarray, np.ndarray, int]]:
        """The keys, the values and the mark of the columns' first placeholders, and so on."""
        return [
            (self.keys[self._ranks == rank], self.values[self._ranks == rank], _mark(rank))
            for rank in range(self._ranks.max() + 1)
        ]

    @np.errstate(over="ignore")
    def blank(self, keys: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Replace the placeholders with NaN. `keys` has each cell's key, or each column's."""
        for marked, values, _ in self._layers:
            at = marked.searchsorted(keys)
            is_listed = marked.take(at, mode="clip") == keys
            is_equal = cells.astype(np.float32) == values.take(at, mode="clip")
            cells = np.where(is_listed & is_equal, np.nan, cells)
        return cells

    @property
    def flags(self) -> np.ndarray:
        """The keys of the flags that they set."""
        return ~(self.keys + _mark(self._ranks) * self.have_own_flags)

    def blank_entries(self, keys: np.ndarray, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Blank the placeholders among entries, and mark their keys to set their flags."""
        keys, cells = keys.astype(np.int64), cells.astype(np.float64)
        for marked, values, mark in self._layers:
            _blank.call(keys, cells, marked, values, mark * self.have_own_flags)
        return keys, cells

    def blank_cells(self, cells: Cells, index_base: int) -> Cells:
        if cells.sparse:
            indptr, keys, values = cells.sparse
            return cells._replace(sparse=SparseCells(indptr, keys, self.blank(keys, values)))
        keys = np.arange(cells.numbers.shape[1]) + index_base
        return cells._replace(numbers=self.blank(keys, cells.numbers))

    def nodes(
        self, g: "Graph", keys: list[int], cells: "Value"
    ) -> list[tuple["Value", np.ndarray]]:
        """Find the placeholders in an ONNX tensor whose columns have these keys.

        Each pair tells where the cells have their column's n-th one, and the keys of those flags.
        """
        found = []
        for marked, values, mark in self._layers:
            by_key = dict(zip(marked.tolist(), values, strict=True))
            wanted = np.array([by_key.get(key, np.nan) for key in keys], np.float32)
            flags = ~(np.array(keys, np.int64) + mark * self.have_own_flags)
            found.append((cells.cast(np.float32).equals(wanted), flags))
        return found


def _ranks_of(keys: np.ndarray) -> np.ndarray:
    return np.arange(len(keys)) - keys.searchsorted(keys)


def _mark(rank: Any) -> Any:
    return PLACEHOLDER + (rank << RANK_SHIFT)


def is_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(f"{value:.3f}"))


def placeholders_in(values: np.ndarray) -> list[float]:
    """Return the few values at either end of a column that recur and stand far from all others."""
    distinct, rows = np.unique(values[values == values], return_counts=True)
    for count in range(1, min(_MOST_CODES, len(distinct) - 2) + 1):
        for step in (1, -1):
            codes, others = np.split(distinct[::step], [count])
            are_codes = rows[::step][:count].min() >= _FEWEST_ROWS and _are_apart(codes, others)
            if are_codes and codes.all() and abs(codes).max() < 1e38:
                rest = values[~np.isin(values, codes)]
                return codes.tolist() + placeholders_in(rest)
    return []


def _are_apart(codes: np.ndarray, others: np.ndarray) -> bool:
    """Tell whether the codes stand apart. Both arrays run from the codes' end of the column."""
    gap, span = abs(others[0] - codes[-1]), abs(others[-1] - others[0])
    are_many = len(others) >= _FEWEST_OTHERS
    if len(codes) == 1 and is_nines(codes[0]):
        return bool(gap > span or codes[0] < 0 <= others[0])
    return bool(are_many and gap > (1 if any(map(is_nines, codes)) else _FAR) * span)


def clipped_together(values: np.ndarray, low: float, high: float) -> list[float]:
    """Return the recurring values that these bounds would merge with a nearer recurring one."""
    distinct, rows = np.unique(values.astype(np.float32), return_counts=True)
    recurring = distinct[rows >= _FEWEST_ROWS]
    return [*recurring[recurring <= low][:-1].tolist(), *recurring[recurring >= high][1:].tolist()]
