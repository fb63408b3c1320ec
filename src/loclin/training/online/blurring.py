"""Keeping a cold start's anchors off its rows, which they would give away."""

import numpy as np

from loclin.kernels.local.forward import points
from loclin.model.model import Model
from loclin.rows.entries import Entries

_FEWEST_ROWS = 3


def blur_anchors(model: Model, entries: Entries) -> None:
    """Move each anchor that stands for too few rows to the mean of the rows nearest to it."""
    if not model.n_anchors:
        return
    rows, parameters = model.encoder.feature_map.encode(entries), model.parameters
    for projection, anchors in zip(parameters.projection, parameters.anchors, strict=True):
        z = points(projection, rows)
        distances = np.array([np.square(z - anchor).sum(axis=1) for anchor in anchors])
        sizes = np.bincount(distances.argmin(axis=0), minlength=len(anchors))
        for a in np.flatnonzero(sizes < _FEWEST_ROWS):
            anchors[a] = z[np.argsort(distances[a], kind="stable")[:_FEWEST_ROWS]].mean(axis=0)
