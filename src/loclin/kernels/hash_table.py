"""Open-addressing hash tables from 64-bit keys to their positions.

A key that starts with the bits 101 ends in a hash of its spelling; see columns/keys.py. All
spellings of one category start their search at the same slot, so one search also finds the others.
"""

from typing import Any

import numpy as np

from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.simd import prefetch

SPELLED, SPELLING_BITS = -3, 12  # the first three bits as a signed number, and the hash's length


@helper
def _folded(key: Any) -> np.int64:
    key = np.int64(key)
    return key >> SPELLING_BITS << SPELLING_BITS if key >> 61 == SPELLED else key


@helper
def _first_slot(table: np.ndarray, key: Any) -> np.uint64:
    bits = np.uint64(_folded(key))
    mixed = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(32)) & np.uint64(len(table) - 1)


@helper
def prefetch_slot(table: np.ndarray, key: Any) -> None:
    prefetch(table, (_first_slot(table, key), 0))


@helper
def slot_of(table: np.ndarray, key: Any) -> np.uint64:
    """Where the key is or would be, in a table of (key, feature) that is at most half full."""
    slot, mask = _first_slot(table, key), np.uint64(len(table) - 1)
    while table[slot, 0] != key and table[slot, 1] >= 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@helper
def feature_of(table: np.ndarray, key: Any) -> int:
    """Return the key's feature, or else that of its category's first spelling, or else -1."""
    slot, mask, first = _first_slot(table, key), np.uint64(len(table) - 1), -1
    while table[slot, 1] >= 0:
        if table[slot, 0] == key:
            return table[slot, 1]
        if first < 0 and _folded(table[slot, 0]) == _folded(key):
            first = table[slot, 1]
        slot = (slot + np.uint64(1)) & mask
    return first


@kernel
def fill_table(keys: np.ndarray, table: np.ndarray) -> None:
    for feature in range(len(keys)):
        slot = slot_of(table, keys[feature])
        table[slot, 0], table[slot, 1] = keys[feature], feature


@kernel
def look_up(keys: np.ndarray, table: np.ndarray, found: np.ndarray) -> None:
    for position in range(len(keys)):
        found[position] = table[slot_of(table, keys[position]), 1]


@kernel
def look_up_features(keys: np.ndarray, table: np.ndarray, found: np.ndarray) -> None:
    for position in range(len(keys)):
        found[position] = feature_of(table, keys[position])
