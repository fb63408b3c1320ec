"""Placing anchors by k-means."""

import numpy as np

from loclin.kernels.local.neighbors import move_to_means, nearest

_SURPLUS = 6
_MAX_MERGED = 2048  # merging compares every pair
_STEPS = 10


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
    _refine(centered, anchors, steps)
    return anchors + center


def _refine(points: np.ndarray, anchors: np.ndarray, steps: int) -> None:
    """Lloyd's steps on centred points, moving the anchors in place."""
    for _ in range(steps):
        sums, counts = np.zeros(anchors.shape), np.zeros(len(anchors))
        move_to_means(points, nearest(points, anchors, 1), sums, counts, anchors)


def _row_hashes(points: np.ndarray) -> np.ndarray:
    multipliers = np.random.default_rng(0).integers(2**63, size=points.shape[1], dtype=np.uint64)
    return points.view(np.uint32) @ (2 * multipliers + 1)


def centroids_bytes(n_points: int, width: int, n_anchors: int) -> int:
    return 12 * n_points * width + 24 * min(_SURPLUS * n_anchors, _MAX_MERGED, n_points) ** 2


def centroids(points: np.ndarray, n_anchors: int, rng: np.random.Generator) -> np.ndarray:
    """As kmeans but with more care, for anchors that will never move.

    Lloyd's steps alone keep the luck of their start. Starting with too many centroids and merging
    the closest leaves less error, and much the same for every seed.
    """
    center = points.mean(axis=0, dtype=np.float64).astype(np.float32)
    points = points - center
    anchors = kmeans(points, max(n_anchors, min(_SURPLUS * n_anchors, _MAX_MERGED)), rng, steps=3)
    sizes = np.bincount(nearest(points, anchors, 1)[:, 0], minlength=len(anchors)) + 1e-9
    while len(anchors) > n_anchors:
        anchors, sizes = _merge(anchors, sizes, max((len(anchors) - n_anchors) // 4, 1))
    _refine(points, anchors, _STEPS)
    return _off_the_points(anchors, points) + center


def _off_the_points(anchors: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A centroid of one row is that row, which a model file must not hold."""
    around = points[nearest(anchors, points, min(3, len(points)))]
    is_row = np.isclose(anchors, around[:, 0]).all(axis=1, keepdims=True)
    return np.where(is_row, around.mean(axis=1), anchors)


def _merge(anchors: np.ndarray, sizes: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Join the pairs that add least to the squared error (Ward's rule), each to its best match."""
    means = anchors.astype(np.float64)
    halves = 0.5 * np.square(means).sum(axis=1)
    costs = (halves[:, None] + halves - means @ means.T) / (1 / sizes[:, None] + 1 / sizes)
    np.fill_diagonal(np.nan_to_num(costs, copy=False), np.inf)  # so that some pair is always best
    every, partners = np.arange(len(means)), costs.argmin(axis=1)
    mutual = every[(partners[partners] == every) & (every < partners)]
    kept = mutual[np.argsort(costs[mutual, partners[mutual]], kind="stable")[:most]]
    gone = partners[kept]
    joined = sizes[kept] + sizes[gone]
    means[kept] += (sizes[gone] / joined)[:, None] * (means[gone] - means[kept])
    sizes[kept] = joined
    return np.delete(means, gone, axis=0).astype(np.float32), np.delete(sizes, gone)
