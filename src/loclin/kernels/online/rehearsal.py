"""Protecting what is known from rows that show only one class.

While a class comes far more often than its share so far explains, the rows are *lopsided*: they
show where that class is, but not where the others are. Then only that class's own weights learn,
and made-up rows from where the others were seen pull its score back to what it was.
"""

import math

import numpy as np

from loclin.kernels.local.records import IN_USE, NOISE_STARTS, NORMAL, AnchorSet, Workspace
from loclin.kernels.losses import LossCode
from loclin.kernels.online import arrays as records
from loclin.kernels.online.arrays import ANCHORS, LOPSIDED, ROWS, Rules, Stream
from loclin.kernels.online.row_step import gradients_of_sum, n_terms, term_of
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import helper
from loclin.kernels.runtime.random import next_random
from loclin.kernels.runtime.simd import LANES, load, splat, store, total

_SCATTER = 1.6  # of made-up points around an anchor, in rows' usual distances from one
_OPENING_ROWS = 64  # after these, a class's first row is lopsided at once


@helper
def count_label(stream: Stream, label: int) -> float:
    """A CUSUM test of each class against its share. Returns the others' rows over its own."""
    surprises, seen = stream.surprises, 1.0
    for c in range(len(surprises)):
        seen += stream.class_rows[c]
        if c != label:
            surprises[c] = max(surprises[c] - 2, 0)
    rarity = min(math.log(seen / (stream.class_rows[label] + 1)), 6)
    if not stream.class_rows[label] and seen > _OPENING_ROWS:
        # Its loss is huge, and a full step on it would throw the projection off for all classes.
        surprises[label] = LOPSIDED
    surprises[label] = min(surprises[label] + rarity, 2 * LOPSIDED)
    stream.class_rows[label] += 1
    return seen / stream.class_rows[label] - 1


@helper
def keep_old(sets: AnchorSet, stream: Stream, c: int) -> None:
    for j in range(len(stream.linear)):
        stream.old_linear[j, c] = stream.linear[j, 0, c]
    for s in range(len(sets.weights)):
        for a in range(sets.weights.shape[1]):
            stream.old_biases[s, a, c] = sets.biases[s, a, c]
            for j in range(sets.weights.shape[3]):
                stream.old_weights[s, a, c, j] = sets.weights[s, a, c, j]


@helper
def make_up_point(
    anchor_set: AnchorSet,
    stream: Stream,
    s: int,
    label: int,
    near_row: bool,
    work: Workspace,
    random: np.uint64,
) -> float:
    """Put a point after the sets' in work.z: around one of the row's anchors, or around any.

    Returns its weight, which is near 1 if other classes have been seen at that anchor.
    """
    pick = np.int64(random >> np.uint64(33))
    a = (
        work.neighbors[s, pick % work.neighbors.shape[1]]
        if near_row
        else pick % stream.counts[ANCHORS]
    )
    at, size = (pick >> 12) % NOISE_STARTS, _SCATTER * stream.gauges[records.SPACING]
    for j in range(0, work.z.shape[1], LANES):
        noise = load(work.noise, (NORMAL, at + j)) * load(work.noise, (IN_USE, j))
        store(work.z, (len(stream.masses), j), load(anchor_set.anchors, (a, j)) + noise * size)
    mass = 0.0
    for c in range(stream.masses.shape[2]):
        mass += stream.masses[s, a, c] * (c != label)
    return mass / (mass + 1)


@helper
def make_up_row(
    stream: Stream, rows: Rows, i: int, n_sparse: int, work: Workspace, out: Rows, random: np.uint64
) -> None:
    """Normal values in the columns, and row i's sparse values in features drawn by Zipf's law."""
    for j in range(out.dense.shape[1]):
        random = next_random(random)
        mean, variance = 0.0, 1.0
        if stream.moments.size:
            n_rows = min(stream.counts[ROWS], records.WATCHED_ROWS)
            mean = stream.moments[records.TOTAL, j] / n_rows
            variance = max(stream.moments[records.SQUARES, j] / n_rows - mean * mean, 0)
        out.dense[0, j] = mean + math.sqrt(variance) * work.noise[NORMAL, random >> np.uint64(52)]
    out.indptr[1] = min(rows.indptr[i + 1] - rows.indptr[i], len(out.indices), n_sparse)
    for entry in range(out.indptr[1]):
        random = next_random(random)
        rank = (n_sparse + 1.0) ** ((random >> np.uint64(40)) / 2**24)
        out.indices[entry] = min(int(rank), n_sparse) - 1
        out.values[entry] = rows.values[rows.indptr[i] + entry]


@helper
def old_local_score(
    anchor_set: AnchorSet, stream: Stream, s: int, c: int, work: Workspace, r: int
) -> float:
    score = 0.0
    for n in range(work.neighbors.shape[1]):
        a, products = work.neighbors[r, n], splat(0)
        for j in range(0, work.z.shape[1], LANES):
            offset = load(work.z, (r, j)) - load(anchor_set.anchors, (a, j))
            products += load(stream.old_weights, (s, a, c, j)) * offset
        score += work.codes[r, n] * (total(products) + stream.old_biases[s, a, c])
    return score


@helper
def old_linear_score(stream: Stream, rows: Rows, c: int, rules: Rules) -> float:
    score = 0.0
    for n in range(n_terms(rows, 0)):
        j, x = term_of(rows, 0, n, rules)
        score += stream.old_linear[j, c] * x
    return score


@helper
def gradient_at(
    loss: LossCode,
    fixed: np.ndarray,
    scores: np.ndarray,
    c: int,
    old: float,
    target: float,
    out: np.ndarray,
) -> float:
    """The gradient that score c would have, were its part in scores the old one."""
    now, scores[c] = scores[c], old
    gradients_of_sum(loss, fixed, scores, target, out)
    scores[c] = now
    return out[c]
