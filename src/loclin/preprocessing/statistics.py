"""What one read learns about the columns. Statistics of parts merge into those of the whole."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loclin.columns.arrow import from_numbers, to_mask
from loclin.columns.keys import read_only
from loclin.errors import DataError, hint
from loclin.kernels.encode.features import (
    FILLED,
    HIGH,
    LOW,
    MISSING,
    NONZERO,
    SHIFT,
    add_dense_sums,
    add_sparse_sums,
)
from loclin.preprocessing import labels
from loclin.preprocessing.labels import LabelCounts
from loclin.preprocessing.vocabulary import CategoryCounts, count_categories, merge_vocabularies
from loclin.rows.keyed import Cells, cells_of, infinity_error
from loclin.rows.raw import RawBlock
from loclin.rows.select import take_rows
from loclin.settings import Task

_TAIL = 64
_DIRECT_COLUMNS = 2**16


class Moments(NamedTuple):
    """One entry a numeric column. The last four describe its filled cells."""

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

    @np.errstate(all="ignore")
    def with_zeros(self, n_rows: int) -> "Moments":
        """The moments when cells that are neither filled nor missing count as zeros."""
        filled = n_rows - self.missing
        zeros, share = filled - self.filled, self.filled / np.maximum(filled, 1)
        return self._replace(
            filled=filled,
            mean=self.mean * share,
            squares=self.squares + np.where(zeros > 0, self.mean**2 * share * zeros, 0),
            low=np.where(zeros > 0, np.minimum(self.low, 0), self.low),
            high=np.where(zeros > 0, np.maximum(self.high, 0), self.high),
        )


@dataclass(frozen=True)
class Statistics:
    n_rows: int
    columns: Moments
    vocabulary: CategoryCounts
    target: Moments
    target_tails: np.ndarray  # its least and greatest values
    weight: float = 0
    weighted_target: float = 0  # its sum, where rows have weights
    n_skipped: int = 0  # rows without a target
    n_weightless: int = 0
    n_missing: int = 0  # cells
    labels: LabelCounts | None = None  # None when there are too many for classes
    label_limit: int = 0

    @property
    def counts(self) -> Counter[str]:
        return +Counter({"rows without a target": self.n_skipped, "missing cells": self.n_missing})

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        return 64 * len(self.columns.keys) + 16 * len(self.vocabulary.keys)


def summarize(raw: RawBlock, task: Task | None) -> tuple[Cells, Statistics]:
    """The cells of the rows that have a target and a weight, and their statistics."""
    if raw.target is None:
        raise DataError("Training needs a target, but y is missing.")
    is_text = not isinstance(raw.target, np.ndarray)
    keys = labels.label_keys(raw.target)
    if is_text and task == "regression":
        raise DataError("Regression needs a numeric target, but the target holds text.")
    if np.isinf(keys).any():
        raise DataError("The target contains infinity.")
    check_weights(raw.weights)
    n_skipped = int(np.isnan(keys).sum())
    if raw.weights is not None:  # a row of no weight counts for nothing
        keys[raw.weights == 0] = np.nan
    limit = labels.label_limit(task, is_text)
    counts = labels.count_labels(raw.target, keys, raw.weights, limit) if limit else None
    cells = cells_of(raw, keys)
    rows = np.flatnonzero(keys == keys)
    texts = raw.texts
    if len(rows) < len(raw):
        cells, keys = take_rows(cells, rows), keys[rows]
        texts = tuple(text.take(from_numbers(rows)) for text in texts)
    columns = column_moments(cells)
    statistics = Statistics(
        n_rows=len(rows),
        n_skipped=n_skipped,
        n_weightless=len(raw) - len(rows) - n_skipped,
        n_missing=int(columns.missing.sum()) + sum(text.null_count for text in texts),
        weight=len(rows) if cells.weights is None else float(cells.weights.sum(dtype=np.float64)),
        weighted_target=0 if cells.weights is None else float(np.sum(cells.weights * keys)),
        columns=columns,
        vocabulary=count_categories(texts, raw.ignores_case, cells.words and cells.words.columns),
        target=dense_moments(keys[:, None]),
        target_tails=tails_of(keys[:0] if is_text or task == "classification" else keys),
        labels=_checked(counts, limit),
        label_limit=limit,
    )
    return cells, statistics


def tails_of(values: np.ndarray) -> np.ndarray:
    values = np.sort(values)
    return values if len(values) <= 2 * _TAIL else np.append(values[:_TAIL], values[-_TAIL:])


def count_usable(raw: RawBlock) -> int:
    """The rows that `summarize` keeps."""
    target = raw.target
    if target is None:
        return 0
    usable = target == target if isinstance(target, np.ndarray) else to_mask(target.is_valid())
    return int(np.count_nonzero(usable if raw.weights is None else usable & (raw.weights != 0)))


def column_moments(cells: Cells) -> Moments:
    columns = _sparse_moments(*cells.sparse[1:]) if cells.sparse else dense_moments(cells.numbers)
    if np.any(columns.low == -np.inf) or np.any(columns.high == np.inf):
        raise infinity_error(cells)
    return columns


def merge(parts: Sequence[Statistics]) -> Statistics:
    if len(parts) == 1:
        return parts[0]
    limit, counts = parts[0].label_limit, parts[0].labels
    for part in parts[1:]:
        counts = counts and part.labels and labels.merge_labels(counts, part.labels)
    return Statistics(
        n_rows=sum(part.n_rows for part in parts),
        n_skipped=sum(part.n_skipped for part in parts),
        n_weightless=sum(part.n_weightless for part in parts),
        n_missing=sum(part.n_missing for part in parts),
        weight=sum(part.weight for part in parts),
        weighted_target=sum(part.weighted_target for part in parts),
        columns=_merge_moments([part.columns for part in parts]),
        vocabulary=merge_vocabularies([part.vocabulary for part in parts]),
        target=_merge_moments([part.target for part in parts]),
        target_tails=tails_of(np.concatenate([part.target_tails for part in parts])),
        labels=_checked(counts, limit),
        label_limit=limit,
    )


class StatisticsMerger:
    """Merges statistics as they come, but seldom enough that large tables cost linear time."""

    def __init__(self) -> None:
        self._parts: list[Statistics] = []
        self.size = 0

    def add(self, part: Statistics) -> None:
        self._parts.append(part)
        self.size += part.size
        if len(self._parts) > 16 or self.size > 2 * self._parts[0].size + 10**6:
            self._parts = [merge(self._parts)]
            self.size = self._parts[0].size

    def total(self) -> Statistics | None:
        return merge(self._parts) if self._parts else None


def check_weights(weights: np.ndarray | None) -> None:
    if weights is not None and not np.all((weights >= 0) & (weights < 1e30)):
        raise DataError("Sample weights must be finite, below 1e30 and not negative.")


def _checked(counts: LabelCounts | None, limit: int) -> LabelCounts | None:
    if counts is not None and len(counts.keys) <= limit:
        return counts
    if limit == labels.MAX_CLASSES:
        raise DataError(
            f"The target has more than {limit:,} distinct labels, the limit for classes. "
            + hint("Is it the right column (--target), or is this regression")
            + hint(" (--task)?", "?")
        )
    return None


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
        add_dense_sums(read_only(numbers[:whole]).reshape(-1, fold * width), folded)
        add_dense_sums(read_only(numbers[whole:]).reshape(1, -1), folded)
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
    add_sparse_sums(read_only(columns), read_only(values), sums)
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


@np.errstate(all="ignore")
def _merge_moments(parts: Sequence[Moments]) -> Moments:
    keys = np.unique(np.concatenate([part.keys for part in parts]))
    nonzero, missing, filled, mean, squares = np.zeros((5, len(keys)))
    low, high = np.full(len(keys), np.inf), np.full(len(keys), -np.inf)
    for part in parts:
        at = slice(None) if len(part.keys) == len(keys) else np.searchsorted(keys, part.keys)
        share = part.filled / np.maximum(filled[at] + part.filled, 1)
        gap = part.mean - mean[at]
        squares[at] += part.squares + gap * (gap * share * filled[at])
        mean[at] += gap * share
        filled[at] += part.filled
        nonzero[at] += part.nonzero
        missing[at] += part.missing
        low[at], high[at] = np.minimum(low[at], part.low), np.maximum(high[at], part.high)
    return Moments(keys, nonzero, missing, filled, mean, squares, low, high)
