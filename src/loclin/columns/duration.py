"""Times of day and durations, such as 13:05:59, as seconds."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import from_numbers, spelled_out, to_floats, to_mask
from loclin.columns.base import Column
from loclin.columns.calendar import DAY, HOUR
from loclin.columns.cells import Spelling, filled_cells, nearly_all, refuse
from loclin.columns.number import NUMBER, to_numbers
from loclin.errors import hint

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

_SAMPLED = 200
_FEW_VALUES, _RECURRING = 20, 5  # so few values with so many rows each do well as categories
DURATION = re.compile(
    r"(?:(?P<days>-?\d{1,9}) days?,? )?(?P<sign>[+-])?(?P<first>\d{1,9}):(?P<second>[0-5]\d)"
    r"(?::(?P<third>[0-5]\d))?(?P<fraction>[.,]\d+)?\s?(?P<half>[ap]m)?",
    re.IGNORECASE,
)
_WITH_COLON = re.compile(r"\d+(?::\d+)+")
_SECONDS = re.compile(r"-?\d{1,15}(?:\.\d+)?")


@dataclass(frozen=True)
class DurationColumn(Column):
    kind: Literal["duration"] = "duration"
    counts_minutes: bool = False  # 13:05 is minutes and seconds, as beside 1:02:10

    heading, example, n_numbers, input_type = "Times of day or durations", "13:05:59", 1, np.float64

    @classmethod
    def infer_from_type(cls, cells: pa.Array) -> Self | None:
        return cls() if pa.types.is_time(cells.type) or pa.types.is_duration(cells.type) else None

    @classmethod
    def infer_from_strings(cls, distinct: pa.Array, counts: np.ndarray) -> Self | None:
        """Accept times, unless they are few, or may be scores or ratios such as 3:1 and 25:23."""
        step = len(distinct) // _SAMPLED + 1
        texts = distinct[::step].to_pylist()
        matches = [DURATION.fullmatch(text) for text in texts]
        if not nearly_all(np.array([*map(bool, matches)]), counts[::step]):
            return None
        if len(counts) <= _FEW_VALUES and counts.sum() >= _RECURRING * len(counts):
            return None
        strays = (text for text, match in zip(texts, matches, strict=True) if not match)
        times = [*filter(None, matches)]
        is_shown = any(m["third"] or m["half"] or m["second"] < "10" for m in times)
        if not is_shown or any(map(_WITH_COLON.fullmatch, strays)):
            return None
        short, long = ([m for m in times if bool(m["third"]) is has] for has in (False, True))
        is_unpadded = any(len(m["first"]) == 1 and not m["half"] for m in long)
        return cls(counts_minutes=bool(short) and (is_unpadded or any(map(_is_no_hour, short))))

    def parse(self, cells: pa.Array, spelling: Spelling) -> list[Any]:
        cells = spelled_out(cells)
        if not pa.types.is_string(cells.type):
            return [to_numbers(cells, spelling)]
        encoded = (cells := filled_cells(cells, spelling)).dictionary_encode()
        distinct = np.array([*map(self._seconds, encoded.dictionary.to_pylist())], float)
        seconds = from_numbers(distinct).take(encoded.indices)
        is_bad = np.isnan(to_floats(seconds)) & to_mask(cells.is_valid())
        advice = hint("; mend it, or see --missing and --categorical")
        refuse(is_bad, cells, "{} is not a time such as 13:05:59", advice)
        return [to_numbers(seconds, spelling)]

    def parse_one(self, value: Any, spelling: Spelling) -> list[Any]:
        is_plain = type(value) is str and not spelling.missing
        if is_plain and (seconds := self._seconds(value)) == seconds:
            return [seconds]
        if value is None or isinstance(value, int | float):
            return NUMBER.parse_one(value, spelling)
        return super().parse_one(value, spelling)

    def number_nodes(self, g: Graph, cells: Value, spelling: Spelling) -> Value:
        return NUMBER.number_nodes(g, cells, spelling)

    def _seconds(self, text: str) -> float:
        if not (match := DURATION.fullmatch(text)):
            return float(text) if _SECONDS.fullmatch(text) else math.nan
        days, sign, first, second, third, fraction, half = match.groups()
        hours, minutes, seconds = int(first), int(second), int(third or 0)
        if half:
            hours = hours % 12 + 12 * (half.lower() == "pm")
        elif not third and (self.counts_minutes or fraction):
            hours, minutes, seconds = 0, hours, minutes
        time = hours * HOUR + minutes * 60 + seconds + float((fraction or "0").replace(",", "."))
        return int(days or 0) * DAY + (-time if sign == "-" else time)


def _is_no_hour(match: re.Match[str]) -> bool:
    return int(match["first"]) > 24 or bool(match["fraction"])
