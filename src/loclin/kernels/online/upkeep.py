"""What grows and adapts beside the weights: features, anchors, column sums and the temperature."""

import math
from typing import Any

import numpy as np

from loclin.kernels.hash_table import feature_of, slot_of
from loclin.kernels.local.records import IN_USE, NOISE_STARTS, NORMAL, AnchorSet, Workspace
from loclin.kernels.losses import LOG, LossCode, loss_and_gradients
from loclin.kernels.online.arrays import (
    ANCHORS,
    CLIPPED,
    CLIPPED_LOGS,
    HIGH,
    LOW,
    REACH,
    ROWS,
    SHARPNESS,
    SHARPNESS_SQUARES,
    SPACING,
    SQUARES,
    TOTAL,
    Rules,
    Scratch,
    Stream,
)
from loclin.kernels.online.row_step import one_set
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.simd import LANES, load, splat, store, total

_STEEPEST = 16.0  # a wild row's gradient by the temperature is cut to this
_ROWS_A_REPLACEMENT = 64  # under drift, once the anchors have reached their budget


@kernel
def admit(
    keys: np.ndarray,
    cells: np.ndarray,
    table: np.ndarray,
    known: np.ndarray,
    uses: np.ndarray,
    firsts: np.ndarray,
    start: int,
    count: int,
) -> tuple[int, int]:
    """Give each new key from entry start on the next feature, and note that entry in firsts.

    Returns the entry at which the room or the keys ran out, and the count of features.
    """
    before = count
    for entry in range(start, len(keys)):
        if count == len(known):
            return entry, count
        if cells[entry] != 0:
            key = keys[entry] if cells[entry] == cells[entry] else ~keys[entry]
            slot = slot_of(table, key)
            if table[slot, 1] < 0:
                # A new spelling may have replaced the known one, unless the stream has both.
                usual = feature_of(table, key)
                if usual >= 0 and uses[usual] == 0:
                    continue
                table[slot, 0], table[slot, 1] = key, count
                known[count], firsts[count - before] = key, entry
                count += 1
            uses[table[slot, 1]] += 1
    return len(keys), count


@helper
def calibrated_loss(
    stream: Stream, scores: np.ndarray, target: float, rate: float, gradients: np.ndarray
) -> float:
    """The log loss at the present temperature, which then takes a step."""
    gauges, gradient = stream.gauges, 0.0
    sharpness = math.exp(gauges[SHARPNESS])
    for c in range(len(gradients)):
        gradients[c] = scores[c] * sharpness
    loss = loss_and_gradients(LossCode(LOG, 0.0), gradients, target, gradients)
    for c in range(len(gradients)):
        gradient += gradients[c] * scores[c] * sharpness
    if rate:
        gradient = min(max(gradient, -_STEEPEST), _STEEPEST)
        gauges[SHARPNESS_SQUARES] += gradient * gradient
        step = rate * gradient / math.sqrt(gauges[SHARPNESS_SQUARES] + 10)
        gauges[SHARPNESS] = min(max(gauges[SHARPNESS] - step, -3), 3)
    return loss


@helper
def watch(moments: np.ndarray, j: int, value: float, counts: bool) -> float:
    """A value of watched column j, clipped. If it counts, it joins the column's moments."""
    x = min(max(np.float64(value), -REACH), REACH)
    if counts:
        moments[TOTAL, j] += x
        moments[SQUARES, j] += x * x
        moments[LOW, j], moments[HIGH, j] = min(moments[LOW, j], x), max(moments[HIGH, j], x)
        if x != value:
            moments[CLIPPED, j] += 1
            moments[CLIPPED_LOGS, j] += math.log(abs(value))
    return x


@helper
def _inherit(
    weights: np.ndarray, biases: np.ndarray, a: int, parent: int, z: np.ndarray, origin: np.ndarray
) -> None:
    """Give anchor a, at z, the local model that its parent has at origin.

    From a plain loop the compiler makes two, which round differently, and picks one at run time by
    how near the arrays lie in memory. Explicit vectors give the same bits every time.
    """
    for c in range(biases.shape[1]):
        products = splat(0)
        for j in range(0, len(z), LANES):
            gradients = load(weights, (parent, c, j))
            store(weights, (a, c, j), gradients)
            products += gradients * (load(z, j) - load(origin, j))
        biases[a, c] = biases[parent, c] + total(products)


@helper
def _place_anchor(
    anchor_set: AnchorSet, stream: Stream, s: int, a: Any, parent: Any, z: np.ndarray
) -> None:
    origin = anchor_set.anchors[parent]
    _inherit(anchor_set.weights, anchor_set.biases, a, parent, z, origin)
    _inherit(stream.old_weights[s], stream.old_biases[s], a, parent, z, origin)
    for c in range(anchor_set.biases.shape[1]):
        anchor_set.weight_squares[a, c] = anchor_set.weight_squares[parent, c] / 4
    for j in range(len(z)):
        anchor_set.anchors[a, j], anchor_set.metric[a, j] = z[j], anchor_set.metric[parent, j]
    for j in range(2):
        anchor_set.anchor_squares[a, j] = anchor_set.anchor_squares[parent, j] / 4
    for c in range(stream.masses.shape[2]):
        stream.masses[s, a, c] = 0


@helper
def _least_used(masses: np.ndarray) -> int:
    found, least = 0, np.inf
    for a in range(len(masses)):
        mass = 0.0
        for c in range(masses.shape[1]):
            mass += masses[a, c]
        if mass < least:
            found, least = a, mass
    return found


@helper
def tend_anchors(
    sets: AnchorSet, stream: Stream, label: int, rules: Rules, work: Workspace, scratch: Scratch
) -> None:
    """Count the row at its nearest anchors. If it is far from them, it may get its own."""
    counts, n_sets, distance = stream.counts, len(sets.anchors), 0.0
    for s in range(n_sets):
        distance += math.sqrt(scratch.distances[s, work.neighbors[s, 0]]) / n_sets
    spacing = stream.gauges[SPACING]
    stream.gauges[SPACING] += (min(distance, 3 * spacing + 0.1) - spacing) / 100
    is_full = counts[ANCHORS] == sets.anchors.shape[1]
    adds = not is_full and counts[ANCHORS] + 1 <= rules.growth * math.sqrt(counts[ROWS])
    replaces = is_full and rules.tracks_drift and counts[ROWS] % _ROWS_A_REPLACEMENT == 0
    for s in range(n_sets):
        parent: Any = np.int64(work.neighbors[s, 0])
        a = parent
        if distance > spacing and (adds or replaces):
            anchor_set, z = one_set(sets, s), work.z[s]
            at = counts[ROWS] * (s + 1) % NOISE_STARTS
            for j in range(0, len(z), LANES):  # near the row; on it would give it away
                noise = load(work.noise, (NORMAL, at + j)) * load(work.noise, (IN_USE, j))
                offset = load(anchor_set.anchors, (parent, j)) - load(z, j) + noise * distance
                store(z, j, load(z, j) + offset * 0.25)
            a = counts[ANCHORS] if adds else _least_used(stream.masses[s])
            _place_anchor(anchor_set, stream, s, a, parent, z)
            # A newcomer must outlast the next replacements.
            stream.masses[s, a, label] = 0 if adds else _ROWS_A_REPLACEMENT / 4
        stream.masses[s, a, label] += 1
    counts[ANCHORS] += adds and distance > spacing
