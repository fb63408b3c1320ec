import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import Ridge

from loclin.dataset.dataset import prepare
from loclin.io.memory.in_memory import as_source
from loclin.kernels.encode.tokens import add_word_scores
from loclin.kernels.records import Rows
from loclin.settings import Resources, Settings
from loclin.training.trees.word_scores import _Words, fit_word_scores
from tests.estimators.test_free_text import reviews


def test_only_telling_columns_are_scored_and_as_by_ridge_regression():
    X, y = reviews(2000)
    X.insert(0, "idle", reviews(2000, seed=1)[0].review)
    dataset = prepare(as_source(X, y), Settings(), Resources())
    encoder, (rows, targets, weights, *_) = dataset.encoder, dataset.blocks[0]
    targets = targets - targets.mean()
    found = fit_word_scores(encoder, rows, targets[None], weights)
    assert encoder.feature_columns[found.features].tolist() == [2]

    scores = np.zeros((1, len(y)), np.float32)
    add_word_scores(rows, found.score_of, found.weights, scores)
    matrix = csr_array((rows.values, rows.indices, rows.indptr), (len(y), encoder.n_sparse))
    np.testing.assert_allclose(scores[0], matrix @ found.weights[:, 0], atol=1e-5)
    own = matrix[:, encoder.feature_columns[encoder.n_dense :] == 2]
    expected = Ridge(10, fit_intercept=False).fit(own, targets).predict(own)
    assert np.abs(scores[0] - expected).mean() < 0.02
    # A row's own target is not in the score that trees learn from.
    targets[0] += 10
    changes = fit_word_scores(encoder, rows, targets[None], weights).left_out - found.left_out
    assert abs(changes[0, 0]) < 1e-6 < 0.1 < np.abs(changes).max()


@pytest.mark.parametrize("power", [0, 1, 2])
def test_products_with_the_words_are_those_of_the_matrix(power):
    rng = np.random.default_rng(0)
    cells = (rng.normal(size=(50, 30)) * (rng.random((50, 30)) < 0.2)).astype(np.float32)
    matrix = csr_array(cells)
    rows = Rows(cells[:, :0].copy(), matrix.indptr.astype(np.int64), matrix.indices, matrix.data)
    words, expected = _Words(rows.slice(5, 50), 10, 20), ((cells != 0) * cells**power)[5:, 10:]
    by_word, by_row = (rng.random((count, 16), np.float32) for count in (20, 45))
    np.testing.assert_allclose(words.times(by_word, power), expected @ by_word, atol=1e-5)
    np.testing.assert_allclose(
        words.transposed_times(by_row, power), expected.T @ by_row, atol=1e-5
    )
