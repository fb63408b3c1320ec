from collections import Counter

import numpy as np
import pytest
from sklearn.metrics import log_loss

import loclin
from loclin.io.memory.in_memory import as_source
from loclin.progress import silent
from loclin.settings import Resources
from loclin.training.online.continue_fit import add_rows
from loclin.training.online.learner import Learner


def continued(first, X, y, passes):
    notes, estimator = [], type(first)()
    job = as_source(X, y), Resources(1, 10**9), passes, True, silent, Counter()
    estimator._adopt(add_rows(first.model_, *job, tell=notes.append))
    return estimator, " ".join(notes)


@pytest.mark.parametrize("seed", [0, 1])
def test_passes_that_only_learn_noise_are_not_kept(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(8000, 3)).astype(object)
    y = X[:, 0] + rng.logistic(size=8000) > 0
    X[:, 1:] = np.char.add("id", rng.integers(800, size=(8000, 2)).astype(str))
    first = loclin.LinearClassifier().partial_fit(X[:1100], y[:1100])
    (once, _), (often, note) = (continued(first, X[1100:4000], y[1100:4000], n) for n in (1, 5))
    assert "Kept pass 1 of 5" in note
    np.testing.assert_array_equal(often.predict_proba(X), once.predict_proba(X))


def test_passes_that_help_are_kept_and_stay_calibrated():
    X = np.random.default_rng(0).normal(size=(8000, 4))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] * X[:, 3] > 0
    first = loclin.LocallyLinearClassifier(effort="fast").fit(X[:300], y[:300])
    once, often = (
        continued(first, X[300:5000], y[300:5000], n)[0].predict_proba(X[5000:]) for n in (1, 5)
    )
    assert log_loss(y[5000:], often) < 0.9 * log_loss(y[5000:], once)
    accuracy = np.mean(often.argmax(axis=1) == y[5000:])
    assert often.max(axis=1).mean() == pytest.approx(accuracy, abs=0.03)


def test_rows_that_are_learned_again_do_not_seem_to_recur():
    x = np.random.default_rng(0).normal(size=1200)
    first = loclin.LinearRegressor().partial_fit({"x": x, "who": ["usual"] * 1200}, x)
    learner = Learner.of(first.model_)
    row = learner.read({"x": 0.0, "who": "Ada"})
    learner.learn(row, [1e6])
    for _ in range(4):
        learner.learn_again(row, [1e6])
    first._adopt(learner.model())
    assert list(first.model_.encoder.category_names.values()) == ["usual"]
    assert first.predict_one({"x": 0.0, "who": "usual"}) == pytest.approx(0, abs=0.5)
