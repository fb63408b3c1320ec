"""Growing one tree: splits that all its leaves share, chosen from histograms of Newton terms.

A row's terms are 2 or 4 floats: one or three gradients, and last their Hessian. An input's
histogram is (vectors, bins, 16), with the leaves' terms side by side in the vectors.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from loclin.kernels.monotone import order_leaves
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.random import next_random
from loclin.kernels.runtime.simd import (
    LANES,
    add_pair,
    add_quad,
    last_of_pairs,
    last_of_quads,
    load,
    load_first,
    minimum,
    splat,
    store,
    total,
)


class Search(NamedTuple):
    """The scratch of one tree's search."""

    rows: np.ndarray  # uint32 (rows + 1,): the sampled rows
    terms: np.ndarray  # (rows + 1, 2 or 4): theirs
    leaves: np.ndarray  # uint8 (rows + 1,): theirs so far
    side_rows: np.ndarray  # these three are of the rows on the smaller side of the last split
    side_terms: np.ndarray
    side_places: np.ndarray  # uint32: where a row's leaf starts in a histogram
    histograms: np.ndarray  # (candidates, vectors, bins, 16)
    gains: np.ndarray  # (bins, 16)
    is_gradient: np.ndarray  # (16,): 0 in the lanes of Hessians, and otherwise 1


@kernel
def sample_rows(
    gradients: np.ndarray, hessians: np.ndarray, sizes: np.ndarray, seed: int, search: Search
) -> int:
    """Take each row with the chance sizes[i], and weigh it by the inverse. Returns how many."""
    count, random, n_gradients = uint64(0), np.uint64(seed), len(gradients)
    for i in range(len(sizes)):
        random = next_random(random)
        search.rows[count] = i
        count += uint64(
            np.float32(np.int64(random >> np.uint64(40))) < sizes[i] * np.float32(2**24)
        )
    for n in range(count):
        i = search.rows[n]
        weight = np.float32(1) / min(sizes[i], np.float32(1))
        for c in range(n_gradients):
            search.terms[n, c] = gradients[c, i] * weight
        search.terms[n, search.terms.shape[1] - 1] = hessians[i] * weight
    return int(count)


@helper
def _fill(bins: np.ndarray, candidates: np.ndarray, first: int, count: int, search: Search) -> None:
    """Add the side's rows to four candidates' histograms, whose additions then overlap."""
    rows, places, terms = search.side_rows, search.side_places, search.side_terms
    chosen, into = candidates[first:], search.histograms[first:]
    a, b, c, d = bins[chosen[0]], bins[chosen[1]], bins[chosen[2]], bins[chosen[3]]
    p, q, r, s = into[0], into[1], into[2], into[3]
    wide = uint64(LANES)
    if terms.shape[1] == 2:
        for n in range(uint64(count)):
            i, place, at = rows[n], uint64(places[n]), uint64(2) * n
            add_pair(p, place + wide * a[i], terms, at)
            add_pair(q, place + wide * b[i], terms, at)
            add_pair(r, place + wide * c[i], terms, at)
            add_pair(s, place + wide * d[i], terms, at)
    else:
        for n in range(uint64(count)):
            i, place, at = rows[n], uint64(places[n]), uint64(4) * n
            add_quad(p, place + wide * a[i], terms, at)
            add_quad(q, place + wide * b[i], terms, at)
            add_quad(r, place + wide * c[i], terms, at)
            add_quad(s, place + wide * d[i], terms, at)


@helper
def _hessians(sums: Any, n_terms: int) -> Any:
    return last_of_pairs(sums) if n_terms == 2 else last_of_quads(sums)


@helper
def _best_split(
    histogram: np.ndarray,
    n_bins: int,
    signs: np.ndarray,
    level: int,
    l2: np.float32,
    search: Search,
) -> tuple[np.float32, int]:
    """The greatest gain, and the last bin below that split.

    The upper half of the leaves holds the last split's smaller side, and the lower half both sides.
    A leaf whose sides would break a split's sign gains nothing, as they will share one value.
    """
    n_terms, gains = search.terms.shape[1], search.gains
    width = n_terms << level
    half, n_vectors = width >> 1, -(-width // LANES)
    for v in range(-(-half // LANES) if level else 0):
        for b in range(n_bins):
            side = load_first(histogram, (v + half // LANES, b, half % LANES), min(half, LANES))
            store(histogram, (v, b, 0), load(histogram, (v, b, 0)) - side)
    for b in range(n_bins):
        store(gains, (b, 0), splat(0))
    for v in range(n_vectors):
        whole = below = splat(0)
        for b in range(n_bins):
            whole += load(histogram, (v, b, 0))
        unsplit = whole * whole / (_hessians(whole, n_terms) + l2)
        for b in range(n_bins - 1):
            below += load(histogram, (v, b, 0))
            above = whole - below
            left, right = _hessians(below, n_terms) + l2, _hessians(above, n_terms) + l2
            gain = (below * below * right + above * above * left) / (left * right) - unsplit
            store(gains, (b, 0), load(gains, (b, 0)) + gain)
        below = splat(0)
        for b in range(n_bins - 1 if signs[n_bins - 2] else 0):
            below += load(histogram, (v, b, 0))
            above = whole - below
            left, right = _hessians(below, n_terms) + l2, _hessians(above, n_terms) + l2
            wrong = minimum((below / left - above / right) * np.float32(signs[b]), splat(0))
            lost = wrong * wrong * left * right / (left + right)
            store(gains, (b, 0), load(gains, (b, 0)) - lost)
    best, last = np.float32(0), 0
    for b in range(n_bins - 1):
        gain = total(load(gains, (b, 0)) * load(search.is_gradient, 0))
        last = b if gain > best else last
        best = max(best, gain)
    return best, last


@helper
def _take_side(column: np.ndarray, last: int, level: int, count: int, search: Search) -> int:
    """List the sampled rows on the smaller side of a split, and move them to the new leaves."""
    n_above, n_terms = 0, search.terms.shape[1]
    for n in range(count):
        n_above += column[search.rows[n]] > last
    wanted, taken = 2 * n_above < count, uint64(0)
    for n in range(count):
        is_taken = (column[search.rows[n]] > last) == wanted
        search.leaves[n] |= np.uint8(is_taken) << level
        search.side_rows[taken] = n
        taken += uint64(is_taken)
    stride = uint64(search.histograms.shape[2] * LANES)
    for m in range(taken):
        n = search.side_rows[m]
        lane = uint64(search.leaves[n]) * uint64(n_terms)
        search.side_rows[m] = search.rows[n]
        search.side_places[m] = (lane >> uint64(4)) * stride + (lane & uint64(15))
        search.side_terms[m, 0], search.side_terms[m, 1] = search.terms[n, 0], search.terms[n, 1]
        if n_terms > 2:
            search.side_terms[m, 2], search.side_terms[m, 3] = (
                search.terms[n, 2],
                search.terms[n, 3],
            )
    return int(taken)


@kernel
def find_splits(
    bins: np.ndarray,
    n_bins: np.ndarray,
    signs: np.ndarray,
    candidates: np.ndarray,
    count: int,
    l2: np.float32,
    search: Search,
    splits: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Fill splits (levels, 2) with an input and its last lower bin, and gains with their worth.

    The candidates are inputs, in a multiple of four. `signs` (inputs, bins) has each split's
    monotone constraint, or 0.
    """
    n_terms, n_side = search.terms.shape[1], count
    for n in range(count):
        search.leaves[n], search.side_rows[n], search.side_places[n] = 0, search.rows[n], 0
        for c in range(n_terms):
            search.side_terms[n, c] = search.terms[n, c]
    for level in range(len(splits)):
        n_vectors = -(-(n_terms << level) // LANES)
        best = np.float32(-1)
        for first in range(0, len(candidates), 4):
            for k in range(first, first + 4):
                for v in range(n_vectors >> 1, n_vectors if n_vectors > 1 or not level else 0):
                    for b in range(n_bins[candidates[k]]):
                        store(search.histograms, (k, v, b, 0), splat(0))
            _fill(bins, candidates, first, n_side, search)
            for k in range(first, first + 4):
                histogram, j = search.histograms[k], candidates[k]
                gain, last = _best_split(histogram, n_bins[j], signs[j], level, l2, search)
                if gain > best:
                    best = gains[level] = gain
                    splits[level, 0], splits[level, 1] = candidates[k], last
        if level + 1 < len(splits):
            n_side = _take_side(bins[splits[level, 0]], splits[level, 1], level, count, search)


@kernel
def leaves_of_bins(bins: np.ndarray, splits: np.ndarray, leaves: np.ndarray) -> None:
    for i in range(len(leaves)):
        leaves[i] = 0
    for level in range(len(splits)):
        column, last, bit = bins[splits[level, 0]], np.uint8(splits[level, 1]), np.uint8(1 << level)
        for i in range(len(leaves)):
            leaves[i] |= bit if column[i] > last else np.uint8(0)


@kernel
def step_leaves(
    leaves: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
    rate: np.float32,
    l2: np.float32,
    order: tuple[int, int],
    sums: np.ndarray,
    multipliers: np.ndarray,
    values: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill values (scores, leaves) with a short Newton step, and add them to scores (scores, rows).

    sums is scratch, (4, leaves, 2): neighbouring rows in one leaf would wait for each other.
    For `order` and `multipliers`, see kernels/monotone.py.
    """
    for c in range(len(values)):
        sums[:] = 0
        for i in range(uint64(len(leaves))):
            part = sums[i & uint64(3), leaves[i]]
            part[0] += gradients[c, i]
            part[1] += hessians[c, i]
        for leaf in range(values.shape[1]):
            gradient = hessian = np.float32(0)
            for n in range(4):
                gradient += sums[n, leaf, 0]
                hessian += sums[n, leaf, 1]
            values[c, leaf] = -rate * gradient / (hessian + l2)
            sums[0, leaf, 1] = hessian + l2
        if order[0]:
            order_leaves(values[c], sums[0, :, 1], order[0], order[1], multipliers)
        for i in range(len(leaves)):
            scores[c, i] += values[c, leaves[i]]
