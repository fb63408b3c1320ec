"""From encoded rows to the leaves of trees: levels, inputs, leaves, scores.

Arrays have the rows last, so that a comparison covers many rows at once.
"""

import numpy as np

from loclin.kernels.hash_table import slot_of
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import kernel
from loclin.kernels.runtime.simd import LANES, load, load_first, store

DEPTH = 6  # splits in a tree
LEAVES = 2**DEPTH
FEATURE, FACTOR, STATISTIC = range(3)  # what an input is made from
MISSING = np.float32(-3e38)


@kernel
def find_levels(
    rows: Rows, factor_of: np.ndarray, crosses: np.ndarray, pairs: np.ndarray, levels: np.ndarray
) -> None:
    """Fill levels (factors, rows) with each row's level of each factor, or -1.

    A sparse feature is a level of the factor that factor_of names. The last factors each cross two
    others, and their levels are numbered on from the features by the hash table `pairs`.
    """
    levels[:] = -1
    for i in range(levels.shape[1]):
        for entry in range(rows.indptr[i], rows.indptr[i + 1]):
            feature = rows.indices[entry]
            if feature < len(factor_of) and factor_of[feature] >= 0:
                levels[factor_of[feature], i] = max(levels[factor_of[feature], i], feature)
    for c in range(len(crosses)):
        first, second = levels[crosses[c, 0]], levels[crosses[c, 1]]
        crossed = levels[len(levels) - len(crosses) + c]
        for i in range(len(crossed)):
            found = pairs[slot_of(pairs, np.int64(first[i]) * 2**32 + second[i]), 1]
            crossed[i] = len(factor_of) + found if found >= 0 else -1


@kernel
def fill_inputs(
    rows: Rows,
    levels: np.ndarray,
    origins: np.ndarray,
    statistics: np.ndarray,
    input_of: np.ndarray,
    inputs: np.ndarray,
) -> None:
    """Fill inputs (inputs, rows). input_of names the input, if any, of each sparse number.

    An input is a feature, which is MISSING where its factor has a level; or else a statistic of its
    factor's level.
    """
    n_rows = inputs.shape[1]
    for j in range(len(origins)):
        feature, factor = origins[j, FEATURE], origins[j, FACTOR]
        for i in range(n_rows):
            inputs[j, i] = rows.dense[i, feature] if 0 <= feature < rows.dense.shape[1] else 0
        for i in range(n_rows if factor >= 0 else 0):
            level = levels[factor, i]
            if level >= 0:
                inputs[j, i] = MISSING if feature >= 0 else statistics[level, origins[j, STATISTIC]]
    for i in range(n_rows if len(input_of) else 0):
        for entry in range(rows.indptr[i], rows.indptr[i + 1]):
            if rows.indices[entry] < len(input_of) and input_of[rows.indices[entry]] >= 0:
                inputs[input_of[rows.indices[entry]], i] = rows.values[entry]


@kernel
def find_leaves(
    inputs: np.ndarray, splits: np.ndarray, thresholds: np.ndarray, leaves: np.ndarray
) -> None:
    """Bit d of leaves[t, i] says whether input splits[t, d] of row i is above thresholds[t, d]."""
    for t in range(len(splits)):
        chosen, out = splits[t], leaves[t]
        a, b, c = inputs[chosen[0]], inputs[chosen[1]], inputs[chosen[2]]
        d, e, f = inputs[chosen[3]], inputs[chosen[4]], inputs[chosen[5]]
        p, q, r = thresholds[t, 0], thresholds[t, 1], thresholds[t, 2]
        s, u, v = thresholds[t, 3], thresholds[t, 4], thresholds[t, 5]
        for i in range(len(out)):
            low = np.uint8(a[i] > p) | np.uint8(b[i] > q) << 1 | np.uint8(c[i] > r) << 2
            out[i] = (
                low | np.uint8(d[i] > s) << 3 | np.uint8(e[i] > u) << 4 | np.uint8(f[i] > v) << 5
            )


@kernel
def add_leaf_scores(
    leaves: np.ndarray, value: np.float32, weights: np.ndarray, scores: np.ndarray
) -> None:
    """Add value times the weights (trees × LEAVES, scores) of each row's leaves to its scores."""
    n_scores = weights.shape[1]
    for t in range(len(leaves)):
        tree, found = weights[t * LEAVES : (t + 1) * LEAVES], leaves[t]
        if n_scores == 1:
            for i in range(len(found)):
                scores[i, 0] += tree[found[i], 0] * value
            continue
        for c in range(0, n_scores, LANES):
            for i in range(len(found)):
                found_scores = load_first(tree, (found[i], c), min(LANES, n_scores - c))
                store(scores, (i, c), load(scores, (i, c)) + found_scores * value)


@kernel
def add_row_leaf_scores(
    inputs: np.ndarray,
    splits: np.ndarray,
    thresholds: np.ndarray,
    value: np.float32,
    weights: np.ndarray,
    leaves: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Do the work of the two kernels above for one row. Splits and thresholds are flat."""
    for t in range(len(leaves)):
        leaf = t * LEAVES
        for d in range(DEPTH):
            at = np.uint64(t * DEPTH + d)
            leaf += (inputs[splits[at]] > thresholds[at]) << d
        leaves[t] = leaf
    for c in range(weights.shape[1]):
        found = np.float32(0)
        for t in range(len(leaves)):
            found += weights[leaves[t], c]
        scores[c] += found * value
