"""From the graph's inputs to encoded rows, as the encoder does it."""

from collections.abc import Iterator

import numpy as np

from loclin.columns.base import Column
from loclin.columns.calendar import DAY
from loclin.columns.keys import column_of, is_category, is_text, positions_in
from loclin.columns.schema import Schema
from loclin.export.categories import category_features, word_features
from loclin.export.inputs import Inputs
from loclin.graph.builder import Graph, Value
from loclin.graph.encoded import Encoded
from loclin.preprocessing.encoder import Encoder


def encode(g: Graph, inputs: Inputs, encoder: Encoder, n_rows: Value) -> Encoded:
    schema, keys, n_dense = encoder.schema, encoder.keys, encoder.n_dense
    numeric, flags = np.flatnonzero(keys >= 0), np.flatnonzero((keys < 0) & ~is_text(keys))
    levels, words, slot_of = [], [], np.full(len(keys), -1)
    flagged, slot_of[flags] = np.unique(column_of(keys[flags]), return_inverse=True)
    n_levels = len(flagged)
    numbers = g.zeros(g.join([n_rows, [0]], axis=0), np.float32) if not len(numeric) else None
    if len(numeric) or len(flags):
        given, place_of = _parsed_numbers(g, inputs, encoder)
        marks = encoder.placeholders.nodes(g, [*place_of], given) if encoder.placeholders else []
        cells = given
        for is_marked, _ in marks:
            cells = g.Where(is_marked, np.float64(np.nan), cells)
        if len(numeric):
            numbers = _scaled(g, cells.take([place_of[k] for k in keys[numeric]]), encoder, numeric)
        if len(flags):
            places, level = [place_of[key] for key in flagged], g.value(-1)
            for is_set, own in [(g.IsNaN(given), ~np.array([*place_of])), *marks]:
                features = positions_in(keys[n_dense:], own[places])
                level = g.Where(is_set.take(places), features, level)
            levels.append(level)
    for column, positions, cells in _equal_columns(schema, inputs.texts, inputs.text_positions):
        for part in range(len(column.texts)):
            slots = (np.searchsorted(schema.text_columns, positions) + part).tolist()
            texts = column.text_nodes(g, cells, schema.spelling)
            levels.append(category_features(g, texts, encoder, slots))
            own = is_category(keys) & np.isin(column_of(keys), slots)
            slot_of[own] = n_levels + np.searchsorted(slots, column_of(keys[own]))
            n_levels += len(slots)
            for place in np.flatnonzero(np.isin(slots, schema.word_columns)).tolist():
                words.append(word_features(g, cells.take(place), encoder, slots[place]))
    assert numbers
    joined = g.join(levels) if levels else None
    all_words = (g.join([w[0] for w in words]), g.join([w[1] for w in words])) if words else None
    return Encoded(numbers, numeric[n_dense:] - n_dense, joined, slot_of[n_dense:], all_words)


def _equal_columns(
    schema: Schema, cells: Value | None, positions: list[int]
) -> Iterator[tuple[Column, np.ndarray, Value]]:
    """Yield each distinct record with its positions and cells, so that those share its nodes."""
    places: dict[Column, list[int]] = {}
    for place, position in enumerate(positions):
        places.setdefault(schema.kind(position), []).append(place)
    for column, own in places.items():
        assert cells
        yield (
            column,
            np.unique(np.take(positions, own)),
            cells.take(own) if len(places) > 1 else cells,
        )


def _parsed_numbers(g: Graph, inputs: Inputs, encoder: Encoder) -> tuple[Value, dict[int, int]]:
    """Return the rows' numbers, with NaN for gaps, and each key's place among them."""
    schema, cells, parts, keys = encoder.schema, inputs.numbers, [], []
    if cells:
        cells = cells + g.refuse(g.IsInf(cells), "a value is infinite; give NaN if it is unknown")
    texts = _equal_columns(schema, inputs.texts, inputs.text_positions)
    numbers = _equal_columns(schema, cells, inputs.number_positions)
    for column, positions, own in (*numbers, *(each for each in texts if each[0].n_numbers)):
        parts.append(column.number_nodes(g, own, schema.spelling))
        if schema.features:
            positions = np.flatnonzero(np.isin(schema.number_columns, positions))
            positions = np.setdiff1d(positions, [place for place, _, _ in schema.gaps])
        keys += (positions + (schema.index_base or 0)).tolist()
    parsed, place_of = g.join(parts), {key: place for place, key in enumerate(keys)}
    if gaps := [gap for gap in schema.gaps if gap[0] in encoder.keys]:
        ends, starts = (parsed.take([place_of[gap[at]] for gap in gaps]) for at in (1, 2))
        parsed = g.join([parsed, (ends - starts) / np.float64(DAY)])
        place_of |= {gap[0]: place for place, gap in enumerate(gaps, len(keys))}
    return parsed, place_of


def _scaled(g: Graph, cells: Value, encoder: Encoder, features: np.ndarray) -> Value:
    """Scale in the kernel's steps and precision, since trees compare these with thresholds."""
    centers, factors, lows, highs = encoder.feature_map.scaling[:, features]
    scaled = ((cells - centers) * factors).cast(np.float32)  # rounding keeps the order
    scaled = g.Min(g.Max(scaled, lows.astype(np.float32)), highs.astype(np.float32))
    scaled = g.Where(g.IsNaN(cells), 0.0, scaled)
    return encoder.later_times.nodes(g, scaled, len(features)) if encoder.later_times else scaled
