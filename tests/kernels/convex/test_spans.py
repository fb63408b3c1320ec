import numpy as np
import pytest

from loclin.kernels.convex.spans import add_scaled, dot, span
from loclin.kernels.runtime.jit import kernel


@kernel
def add_then_dot(weights, features):
    add_scaled(weights, features, 3.0)
    return dot(weights, features)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_of_any_length_match_numpy_and_touch_nothing_beyond(dtype):
    rng = np.random.default_rng(0)
    for width in range(35):
        weights, features = rng.normal(size=48), np.full(48, np.nan, dtype)
        features[:width] = rng.normal(size=width)
        wanted = weights + 3 * np.nan_to_num(features).astype(float)
        product = add_then_dot(weights[: span(width)], features[:width])
        np.testing.assert_allclose(weights, wanted, atol=1e-14)
        assert product == pytest.approx(wanted[:width] @ features[:width])
