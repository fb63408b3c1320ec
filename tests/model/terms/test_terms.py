from dataclasses import replace

import numpy as np
import pytest

from loclin.model.terms.base import score
from loclin.model.terms.linear import Linear
from loclin.model.terms.local.term import MOST_SETS, LocalModels
from tests.twins import local_scores, matrix_of, random_rows


def random_terms(rng, n_scores, width, k, n_sets=3):
    def drawn(*shape):
        return 0.3 * rng.standard_normal(shape, np.float32)

    anchors, metric = drawn(2, n_sets, 23, width)
    weights, biases = drawn(n_sets, 23, n_scores, width), drawn(n_sets, 23, n_scores)
    local = LocalModels(drawn(n_sets, 8, width), anchors, np.abs(metric), weights, biases, k)
    return Linear(drawn(11, n_scores), drawn(n_scores)), local


@pytest.mark.parametrize(("n_scores", "width", "k"), [(1, 16, 1), (7, 32, 5), (35, 16, 19)])
def test_scores_follow_the_formula(n_scores, width, k):
    rng = np.random.default_rng(k)
    (linear, local), rows = random_terms(rng, n_scores, width, k), random_rows(rng, 41, 5, 6)
    x = matrix_of(rows, 6)
    by_set = [local_scores(x, *own, k) for own in zip(*local.arrays.values(), strict=True)]
    expected = x @ linear.weights + linear.intercept + np.mean(by_set, axis=0)
    np.testing.assert_allclose(score([linear, local], rows), expected, atol=2e-5)


def test_a_row_scores_the_same_bits_alone_and_in_a_batch():
    rng = np.random.default_rng(0)
    terms, rows = random_terms(rng, 5, 16, 6), random_rows(rng, 4200, 5, 6)
    together = score(terms, rows)
    for i in (0, 3, 33, 4097, 4199):
        assert np.array_equal(score(terms, rows.slice(i, i + 1))[0], together[i])


def test_terms_that_do_not_fit_the_rows_are_refused():
    rng = np.random.default_rng(0)
    linear, local = random_terms(rng, 2, 16, 4)
    linear.check(5, 6)
    local.check(5, 6)
    for term, n_sparse in [
        (linear, 5),
        (local, 2),
        (replace(local, n_neighbors=24), 6),
        (replace(local, n_neighbors=0), 6),
        (random_terms(rng, 2, 16, 4, MOST_SETS + 1)[1], 6),
    ]:
        with pytest.raises(ValueError, match=r"do not fit|must be"):
            term.check(5, n_sparse)
