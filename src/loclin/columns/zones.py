"""Time zones as tables of offsets, so that a block, one row and an ONNX graph all read the same."""

from __future__ import annotations

import bisect
import functools
import re
from datetime import datetime
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

import numpy as np

from loclin.columns.calendar import WEEK

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

UTC, NO_OFFSET = "UTC", "+00:00"
UTC_SO_FAR = "-00:00"  # as RFC 3339 writes a time in UTC whose local offset is unknown
_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?")
_FIRST, _LAST = -2_208_988_800, 4_102_444_800  # 1900 and 2100; beyond them the offset is held


class Zone:
    """All times are in seconds since 1970, and offsets in seconds ahead of UTC."""

    def __init__(self, changes: list[int], offsets: list[float]) -> None:
        self._changes, self._offsets = changes, offsets
        # A wall-clock time that is skipped or repeated has the offset from before the change.
        self._wall_changes = [at + max(offsets[n : n + 2]) for n, at in enumerate(changes)]
        self.is_utc = not any(offsets)

    def offset_at(self, time: Any) -> Any:
        """Return the offset at a time in UTC, or at each of an array of them."""
        return self._look_up(self._changes, time)

    def offset_of(self, wall: Any) -> Any:
        """Return the offset of a time on the wall clock, or of each of an array of them."""
        return self._look_up(self._wall_changes, wall)

    def _look_up(self, changes: list[Any], at: Any) -> Any:
        if changes and isinstance(at, np.ndarray):
            return np.take(self._offsets, np.searchsorted(changes, at, "right"))
        return self._offsets[bisect.bisect_right(changes, at)]

    def offset_nodes(self, g: Graph, times: Value) -> Value:
        """Do as `offset_at` does, by an unrolled binary search."""
        depth, place = len(self._changes).bit_length(), g.value(0)
        starts = np.full(2**depth, np.inf)
        starts[1 : len(self._offsets)] = self._changes
        for step in (2**level for level in reversed(range(depth))):
            place = g.Where(times >= g.Gather(starts, place + step), place + step, place)
        return g.Gather(np.array(self._offsets), place)


def fixed_offset(name: str) -> float | None:
    """Return the seconds of an offset such as +05:30, or None for any other text."""
    if not (match := _OFFSET.fullmatch(name)):
        return None
    return float(match[1] + "1") * (3600 * int(match[2]) + 60 * int(match[3] or 0))


def offset_name(seconds: float) -> str:
    hours, minutes = divmod(int(abs(seconds)) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"


@functools.lru_cache(1024)
def zone_named(name: str) -> Zone:
    """Return the zone of an offset or of a name such as Europe/Oslo, or raise ValueError."""
    if (fixed := 0.0 if name == UTC else fixed_offset(name)) is not None:
        return Zone([], [fixed])
    try:
        rules = ZoneInfo(name)
    except (KeyError, OSError):
        raise ValueError(f"the time zone {name!r} is unknown") from None

    def offset(time: int) -> float:
        ahead = datetime.fromtimestamp(time, rules).utcoffset()
        return ahead.total_seconds() if ahead else 0.0

    changes, offsets = [], [offset(_FIRST)]
    for start in range(_FIRST, _LAST, WEEK):
        if (after := offset(start + WEEK)) != offsets[-1]:
            week = range(start, start + WEEK + 1)
            changes.append(start + bisect.bisect(week, False, key=lambda at: offset(at) == after))
            offsets.append(after)
    return Zone(changes, offsets)
