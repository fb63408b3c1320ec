"""Targets, weights and groups that are given beside X, in Python's many kinds of sequence."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import as_column, strings, to_floats
from loclin.columns.category import CATEGORY
from loclin.columns.cells import BadCell, Spelling
from loclin.columns.number import NUMBER
from loclin.columns.ranges import check_range
from loclin.columns.roles import GROUP
from loclin.columns.schema import Schema
from loclin.errors import DataError
from loclin.io.source import Source
from loclin.rows.raw import RawBlock


class MemorySource(Source):
    """The target, the weights and the groups are held whole, since they are a column each."""

    in_memory = True
    target: Any = None
    target_name: str | None = None
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None

    def hold(self, n_rows: int, y: Any, sample_weight: Any, groups: Any) -> Self:
        self.n_rows = n_rows
        self.target = None if y is None else as_target(y, n_rows)
        if isinstance(name := getattr(y, "name", None), str):
            self.target_name = name
        self.weights = None if sample_weight is None else _as_weights(sample_weight, n_rows)
        self.groups = None if groups is None else _as_groups(groups, n_rows)
        return self

    @abstractmethod
    def _infer(self) -> Schema:
        """Return the schema of X alone."""

    @property
    def schema(self) -> Schema:
        if self.request.schema is not None:
            return self.request.schema
        schema = self._infer()
        name = self.target_name if schema.named and self.target_name not in schema.header else None
        kind = (CATEGORY if isinstance(self.target, pa.Array) else NUMBER).kind
        wanted = self.request.target_range
        return replace(schema, target=name, target_kind=kind, target_range=wanted)

    def _completed(self, block: RawBlock, start: int, target: Any = None) -> RawBlock:
        """Give the block of X's rows from `start` on its part of y, the weights and the groups.

        A `target` that came with the rows takes the place of the one that is held.
        """
        rows = slice(start, start + len(block))
        if self.groups is not None:
            block = replace(block, groups=self.groups[rows])
        if self.target is None:
            return block
        model = self.request.schema
        target = self.target[rows] if target is None else target
        target = _with_gaps(target, self.request.missing + (model.missing if model else ()))
        try:
            check_range(target, (model or self.request).target_range)
        except BadCell as error:
            raise DataError(f"y[{start + error.row}]: {error.problem}") from None
        weights = block.weights if self.weights is None else self.weights[rows]
        return replace(block, target=target, weights=weights)


def _with_gaps(target: Any, missing: tuple[str, ...]) -> Any:
    """Replace the user's markers among the targets with gaps."""
    if not missing:
        return target
    if isinstance(target, np.ndarray):
        markers = Spelling(missing=missing).missing_numbers
        markers_type = target.dtype if target.dtype.kind == "f" else float
        is_marker = np.isin(target, np.array([*markers], markers_type))
        return np.where(is_marker, np.nan, target) if is_marker.any() else target
    return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(target), strings(missing)), None, target)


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
    """Return numbers in the user's own type, or strings exactly as given."""
    array = _one_a_row(as_array(y, "y"), "y", n_rows)
    if array.dtype.kind not in "fiub":
        column = as_column(array.astype(object) if array.dtype.kind in "ST" else array)
        numeric = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
        if not any(is_kind(column.type) for is_kind in (*numeric, pa.types.is_boolean)):
            return column.cast(pa.string())
        exact = not column.null_count and not pa.types.is_decimal(column.type)
        array = column.to_numpy(zero_copy_only=False) if exact else to_floats(column)
    return array


def _as_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError):
        raise DataError("sample_weight must hold a number for each row") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    return _one_a_row(weights, "sample_weight", n_rows)


def _as_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Return the keys that a column of these values in a file would get."""
    array = _one_a_row(as_array(groups, "groups"), "groups", n_rows)
    cells = as_column(array.astype(object) if array.dtype.kind in "ST" else array)
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return GROUP.parse(cells, Spelling())


def _one_a_row(array: np.ndarray, name: str, n_rows: int) -> np.ndarray:
    if array.shape not in ((n_rows,), (n_rows, 1)):
        raise DataError(
            f"{name} must have one value for each of X's {n_rows} rows, not shape {array.shape}"
        )
    return array.reshape(n_rows)
