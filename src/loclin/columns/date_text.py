"""Reading one date from text: in its common spellings, or in a format that the user gives."""

import math
import re
from collections.abc import Iterable
from datetime import date, datetime
from itertools import pairwise
from typing import NamedTuple

from loclin.columns.zones import UTC, fixed_offset, zone_named

POSIX_LAST_YEAR = 2068
_EPOCH = datetime(1970, 1, 1)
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
# One abbreviation may stand for several zones, so it says only that the time is local.
_ABBREVIATION = (
    "(?:[acemnp]|ak|h|a[cew]|nz)[sd]t|[cemw]es?t|(?:[bijk]|sa)st|ms[kd]|[cew]at|wi(?:b|ta?)"
    "|(?:hk|sg|ph|pk|ic|my|br|ar|cl|co|tr|gs)t"
)
_ZONE = (
    rf" ?(?P<utc>z|utc|gmt)?(?P<offset>[+-]\d\d:?(?:\d\d)?)?(?: (?:{_ABBREVIATION}|utc)|"
    rf"(?<= )(?:{_ABBREVIATION})|[ \[]?(?P<zone>[a-z]+(?:/[\w+-]+){{1,2}})\]?)?"
)
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    rf"\s?(?P<half>[ap]m)?{_ZONE})?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_EITHER_ORDER, *_ONE_ORDER = (
    re.compile(_WEEKDAY + form, re.IGNORECASE)
    for form in (
        rf"(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/]{_YEAR}{_TIME}",
        rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_TIME}",
        rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{{4}}){_TIME}",
        rf"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d){_TIME}",
        rf"{_DAY}\.?[- /]?(?P<month>[a-z]{{3,9}})[.,]?[- /]?{_YEAR}{_TIME}",
        rf"(?P<month>[a-z]{{3,9}})\.?[- ]{_DAY},?[- ]{_YEAR}{_TIME}",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)t(?P<hour>\d\d)(?P<minute>\d\d)"
        rf"(?P<second>[0-6]\d(?:[.,]\d+)?)?(?P<half>){_ZONE}",
    )
)
# A month, a quarter or a week, as pandas writes its periods.
PERIOD = re.compile(r"((?:1[89]|20)\d\d)(?:-(\d\d)(?:-(\d\d)/\d{4}-\d\d-\d\d)?|-?Q([1-4]))")
# Databases write these where there is no date.
ZERO_DATE = re.compile(r"(?:0000[-/.]00[-/.]00|00[-/.]00[-/.]0000)(?:[T ]00:00[0:.]*Z?)?")
_TWO_DIGITS = re.compile(r"\d\d")
_FEWEST_ABSENT = 4  # years without a date, which end a run of years
_SOON = 12  # a run of years may well reach so far into the future
_MOST_AHEAD = 20  # years are left for later rows


class Reading(NamedTuple):
    wall: float  # the time as it is written, in seconds since 1970; NaN if there is none
    offset: float = math.nan  # of that from UTC, if it is given
    zone: str | None = None  # the name of its zone, if that is given


NO_DATE = Reading(math.nan)


def read_date(text: str, order: str, last_year: int = POSIX_LAST_YEAR) -> Reading:
    """Read a common spelling. `order`, "dmy" or "mdy", says how to read 01/02/2024."""
    either = _EITHER_ORDER.fullmatch(text)
    match = either or next(filter(None, (form.fullmatch(text) for form in _ONE_ORDER)), None)
    try:
        if match is None:
            return _read_period(text)
        day, month = match["day"], match["month"]
        if either and order == "mdy":
            day, month = month, day
        year, hour = int(match["year"]), int(match["hour"] or 0)
        if len(match["year"]) == 2:
            year = _up_to(last_year, year)
        if match["half"]:
            hour = hour % 12 + 12 * (match["half"].lower() == "pm")
        month = _MONTHS.get(month.lower()) or int(month)
        wall = seconds_of(datetime(year, month, int(day), hour, int(match["minute"] or 0)))
        wall += float((match["second"] or "0").replace(",", "."))
        offset, zone = fixed_offset(match["offset"] or ""), match["zone"]
        if zone or (offset is None and match["utc"]):
            usual = zone_named(zone or UTC).offset_of(wall)
            return Reading(wall, usual if offset is None else offset, zone or UTC)
        return Reading(wall, math.nan if offset is None else offset)
    except ValueError:
        return NO_DATE


def _read_period(text: str) -> Reading:
    if not (match := PERIOD.fullmatch(text)):
        return NO_DATE
    year, month, day, quarter = match.groups()
    first = int(month) if month else 3 * int(quarter) - 2
    return Reading(seconds_of(datetime(int(year), first, int(day or 1))))


def read_formatted(text: str, format: str, last_year: int = POSIX_LAST_YEAR) -> Reading:
    """Read a date with `strptime`."""
    if (digits := text.removesuffix(".0")).isdecimal():  # as a number, it lost its leading zeros
        model = _EPOCH.strftime(format)
        text = digits.zfill(len(model)) if model.isdecimal() else text
    try:
        moment = datetime.strptime(text, format)
        if "%y" in format:
            moment = moment.replace(year=_up_to(last_year, moment.year))
    except ValueError:
        return NO_DATE
    reading = read_moment(moment)
    return reading if text.endswith(("Z", UTC)) else reading._replace(zone=None)


def read_moment(moment: datetime) -> Reading:
    if (offset := moment.utcoffset()) is None:
        return Reading(seconds_of(moment))
    zone = UTC if not offset and moment.tzname() == UTC else None
    return Reading(moment.timestamp() + offset.total_seconds(), offset.total_seconds(), zone)


def seconds_of(moment: datetime) -> float:
    return datetime.__sub__(moment, _EPOCH).total_seconds()  # pandas' own is slow, and overflows


def is_date(text: str) -> bool:
    if not _TWO_DIGITS.search(text):  # as any year has
        return False
    return any(read_date(text, order) is not NO_DATE for order in ("dmy", "mdy"))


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


def last_year_for(years: Iterable[int], are_whole: bool) -> int:
    """Return the last of the hundred years that two digits are to stand for.

    If these years had only two digits themselves, the century is cut in the stretch without any
    that is nearest to the present. So a run of years is never torn, and a lone 55 is in the past.
    """
    now = date.today().year
    if are_whole:  # years such as 1900 and 9999 are placeholders
        known = [year for year in years if 1900 < year < 2100] or [now]
        return max(*known, min(max(now, *known) + _MOST_AHEAD, min(known) + 99))
    shown = sorted({_up_to(now, year) + shift for year in years for shift in (-100, 0, 100)})
    stretches = list(pairwise(shown))
    least = min(_FEWEST_ABSENT, max(end - start for start, end in stretches))
    wide = [(start, end) for start, end in stretches if end - start >= least]
    start, end = min(wide, key=lambda ends: max(ends[0] - now - _SOON, now - ends[1], 0))
    start = max(start, now) if now < end else start
    return min((start + end) // 2, start + _MOST_AHEAD)


def _up_to(last_year: int, year: int) -> int:
    """Return the latest year that ends in the same two digits."""
    return last_year - (last_year - year) % 100
