import numpy as np
import pytest

from loclin.kernels.interactions.learn import Rates, learn_interactions
from loclin.kernels.interactions.products import NOISE_STARTS, Products
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned, aligned_zeros
from loclin.losses.losses import LOG
from loclin.model.terms.base import score
from loclin.model.terms.low_rank import LowRank
from loclin.training.interactions.fields import plain_factors


def random_term(rng, n_scores):
    pairs = rng.normal(size=(n_scores, 3, 3, 16)) * np.triu(np.ones((3, 3)), 1)[..., None]
    embeddings = aligned(0.3 * rng.normal(size=(12, 16)))
    return LowRank(
        plain_factors(np.arange(12) % 3), embeddings, aligned(pairs + pairs.swapaxes(1, 2))
    )


def rows_of(levels):
    """Levels are (factors, rows), with -1 for none."""
    indptr = np.append(0, np.cumsum((levels >= 0).sum(axis=0)))
    indices = levels.T[levels.T >= 0].astype(np.int32)
    return Rows(aligned_zeros(levels.shape[1], 0), indptr, indices, np.ones(len(indices), "f4"))


def twin(embeddings, pair_weights, levels):
    vectors = embeddings[levels] * (levels >= 0)[..., None]
    return np.einsum("cfgk,fik,gik->ic", pair_weights, vectors, vectors, dtype=float) / 2


@pytest.mark.parametrize("n_scores", [1, 3])
def test_scores_follow_the_formula(n_scores):
    rng = np.random.default_rng(0)
    term, levels = random_term(rng, n_scores), 3 * rng.integers(4, size=(3, 50)) + [[0], [1], [2]]
    levels[rng.random(levels.shape) < 0.2] = -1
    expected = twin(term.embeddings, term.pair_weights, levels)
    np.testing.assert_allclose(score([term], rows_of(levels)), expected, atol=1e-5)


def test_a_step_follows_the_numerical_gradient():
    """With equal and huge sums of squares, AdaGrad is plain descent."""
    term, levels = random_term(np.random.default_rng(0), 3), np.array([[3], [7], [2]], np.int32)
    before = [array.astype(float) for array in term.arrays.values()]

    def loss(*arrays):
        (scores,) = twin(*arrays, levels)
        return np.logaddexp.reduce(scores) - scores[1]

    state = aligned(np.tile([2.0**20, 0], (12, 1))), aligned(np.full((3, 3), 2.0**20))
    noise, one = aligned_zeros(NOISE_STARTS + 16), np.ones(1, np.float32)
    products = Products(term.embeddings, term.pair_weights, *state, term.scratch(), noise)
    rates = Rates(*np.array([0, 0, 2**10, 2**10, 1], np.float32))
    rest = one, one, LOG.code, rates, 0, aligned_zeros(3), np.zeros((0, 2), np.int64)
    learn_interactions(aligned_zeros(13, 3, 2), products, rows_of(levels), levels, *rest)
    for which, places in (0, [(3, 0), (7, 5), (2, 15)]), (1, [(0, 1, 2, 4), (2, 0, 1, 9)]):
        for place in places:
            moved = [array.copy() for array in before]
            moved[which][place] += 1e-6
            gradient = (loss(*moved) - loss(*before)) / 1e-6 * (1 + which)  # a pair stands twice
            step = before[which][place] - [*term.arrays.values()][which][place]
            assert step == pytest.approx(gradient, rel=0.05)  # the inverse root is rough
