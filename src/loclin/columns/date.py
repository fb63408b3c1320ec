"""Dates and times, as seconds since 1970 in UTC, with the calendar parts of their wall clock."""

from __future__ import annotations

import contextlib
import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import from_numbers, spelled_out, to_floats
from loclin.columns.base import Column
from loclin.columns.calendar import DAY, FARTHEST, HOUR, PARTS, parts_of
from loclin.columns.cells import (
    BadCell,
    Spelling,
    filled_cells,
    is_timestamp,
    nearly_all,
    refuse,
    tally,
    to_seconds,
)
from loclin.columns.date_text import (
    NO_DATE,
    POSIX_LAST_YEAR,
    ZERO_DATE,
    Reading,
    is_date,
    last_year_for,
    needs_order,
    order_shown,
    read_date,
    read_formatted,
    read_moment,
    seconds_of,
)
from loclin.columns.number import to_numbers
from loclin.columns.zones import UTC, UTC_SO_FAR, fixed_offset, offset_name, zone_named
from loclin.errors import DataError, hint
from loclin.settings import EPOCH_UNITS, check_date_format

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

_SAMPLED, _SAMPLED_FOR_YEARS = 200, 4000
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ](?:[01]\d|2[0-3]):\d\d(?::\d\d)?)?")
_ISO_OFFSET = re.compile(r"[+-][\d:]+$")
_TWO_NUMBERS = re.compile(r"(\d{4})-(\d\d)")
_YEAR, _YEAR_10000 = 365.2425 * DAY, 253_402_300_800
_NOT_A_DATE = hint("; mend it, or see --date, --date-order, ", "; mend it, or see dates=, ")
_NOT_A_DATE += hint("--missing and --categorical")

# The fields of a column's readings. The last marks the times that are said to be in UTC.
Readings = tuple[np.ndarray, Any, Any]


@dataclass(frozen=True)
class DateColumn(Column):
    """A cell gives its time, then the named calendar parts, then its gaps to other dates.

    The zone says whose clock the parts are read from:

    - With None, training showed no zone, and each time is taken as it is written.
    - With a name, every time is put on that zone's clock.
    - With an offset, each time keeps its own. One in UTC or with no zone gets this one.
    - With `UTC_SO_FAR` it does too, until the rows that are learned settle it: see offsets.py.
    """

    kind: Literal["date"] = "date"
    parts: tuple[str, ...] = tuple(part.name for part in PARTS)
    since: tuple[str, ...] = ()  # the other dates' names. The schema fills in the gaps
    zone: str | None = None
    format: str | None = None  # the user's: for `strptime`, or the unit of epoch numbers
    last_year: int = POSIX_LAST_YEAR  # of those that two digits stand for
    has_short_years: bool = False

    heading, is_time, input_type = "Dates", True, np.float64
    keeps_offsets = False

    def __post_init__(self) -> None:
        calendar = tuple(part for part in PARTS if part.name in self.parts)
        if len(calendar) != len(self.parts):
            raise ValueError("a date's parts must be known, and distinct")
        if not 100 <= self.last_year < 10_000:
            raise ValueError("a date's last year must have three or four digits")
        moment = datetime(2030, 1, 31)
        example: Any = "2030-01-31"
        if self.format is not None:
            check_date_format(self.format)
            unit = EPOCH_UNITS.get(self.format)
            example = round(seconds_of(moment) * unit) if unit else _formatted(moment, self.format)
        zone_named(self.zone or UTC)  # an unknown one is refused now
        keeps_offsets = fixed_offset(self.zone or "") is not None
        vars(self).update(
            keeps_offsets=keeps_offsets,
            calendar=calendar,
            n_numbers=1 + len(calendar) + len(self.since),
            input_width=1 + (keeps_offsets and self.zone != UTC_SO_FAR),
            example=example,
        )

    @classmethod
    def infer_from_type(cls, cells: pa.Array) -> Self | None:
        return cls().suited_to(cells, Spelling()) if is_timestamp(cells.type) else None

    @classmethod
    def infer_from_strings(cls, distinct: pa.Array, counts: np.ndarray) -> Self | None:
        texts = distinct[:_SAMPLED].to_pylist()
        are_dates = np.array([is_date(text) or bool(ZERO_DATE.fullmatch(text)) for text in texts])
        if not nearly_all(are_dates, counts) or _are_codes(distinct):
            return None
        return cls()._suited_to_texts(distinct)

    def suited_to(self, cells: pa.Array, spelling: Spelling) -> Self:
        """Take the zone and the century from the training cells."""
        if pa.types.is_string((cells := spelled_out(cells)).type):
            return self._suited_to_texts(tally(cells, spelling)[0])
        if not is_timestamp(cells.type):
            return replace(self, zone=UTC) if self.format in EPOCH_UNITS else self._of_digits(cells)
        if zone := getattr(cells.type, "tz", None):
            try:
                zone = UTC if zone_named(zone).is_utc else zone
            except ValueError as error:
                raise DataError(f"A column of dates cannot be read: {error}.") from None
        return replace(self, zone=zone, last_year=last_year_for(_years(to_seconds(cells)), True))

    def _of_digits(self, cells: pa.Array) -> Self:
        with contextlib.suppress(pa.ArrowException):  # parsing will word the error
            return self._suited_to_texts(_as_texts(cells).drop_null().unique())
        return self

    def _suited_to_texts(self, distinct: pa.Array) -> Self:
        if self.format in EPOCH_UNITS:
            return replace(self, zone=UTC)

        def sampled(count: int, last_year: int) -> list[Reading]:
            column = replace(self, last_year=last_year)
            texts = distinct[:: len(distinct) // count + 1].to_pylist()
            found = (column._read(text, order_shown([text]) or "dmy") for text in texts)
            return [reading for reading in found if reading is not NO_DATE]

        readings = sampled(_SAMPLED, POSIX_LAST_YEAR)
        walls = [reading.wall for reading in readings]
        are_short = walls != [reading.wall for reading in sampled(_SAMPLED, POSIX_LAST_YEAR + 400)]
        if are_short:
            walls = [reading.wall for reading in sampled(_SAMPLED_FOR_YEARS, POSIX_LAST_YEAR)]
        last_year = last_year_for(_years(np.array(walls or [0.0])), not are_short)
        zone = _zone_shown(readings)
        return replace(self, zone=zone, last_year=last_year, has_short_years=are_short)

    @staticmethod
    def settle(columns: list[pa.Array], spelling: Spelling) -> Spelling:
        texts = (text for cells in columns for text in _ambiguous_texts(cells))
        return replace(spelling, date_order=spelling.date_order or order_shown(texts))

    @staticmethod
    def is_ambiguous(cells: pa.Array, spelling: Spelling) -> bool:
        return spelling.date_order is None and any(map(needs_order, _ambiguous_texts(cells)))

    def parse(self, cells: pa.Array, spelling: Spelling) -> list[Any]:
        wall, offset, is_utc = self._readings(spelled_out(cells), spelling)
        times = wall
        if self.zone is not None:
            zone = zone_named(self.zone)
            times = wall - np.where(np.isnan(offset), zone.offset_of(wall), offset)
            wall = np.where(is_utc | (not self.keeps_offsets), times + zone.offset_at(times), wall)
        if markers := self._markers(spelling):
            times, wall = np.where(np.isin(wall, markers), np.nan, [times, wall])
        return [times, *parts_of(wall, self.calendar), *[times * np.nan] * len(self.since)]

    def parse_one(self, value: Any, spelling: Spelling) -> list[Any]:
        if not spelling.missing and (reading := self._read_plain(value, spelling.date_order)):
            time, wall = self._placed(reading)
            hours, numbers = int(wall // HOUR), [time]
            for part in self.calendar:  # quicker than a comprehension over so few
                numbers.append(part.of(hours))
            return numbers + [math.nan] * len(self.since)
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return [math.nan] + [0] * len(self.calendar) + [math.nan] * len(self.since)
        return super().parse_one(value, spelling)

    def number_nodes(self, g: Graph, cells: Value, spelling: Spelling) -> Value:
        """Give the times and their parts. The gaps are added once all dates have been read."""
        zone, step = zone_named(self.zone or UTC), [self.input_width]
        times = g.Slice(cells, [0], [2**31], [1], step)
        offsets = zone.offset_nodes(g, times)
        if self.input_width == 2:
            own = g.Slice(cells, [1], [2**31], [1], step)
            offsets = g.Where(g.IsNaN(own), offsets, own)
        wall = (times + offsets).without(self._markers(spelling)).unsqueeze(2)
        is_known = g.Abs(wall) < np.float64(FARTHEST)
        exact = g.Where(is_known, wall, np.float64(0)) / np.float64(HOUR)
        hours = exact.cast(np.int64)
        hours = hours - (hours.cast(np.float64) > exact).cast(np.int64)  # a cast rounds toward 0
        parts = (g.Where(is_known, part.of(hours), 0).cast(np.float64) for part in self.calendar)
        return g.Flatten(g.join([g.Where(g.IsNaN(wall), wall, times.unsqueeze(2)), *parts], axis=2))

    def notes(self, name: str) -> list[str]:
        """Say what was inferred about the column's zone and century."""
        notes = []
        if self.zone not in (None, UTC, UTC_SO_FAR):
            notes.append(self.note_on_zone(name))
        if self.has_short_years:
            notes.append(f"Two-digit years in {name} are {self.last_year - 99} to {self.last_year}")
        return notes

    def note_on_zone(self, name: str) -> str:
        clock = "each one's own offset" if self.keeps_offsets else self.zone
        return f"Times in {name} are on the clock of {clock}"

    def number_name(self, name: str, number: int) -> str:
        names = *(part.name for part in self.calendar), *(f"days since {n}" for n in self.since)
        return f"{name} ({names[number - 1]})" if number else name

    def show(self, number: float, scale: float = 0) -> str:
        unit, wall = DAY if scale > 10 * DAY else 1, self.on_the_clock(number)
        shown = str(np.datetime64(round(wall / unit) * unit, "s")).removesuffix("T00:00:00")
        # The cell's own offset may have been another.
        return f"{shown}{self.zone}" if self.input_width == 2 and "T" in shown else shown

    def on_the_clock(self, times: Any) -> Any:
        return times + zone_named(self.zone or UTC).offset_at(times)

    def _placed(self, reading: Reading) -> tuple[float, float]:
        """Return the time, and the time on the wall clock, as `parse` does for many."""
        wall, offset, name = reading
        if self.zone is None:
            return wall, wall
        zone = zone_named(self.zone)
        time = wall - (offset if offset == offset else zone.offset_of(wall))
        return time, wall if self.keeps_offsets and name != UTC else time + zone.offset_at(time)

    def _markers(self, spelling: Spelling) -> list[float]:
        """Return the wall-clock times of the user's missing markers that are dates."""
        order, words = spelling.date_order or "dmy", spelling.missing
        usual = (read_date(word, order, self.last_year) for word in words)
        readings = *usual, *(self._read(word, order) for word in words)
        return [*{self._placed(reading)[1] for reading in readings if reading is not NO_DATE}]

    def _read(self, text: str, order: str) -> Reading:
        if self.format is None:
            return read_date(text, order, self.last_year)
        if not (unit := EPOCH_UNITS.get(self.format)):
            return read_formatted(text, self.format, self.last_year)
        return Reading(int(text) / unit, 0, UTC) if re.fullmatch(r"-?\d{1,20}", text) else NO_DATE

    def _read_plain(self, value: Any, order: str | None) -> Reading | None:
        """Read a value that raises no question, without Arrow's overhead."""
        if type(value) is str and not self.format and _ISO.fullmatch(value):
            with contextlib.suppress(ValueError):
                return Reading(seconds_of(datetime.fromisoformat(value)))
        if isinstance(value, datetime):
            return read_moment(value) if value == value else None  # pandas' NaT is a datetime too
        if type(value) is date:
            return Reading(seconds_of(datetime(value.year, value.month, value.day)))
        reading = NO_DATE
        if type(value) in (int, float) and (unit := EPOCH_UNITS.get(self.format or "")):
            reading = Reading(value / unit, 0, UTC) if abs(value) < 2**63 else NO_DATE
        elif type(value) is str and len(value) < 100:
            is_clear = order or self.format or not needs_order(value)
            reading = self._read(value, order or "dmy") if is_clear else NO_DATE
        return reading if abs(reading.wall) < _YEAR_10000 else None

    def _readings(self, cells: pa.Array, spelling: Spelling) -> Readings:
        if pa.types.is_temporal(cells.type):
            return _typed(cells)
        if unit := EPOCH_UNITS.get(self.format or ""):
            times = to_numbers(cells, spelling) / unit
            problem = f"{{}} is after the year 9999 in the unit {self.format!r}"
            refuse(abs(times) >= _YEAR_10000, cells, problem, "; give a smaller unit")
            return times, 0.0, np.True_
        cells = filled_cells(_as_texts(cells) if self.format else cells.cast(pa.string()), spelling)
        if not self.format and (readings := self._in_iso(cells)):
            return readings
        encoded = cells.dictionary_encode()
        texts = encoded.dictionary.to_pylist()

        def spread(values: list) -> np.ndarray:
            return to_floats(from_numbers(np.array(values, dtype=float)).take(encoded.indices))

        order = spelling.date_order or order_shown(texts)
        if order is None and not self.format:
            advice = hint(
                "; say which with --date-order dmy or mdy",
                '; say which with date_order="dmy" or "mdy"',
                "; give the column's format in dates=, such as '%d/%m/%Y'",
            )
            ambiguous = spread([needs_order(text) and is_date(text) for text in texts]) == 1
            refuse(ambiguous, cells, "{} may have the day or the month first", advice)
        found = [self._read(text, order or "dmy") for text in texts]
        pairs = zip(found, texts, strict=True)
        is_bad = spread([each is NO_DATE and not ZERO_DATE.fullmatch(text) for each, text in pairs])
        form = f" of the form {self.format!r}".replace("{", "{{").replace("}", "}}")
        refuse(is_bad == 1, cells, "{} is not a date" + form * bool(self.format), _NOT_A_DATE)
        wall, offset = (spread([each[at] for each in found]) for at in (0, 1))
        return wall, offset, spread([each.zone == UTC for each in found]) == 1

    def _in_iso(self, cells: pa.Array) -> Readings | None:
        """Let Arrow read ISO 8601, if all the cells have an offset or none has."""
        for zone in (None, UTC):
            with contextlib.suppress(pa.ArrowInvalid):
                cells[:32].cast(pa.timestamp("us", zone))  # fail early
                times = to_seconds(cells.cast(pa.timestamp("us", zone)))
                break
        else:
            return None
        if zone is None:
            return times, np.nan, np.False_
        if self.zone is not None and not self.keeps_offsets:  # so the offsets do not matter
            return times, 0.0, np.True_
        ends = pc.utf8_slice_codeunits(cells, -len("+00:00")).dictionary_encode()
        found = (_ISO_OFFSET.search(end) for end in ends.dictionary.to_pylist())
        own = np.array([match and fixed_offset(match[0]) for match in found], float)
        offsets = to_floats(from_numbers(own).take(ends.indices))
        return times + np.nan_to_num(offsets), np.nan_to_num(offsets), np.isnan(offsets)


def _typed(cells: pa.Array) -> Readings:
    times = to_seconds(cells)
    if not (name := getattr(cells.type, "tz", None)):
        return times, np.nan, np.False_
    try:
        zone = zone_named(name)
    except ValueError as error:
        raise BadCell(0, str(error)) from None
    offsets = zone.offset_at(times)
    return times + offsets, offsets, np.bool_(zone.is_utc)


def _as_texts(cells: pa.Array) -> pa.Array:
    """Spell numbers such as 20240501.0 by their digits."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), pa.nulls(len(cells), cells.type), cells)
        cells = cells.cast(pa.int64())
    return cells.cast(pa.string())


def _formatted(moment: datetime, format: str) -> str:
    return moment.strftime(format.replace("%z", "+0000").replace("%Z", UTC))


def _years(seconds: np.ndarray) -> list[int]:
    known = seconds[np.abs(seconds) < _YEAR_10000].astype("datetime64[s]")
    return (np.unique(known.astype("datetime64[Y]").astype(int)) + 1970).tolist()


def _zone_shown(readings: list[Reading]) -> str | None:
    """Return the one zone that these times name, or else their usual offset, if they have any."""
    zoned = [reading for reading in readings if reading.offset == reading.offset]
    names, offsets = {each.zone for each in zoned}, Counter(each.offset for each in zoned)
    if not any(offsets) and names <= {UTC, None}:
        return UTC_SO_FAR if offsets else None
    if len(names) == 1 and None not in names:
        return names.pop()
    return offset_name(0 if UTC in names else offsets.most_common(1)[0][0])


def _are_codes(distinct: pa.Array) -> bool:
    """Tell whether texts like months are weeks, such as 2024-17, or seasons, such as 2010-11."""
    alike = distinct.filter(pc.match_substring_regex(distinct, f"^{_TWO_NUMBERS.pattern}$"))
    texts = alike[:_SAMPLED_FOR_YEARS].to_pylist()
    are_seasons = len(texts) > 1 and all((int(t[:4]) + 1) % 100 == int(t[5:]) for t in texts)
    return are_seasons or not all(map(is_date, texts))


def _ambiguous_texts(cells: pa.Array) -> list[str]:
    """Return the distinct texts that do not start with a year, so may have either order."""
    if not pa.types.is_string(cells.type):
        return []
    ambiguous = cells.filter(pc.invert(pc.match_substring_regex(cells, r"^\d{4}")))
    return [text.strip() for text in ambiguous.unique().to_pylist()]
