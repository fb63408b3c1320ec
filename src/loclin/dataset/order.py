"""Each row's group and time, by which rows are held out."""

import numpy as np

from loclin.columns.schema import Schema
from loclin.rows.keyed import Cells
from loclin.settings import Settings


def date_number(schema: Schema) -> int | None:
    """Which of a row's numbers says how late it is. With no date, or several, its position does."""
    return int(schema.times[0]) if len(schema.times) == 1 else None


def times_of(numbers: np.ndarray, first_row: int, schema: Schema) -> np.ndarray:
    """For consecutive rows. One with no date counts as the earliest."""
    if (date := date_number(schema)) is None:
        return np.arange(first_row, first_row + len(numbers), dtype=np.float64)
    return np.fmax(numbers[:, date].astype(np.float64), -np.inf)


def groups_of(keys: np.ndarray, first_row: int) -> np.ndarray:
    """For consecutive rows. One whose group is blank is a group of its own."""
    return np.where(keys, keys, ~np.arange(first_row, first_row + len(keys)))


def placed(cells: Cells, first_row: int, schema: Schema, settings: Settings) -> Cells:
    """Consecutive rows, with what a split needs to know of them after the shuffle."""
    if cells.groups is not None:
        cells = cells._replace(groups=groups_of(cells.groups, first_row))
    if settings.validation == "last":
        cells = cells._replace(times=times_of(cells.numbers, first_row, schema))
    return cells
