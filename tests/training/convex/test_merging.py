"""Steps that are shared among the threads of one machine."""

from dataclasses import replace

import numpy as np
import pytest

from loclin import LinearRegressor
from loclin.dataset import survey
from loclin.training.convex import merging, problem


@pytest.fixture
def replicas(monkeypatch):
    """Make 60,000 rows stand for millions, and list the sizes of the rounds."""
    sizes, learn = [], merging._replica
    monkeypatch.setattr(survey, "_BLOCK_ROWS", 2000)
    monkeypatch.setattr(merging, "_REPLICA_ROWS", 15_000)
    monkeypatch.setattr(merging, "_replica", lambda *given: sizes.append(given[2]) or learn(*given))
    return sizes


@pytest.fixture(scope="module")
def line():
    """Rows sorted by their target."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 5))
    y = X @ [1, 2, 3, -1, 0] + rng.normal(size=len(X))
    return X[np.argsort(y)], np.sort(y)


@pytest.mark.parametrize("solver", ["sgd", "minibatch", "adagrad"])
def test_replicas_find_least_squares_alike_on_any_threads(line, replicas, solver):
    one, three = (LinearRegressor(solver=solver, max_iter=2, n_jobs=n).fit(*line) for n in (1, 3))
    assert max(replicas) == 8
    assert np.array_equal(one.coef_, three.coef_)
    wanted = np.linalg.lstsq(np.c_[line[0], np.ones(len(line[0]))], line[1])[0]
    np.testing.assert_allclose(one.coef_, wanted[:5], atol=0.02)
    assert one.history_.rows == 120_000
    assert one.history_.pass_losses[-1] == pytest.approx(0.5 / line[1].var(), rel=0.1)


@pytest.mark.parametrize("textbook", [{"learning_rate": 0.001}, {"shuffle": False}])
def test_a_given_rate_or_order_keeps_to_one_learner(line, replicas, textbook):
    LinearRegressor(solver="sgd", max_iter=1, **textbook).fit(*line)
    assert not replicas


def test_slices_add_up_to_the_gradient_alike_on_any_threads(case, monkeypatch):
    monkeypatch.setattr(problem, "_TASK_WORK", 1)
    monkeypatch.setattr(problem, "_USES_A_WEIGHT", 0)
    case = case(n_scores=3, n_anchors=4, alpha=0)
    posed = case.problem([0, 5, 31, 60])
    weights = np.random.default_rng(0).normal(size=posed.objective.layout.size)
    found = [replace(posed, threads=n).loss_and_gradient(weights)[1] for n in (None, 1, 3)]
    assert posed.n_slices == 8
    assert all(np.array_equal(found[0], other) for other in found)
    wanted = case.gradient(case.matrix(weights), slice(None))
    np.testing.assert_allclose(case.matrix(found[0]), wanted, atol=1e-6)
