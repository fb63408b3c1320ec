"""From the graph's inputs to encoded rows, as the encoder does it."""

from collections.abc import Collection, Sequence

import numpy as np

from loclin.columns.calendar import HOUR
from loclin.columns.date import DATE, parse_date
from loclin.columns.keys import column_of, is_category, is_text
from loclin.columns.number import NUMBER
from loclin.columns.schema import Schema
from loclin.export.categories import category_features
from loclin.export.inputs import Inputs
from loclin.export.words import word_features
from loclin.graph.builder import Graph, Value
from loclin.graph.encoded import Encoded
from loclin.preprocessing.encoder import Encoder


def encode(g: Graph, inputs: Inputs, encoder: Encoder, n_rows: Value) -> Encoded:
    keys, n_dense = encoder.keys, encoder.n_dense
    numeric, flags = np.flatnonzero(keys >= 0), np.flatnonzero((keys < 0) & ~is_text(keys))
    levels, slot_of = [], np.full(len(keys), -1)
    numbers = g.zeros(g.join([n_rows, [0]], axis=0), np.float32) if not len(numeric) else None
    if inputs.numbers:
        cells, place_of = _parsed(g, inputs.numbers, inputs.number_positions, encoder)
        if len(numeric):
            numbers = _scaled(g, cells.take([place_of[k] for k in keys[numeric]]), encoder, numeric)
        if len(flags):
            is_missing = g.IsNaN(cells.take([place_of[~key] for key in keys[flags]]))
            levels.append(g.Where(is_missing, flags - n_dense, -1))
            slot_of[flags] = np.arange(len(flags))
    schema, words, n_slots = encoder.schema, [], len(flags)
    columns = np.searchsorted(schema.text_columns, inputs.text_positions)
    has_words = np.isin(columns, schema.word_columns)
    for alike in np.flatnonzero(~has_words), np.flatnonzero(has_words):
        if inputs.texts and (chosen := columns[alike].tolist()):
            cells = inputs.texts if len(alike) == len(columns) else inputs.texts.take(alike)
            levels.append(category_features(g, cells, encoder, chosen))
            own = is_category(keys) & np.isin(column_of(keys), chosen)
            slot_of[own] = n_slots + np.searchsorted(chosen, column_of(keys[own]))
            n_slots += len(chosen)
    for at in np.flatnonzero(has_words).tolist():
        assert inputs.texts
        words.append(word_features(g, inputs.texts.take(at), encoder, int(columns[at])))
    assert numbers
    joined = g.join(levels) if levels else None
    all_words = (g.join([w[0] for w in words]), g.join([w[1] for w in words])) if words else None
    return Encoded(numbers, numeric[n_dense:] - n_dense, joined, slot_of[n_dense:], all_words)


def without_markers(g: Graph, cells: Value, markers: Sequence[Collection[float]]) -> Value:
    """With NaN for the markers of each column."""
    for at in range(max(map(len, markers))):
        values = np.array([sorted(own)[at] if at < len(own) else np.nan for own in markers])
        cells = g.Where(cells.equals(values), np.float64(np.nan), cells)
    return cells


def _parsed(
    g: Graph, cells: Value, positions: list[int], encoder: Encoder
) -> tuple[Value, dict[int, int]]:
    """The rows' numbers with NaN for every kind of gap, and where each key's number is."""
    schema = encoder.schema
    cells = cells + g.refuse(g.IsInf(cells), "a value is infinite; give NaN if it is unknown")
    cells = without_markers(g, cells, [_markers(schema, at) for at in positions])
    keys = np.searchsorted(schema.number_columns, positions) if schema.features else positions
    keys = np.add(keys, schema.index_base or 0)
    if dates := [place for place, at in enumerate(positions) if schema.kind(at) is DATE]:
        parts = _calendar_parts(g, cells.take(dates))
        cells = g.join([cells, *parts])
        keys = np.concatenate([keys, *(keys[dates] + 1 + n for n in range(len(parts)))])
    if placeholders := encoder.placeholders:
        by_key = dict(zip(placeholders.keys.tolist(), placeholders.values, strict=True))
        values = np.array([by_key.get(key, np.nan) for key in keys.tolist()], np.float32)
        cells = g.Where(cells.cast(np.float32).equals(values), np.float64(np.nan), cells)
    return cells, {key: place for place, key in enumerate(keys.tolist())}


def _markers(schema: Schema, position: int) -> Collection[float]:
    if schema.kind(position) is NUMBER:
        return schema.spelling.missing_numbers
    times = (parse_date(word, schema.date_order or "dmy") for word in schema.missing)
    return {time for time in times if time == time}


def _calendar_parts(g: Graph, seconds: Value) -> list[Value]:
    """As `calendar.with_parts`. The month is by Howard Hinnant's civil_from_days."""
    is_known = g.Abs(seconds) < np.float64(1e15)
    exact = g.Where(is_known, seconds, np.float64(0)) / np.float64(HOUR)
    hours = exact.cast(np.int64)
    hours = hours - (hours.cast(np.float64) > exact).cast(np.int64)  # a cast rounds toward 0
    days = (hours - hours % 24) // 24
    of_era = (days + 719_468) % 146_097  # 400 years, from a first of March
    years = (of_era - of_era // 1460 + of_era // 36_524 - of_era // 146_096) // 365
    of_year = of_era - (years * 365 + years // 4 - years // 100)
    months = ((of_year * 5 + 2) // 153 + 2) % 12
    weekdays = g.Where(is_known, (days + 3) % 7, 0)
    return [part.cast(np.float64) for part in (hours % 24, weekdays, months)]


def _scaled(g: Graph, cells: Value, encoder: Encoder, features: np.ndarray) -> Value:
    """In the kernel's steps and precision, since tables compare the results with thresholds."""
    centers, factors, lows, highs = encoder.feature_map.scaling[:, features]
    scaled = g.Min(g.Max((cells - centers) * factors, lows), highs).cast(np.float32)
    scaled = g.Where(g.IsNaN(cells), 0.0, scaled)
    if later := encoder.later_times:
        lasts, imputed = np.full((2, len(features)), np.inf, np.float32)
        lasts[later.features], imputed[later.features] = later.lasts, later.imputed
        scaled = g.Where(scaled > lasts, imputed, scaled)
    return scaled
