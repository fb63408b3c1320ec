"""Python's many kinds of sequence as columns, targets and weights."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import as_column, to_floats
from loclin.columns.cells import BadCell, Spelling
from loclin.columns.ranges import check_range
from loclin.columns.roles import GROUP
from loclin.errors import DataError
from loclin.io.source import Request
from loclin.rows.raw import RawBlock


def as_array(values: Any, name: str) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(
            values.astype(float if values.dtype.kind in "fiub" else object), np.nan
        )
    try:
        array = np.asarray(values)
    except ValueError:
        raise DataError(f"the rows of {name} differ in length") from None
    if array.dtype.kind == "c":
        raise DataError(f"Complex data not supported: {name} must hold real numbers")
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        return np.asarray(values, dtype=object)  # or NumPy would spell the numbers out
    return array


def as_target(y: Any, n_rows: int) -> np.ndarray | pa.Array:
    """Numbers in the user's own type, or strings exactly as given."""
    array = _one_a_row(as_array(y, "y"), "y", n_rows)
    if array.dtype.kind not in "fiub":
        column = as_column(array.astype(object) if array.dtype.kind in "ST" else array)
        numeric = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
        if not any(is_kind(column.type) for is_kind in (*numeric, pa.types.is_boolean)):
            return column.cast(pa.string())
        exact = not column.null_count and not pa.types.is_decimal(column.type)
        array = column.to_numpy(zero_copy_only=False) if exact else to_floats(column)
    return array


def as_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError):
        raise DataError("sample_weight must hold a number for each row") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    return _one_a_row(weights, "sample_weight", n_rows)


def as_groups(groups: Any, n_rows: int) -> np.ndarray:
    """The keys that a column of these values in a file would get."""
    array = _one_a_row(as_array(groups, "groups"), "groups", n_rows)
    cells = as_column(array.astype(object) if array.dtype.kind in "ST" else array)
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return GROUP.parse(cells, Spelling())


def with_groups(block: RawBlock, groups: np.ndarray | None, start: int) -> RawBlock:
    """The block of X's rows from `start` on, with their part of the groups."""
    return block if groups is None else replace(block, groups=groups[start : start + len(block)])


def with_target(
    block: RawBlock, target: Any, weights: np.ndarray | None, start: int, request: Request
) -> RawBlock:
    """The block of X's rows from `start` on, with their part of y and of the weights."""
    rows = slice(start, start + len(block))
    try:
        check_range(target[rows], (request.schema or request).target_range)
    except BadCell as error:
        raise DataError(f"y[{start + error.row}]: {error.problem}") from None
    weights = block.weights if weights is None else weights[rows]
    return replace(block, target=target[rows], weights=weights)


def _one_a_row(array: np.ndarray, name: str, n_rows: int) -> np.ndarray:
    if array.shape not in ((n_rows,), (n_rows, 1)):
        raise DataError(
            f"{name} must have one value for each of X's {n_rows} rows, not shape {array.shape}"
        )
    return array.reshape(n_rows)
