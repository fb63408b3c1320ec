"""Moving a cold start's anchors: off single rows, and along with the columns' scales."""

import numpy as np

from loclin.kernels.online.arrays import REACH
from loclin.kernels.records import Rows
from loclin.model.terms.local.term import LocalModels
from loclin.pool import one_blas_thread

_FEWEST_ROWS = 3  # an anchor that stood for fewer would give them away
_SPARSE_VARIANCE = 0.1  # assumed in each coordinate of z, beside that of the dense features


def blur_anchors(term: LocalModels, rows: Rows) -> None:
    """Move each anchor that stands for too few rows to the mean of the rows nearest to it."""
    for z, anchors in zip(term.points(rows), term.anchors, strict=True):
        distances = np.array([np.square(z - anchor).sum(axis=1) for anchor in anchors])
        sizes = np.bincount(distances.argmin(axis=0), minlength=len(anchors))
        for a in np.flatnonzero(sizes < _FEWEST_ROWS):
            anchors[a] = z[np.argsort(distances[a], kind="stable")[:_FEWEST_ROWS]].mean(axis=0)


def move_anchors(
    anchors: np.ndarray, projection: np.ndarray, shifts: np.ndarray, factors: np.ndarray
) -> None:
    """Keep the anchors among their rows as the dense features go from x to (x − shifts) / factors.

    Left behind, they would lose all that later rows do not teach again, such as an earlier class.
    An anchor's features are estimated from its point in z by ridge regression.
    """
    after = projection.astype(np.float64)
    before = after * np.minimum(factors, REACH)[:, None]  # the anchors saw clipped values
    with one_blas_thread():
        covariance = before.T @ before + _SPARSE_VARIANCE * np.eye(after.shape[1])
        centered = anchors - shifts @ after
        anchors[:] = centered + centered @ np.linalg.solve(covariance, before.T @ (after - before))
