"""Rows, the typical row and anchors in the user's own columns and units."""

import math

import numpy as np

from loclin.data.blocks import RawBlock
from loclin.model.model import Model

Value = float | str | None  # a date is text, and None is missing

_DAY = 86_400


def cell(model: Model, row: RawBlock, column: int) -> Value:
    """A value in a block of one row."""
    schema = model.encoder.schema
    texts_before = schema.kinds[:column].count("text") if row.texts else 0
    if row.sparse:
        number = row.sparse.values[row.sparse.columns == column + (schema.index_base or 0)].sum()
    elif row.texts and schema.kinds[column] == "text":
        return row.texts[texts_before][0].as_py()
    else:
        number = row.numbers[0, column - texts_before]
    # By way of text, so that a float32's 0.1 stays 0.1.
    return None if np.isnan(number) else _as_kind(model, column, float(str(number)))


def typical_values(model: Model) -> dict[int, Value]:
    """By column. The others are 0 if they are numbers; if text, no category is common."""
    n_dense, landscape = model.encoder.n_dense, model.known_landscape
    features = np.append(np.arange(n_dense), n_dense + landscape.commonest)
    return _decoded(
        model, features, np.append(landscape.typical, np.ones(len(landscape.commonest)))
    )


def anchor_values(model: Model, set_index: int, anchor: int) -> dict[int, Value]:
    """By column, the most telling first. Empty for an anchor that was added since the fit."""
    parameters, landscape, n_dense = model.parameters, model.known_landscape, model.encoder.n_dense
    traits, values = np.arange(n_dense), None
    if np.less((set_index, anchor), landscape.traits.shape[:2]).all():
        traits = landscape.traits[set_index, anchor]
        values = landscape.trait_values[set_index, anchor]
    if not parameters.projection.size and not (model.expansion and model.expansion.for_local):
        traits = traits[(traits >= 0) & (traits < n_dense)]  # z is the row, so this is exact
        return _decoded(model, traits, parameters.anchors[set_index, anchor, traits])
    return {} if values is None else _decoded(model, traits[traits >= 0], values[traits >= 0])


def _decoded(model: Model, features: np.ndarray, values: np.ndarray) -> dict[int, Value]:
    encoder = model.encoder
    result: dict[int, Value] = {}
    for feature, value in zip(features.tolist(), values.tolist(), strict=True):
        key, column = encoder.keys[feature], int(encoder.feature_columns[feature])
        if key >= 0:
            offset, center = value * encoder.scales[feature], encoder.centers[feature]
            # Further digits would be float32's rounding.
            digits = 5 - math.floor(math.log10(abs(offset))) if offset else 15
            number = round(float(center + offset), digits) + 0.0
            days = encoder.scales[feature] > 10 * _DAY
            result.setdefault(column, _as_kind(model, column, number, whole_days=days))
        else:  # a category, or a flag that the cell is missing
            name, prefix = encoder.feature_name(feature), f"{encoder.column_name(column)}="
            result[column] = name.removeprefix(prefix) if name.startswith(prefix) else None
    return result


def _as_kind(model: Model, column: int, number: float, whole_days: bool = False) -> Value:
    kinds = model.encoder.schema.kinds
    if not kinds or kinds[column] != "date":
        return number
    seconds = round(number / _DAY) * _DAY if whole_days else round(number)
    return str(np.datetime64(seconds, "s")).removesuffix("T00:00:00")
