"""The encoder: from a user's rows to the features, targets and weights that kernels take."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from loclin.columns.keys import (
    column_of,
    is_blank_category,
    is_category,
    is_gap_category,
    is_placeholder,
    is_text,
    is_word,
)
from loclin.columns.schema import Schema
from loclin.kernels.records import Rows
from loclin.preprocessing.feature_map import FeatureMap, empty_rows
from loclin.preprocessing.labels import Label, LabelCounts
from loclin.preprocessing.later_times import LaterTimes
from loclin.preprocessing.placeholders import Placeholders
from loclin.preprocessing.target_encoder import TargetEncoder
from loclin.rows.encoded import Block
from loclin.rows.keyed import Cells, cells_of
from loclin.rows.ragged import Ragged, join_ragged, take_ragged
from loclin.rows.raw import RawBlock
from loclin.settings import Task

# A fraction of a range's width. Ordinary new rows pass its ends now and then, but not by much.
_MARGIN = 0.05
_ROUNDING = 1e-6
_SIDE_TYPES = {"exposure": np.float32, "groups": np.int64, "times": np.float64}


@dataclass(frozen=True, eq=False)
class Encoder:
    """Feature j is (cell - centers[j]) / scales[j], for the cell that keys[j] names.

    The first n_dense features are numeric columns, 0 where missing. The others are sparse and
    not centred: missing flags, categories, words, and the numeric columns of wide input. A row's
    sparse entries come in no set order. Appending keys leaves the others' numbers unchanged.
    """

    schema: Schema
    target: TargetEncoder
    keys: np.ndarray  # int64 (features,); see columns/keys.py
    centers: np.ndarray  # float64 (features,)
    scales: np.ndarray  # float64 (features,)
    limits: np.ndarray  # float64 (2, n_dense): the least and greatest encoded value
    category_names: dict[str, str]  # by key, for the commoner categories
    wide: bool  # numeric columns are held sparse
    common_scale: bool  # columns share one scale, as pixels and wide input do
    # float32 (2, n_dense): the least and greatest encoded value that was learned from, if known.
    ranges: np.ndarray | None = None
    holds_ranges: bool = False  # a value beyond its range is encoded as the nearer end
    placeholders: Placeholders | None = None
    later_times: LaterTimes | None = None

    def __post_init__(self) -> None:
        count = self.keys.size
        arrays = (self.centers, self.scales, self.limits)
        if not (
            self.keys.dtype == np.int64
            and self.keys.shape == self.centers.shape == self.scales.shape == (count,)
            and self.limits.ndim == len(self.limits) == 2
            and self.n_dense <= count
            and all(array.dtype == np.float64 and np.isfinite(array).all() for array in arrays)
            and np.all(self.scales > 0)
            and (not self.holds_ranges if self.ranges is None else self._ranges_fit(self.ranges))
            and (not self.later_times or self.later_times.fits(self.n_dense))
            and np.all(self.keys[: self.n_dense] >= self._base)
            and np.all(np.diff(self.keys[: self.n_dense]) > 0)
            and np.all((column_of(self.keys) >= self._base) | is_text(self.keys))
        ):
            raise ValueError("the encoder's arrays do not fit together")

    def _ranges_fit(self, ranges: np.ndarray) -> bool:
        is_like_limits = (ranges.dtype, ranges.shape) == (np.float32, self.limits.shape)
        return is_like_limits and bool(np.isfinite(ranges).all())

    @property
    def task(self) -> Task:
        return self.target.task

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.target.classes

    def with_target(self, **changes: Any) -> "Encoder":
        return replace(self, target=replace(self.target, **changes))

    @property
    def n_dense(self) -> int:
        return self.limits.shape[1]

    @property
    def n_sparse(self) -> int:
        return len(self.keys) - self.n_dense

    @property
    def n_scores(self) -> int:
        return len(self.classes) if len(self.classes) > 2 else 1

    @cached_property
    def feature_columns(self) -> np.ndarray:
        """For each feature, the position (from 0) of its column among the input's features."""
        columns, texts = column_of(self.keys), is_text(self.keys)
        columns[~texts] -= self._base
        if self.schema.features:
            columns[texts] = np.take(self.schema.text_columns, columns[texts])
            columns[~texts] = np.take(self.schema.number_columns, columns[~texts])
        return columns

    @cached_property
    def time_features(self) -> np.ndarray:
        """The dense features that are the times of dates."""
        return np.flatnonzero(np.isin(self.keys[: self.n_dense], self.schema.times))

    @cached_property
    def clock(self) -> int | None:
        """The one of `time_features` that orders the rows: the named date, or the only one."""
        times = self.time_features.tolist()
        return next((each for each in times if self.keys[each] == self.schema.clock), None)

    @cached_property
    def vector_features(self) -> tuple[np.ndarray, ...]:
        """The dense features of each vector."""
        keys = self.keys[: self.n_dense]
        return tuple(np.flatnonzero(np.isin(keys, numbers)) for numbers in self.schema.vectors)

    @cached_property
    def is_date_part(self) -> np.ndarray:
        """For each feature, whether it is a calendar part of a date, or a gap between two."""
        return np.isin(self.keys, self.schema.date_parts)

    @cached_property
    def feature_map(self) -> FeatureMap:
        limits = self.limits
        if self.holds_ranges and self.ranges is not None:
            limits = np.clip(self.ranges, *limits)
            if later := self.later_times:  # a later time must not be clipped before it is imputed
                limits[1, later.features] = self.limits[1, later.features]
        scaling = self.centers, self.scales, limits
        return FeatureMap(self.keys, *scaling, self.placeholders, self.later_times, self._base)

    def bounds(self) -> np.ndarray:
        """Return the training ranges, with a margin, as (2, n_dense) in the user's units."""
        assert self.ranges is not None
        ends, dense = self.ranges.astype(float), slice(self.n_dense)
        margins = _MARGIN * (ends[1] - ends[0]) + _ROUNDING * np.abs(ends)
        if len(times := self.time_features):
            # Every forecast has later dates. Only a trend that is followed can go too far.
            margins[1, times] = np.inf if self.holds_ranges else (ends[1] - ends[0])[times]
            margins[:, self.is_date_part[dense]] = np.inf
        with np.errstate(over="ignore"):
            return (ends + margins * [[-1], [1]]) * self.scales[dense] + self.centers[dense]

    @cached_property
    def column_bounds(self) -> np.ndarray:
        """The bounds by a table's numeric column, up to the last that is a dense feature."""
        bounds = np.outer([-np.inf, np.inf], np.ones(self.feature_map.width))
        bounds[:, self.keys[: self.n_dense] - self._base] = self.bounds()
        return bounds

    @cached_property
    def used_text_columns(self) -> np.ndarray:
        """The slots of the texts in which an unseen value is worth a note: not free text."""
        return np.setdiff1d(column_of(self.keys[is_category(self.keys)]), self.schema.word_columns)

    def column_name(self, column: int) -> str:
        return self.schema.features[column] if self.schema.features else str(column + self._base)

    def feature_name(self, feature: int) -> str:
        """Name a feature, as in "age", "age is missing", "sold (hour)" or "city=Oslo"."""
        key, position = self.keys[feature], int(self.feature_columns[feature])
        name, schema = self.column_name(position), self.schema
        if key >= 0:
            first = bisect.bisect_left(schema.number_columns, position)
            return schema.kind(position).number_name(name, int(key) - first)
        if is_word(key):
            return f"{name} has #{key & 0xFFFFFF:x}"
        if self.placeholders and is_placeholder(key):
            value = self.placeholders.values[self.placeholders.flags == key][0]
            shown = schema.kind(position).show(float(str(value)))
            return f"{name}={str(shown).removesuffix('.0')}"
        if not is_category(key) or is_blank_category(key):
            return f"{name} is missing"
        return f"{name}={self.category_names.get(str(key), f'#{key & 0xFFFFFF:x}')}"

    def encode(
        self, raw: RawBlock, counts: Counter[str] | None = None, cells: Cells | None = None
    ) -> Rows:
        """Encode every row, counting missing cells and unseen indices. `cells` are the block's."""
        cells, rows = cells or cells_of(raw), np.arange(len(raw))
        dense = np.empty((len(rows), self.n_dense), np.float32)
        if counts is not None and cells.categories is not None:
            n_blank = int(np.count_nonzero(is_gap_category(cells.categories)))
            counts.update(+Counter({"missing cells": n_blank}))
        sparse = self.feature_map.encode_cells(cells, rows, dense, rows, counts)
        if counts is not None and (n_gaps := self.schema.count_missing_gaps(cells.numbers)):
            counts["missing cells"] -= n_gaps
        if self.later_times:
            self.later_times.replace_in(dense)
        return Rows(dense, *sparse)

    def assemble(
        self,
        pieces: Iterable[tuple[Cells, np.ndarray]],
        order: np.ndarray,
        seen: LabelCounts | None,
        counts: Counter[str] | None = None,
    ) -> Block:
        """Encode chosen rows of several pieces as one block, whose row i is the order[i]-th."""
        pieces = iter(pieces)
        head = [*itertools.islice(pieces, 1)]
        if head and len(head[0][1]) == len(order):  # random reads cost less than random writes
            head, order = [(head[0][0], head[0][1].take(order))], np.arange(len(order))
        pieces = itertools.chain(head, pieces)
        places = np.empty(len(order), np.int64)
        places[order] = np.arange(len(order))
        dense = np.empty((len(order), self.n_dense), np.float32)
        keys, weights = np.empty(len(order)), np.ones(len(order))
        side: dict[str, np.ndarray] = {}
        entries: list[Ragged] = [empty_rows(dense, 0, 0)[1:]]
        for cells, rows in pieces:
            filled, places = places[: len(rows)], places[len(rows) :]
            entries.append(self.feature_map.encode_cells(cells, rows, dense, filled, counts))
            assert cells.target is not None
            keys[filled] = cells.target.take(rows)
            if cells.weights is not None:
                weights[filled] = cells.weights.take(rows)
            for name, dtype in _SIDE_TYPES.items():
                if (column := getattr(cells, name)) is not None:
                    if name not in side:
                        side[name] = np.zeros(len(order), dtype)
                    side[name][filled] = column.take(rows)
        encoded = empty_rows(dense, len(order), 0)
        if self.n_sparse:
            encoded = Rows(dense, *take_ragged(join_ragged(entries), order))
        return Block(encoded, *self.target.encode(keys, weights, seen), **side)

    @property
    def _base(self) -> int:
        return self.schema.index_base or 0
