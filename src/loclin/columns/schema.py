"""The columns that a model was trained on."""

import itertools
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from loclin.columns.base import Column
from loclin.columns.calendar import DAY
from loclin.columns.category import CategoryColumn
from loclin.columns.cells import Spelling
from loclin.columns.date import DateColumn
from loclin.columns.kinds import KINDS, AnyColumn
from loclin.columns.number import NUMBER
from loclin.columns.ranges import RangeName
from loclin.columns.roles import EXPOSURE, ROLES
from loclin.columns.text import TextColumn
from loclin.columns.zones import UTC_SO_FAR

_NEAREST_DATES = 3  # so up to four dates give every gap, and more add only so many each


@dataclass(frozen=True)
class Schema:
    """The columns of the training input. A model reads all later input through it.

    A parsed row is the numbers of all its feature columns, in order, and then their texts.
    """

    features: tuple[str, ...] = ()  # in the input's order; empty for sparse input
    columns: tuple[AnyColumn, ...] = ()  # one for each feature
    named: bool = False  # otherwise the names are only positions: "1", "2", ...
    target: str | None = None
    index_base: int | None = None  # of a LIBSVM file
    header: tuple[str, ...] = ()  # every column's name, to match input that has no header
    target_kind: str = NUMBER.kind
    decimal: str | None = None  # these two settle later input that could be read either way
    date_order: str | None = None
    missing: tuple[str, ...] = ()  # the user's own markers
    target_unit: str | None = None  # as in "3904 USD"
    na_is_label: bool = False  # as for North America
    target_range: RangeName | None = None
    side: dict[str, str] = field(default_factory=dict, hash=False)  # by role, a column's name
    time: str | None = None  # the feature that the user says orders the rows

    def __post_init__(self) -> None:
        if len(self.columns) != len(self.features) or self.target_kind not in KINDS:
            raise ValueError("each feature must have a column, and the target a known kind")
        if self.header and not set(self.features) <= set(self.header):
            raise ValueError("each feature must be one of the columns")
        if self.side.keys() - ROLES or not {*self.side.values()} <= {*self.header}:
            raise ValueError("each side column must have a known role, and be one of the columns")
        if self.time not in (None, *self.features):
            raise ValueError("the time must be one of the features")
        if later := [column for column in self.columns if column.since]:
            dates = {name for at, name in enumerate(self.features) if self.columns[at].calendar}
            if not all(column.calendar and dates.issuperset(column.since) for column in later):
                raise ValueError("a gap must lie between two dates")
        if self.index_base not in (None, 0, 1):
            raise ValueError("indices must start at 0 or 1")

    @cached_property
    def spelling(self) -> Spelling:
        return Spelling(self.decimal, self.date_order, self.missing)

    @property
    def exposure(self) -> str | None:
        return self.side.get(EXPOSURE.name)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The columns that a prediction needs, in the input's order."""
        extra = {name for role, name in self.side.items() if ROLES[role].is_input}
        needed = {*extra, *self.features}
        return tuple(name for name in self.header if name in needed) if extra else self.features

    def fits_with_side(self, width: int | None) -> bool:
        """Tell whether so many columns are the features and every side column of training."""
        return bool(self.side) and width == len({*self.features, *self.side.values()})

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(column.kind for column in self.columns)

    def kind(self, position: int) -> Column:
        """Return a feature's column. Every index of sparse input is a number."""
        return self.columns[position] if self.columns else NUMBER

    def is_all_numbers(self, width: int) -> bool:
        """Tell whether there are so many columns, each of which gives one number."""
        return len(self.columns) == len(self.number_columns) == width and not self.texts

    @cached_property
    def number_columns(self) -> list[int]:
        """For each of a row's numbers, the position of the column that it comes from."""
        return [at for at, column in enumerate(self.columns) for _ in range(column.n_numbers)]

    @cached_property
    def row_cells(self) -> int:
        """The cells of a row, counting each of a vector's numbers."""
        return sum(column.input_width for column in self.columns)

    @cached_property
    def text_columns(self) -> list[int]:
        """For each of a row's texts, the position of the column that it comes from."""
        return [at for at, column in enumerate(self.columns) for _ in column.texts]

    @cached_property
    def texts(self) -> tuple[CategoryColumn, ...]:
        """For each of a row's texts, the record that gives its keys."""
        return tuple(text for column in self.columns for text in column.texts)

    @cached_property
    def free_texts(self) -> dict[int, TextColumn]:
        """The texts that are also split into words, by their slot among a row's texts."""
        return {slot: text for slot, text in enumerate(self.texts) if isinstance(text, TextColumn)}

    @cached_property
    def word_columns(self) -> tuple[int, ...]:
        return tuple(self.free_texts)

    @cached_property
    def vectors(self) -> list[range]:
        """For each vector, which of a row's numbers are its own."""
        firsts = itertools.accumulate((column.n_numbers for column in self.columns), initial=0)
        pairs = zip(self.columns, firsts, strict=False)
        return [range(first, first + each.n_numbers) for each, first in pairs if each.is_vector]

    @cached_property
    def times(self) -> np.ndarray:
        """Which of a row's numbers are times that calendar parts follow."""
        dates = [at for at, column in enumerate(self.columns) if column.calendar]
        return np.searchsorted(self.number_columns if dates else [], dates)

    @cached_property
    def unsettled_times(self) -> list[int]:
        """Those of `times` that have been in UTC so far. The number after each is its hour."""
        dates = {at: self.kind(self.number_columns[at]) for at in self.times.tolist()}
        return [at for at, date in dates.items() if getattr(date, "zone", None) == UTC_SO_FAR]

    @cached_property
    def clock(self) -> int | None:
        """Which of a row's numbers orders the rows: that of `time`, or of the only date."""
        if self.time is None:
            return int(self.times[0]) if len(self.times) == 1 else None
        position = self.features.index(self.time)
        return self.number_columns.index(position) if self.columns[position].n_numbers else None

    @cached_property
    def date_parts(self) -> np.ndarray:
        """Which of a row's numbers are derived from times: calendar parts and gaps."""
        ends = ((at, at + self.kind(self.number_columns[at]).n_numbers) for at in self.times)
        return np.array([part for at, end in ends for part in range(at + 1, end)], np.int64)

    @cached_property
    def gaps(self) -> list[tuple[int, int, int]]:
        """For each gap between dates, three of a row's numbers: its own, its end and its start."""
        times = {self.features[self.number_columns[at]]: at for at in self.times.tolist()}
        return [
            (place, at, times[other])
            for at in times.values()
            for column in [self.kind(self.number_columns[at])]
            for place, other in enumerate(column.since, at + 1 + len(column.calendar))
        ]

    def fill_gaps(self, numbers: np.ndarray) -> None:
        """Write the days between dates into the numbers of one row, or of each of a block's."""
        columns = numbers.T
        for place, end, start in self.gaps:
            columns[place] = (columns[end] - columns[start]) / DAY

    def count_missing_gaps(self, numbers: np.ndarray) -> int:
        """Count the NaNs among a block's numbers that are no missing cells."""
        return sum(int(np.isnan(numbers[:, place]).sum()) for place, _, _ in self.gaps)

    def with_gaps(self) -> "Schema":
        """Give each date its gaps to the few dates before it, and all of them one to `time`."""
        columns, earlier = list(self.columns), list[str]()
        for at, (name, column) in enumerate(zip(self.features, self.columns, strict=True)):
            if isinstance(column, DateColumn) and column.calendar:
                near = earlier[-_NEAREST_DATES:]
                since = (each for each in earlier if each in near or self.time in (each, name))
                columns[at] = replace(column, since=tuple(since))
                earlier.append(name)
        return replace(self, columns=tuple(columns)) if earlier else self
