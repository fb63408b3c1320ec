import numpy as np
import pytest

from loclin.preprocessing.moments import pool_moments


def moments(values, weights):
    mean = np.average(values, weights=weights) if len(values) else 0.0
    return weights.sum(), mean, weights @ np.square(values - mean)


@pytest.mark.parametrize("cut", [0, 1, 20, 50])
def test_pooled_moments_are_those_of_the_whole_sample(cut):
    """The offset would ruin a sum of squares, and the weights add up to less than 1."""
    rng = np.random.default_rng(0)
    values, weights = rng.normal(1e8, size=50), rng.uniform(0, 0.01, 50)
    parts = moments(values[:cut], weights[:cut]), moments(values[cut:], weights[cut:])
    np.testing.assert_allclose(pool_moments(*parts), moments(values, weights), rtol=1e-6)


def test_two_empty_samples_pool_to_an_empty_one():
    assert pool_moments((0, 0.0, 0.0), (0, 0.0, 0.0)) == (0, 0, 0)
