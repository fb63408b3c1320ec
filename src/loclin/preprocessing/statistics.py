"""What one read learns about the columns. Statistics of parts merge into those of the whole."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from loclin.columns.arrow import spelled_out, to_mask
from loclin.columns.keys import is_gap_category
from loclin.columns.offsets import is_off_utc
from loclin.errors import DataError, hint
from loclin.preprocessing import labels
from loclin.preprocessing.labels import LabelCounts
from loclin.preprocessing.moments import Moments, column_moments, dense_moments, merge_moments
from loclin.preprocessing.vocabulary import (
    CategoryCounts,
    coded_texts,
    count_categories,
    merge_vocabularies,
)
from loclin.rows.keyed import Cells, cells_of
from loclin.rows.raw import RawBlock
from loclin.rows.select import take_rows
from loclin.settings import Task

_TAIL = 64
_TOTALS = "n_rows", "n_skipped", "n_weightless", "n_missing", "weight", "weighted_target"


@dataclass(frozen=True)
class Statistics:
    n_rows: int
    columns: Moments
    vocabulary: CategoryCounts
    target: Moments
    target_tails: np.ndarray  # the least and the greatest targets
    weight: float = 0
    weighted_target: float = 0  # the weighted sum of the targets, if rows have weights
    n_skipped: int = 0  # rows without a target
    n_weightless: int = 0
    n_missing: int = 0  # cells
    labels: LabelCounts | None = None  # None when there are too many for classes
    label_limit: int = 0
    with_offsets: frozenset[int] = frozenset()  # the schema's unsettled times that left UTC

    @property
    def counts(self) -> Counter[str]:
        return +Counter({"rows without a target": self.n_skipped, "missing cells": self.n_missing})

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        return 64 * len(self.columns.keys) + 16 * len(self.vocabulary.keys)


def summarize(raw: RawBlock, task: Task | None) -> tuple[Cells, Statistics]:
    """Return the cells of the rows that have a target and a weight, and their statistics."""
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
    texts = coded_texts(raw.texts, raw.schema)
    cells = cells_of(raw, keys, [text.keys.take(text.places) for text in texts])
    rows = np.flatnonzero(keys == keys)
    if len(rows) < len(raw):
        cells, keys = take_rows((cells, keys), rows)
        texts = [text._replace(places=text.places[rows]) for text in texts]
    columns = column_moments(cells)
    vocabulary = count_categories(texts, cells.words and cells.words.columns)
    n_blank = vocabulary.rows[is_gap_category(vocabulary.keys)].sum()
    statistics = Statistics(
        n_rows=len(rows),
        n_skipped=n_skipped,
        n_weightless=len(raw) - len(rows) - n_skipped,
        n_missing=int(columns.missing.sum() + n_blank)
        - raw.schema.count_missing_gaps(cells.numbers),
        weight=len(rows) if cells.weights is None else float(cells.weights.sum(dtype=np.float64)),
        weighted_target=0 if cells.weights is None else float(np.sum(cells.weights * keys)),
        columns=columns,
        vocabulary=vocabulary,
        target=dense_moments(keys[:, None]),
        target_tails=tails_of(keys[:0] if is_text or task == "classification" else keys),
        labels=_checked(counts, limit),
        label_limit=limit,
        with_offsets=frozenset(
            at for at in raw.schema.unsettled_times if is_off_utc(*raw.numbers.T[at : at + 2]).any()
        ),
    )
    return cells, statistics


def tails_of(values: np.ndarray) -> np.ndarray:
    values = np.sort(values)
    return values if len(values) <= 2 * _TAIL else np.append(values[:_TAIL], values[-_TAIL:])


def count_usable(raw: RawBlock) -> int:
    """Count the rows that `summarize` keeps."""
    if (target := raw.target) is None:
        return 0
    if isinstance(target, np.ndarray):
        usable = target == target
    elif target.null_count or getattr(target, "dictionary", target).null_count:
        usable = to_mask(spelled_out(target).is_valid())
    else:
        usable = np.ones(len(target), bool)
    return int(np.count_nonzero(usable if raw.weights is None else usable & (raw.weights != 0)))


def merge(parts: Sequence[Statistics]) -> Statistics:
    if len(parts) == 1:
        return parts[0]
    limit, counts = parts[0].label_limit, parts[0].labels
    for part in parts[1:]:
        counts = counts and part.labels and labels.merge_labels(counts, part.labels)
    return Statistics(
        **{name: sum(getattr(part, name) for part in parts) for name in _TOTALS},
        columns=merge_moments([part.columns for part in parts]),
        vocabulary=merge_vocabularies([part.vocabulary for part in parts]),
        target=merge_moments([part.target for part in parts]),
        target_tails=tails_of(np.concatenate([part.target_tails for part in parts])),
        labels=_checked(counts, limit),
        label_limit=limit,
        with_offsets=frozenset().union(*(part.with_offsets for part in parts)),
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
            + "Is it the right column"
            + hint(" (--target)", "")
            + ", or is this regression"
            + hint(" (--task)?", "?")
        )
    return None
