"""Where rows lie among the anchors, and whether that is far from the training rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loclin.columns.calendar import PARTS, WEEK, with_parts
from loclin.explain.contributions import Coordinates
from loclin.kernels.local.forward import points
from loclin.kernels.records import Rows
from loclin.model.expansion import Expansion, features
from loclin.model.model import Model
from loclin.model.scores import locate
from loclin.preprocessing.encoder import Encoder
from loclin.rows.raw import RawBlock


class Placement(NamedTuple):
    neighbors: list[np.ndarray]  # (rows, neighbours) for each set
    codes: list[np.ndarray]
    wild: Coordinates  # the cells far beyond the training rows' range, in encoded units
    far: np.ndarray  # (rows,): from every anchor, or with a wild cell


def place(model: Model, rows: Rows) -> Placement:
    parameters, summary = model.parameters, model.known_summary
    reach = summary.reach
    local = features((model.expansion or Expansion()).for_local, rows)
    neighbors, codes, distances = [], [], np.zeros(len(rows.dense))
    for s, anchors in enumerate(parameters.anchors if model.n_anchors else ()):
        z, near, code = locate(parameters, s, local, model.n_neighbors, model.settings.coding)
        neighbors.append(near)
        codes.append(code)
        if s < len(reach):
            offsets = np.subtract(z, anchors[near[:, 0]], dtype=float)
            distances += np.linalg.norm(offsets, axis=1) / reach[s]
    far, wild = distances > len(reach), wild_cells(model, rows)
    far[wild.rows] = True
    if bound := summary.leftover_bound:
        far |= leftovers(model, summary.typical, rows) > bound
    return Placement(neighbors, codes, wild, far)


def brought_back(encoder: Encoder, raw: RawBlock) -> RawBlock:
    """With later dates moved by whole weeks among the training rows' last. Or the block itself."""
    if encoder.ranges is None or not len(times := encoder.time_features):
        return raw
    firsts, lasts = encoder.ranges[:, times] * encoder.scales[times] + encoder.centers[times]
    keys, numbers = encoder.keys[times], raw.numbers.copy()
    is_later = (numbers[:, keys] > lasts) & (numbers[:, keys] <= encoder.bounds()[1, times])
    for key, first, last, rows in zip(keys, firsts, lasts, is_later.T, strict=True):
        moved = np.maximum(last - (last - numbers[rows, key]) % WEEK, first)
        numbers[rows, key : key + 1 + len(PARTS)] = np.transpose(with_parts(moved))
    return replace(raw, numbers=numbers) if is_later.any() else raw


def leftovers(model: Model, typical: np.ndarray, rows: Rows) -> np.ndarray:
    """The length of what a reduction to principal components drops from each row, or 0.

    Noise in place of an image lands in the middle of z, close to many anchors.
    """
    basis = model.expansion and model.expansion.for_local
    if not (basis and basis.reduction.size):
        return np.zeros(len(rows.dense))
    offsets = rows.dense - typical
    kept = points(basis.reduction, rows._replace(dense=offsets, indptr=0 * rows.indptr))
    lengths = np.einsum("ij,ij->j", basis.reduction, basis.reduction, dtype=float)
    squares = np.einsum("ij,ij->i", offsets, offsets, dtype=float)
    squares -= (np.square(kept, dtype=float) / np.maximum(lengths, 1e-30)).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0))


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
