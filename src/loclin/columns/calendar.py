"""The periodic parts of a date: hour, weekday, month, day and day of the year.

Each part is integer arithmetic on the hours since 1970, so one formula serves a Python int, an
array and an ONNX tensor. ONNX's division truncates, so no formula may round a negative quotient.
"""

from calendar import day_abbr, month_abbr
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

HOUR, DAY, WEEK = 3600, 86_400, 7 * 86_400
FARTHEST = 1e15  # seconds from 1970; a time beyond has the parts of a missing one


class Part(NamedTuple):
    name: str
    of: Callable[[Any], Any]
    least_span: float  # in seconds; over less, its cycle cannot be told from the trend
    labels: tuple[str, ...] = ()  # for the values from 0 on
    # A stream uses it before its rows span enough. In rows that come in order, a part that rises
    # day by day would be learned as a second trend.
    is_presumed: bool = True


def _hour(hours: Any) -> Any:
    return hours % 24


def _weekday(hours: Any) -> Any:
    return (hours + 72) % 168 // 24  # 1970 began on a Thursday


def _since_march(hours: Any) -> Any:
    """Count the days since 1 March, by Neri and Schneider's formula for eras of 400 years."""
    of_era = (hours + 719_468 * 24) % (146_097 * 24) // 24
    of_century = (of_era * 4 + 3) % 146_097 // 4
    return (of_century * 4 + 3) % 1461 // 4


def _month(hours: Any) -> Any:
    return ((_since_march(hours) * 5 + 2) // 153 + 2) % 12


def _day(hours: Any) -> Any:
    return (_since_march(hours) * 5 + 2) % 153 // 5 + 1


def _day_of_year(hours: Any) -> Any:
    """Count as in a leap year, so that Christmas has the same number in every year."""
    return (_since_march(hours) + 60) % 366 + 1


PARTS = (
    Part("hour", _hour, 2 * DAY),
    Part("weekday", _weekday, 2 * WEEK, tuple(day_abbr)),
    Part("month", _month, 365 * DAY, tuple(month_abbr)[1:]),
    Part("day", _day, 90 * DAY, is_presumed=False),
    Part("day of year", _day_of_year, 548 * DAY, is_presumed=False),
)


def parts_of(seconds: np.ndarray, parts: Sequence[Part] = PARTS) -> list[np.ndarray]:
    """Return each part of these wall-clock times. A missing date has parts of 0."""
    is_known = np.abs(seconds) < FARTHEST
    hours = (np.where(is_known, seconds, 0) // HOUR).astype(np.int64)
    return [np.where(is_known, part.of(hours), 0.0) for part in parts]
