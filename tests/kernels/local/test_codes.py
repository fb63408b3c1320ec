import numpy as np
import pytest

from loclin.kernels.local.codes import inverse_distance_codes, reconstruction_codes


def codes_of(fill, z, anchors, neighbors):
    codes = np.empty(neighbors.shape, np.float32)
    fill(z.astype(np.float32), anchors.astype(np.float32), neighbors.astype(np.int32), codes)
    return codes


@pytest.mark.parametrize(("width", "k"), [(2, 8), (20, 1), (32, 5)])
def test_codes_equal_their_formulas(width, k):
    rng = np.random.default_rng(0)
    points = np.zeros((30, 32), np.float32)
    points[:, :width] = rng.normal(size=(30, width))
    z, anchors = points[:20], points[20:]
    neighbors = rng.random((20, 10)).argsort(axis=1)[:, :k]
    offsets = anchors[neighbors].astype(float) - z[:, None]
    gram = offsets @ offsets.swapaxes(1, 2)
    ridge = 1e-4 / k * np.trace(gram, axis1=1, axis2=2)[:, None, None] * np.eye(k)
    formulas = {
        reconstruction_codes: np.linalg.solve(gram + ridge, np.ones(k)),
        inverse_distance_codes: np.linalg.norm(offsets, axis=2) ** -4,
    }
    for fill, shares in formulas.items():
        wanted = shares / shares.sum(axis=1, keepdims=True)
        np.testing.assert_allclose(codes_of(fill, z, anchors, neighbors), wanted, atol=1e-6)


def test_anchors_that_coincide_with_the_row_share_the_weight():
    z, anchors = np.ones((1, 16)), np.ones((3, 16)) * [[1], [1], [2]]
    near = codes_of(inverse_distance_codes, z, anchors, np.array([[0, 1, 2]]))
    assert near.tolist() == [[0.5, 0.5, 0]]
    assert codes_of(reconstruction_codes, z, anchors, np.array([[0, 1]])).tolist() == [[0.5, 0.5]]
