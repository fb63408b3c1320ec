"""Crosses: a key for each combination of some variables' values, and a weight for each key."""

from typing import Any

import numpy as np

from loclin.kernels.hash_table import slot_of
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import kernel

RESOLUTION = np.float32(2**18)  # steps in a standardised number, within which values are one
FARTHEST = np.float32(2**30)


@kernel
def fill_keys(
    levels: np.ndarray,
    dense: np.ndarray,
    members: np.ndarray,
    multipliers: np.ndarray,
    keys: np.ndarray,
) -> None:
    """keys[c, i] = Σ_j multipliers[c, j] × (2 + row i's value of members[c, j]), wrapping round.

    The variables are the factors, whose values are their levels, and then the dense features.
    """
    keys[:] = 0
    for c in range(len(members)):
        for j in range(members.shape[1]):
            member, multiplier = members[c, j], multipliers[c, j]
            for i in range(keys.shape[1] if multiplier else 0):
                if member < len(levels):
                    value: Any = np.int64(levels[member, i])
                else:
                    number = min(max(dense[i, member - len(levels)], -FARTHEST), FARTHEST)
                    value = np.int64(number * RESOLUTION)
                keys[c, i] += multiplier * (2 + value)


@kernel
def find_keys(keys: np.ndarray, table: np.ndarray, found: np.ndarray) -> None:
    for c in range(len(keys)):
        for i in range(keys.shape[1]):
            found[c, i] = table[slot_of(table, keys[c, i]), 1]


@kernel
def add_key_scores(found: np.ndarray, weights: np.ndarray, scores: np.ndarray) -> None:
    for c in range(len(found)):
        for i in range(found.shape[1]):
            for score in range(weights.shape[1] if found[c, i] >= 0 else 0):
                scores[i, score] += weights[found[c, i], score]


@kernel
def prepend_features(
    found: np.ndarray, stride: int, count: int, value: np.float32, rows: Rows, out: Rows
) -> None:
    """Fill out's sparse entries with `count` looked-up features, and then the rows' own.

    Row i has the features t × stride + found[t, i], where that is not -1.
    """
    filled: Any = 0
    for i in range(found.shape[1]):
        for t in range(len(found)):
            out.indices[filled], out.values[filled] = t * stride + found[t, i], value
            filled += found[t, i] >= 0
        for entry in range(rows.indptr[i], rows.indptr[i + 1]):
            out.indices[filled] = count + rows.indices[entry]
            out.values[filled] = rows.values[entry]
            filled += 1
        out.indptr[i + 1] = filled


@kernel
def key_evidence(
    keys: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Test whether a key's earlier rows predict the next one's gradient. Returns a z-score.

    table is scratch for at least twice the rows, and sums (rows, 2) likewise.
    """
    table[:] = -1
    covariance = variance = 0.0
    for i in range(len(keys)):
        slot = slot_of(table, keys[i])
        if table[slot, 1] < 0:
            table[slot, 0], table[slot, 1], sums[i, 0], sums[i, 1] = keys[i], i, 0, 0
        first = table[slot, 1]
        product = gradients[i] * sums[first, 0] / (sums[first, 1] + np.float32(4))
        covariance += product
        variance += product * product
        sums[first, 0] += gradients[i]
        sums[first, 1] += hessians[i]
    return covariance / (variance + 1e-30) ** 0.5
