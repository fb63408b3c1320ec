import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit

from loclin.scoring.exploration import draw, inclusion_chances


@pytest.mark.parametrize("k", [1, 4, 29])
@pytest.mark.parametrize("width", [1e-9, 0.1, 30])
def test_chances_add_up_to_k_and_are_those_of_a_root_finder(k, width):
    rng = np.random.default_rng(k)
    scores, widths = rng.normal(size=30), width * rng.uniform(0.2, 1, 30)
    chances = inclusion_chances(scores, widths, k)
    assert chances.sum() == pytest.approx(k)
    assert 0 < chances.min() <= chances.max() <= 1
    threshold = brentq(lambda at: expit((scores - at) / widths).sum() - k, -1e4, 1e4)
    np.testing.assert_allclose(chances, expit((scores - threshold) / widths), atol=0.03)


def test_ties_share_their_chances():
    chances = inclusion_chances(np.array([1.0, 0, 0, 0, 0]), np.full(5, 1e-100), 3)
    np.testing.assert_allclose(chances, [1, 0.5, 0.5, 0.5, 0.5], atol=1e-3)


def test_each_candidate_is_drawn_as_often_as_its_chance_says():
    rng, chances = np.random.default_rng(0), np.array([1, 0.9, 0.5, 0.3, 0.25, 0.04, 0.01])
    drawn = np.array([draw(chances, 3, rng) for _ in range(10_000)])
    assert np.all(np.diff(np.sort(drawn)) > 0)
    errors = np.sqrt(chances * (1 - chances) / len(drawn))
    assert np.all(np.abs(np.bincount(drawn.ravel()) / len(drawn) - chances) <= 4 * errors)
