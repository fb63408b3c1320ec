"""Exact nearest-anchor search: a blocked product feeding a vectorised top-k.

Each lane of a vector is one row. An anchor's number rides in the low bits of its squared
distance, so a chain of minima and maxima keeps the k best of 16 rows at once. Distances that
agree to (anchors / 2^23) relative count as ties, which the lower number wins.
"""

from typing import Any

import numpy as np

from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.simd import (
    LANES,
    any_lower_tagged,
    higher_tagged,
    load,
    lower_tagged,
    splat,
    store,
    tag,
    total,
)

TILE = 2 * LANES


def nearest(points: np.ndarray, anchors: np.ndarray, k: int) -> np.ndarray:
    """The k anchors nearest to each point, nearest first, as int32 (points, k).

    Both arrays are float32, of one width that is a multiple of 16, and should be centred.
    """
    neighbors = np.empty((len(points), k), np.int32)
    scratch = search_scratch(len(anchors), anchors.shape[1], k)
    search(points, len(points), anchors, len(anchors), neighbors, *scratch)
    return neighbors


def search_scratch(n_anchors: int, width: int, k: int) -> tuple[np.ndarray, ...]:
    best = aligned_zeros(k, TILE)
    return aligned_zeros(n_anchors), aligned_zeros(width, TILE), best, best.view(np.int32)


@helper
def _sorted(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any]:
    a, b = lower_tagged(a, b), higher_tagged(a, b)
    c, d = lower_tagged(c, d), higher_tagged(c, d)
    a, c = lower_tagged(a, c), higher_tagged(a, c)
    b, d = lower_tagged(b, d), higher_tagged(b, d)
    return a, lower_tagged(b, c), higher_tagged(b, c), d


@kernel
def search(
    points: np.ndarray,
    n_points: int,
    anchors: np.ndarray,
    n_anchors: int,
    neighbors: np.ndarray,
    half_norms: np.ndarray,
    tile: np.ndarray,
    best: np.ndarray,
    best_bits: np.ndarray,
) -> None:
    """Fill neighbors[:n_points] from anchors[:n_anchors]."""
    k = neighbors.shape[1]
    last = n_anchors - 1
    mask = 1
    while mask < n_anchors + 3:
        mask = 2 * mask + 1
    for a in range(n_anchors):
        squares = splat(0)
        for j in range(0, anchors.shape[1], LANES):
            squares += load(anchors, (a, j)) * load(anchors, (a, j))
        half_norms[a] = total(squares * 0.5)
    # Last columns in which all anchors are zero add the same to every distance.
    ends, used_width = splat(0), anchors.shape[1]
    for a in range(n_anchors):
        ends += load(anchors, (a, used_width - LANES)) * load(anchors, (a, used_width - LANES))
    store(tile, (0, 0), ends)
    while used_width > anchors.shape[1] - LANES and tile[0, (used_width - 1) % LANES] == 0:
        used_width -= 1

    for start in range(0, n_points, TILE):
        count = min(TILE, n_points - start)
        for lane in range(count):
            for j in range(used_width):
                tile[j, lane] = points[start + lane, j]
        left_norm = right_norm = splat(0)
        for j in range(used_width):
            left, right = load(tile, (j, 0)), load(tile, (j, LANES))
            left_norm += left * left * 0.5
            right_norm += right * right * 0.5
        for place in range(k):
            for lane in range(TILE):
                best_bits[place, lane] = 0x7FFFFFFF

        # Four anchors by two vectors of rows: eight sums in flight fill both multiply units.
        for a in range(0, n_anchors, 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            norm_a = half_norms[a]
            norm_b = half_norms[b] if a + 1 <= last else np.float32(np.inf)
            norm_c = half_norms[c] if a + 2 <= last else np.float32(np.inf)
            norm_d = half_norms[d] if a + 3 <= last else np.float32(np.inf)
            la, ra = left_norm + norm_a, right_norm + norm_a
            lb, rb = left_norm + norm_b, right_norm + norm_b
            lc, rc = left_norm + norm_c, right_norm + norm_c
            ld, rd = left_norm + norm_d, right_norm + norm_d
            for j in range(used_width):
                left, right = load(tile, (j, 0)), load(tile, (j, LANES))
                la -= left * anchors[a, j]
                ra -= right * anchors[a, j]
                lb -= left * anchors[b, j]
                rb -= right * anchors[b, j]
                lc -= left * anchors[c, j]
                rc -= right * anchors[c, j]
                ld -= left * anchors[d, j]
                rd -= right * anchors[d, j]
            la, ra = tag(la, a, mask), tag(ra, a, mask)
            lb, rb = tag(lb, a + 1, mask), tag(rb, a + 1, mask)
            lc, rc = tag(lc, a + 2, mask), tag(rc, a + 2, mask)
            ld, rd = tag(ld, a + 3, mask), tag(rd, a + 3, mask)
            la, lb, lc, ld = _sorted(la, lb, lc, ld)
            ra, rb, rc, rd = _sorted(ra, rb, rc, rd)
            # Soon only the nearest of the four can still get into any row's list.
            for _ in range(4):
                for place in range(k):
                    left, right = load(best, (place, 0)), load(best, (place, LANES))
                    left, la = lower_tagged(left, la), higher_tagged(left, la)
                    right, ra = lower_tagged(right, ra), higher_tagged(right, ra)
                    store(best, (place, 0), left)
                    store(best, (place, LANES), right)
                la, lb, lc, ra, rb, rc = lb, lc, ld, rb, rc, rd
                if not (any_lower_tagged(la, left) | any_lower_tagged(ra, right)):
                    break

        for lane in range(count):
            for place in range(k):
                neighbors[start + lane, place] = min(best_bits[place, lane] & mask, last)


@kernel
def move_to_means(
    points: np.ndarray,
    neighbors: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
    anchors: np.ndarray,
) -> None:
    """Move each anchor to the mean of the points nearest to it, if there are any."""
    for i in range(len(points)):
        a = neighbors[i, 0]
        counts[a] += 1
        for j in range(points.shape[1]):
            sums[a, j] += points[i, j]
    for a in range(len(anchors)):
        if counts[a] > 0:
            for j in range(points.shape[1]):
                anchors[a, j] = sums[a, j] / counts[a]
