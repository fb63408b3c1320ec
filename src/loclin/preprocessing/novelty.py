"""Counting, by column, the values that training did not prepare a model for."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from loclin.columns.keys import column_of, features_in, is_category, is_gap_category, read_only
from loclin.kernels.encode.bounds import count_outside
from loclin.preprocessing.encoder import Encoder
from loclin.progress import BEYOND_RANGE, UNSEEN_CATEGORIES, InColumn
from loclin.rows.entries import Entries
from loclin.rows.keyed import Cells
from loclin.rows.raw import RawBlock

_LONGEST_EXAMPLE = 60
_FOLD = 32
_ODD_SHARE = 0.05  # of a long vector's numbers; a few pass their ranges in ordinary rows


def count_in_entries(
    encoder: Encoder, table: np.ndarray, entries: Entries, counts: Counter[Any]
) -> None:
    """Count novel values. `table` may have features that a stream has added to the encoder's."""
    starts, keys, cells, text_of = entries[:4]
    features = features_in(table, keys)
    if encoder.placeholders:
        cells = encoder.placeholders.blank(keys, cells)
    _count_numbers(encoder, starts, features, cells, counts)
    _count_categories(encoder, keys, np.flatnonzero(features < 0), text_of, counts)


def count_in_block(encoder: Encoder, raw: RawBlock, cells: Cells, counts: Counter[Any]) -> None:
    """Count novel values in a block that has been encoded, and so is known to be wide enough."""
    table = encoder.feature_map.table
    if encoder.placeholders:
        cells = encoder.placeholders.blank_cells(cells, encoder.schema.index_base or 0)
    if cells.sparse:
        starts, keys, values = cells.sparse
        if encoder.n_dense:
            _count_numbers(encoder, starts, features_in(table, keys), values, counts)
        return
    if encoder.ranges is not None and encoder.n_dense:
        _count_table(encoder, cells.numbers, counts)
    if cells.categories is not None:
        keys, width = cells.categories.ravel(), len(raw.texts)
        unknown = np.flatnonzero(features_in(table, keys) < 0)
        _count_categories(
            encoder, keys, unknown, lambda at: raw.texts[at % width][at // width].as_py(), counts
        )


def _count_table(encoder: Encoder, numbers: np.ndarray, counts: Counter[Any]) -> None:
    bounds = encoder.column_bounds
    # Short rows are laid side by side, so that the kernel's inner loop fills its vectors.
    whole = len(numbers) // _FOLD * _FOLD if numbers.shape[1] == bounds.shape[1] < 256 else 0
    count = count_outside(read_only(numbers[whole:]), bounds)
    if whole:
        folded = read_only(numbers[:whole]).reshape(whole // _FOLD, -1)
        count += count_outside(folded, np.tile(bounds, _FOLD))
    if count:
        numbers = numbers[:, : bounds.shape[1]]
        rows, columns = np.nonzero((numbers < bounds[0]) | (numbers > bounds[1]))
        keys = columns + (encoder.schema.index_base or 0)
        features = np.searchsorted(encoder.keys[: encoder.n_dense], keys)
        _add_beyond(encoder, rows, features, numbers[rows, columns], counts)


def _count_numbers(
    encoder: Encoder,
    starts: np.ndarray,
    features: np.ndarray,
    cells: np.ndarray,
    counts: Counter[Any],
) -> None:
    if encoder.ranges is not None:
        dense = np.flatnonzero((features >= 0) & (features < encoder.n_dense))
        features, cells = features[dense], cells[dense]
        low, high = encoder.bounds()
        if (beyond := (cells < low[features]) | (cells > high[features])).any():
            rows = starts.searchsorted(dense[beyond], "right")
            _add_beyond(encoder, rows, features[beyond], cells[beyond], counts)


def _add_beyond(
    encoder: Encoder,
    rows: np.ndarray,
    features: np.ndarray,
    cells: np.ndarray,
    counts: Counter[Any],
) -> None:
    columns = encoder.feature_columns[features]
    for column, first, n_rows in _tally(columns):
        kind = encoder.schema.kind(column)
        if kind.is_vector:
            sizes = np.bincount(rows[columns == column])
            n_rows = int(np.count_nonzero(sizes > _ODD_SHARE * kind.n_numbers))
        if n_rows:
            example = kind.show(float(str(cells[first])))
            counts[InColumn(BEYOND_RANGE, encoder.column_name(column), example)] += n_rows


def _count_categories(
    encoder: Encoder,
    keys: np.ndarray,
    unknown: np.ndarray,
    text_of: Callable[[int], str | None],
    counts: Counter[Any],
) -> None:
    if not len(unknown):
        return
    unknown = unknown[is_category(keys[unknown]) & ~is_gap_category(keys[unknown])]
    unknown = unknown[np.isin(column_of(keys[unknown]), encoder.used_text_columns)]
    for column, first, rows in _tally(column_of(keys[unknown])):
        name = encoder.column_name(encoder.schema.text_columns[column])
        example = (text_of(int(unknown[first])) or "")[:_LONGEST_EXAMPLE]
        counts[InColumn(UNSEEN_CATEGORIES, name, example)] += rows
        counts["unseen categories"] += rows


def _tally(values: np.ndarray) -> Iterator[tuple[int, int, int]]:
    """Yield each distinct value, its first place, and how often it occurs."""
    found = np.unique(values, return_index=True, return_counts=True)
    return zip(*(array.tolist() for array in found), strict=True)
