"""Open-addressing hash tables from 64-bit keys to their positions."""

from typing import Any

import numpy as np

from loclin.kernels.runtime.jit import helper, kernel


@helper
def slot_of(table: np.ndarray, key: Any) -> np.uint64:
    """Where the key is or would be, in a table of (key, feature) that is at most half full."""
    mask = np.uint64(len(table) - 1)
    mixed = np.uint64(key) ^ (np.uint64(key) >> np.uint64(32))
    slot = (mixed * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
    while table[slot, 0] != key and table[slot, 1] >= 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def fill_table(keys: np.ndarray, table: np.ndarray) -> None:
    for feature in range(len(keys)):
        slot = slot_of(table, keys[feature])
        table[slot, 0], table[slot, 1] = keys[feature], feature


@kernel
def look_up(keys: np.ndarray, table: np.ndarray, found: np.ndarray) -> None:
    for position in range(len(keys)):
        found[position] = table[slot_of(table, keys[position]), 1]
