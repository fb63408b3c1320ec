"""From cells to features: column sums, text hashes, scaling and the table of feature keys.

Users' arrays reach these kernels as read-only views, in float32 or float64.
"""

from typing import Any

import numpy as np

from loclin.kernels.hash_table import SPELLING_BITS, feature_of, prefetch_slot, slot_of
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.simd import LANES, load, prefetch, store

# The sums of one column. They are taken about its first value, so an offset costs no precision.
SHIFT, FILLED, NONZERO, MISSING, TOTAL, SQUARES, LOW, HIGH = range(8)
HASH_BITS = 44  # of a text's hash, that its key keeps
FNV_START, FNV_PRIME, MIXER = 0xCBF29CE484222325, 0x100000001B3, 0x9E3779B97F4A7C15
PLACEHOLDER = 2**60  # added to a number's key where its cell was a placeholder
RANK_SHIFT = 52  # the bits between this one and that tell which of the column's placeholders it was
WORD = -2  # the first three bits of a word's key, as a signed number
_AHEAD = 8  # rows
_CACHED_SLOTS = 2**14  # a larger table's slots are fetched early


@kernel
def add_dense_sums(numbers: np.ndarray, sums: np.ndarray) -> None:
    """Add the rows to sums (8, columns), whose first row already holds the shifts."""
    for row in range(len(numbers)):
        for column in range(numbers.shape[1]):
            value = np.float64(numbers[row, column])
            gap = value - sums[SHIFT, column] if value == value else 0.0
            sums[NONZERO, column] += 1.0 if abs(value) > 0 else 0.0
            sums[MISSING, column] += 0.0 if value == value else 1.0
            sums[TOTAL, column] += gap
            sums[SQUARES, column] += gap * gap
            sums[LOW, column] = value if value < sums[LOW, column] else sums[LOW, column]
            sums[HIGH, column] = value if value > sums[HIGH, column] else sums[HIGH, column]


@kernel
def add_sparse_sums(columns: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    for entry in range(len(values)):
        own, value = sums[np.uint64(columns[entry])], np.float64(values[entry])
        if value != value:
            own[MISSING] += 1
        elif value != 0:
            if own[NONZERO] == 0:
                own[SHIFT] = value
            own[FILLED] += 1
            own[NONZERO] += 1
            own[TOTAL] += value - own[SHIFT]
            own[SQUARES] += (value - own[SHIFT]) * (value - own[SHIFT])
            own[LOW] = value if value < own[LOW] else own[LOW]
            own[HIGH] = value if value > own[HIGH] else own[HIGH]


@helper
def _step(state: np.uint64, byte: Any) -> np.uint64:
    return (state ^ np.uint64(byte)) * np.uint64(FNV_PRIME)


@helper
def _mixed(state: np.uint64) -> np.uint64:
    return (state ^ (state >> np.uint64(32))) * np.uint64(MIXER)


@kernel
def hash_strings(offsets: np.ndarray, text: np.ndarray, hashes: np.ndarray) -> None:
    """Hash by FNV-1a and one more mixing step. Model files hold these, so they must not change."""
    for row in range(len(hashes)):
        state = np.uint64(FNV_START)
        for position in range(offsets[row], offsets[row + 1]):
            state = _step(state, text[position])
        hashes[row] = _mixed(state)


@kernel
def hash_spellings(
    offsets: np.ndarray,
    text: np.ndarray,
    special: np.ndarray,
    hashes: np.ndarray,
    is_unusual: np.ndarray,
) -> None:
    """Hash each string in lower case, and put a hash of it as written into the last bits.

    A string is unusual if folding may change more than its ASCII letters, or if the table
    `special` has its lower case's hash. An empty string gives 0.
    """
    for row in range(len(hashes)):
        start, end = offsets[row], offsets[row + 1]
        written = lowered = np.uint64(FNV_START)
        before, has_point, unusual = np.int64(0), np.bool_(False), np.bool_(False)
        for position in range(start, end):
            byte = np.int64(text[position])
            is_capital = (byte >= 0x41) & (byte <= 0x5A) & (end - start > 1)
            written, lowered = _step(written, byte), _step(lowered, byte + 0x20 * is_capital)
            unusual |= (byte >= 0x80) | ((byte == 0x20) & (before == 0x20))
            before, has_point = byte, has_point | (byte == 0x2E)
        if end - start > 1:  # as in +7, 007, -07 and 7.0
            first = text[start + (text[start] == 0x2D)]
            unusual |= first == 0x2B or first == 0x30 or (has_point and before == 0x30)
        folded = np.int64(_mixed(lowered) >> np.uint64(64 - HASH_BITS))
        spelling = np.maximum(np.int64(_mixed(written) >> np.uint64(64 - SPELLING_BITS)), 1)
        hashes[row] = (folded >> SPELLING_BITS << SPELLING_BITS) + spelling if end > start else 0
        is_unusual[row] = unusual or feature_of(special, folded) >= 0


@helper
def _scaled(value: float, scaling: np.ndarray, feature: Any) -> float:
    """Scale and clip a value. `scaling` has rows of centres, factors, lower and upper limits."""
    result = (value - scaling[0, feature]) * scaling[1, feature]
    result = scaling[2, feature] if result < scaling[2, feature] else result
    result = scaling[3, feature] if result > scaling[3, feature] else result
    return result if value == value else 0.0


@helper
def _prefetch_row(array: np.ndarray, row: int) -> None:
    for column in range(0, min(array.shape[1], 64), 8):
        prefetch(array, (row, column))


@kernel
def scale_dense(
    numbers: np.ndarray,
    rows: np.ndarray,
    runs: np.ndarray,
    scaling: np.ndarray,
    dense: np.ndarray,
    places: np.ndarray,
) -> int:
    """Scale numbers[rows] into dense[places], and count the cells that are not finite.

    A run (first column, first feature, length) is a stretch of columns that are all kept.
    """
    odd = 0
    for position in range(len(rows)):
        if position + _AHEAD < len(rows):
            _prefetch_row(numbers, rows[position + _AHEAD])
            _prefetch_row(dense, places[position + _AHEAD])
        source, encoded = numbers[rows[position]], dense[places[position]]
        for run in range(len(runs)):
            start, first = np.uint64(runs[run, 0]), np.uint64(runs[run, 1])
            for step in range(np.uint64(runs[run, 2])):
                value = np.float64(source[start + step])
                encoded[first + step] = _scaled(value, scaling, first + step)
                odd += not abs(value) < np.inf
    return odd


@kernel
def encode_entries(
    entries: tuple[np.ndarray, np.ndarray, np.ndarray],
    rows: np.ndarray,
    table: np.ndarray,
    scaling: np.ndarray,
    blank: np.ndarray,
    result: Rows,
    places: np.ndarray,
) -> tuple[int, int, int]:
    """Put each (key, cell) of the rows into its feature. Count missing, infinite and unknown.

    Dense features go to result.dense[places], over a copy of the blank row unless that is
    empty. A missing cell sets the flag whose key is the complement of its own. Unknown words are
    not counted.
    """
    starts, keys, cells = entries
    dense, indptr, indices, values = result
    n_dense = dense.shape[1]
    filled = missing = infinite = unknown = 0
    for position in range(len(rows)):
        if position + _AHEAD < len(rows):
            _prefetch_row(dense, places[position + _AHEAD])
            prefetch(starts, rows[min(position + 2 * _AHEAD, len(rows) - 1)])
            first = starts[rows[position + _AHEAD]]
            if first < len(keys):
                prefetch(keys, first)
                prefetch(cells, first)
            if len(table) > _CACHED_SLOTS:
                soon = rows[position + 2]
                for entry in range(starts[soon], starts[soon + 1]):
                    prefetch_slot(table, keys[entry])
        row, place = np.uint64(rows[position]), np.uint64(places[position])
        whole = len(blank) - len(blank) % LANES
        for column in range(0, whole, LANES):
            store(dense, (place, column), load(blank, column))
        for column in range(whole, len(blank)):
            dense[place, column] = blank[column]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])):
            key, cell = np.int64(keys[entry]), np.float64(cells[entry])
            if key >> 61 == WORD and filled < len(indices):
                # Many words are unknown, so a branch on that would often be guessed wrong.
                feature = table[slot_of(table, key), 1]
                indices[filled] = feature - n_dense
                values[filled] = cell * scaling[1, max(feature, 0)]
                filled += (feature >= n_dense) & (cell != 0)
                continue
            feature = feature_of(table, key & (1 << RANK_SHIFT) - 1 if key >= PLACEHOLDER else key)
            if 0 <= feature < n_dense:
                dense[place, np.uint64(feature)] = _scaled(cell, scaling, np.uint64(feature))
                if abs(cell) < np.inf:
                    continue
            infinite += abs(cell) == np.inf
            if cell != cell:
                feature, cell = feature_of(table, ~key), np.float64(1)
                missing += 1 if key < PLACEHOLDER else 0
            elif feature < 0:
                unknown += cell != 0
            if feature >= n_dense and cell != 0:
                indices[filled] = feature - n_dense
                values[filled] = _scaled(cell, scaling, feature)
                filled += 1
        indptr[position + 1] = filled
    return missing, infinite, unknown
