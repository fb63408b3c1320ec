"""Dates and times in their common spellings, as seconds since 1970 in UTC."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import from_numbers, to_floats, to_mask
from loclin.columns.base import Column
from loclin.columns.calendar import DAY, FARTHEST, HOUR, PARTS, with_parts
from loclin.columns.cells import (
    Spelling,
    filled_cells,
    is_timestamp,
    nearly_all,
    refuse,
    to_seconds,
    without_markers,
)
from loclin.errors import hint

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

_SAMPLED = 200
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r"\s?(?P<half>[ap]m)? ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ](?:[01]\d|2[0-3]):\d\d(?::\d\d)?)?")
_EPOCH = datetime(1970, 1, 1)
_TWO_DIGITS = re.compile(r"\d\d")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_EITHER_ORDER, *_ONE_ORDER = (
    re.compile(_WEEKDAY + form + _TIME, re.IGNORECASE)
    for form in (
        rf"(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/]{_YEAR}",
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"{_DAY}\.?[- /]?(?P<month>[a-z]{{3,9}})[.,]?[- /]?{_YEAR}",
        rf"(?P<month>[a-z]{{3,9}})\.?[- ]{_DAY},?[- ]{_YEAR}",
    )
)


@dataclass(frozen=True)
class DateColumn(Column):
    """A cell gives its time, and then the named calendar parts."""

    kind: Literal["date"] = "date"
    parts: tuple[str, ...] = tuple(part.name for part in PARTS)

    heading, example, is_time, input_type = "Dates", "2030-01-31", True, np.float64

    def __post_init__(self) -> None:
        calendar = tuple(part for part in PARTS if part.name in self.parts)
        if len(calendar) != len(self.parts):
            raise ValueError("a date's parts must be known, and distinct")
        vars(self).update(calendar=calendar, n_numbers=1 + len(calendar))

    @classmethod
    def infer_from_type(cls, cells: pa.Array) -> Self | None:
        return cls() if is_timestamp(cells.type) else None

    @classmethod
    def infer_from_strings(cls, distinct: pa.Array, counts: np.ndarray) -> Self | None:
        are_dates = np.array([is_date(text) for text in distinct[:_SAMPLED].to_pylist()])
        return cls() if nearly_all(are_dates, counts) else None

    @staticmethod
    def settle(columns: list[pa.Array], spelling: Spelling) -> Spelling:
        texts = (text for cells in columns for text in _ambiguous_texts(cells))
        return replace(spelling, date_order=spelling.date_order or order_shown(texts))

    @staticmethod
    def is_ambiguous(cells: pa.Array, spelling: Spelling) -> bool:
        return spelling.date_order is None and any(map(needs_order, _ambiguous_texts(cells)))

    def parse(self, cells: pa.Array, spelling: Spelling) -> list[Any]:
        times = without_markers(_to_times(cells, spelling), _missing_times(spelling))
        return with_parts(times, self.calendar)

    def parse_one(self, value: Any, spelling: Spelling) -> list[Any]:
        if not spelling.missing and abs(time := _plain_time(value, spelling.date_order)) < FARTHEST:
            hours, numbers = int(time // HOUR), [time]
            for part in self.calendar:  # quicker than a comprehension over so few
                numbers.append(part.of(hours))
            return numbers
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return [math.nan] + [0] * len(self.calendar)
        return super().parse_one(value, spelling)

    def number_nodes(self, g: Graph, cells: Value, spelling: Spelling) -> Value:
        times = cells.without(_missing_times(spelling)).unsqueeze(2)
        is_known = g.Abs(times) < np.float64(FARTHEST)
        exact = g.Where(is_known, times, np.float64(0)) / np.float64(HOUR)
        hours = exact.cast(np.int64)
        hours = hours - (hours.cast(np.float64) > exact).cast(np.int64)  # a cast rounds toward 0
        parts = (g.Where(is_known, part.of(hours), 0).cast(np.float64) for part in self.calendar)
        return g.Flatten(g.join([times, *parts], axis=2))

    def number_name(self, name: str, number: int) -> str:
        return f"{name} ({self.calendar[number - 1].name})" if number else name

    def show(self, number: float, scale: float = 0) -> str:
        unit = DAY if scale > 10 * DAY else 1
        return str(np.datetime64(round(number / unit) * unit, "s")).removesuffix("T00:00:00")


def _missing_times(spelling: Spelling) -> list[float]:
    """Return the times of the user's missing markers that are dates."""
    times = (parse_date(word, spelling.date_order or "dmy") for word in spelling.missing)
    return [time for time in times if time == time]


def _plain_time(value: Any, order: str | None) -> float:
    """Return the seconds of an unambiguous value, without Arrow's overhead, or else NaN."""
    if type(value) is str and _ISO.fullmatch(value):
        with contextlib.suppress(ValueError):
            return (datetime.fromisoformat(value) - _EPOCH).total_seconds()
    if type(value) is str and len(value) < 100 and (order or not needs_order(value)):
        return parse_date(value, order or "dmy")
    if isinstance(value, datetime) and value == value:  # pandas' NaT is a datetime too
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()
    if type(value) is date:
        return datetime(value.year, value.month, value.day, tzinfo=UTC).timestamp()
    return math.nan


def _ambiguous_texts(cells: pa.Array) -> list[str]:
    """Return the distinct texts that do not start with a year, so may have either order."""
    if not pa.types.is_string(cells.type):
        return []
    ambiguous = cells.filter(pc.invert(pc.match_substring_regex(cells, r"^\d{4}")))
    return [text.strip() for text in ambiguous.unique().to_pylist()]


def _to_times(cells: pa.Array, spelling: Spelling) -> np.ndarray:
    """Parse to seconds since 1970, with NaN where missing. A time without a zone is in UTC."""
    if pa.types.is_temporal(cells.type):
        return to_seconds(cells)
    cells = filled_cells(cells.cast(pa.string()), spelling)
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:32].cast(pa.timestamp("us", zone))  # fail early
            return to_seconds(cells.cast(pa.timestamp("us", zone)))
    encoded = cells.dictionary_encode()
    texts = encoded.dictionary.to_pylist()

    def spread(values: list) -> np.ndarray:
        return to_floats(from_numbers(np.array(values, dtype=float)).take(encoded.indices))

    order = spelling.date_order or order_shown(texts)
    if order is None:
        advice = hint(
            "; say which with --date-order dmy or mdy",
            '; say which with date_order="dmy" or "mdy"',
            "; convert the column to dates",
        )
        ambiguous = spread([needs_order(text) and is_date(text) for text in texts]) == 1
        refuse(ambiguous, cells, "{} may have the day or the month first", advice)
    seconds = spread([parse_date(text, order or "dmy") for text in texts])
    advice = "; mend it, or see " + hint("--date-order, ", in_memory="")
    advice += hint("--missing and --categorical")
    refuse(np.isnan(seconds) & to_mask(cells.is_valid()), cells, "{} is not a date", advice)
    return seconds


def parse_date(text: str, order: str) -> float:
    """Return seconds since 1970, or NaN. `order`, "dmy" or "mdy", says how to read 01/02/2024."""
    either = _EITHER_ORDER.fullmatch(text)
    match = either or next(filter(None, (form.fullmatch(text) for form in _ONE_ORDER)), None)
    if match is None:
        return math.nan
    day, month = match["day"], match["month"]
    if either and order == "mdy":
        day, month = month, day
    year, hour = int(match["year"]), int(match["hour"] or 0)
    if len(match["year"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX has it
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    try:
        month = _MONTHS.get(month.lower()) or int(month)
        moment = datetime(year, month, int(day), hour, int(match["minute"] or 0), tzinfo=UTC)
    except ValueError:
        return math.nan
    offset = 3600 * int(match["hours"] or 0) + 60 * int(match["minutes"] or 0)
    seconds = float((match["second"] or "0").replace(",", "."))
    return moment.timestamp() + seconds + (offset if match["sign"] == "-" else -offset)


def is_date(text: str) -> bool:
    if not _TWO_DIGITS.search(text):  # as any year has
        return False
    return not (math.isnan(parse_date(text, "dmy")) and math.isnan(parse_date(text, "mdy")))


def order_shown(texts: Iterable[str]) -> str | None:
    """Return the order that the first date with a day above 12 proves."""
    for match in filter(None, map(_EITHER_ORDER.fullmatch, texts)):
        first, second = int(match["day"]), int(match["month"])
        if min(first, second) <= 12 < max(first, second) <= 31:
            return "dmy" if first > 12 else "mdy"
    return None


def needs_order(text: str) -> bool:
    match = _EITHER_ORDER.fullmatch(text)
    return match is not None and int(match["day"]) != int(match["month"])
