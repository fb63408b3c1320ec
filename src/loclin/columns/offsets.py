"""Settling the zone of times whose first rows were in UTC, as London's are in winter."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, cast

from loclin.columns.calendar import HOUR
from loclin.columns.cells import quoted
from loclin.columns.date import DateColumn
from loclin.columns.schema import Schema


def is_off_utc(time: Any, hour: Any) -> Any:
    """Tell whether a cell's hour is not that of its time in UTC, for one or for arrays."""
    return abs(time // HOUR % 24 - hour) > 0  # which is False for a missing time


def with_zone(schema: Schema, times: Collection[int], zone: str) -> tuple[Schema, list[str]]:
    """Give a zone to the columns of some of `schema.unsettled_times`, with notes that say so."""
    columns, notes = list(schema.columns), []
    for at in sorted(schema.number_columns[time] for time in times):
        columns[at] = column = replace(cast(DateColumn, columns[at]), zone=zone)
        notes.append(column.note_on_zone(quoted(schema.features[at])))
    return replace(schema, columns=tuple(columns)) if notes else schema, notes
