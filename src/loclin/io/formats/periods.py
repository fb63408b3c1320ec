"""The periods that pandas stores in Parquet, as counts of months, weeks and so on since 1970."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import from_numbers, to_floats
from loclin.columns.calendar import DAY, HOUR, WEEK

_PERIOD = re.compile(r"period\[\d*(M|Q|W|D|h|min|s)(?:-([A-Z]+))?\]")
_SECONDS = {"W": WEEK, "D": DAY, "h": HOUR, "min": 60, "s": 1}
_WEEK_ENDS = "SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"


def period_columns(pandas_metadata: dict[str, Any]) -> dict[str, tuple[str, str]]:
    """Return, by the column's name, the unit of its periods, and the day or month that ends one."""
    columns = pandas_metadata.get("columns", [])
    found = {c.get("field_name"): _PERIOD.fullmatch(str(c.get("numpy_type"))) for c in columns}
    return {name: (match[1], match[2]) for name, match in found.items() if match}


def starts_of(periods: pa.Array, unit: str, end: str) -> pa.Array:
    """Return the time at which each period starts."""
    counts = to_floats(getattr(periods, "storage", periods))
    if unit in _SECONDS:
        first = DAY * (_WEEK_ENDS.index(end) - 10) if end in _WEEK_ENDS else 0
        seconds = counts * _SECONDS[unit] + first
    else:
        months = np.nan_to_num(counts).astype(np.int64) * (3 if unit == "Q" else 1)
        seconds = months.astype("datetime64[M]").astype("datetime64[s]").astype(float) + 0 * counts
    is_known = from_numbers(seconds == seconds)
    ticks = from_numbers(np.nan_to_num(seconds).astype(np.int64))
    buffers = [is_known.buffers()[1], ticks.buffers()[1]]
    return pa.Array.from_buffers(pa.timestamp("s"), len(ticks), buffers)
