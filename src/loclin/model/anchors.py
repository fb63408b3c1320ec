"""Placing anchors by k-means."""

import numpy as np

from loclin.kernels.neighbors import move_to_means, nearest


def kmeans(
    points: np.ndarray, n_anchors: int, rng: np.random.Generator, steps: int = 5
) -> np.ndarray:
    """Lloyd's steps from distinct random points; fewer anchors if there are too few of those.

    The points are float32, (rows, a multiple of 16), and so are the anchors.
    """
    center = points.mean(axis=0, dtype=np.float64).astype(np.float32)
    centered = points - center
    order = rng.permutation(len(points))
    _, first_places = np.unique(_row_hashes(centered)[order], return_index=True)
    anchors = centered[order[np.sort(first_places)[:n_anchors]]]
    refine(centered, anchors, steps)
    return anchors + center


def refine(points: np.ndarray, anchors: np.ndarray, steps: int) -> None:
    """Lloyd's steps on centred points, moving the anchors in place."""
    for _ in range(steps):
        sums, counts = np.zeros(anchors.shape), np.zeros(len(anchors))
        move_to_means(points, nearest(points, anchors, 1), sums, counts, anchors)


def _row_hashes(points: np.ndarray) -> np.ndarray:
    multipliers = np.random.default_rng(0).integers(2**63, size=points.shape[1], dtype=np.uint64)
    return points.view(np.uint32) @ (2 * multipliers + 1)
