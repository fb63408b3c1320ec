"""Rows, the typical row and anchors in the user's own columns and units."""

import bisect
import math

import numpy as np

from loclin.columns.base import Column
from loclin.columns.keys import is_category
from loclin.model.model import Model
from loclin.model.summary import TRAITS
from loclin.rows.keyed import Cells, sample_columns
from loclin.rows.raw import RawBlock

Value = float | str | None  # a date is text, and None is missing

_SOLVED_CATEGORIES = 256


def cell(model: Model, row: RawBlock, column: int) -> Value:
    """A value in a block of one row."""
    schema = model.encoder.schema
    if row.sparse:
        number = row.sparse.values[row.sparse.columns == column + (schema.index_base or 0)].sum()
    elif row.texts and not schema.kind(column).n_numbers:
        return row.texts[schema.text_columns.index(column)][0].as_py()
    else:
        number = row.numbers[
            0, bisect.bisect_left(schema.number_columns, column) if schema.features else column
        ]
    # By way of text, so that a float32's 0.1 stays 0.1.
    return None if np.isnan(number) else _shown(schema.kind(column), float(str(number)))


def _shown(kind: Column, number: float, scale: float = 0) -> Value:
    return f"[{kind.n_numbers} numbers]" if kind.is_vector else kind.show(number, scale)


def cells(model: Model, rows: RawBlock, columns: np.ndarray) -> np.ndarray:
    """Return (rows, columns) floats, or objects if a column holds texts or dates."""
    schema = model.encoder.schema
    if not schema.features:
        keys = columns + (schema.index_base or 0) * bool(rows.sparse)
        keyed = Cells(rows.sparse, rows.numbers, None)
        return sample_columns(keyed, np.arange(len(rows)), keys)[:, :-1]

    def values(column: int) -> np.ndarray:
        kind = schema.kind(column)
        if not kind.n_numbers:
            texts = rows.texts[schema.text_columns.index(column)].to_pylist()
            return np.array([text or "" for text in texts], object)
        numbers = rows.numbers[:, bisect.bisect_left(schema.number_columns, column)]
        if kind.is_time:
            return np.array([kind.show(n) if n == n else "" for n in numbers.tolist()], object)
        return numbers if kind.n_numbers == 1 else np.full(len(rows), np.nan)

    return np.column_stack([*map(values, columns.tolist())])


def typical_values(model: Model) -> dict[int, Value]:
    """By column. The others are 0 if they are numbers; if text, no category is common."""
    n_dense, summary = model.encoder.n_dense, model.known_summary
    features = np.append(np.arange(n_dense), n_dense + summary.commonest)
    return _decoded(model, features, np.append(summary.typical, np.ones(len(summary.commonest))))


def anchor_values(model: Model, set_index: int, anchor: int) -> dict[int, Value]:
    """By column, the most distinctive first. An anchor that came after the fit may have none."""
    summary, n_dense = model.known_summary, model.encoder.n_dense
    local = model.local
    assert local
    point, projection = local.anchors[set_index, anchor], local.projection[set_index]
    is_linear = not local.basis  # z, in the encoded row
    if np.less((set_index, anchor), summary.traits.shape[:2]).all():
        traits = summary.traits[set_index, anchor]
        if projection.size or not is_linear:
            values = summary.trait_values[set_index, anchor]
            return _decoded(model, traits[traits >= 0], values[traits >= 0])
        traits = traits[(traits >= 0) & (traits < n_dense)]
        return _decoded(model, traits, point[traits])
    if not is_linear:
        return {}
    if projection.size:  # a stream keeps no rows, so take the smallest that would land here
        point = np.linalg.lstsq(projection[: n_dense + _SOLVED_CATEGORIES].T, point, 1e-3)[0]
    traits = np.argsort(-np.abs(point[:n_dense]))[:TRAITS]
    return _decoded(model, traits, point[traits])


def _decoded(model: Model, features: np.ndarray, values: np.ndarray) -> dict[int, Value]:
    encoder = model.encoder
    result: dict[int, Value] = {}
    for feature, value in zip(features.tolist(), values.tolist(), strict=True):
        key, column = encoder.keys[feature], int(encoder.feature_columns[feature])
        if encoder.is_date_part[feature]:
            continue
        if key >= 0:
            offset, center = value * encoder.scales[feature], encoder.centers[feature]
            # Further digits would be float32's rounding.
            digits = 5 - math.floor(math.log10(abs(offset))) if offset else 15
            number = round(float(center + offset), digits) + 0.0
            result.setdefault(
                column, _shown(encoder.schema.kind(column), number, encoder.scales[feature])
            )
        elif not (is_category(key) and encoder.schema.kind(column).n_numbers):  # not a unit
            # It is a category, or a flag that the cell is missing.
            name, prefix = encoder.feature_name(feature), f"{encoder.column_name(column)}="
            result[column] = name.removeprefix(prefix) if name.startswith(prefix) else None
    return result
