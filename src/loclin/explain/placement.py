"""Where rows lie among the anchors, and whether that is far from the training rows."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from loclin.columns.calendar import WEEK, parts_of
from loclin.kernels.records import Rows
from loclin.model.model import Model
from loclin.model.terms.basis import features
from loclin.model.terms.changes import Coordinates
from loclin.preprocessing.encoder import Encoder
from loclin.rows.raw import RawBlock


class Placement(NamedTuple):
    neighbors: list[np.ndarray]  # (rows, neighbours) for each set
    codes: list[np.ndarray]
    wild: Coordinates  # the cells far beyond the training rows' range, in encoded units
    far: np.ndarray  # (rows,): from every anchor, or with a wild cell


def place(model: Model, rows: Rows) -> Placement:
    local, summary = model.local, model.known_summary
    reach, basis = summary.reach, local.basis if local else None
    neighbors, codes, distances = [], [], np.zeros(len(rows.dense))
    local_rows = features(basis, rows)
    for s, anchors in enumerate(local.anchors if local else ()):
        assert local
        z, near, code = local.locate(s, local_rows)
        neighbors.append(near)
        codes.append(code)
        if s < len(reach):
            offsets = np.subtract(z, anchors[near[:, 0]], dtype=float)
            distances += np.linalg.norm(offsets, axis=1) / reach[s]
    far, wild = distances > len(reach), wild_cells(model, rows)
    far[wild.rows] = True
    if basis and (bound := summary.leftover_bound):
        far |= basis.residual_lengths(rows._replace(dense=rows.dense - summary.typical)) > bound
    return Placement(neighbors, codes, wild, far)


def brought_back(encoder: Encoder, raw: RawBlock) -> RawBlock:
    """Move later dates by whole weeks among the last in training. Without any, return `raw`."""
    if encoder.ranges is None or not len(times := encoder.time_features):
        return raw
    firsts, lasts = encoder.ranges[:, times] * encoder.scales[times] + encoder.centers[times]
    keys, numbers = encoder.keys[times], raw.numbers.copy()
    is_later = (numbers[:, keys] > lasts) & (numbers[:, keys] <= encoder.bounds()[1, times])
    for key, first, last, rows in zip(keys, firsts, lasts, is_later.T, strict=True):
        moved = np.maximum(last - (last - numbers[rows, key]) % WEEK, first)
        date: Any = encoder.schema.kind(encoder.schema.number_columns[key])
        parts = parts_of(date.on_the_clock(moved), date.calendar)
        numbers[rows, key : key + 1 + len(parts)] = np.transpose([moved, *parts])
    return replace(raw, numbers=numbers) if is_later.any() else raw


def wild_cells(model: Model, rows: Rows) -> Coordinates:
    """Distances in z miss these, since it clamps long tails and may give a column no weight."""
    encoder, summary = model.encoder, model.known_summary
    beyond = (rows.dense < summary.bounds[0]) | (rows.dense > summary.bounds[1])
    sparse = Coordinates.of_sparse(rows)
    large = (np.abs(sparse.values) > summary.sparse_bound) & (encoder.keys[sparse.columns] >= 0)
    at, feature, values = Coordinates.joined(
        [Coordinates.of_dense(rows.dense, beyond), Coordinates(*(a[large] for a in sparse))]
    )
    return Coordinates(at, encoder.feature_columns[feature], values)
