"""Keeping a cold start's anchors off its rows, which they would give away."""

import numpy as np

from loclin.kernels.records import Rows
from loclin.model.terms.local.term import LocalModels

_FEWEST_ROWS = 3


def blur_anchors(term: LocalModels, rows: Rows) -> None:
    """Move each anchor that stands for too few rows to the mean of the rows nearest to it."""
    for z, anchors in zip(term.points(rows), term.anchors, strict=True):
        distances = np.array([np.square(z - anchor).sum(axis=1) for anchor in anchors])
        sizes = np.bincount(distances.argmin(axis=0), minlength=len(anchors))
        for a in np.flatnonzero(sizes < _FEWEST_ROWS):
            anchors[a] = z[np.argsort(distances[a], kind="stable")[:_FEWEST_ROWS]].mean(axis=0)
