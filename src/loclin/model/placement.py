"""Where rows lie among the anchors, and whether that is far from the training rows."""

from typing import NamedTuple

import numpy as np

from loclin.kernels.records import Rows
from loclin.model.contributions import Entries
from loclin.model.expansion import Expansion, features
from loclin.model.model import Model
from loclin.model.scoring import locate


class Placement(NamedTuple):
    neighbors: list[np.ndarray]  # (rows, neighbours) for each set
    codes: list[np.ndarray]
    wild: Entries  # the cells far beyond the training rows' range, in encoded units
    far: np.ndarray  # (rows,): from every anchor, or with a wild cell


def place(model: Model, rows: Rows) -> Placement:
    parameters, reach = model.parameters, model.known_landscape.reach
    local = features((model.expansion or Expansion()).for_local, rows)
    neighbors, codes, distances = [], [], np.zeros(len(rows.dense))
    for s, anchors in enumerate(parameters.anchors if model.n_anchors else ()):
        z, near, code = locate(parameters, s, local, model.n_neighbors, model.settings.coding)
        neighbors.append(near)
        codes.append(code)
        if s < len(reach):
            offsets = np.subtract(z, anchors[near[:, 0]], dtype=float)
            distances += np.linalg.norm(offsets, axis=1) / reach[s]
    far, wild = distances > len(reach), _wild_cells(model, rows)
    far[wild.rows] = True
    return Placement(neighbors, codes, wild, far)


def _wild_cells(model: Model, rows: Rows) -> Entries:
    """Distances in z miss these, since it clamps long tails and drops some directions."""
    encoder, landscape = model.encoder, model.known_landscape
    beyond = (rows.dense < landscape.bounds[0]) | (rows.dense > landscape.bounds[1])
    sparse = Entries.of_sparse(rows)
    large = (np.abs(sparse.values) > landscape.sparse_bound) & (encoder.keys[sparse.columns] >= 0)
    at, feature, values = Entries.joined(
        [Entries(*np.nonzero(beyond), rows.dense[beyond]), Entries(*(a[large] for a in sparse))]
    )
    return Entries(at, encoder.feature_columns[feature], values)
