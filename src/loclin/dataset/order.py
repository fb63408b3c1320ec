"""Each row's group and time, by which rows are held out."""

import numpy as np

from loclin.columns.schema import Schema
from loclin.rows.keyed import Cells
from loclin.settings import Settings


def times_of(numbers: np.ndarray, first_row: int, schema: Schema) -> np.ndarray:
    """Return consecutive rows' dates, or else positions. A missing date is the earliest."""
    if schema.clock is None:
        return np.arange(first_row, first_row + len(numbers), dtype=np.float64)
    return np.fmax(numbers[:, schema.clock].astype(np.float64), -np.inf)


def groups_of(keys: np.ndarray, first_row: int) -> np.ndarray:
    """Return consecutive rows' group keys. A row whose group is blank gets a key of its own."""
    return np.where(keys, keys, ~np.arange(first_row, first_row + len(keys)))


def with_groups_and_times(
    cells: Cells, first_row: int, schema: Schema, settings: Settings
) -> Cells:
    """Add the groups and times that a split needs to know once the rows are shuffled."""
    if cells.groups is not None:
        cells = cells._replace(groups=groups_of(cells.groups, first_row))
    if settings.validation == "last":
        cells = cells._replace(times=times_of(cells.numbers, first_row, schema))
    return cells
