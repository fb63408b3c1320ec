import llvmlite.binding
import numba
import numpy as np
import pytest

from loclin.kernels.local.neighbors import nearest, search, search_scratch
from loclin.training.anchors import kmeans


def points(rng, count, used, width):
    values = np.zeros((count, width), np.float32)
    values[:, :used] = rng.standard_normal((count, used))
    return values


@pytest.mark.parametrize(
    ("n_points", "n_anchors", "used", "width", "k"),
    [(1, 1, 1, 16, 1), (33, 3, 2, 16, 3), (70, 29, 16, 16, 8), (100, 1001, 37, 48, 20)],
)
def test_finds_the_anchors_that_sorting_all_distances_finds(n_points, n_anchors, used, width, k):
    rng = np.random.default_rng(n_anchors)
    z, anchors = points(rng, n_points, width, width), points(rng, n_anchors, used, width)
    distances = np.square(z[:, None].astype(float) - anchors).sum(axis=2)
    found = nearest(z, anchors, k)
    assert all(len(set(row)) == k for row in found.tolist())
    np.testing.assert_allclose(
        np.take_along_axis(distances, found, 1), np.sort(distances)[:, :k], rtol=3e-4
    )


def test_ties_go_to_the_lower_number():
    anchors = np.ones((9, 16), np.float32)
    assert nearest(anchors[:2], anchors, 5).tolist() == [[0, 1, 2, 3, 4]] * 2


@pytest.mark.parametrize("wild", [np.nan, np.inf, 3e38])
def test_wild_points_still_get_anchors_that_exist(wild):
    anchors = points(np.random.default_rng(0), 5, 16, 16)
    found = nearest(np.full((3, 16), wild, np.float32), anchors, 5)
    assert set(found.ravel()) <= set(range(5))


def test_the_generated_code_multiplies_whole_vectors():
    if not llvmlite.binding.get_host_cpu_features().get("fma"):
        pytest.skip("this check reads x86 code")
    z = np.zeros((1, 16), np.float32)
    fresh = numba.njit(search.py_func)  # cached code cannot be inspected
    fresh(z, 1, z, 1, np.zeros((1, 1), np.int32), *search_scratch(1, 16, 1))
    lines = fresh.inspect_asm(fresh.signatures[0]).splitlines()
    assert sum("madd" in line and "ps" in line and "xmm" not in line for line in lines) >= 8


def test_kmeans_ends_at_the_means_of_its_clusters_far_from_the_origin():
    rng = np.random.default_rng(0)
    z = points(rng, 500, 3, 16) + 1e4
    anchors = kmeans(z, 6, rng, steps=60)
    owners = np.square(z[:, None].astype(float) - anchors).sum(axis=2).argmin(axis=1)
    means = [z[owners == a].mean(axis=0, dtype=float) for a in range(6)]
    np.testing.assert_allclose(anchors, means, atol=0.02)


def test_kmeans_gives_no_more_anchors_than_distinct_points():
    rng = np.random.default_rng(0)
    assert len(kmeans(np.repeat(points(rng, 4, 5, 16), 50, axis=0), 10, rng)) == 4
