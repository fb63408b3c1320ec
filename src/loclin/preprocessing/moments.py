"""The counts, means, squared deviations and ranges of numeric columns, and how they merge."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from loclin.columns.keys import read_only
from loclin.kernels.encode import features as kernels
from loclin.kernels.encode.features import FILLED, HIGH, LOW, MISSING, NONZERO, SHIFT
from loclin.rows.keyed import Cells, infinity_error

_DIRECT_COLUMNS = 2**16  # wider sparse input is renumbered first, to bound the table of sums


@np.errstate(all="ignore")
def pool_moments(first: Any, second: Any) -> tuple[Any, Any, Any]:
    """Combine two samples' (count, mean, sum of squared deviations), as scalars or arrays.

    This is the update of Chan, Golub and LeVeque. A count may be a sum of weights, or zero.
    """
    (n_first, mean, squares), (n_second, other_mean, other_squares) = first, second
    count, gap = n_first + n_second, other_mean - mean
    share = n_second / (count + (count == 0))
    return count, mean + gap * share, squares + (other_squares + gap * (gap * share * n_first))


class Moments(NamedTuple):
    """Each array has an entry for each numeric column. The last four describe its filled cells."""

    keys: np.ndarray  # int64, sorted
    nonzero: np.ndarray
    missing: np.ndarray
    filled: np.ndarray  # the zeros of sparse input are not among them
    mean: np.ndarray
    squares: np.ndarray  # about the mean
    low: np.ndarray
    high: np.ndarray

    def take(self, chosen: np.ndarray) -> "Moments":
        return Moments(*(field[chosen] for field in self))

    def including(self, keys: Sequence[int]) -> "Moments":
        """Add a column without cells for each of these keys that is absent."""
        absent = np.setdiff1d(np.array(keys, np.int64), self.keys)
        pairs = zip(self, _moments(absent, _empty_sums(len(absent))), strict=True)
        return Moments(*(np.insert(own, self.keys.searchsorted(absent), new) for own, new in pairs))

    def with_zeros(self, n_rows: int) -> "Moments":
        """Count the cells that are neither filled nor missing as zeros, as sparse input means."""
        zeros = n_rows - self.missing - self.filled
        filled, mean, squares = pool_moments((zeros, 0, 0), (self.filled, self.mean, self.squares))
        return self._replace(
            filled=filled,
            mean=mean,
            squares=squares,
            low=np.where(zeros > 0, np.minimum(self.low, 0), self.low),
            high=np.where(zeros > 0, np.maximum(self.high, 0), self.high),
        )


def column_moments(cells: Cells) -> Moments:
    columns = _sparse_moments(*cells.sparse[1:]) if cells.sparse else dense_moments(cells.numbers)
    if np.any(columns.low == -np.inf) or np.any(columns.high == np.inf):
        raise infinity_error(cells)
    return columns


@np.errstate(all="ignore")
def dense_moments(numbers: np.ndarray) -> Moments:
    n_rows, width = numbers.shape
    sums = _empty_sums(width).T
    if numbers.size:
        sums[SHIFT] = numbers[0]
        for column in np.flatnonzero(np.isnan(numbers[0])):
            sums[SHIFT, column] = np.nan_to_num(
                numbers[np.isnan(numbers[:, column]).argmin(), column]
            )
        # Short rows are laid side by side, so that the kernel's inner loop fills its vectors.
        fold = max(1, 256 // width)
        folded, whole = np.tile(sums, fold).copy(), n_rows - n_rows % fold
        kernels.add_dense_sums(read_only(numbers[:whole]).reshape(-1, fold * width), folded)
        kernels.add_dense_sums(read_only(numbers[whole:]).reshape(1, -1), folded)
        parts = folded.reshape(8, fold, width)
        sums[NONZERO:LOW] = parts[NONZERO:LOW].sum(1)
        sums[LOW], sums[HIGH] = parts[LOW].min(0), parts[HIGH].max(0)
        sums[FILLED] = n_rows - sums[MISSING]
    return _moments(np.arange(width), sums.T)


def _sparse_moments(columns: np.ndarray, values: np.ndarray) -> Moments:
    width = int(columns.max(initial=-1)) + 1
    if width > _DIRECT_COLUMNS:
        keys, columns = np.unique(columns, return_inverse=True)
    else:
        keys = np.arange(width)
    sums = _empty_sums(len(keys))
    kernels.add_sparse_sums(read_only(columns), read_only(values), sums)
    moments = _moments(keys.astype(np.int64), sums)
    return moments.take(np.flatnonzero(moments.nonzero + moments.missing))


def _empty_sums(n_columns: int) -> np.ndarray:
    sums = np.zeros((n_columns, 8))
    sums[:, LOW], sums[:, HIGH] = np.inf, -np.inf
    return sums


@np.errstate(all="ignore")
def _moments(keys: np.ndarray, sums: np.ndarray) -> Moments:
    shift, filled, nonzero, missing, total, squares, low, high = sums.T
    mean = total / np.maximum(filled, 1)
    squares = np.maximum(squares - total * mean, 0)
    return Moments(keys, nonzero, missing, filled, shift + mean, squares, low, high)


def merge_moments(parts: Sequence[Moments]) -> Moments:
    keys = np.unique(np.concatenate([part.keys for part in parts]))
    nonzero, missing, filled, mean, squares = np.zeros((5, len(keys)))
    low, high = np.full(len(keys), np.inf), np.full(len(keys), -np.inf)
    for part in parts:
        at = slice(None) if len(part.keys) == len(keys) else np.searchsorted(keys, part.keys)
        filled[at], mean[at], squares[at] = pool_moments(
            (filled[at], mean[at], squares[at]), (part.filled, part.mean, part.squares)
        )
        nonzero[at] += part.nonzero
        missing[at] += part.missing
        low[at], high[at] = np.minimum(low[at], part.low), np.maximum(high[at], part.high)
    return Moments(keys, nonzero, missing, filled, mean, squares, low, high)
