"""Each solver's steps against its formula in NumPy."""

import pickle

import numpy as np
import pytest

from loclin.kernels.convex.descent import Rate
from loclin.model.terms.base import score
from loclin.settings import InverseTime
from loclin.training.convex.steps import AdaGrad, Descent, row_order

SHAPES = [
    *((loss, 1, 0) for loss in ("log", "hinge", "squared_hinge", "squared", "huber")),
    ("log", 3, 0),
    ("squared", 1, 4),
    ("hinge", 3, 4),
    ("log", 3, 4),
]
UNEVEN_BLOCKS = [0, 25, 27, 60]


@pytest.mark.parametrize("rate", [0.02, InverseTime(2, 50)], ids=str)
@pytest.mark.parametrize(("solver", "size"), [("gd", 60), ("minibatch", 7), ("sgd", 1)])
@pytest.mark.parametrize(("loss", "n_scores", "n_anchors"), SHAPES)
def test_descent_is_the_textbook_update(case, loss, n_scores, n_anchors, solver, size, rate):
    options = {"solver": solver, "learning_rate": rate, "batch_size": size, "max_iter": 3}
    case = case(n_scores, n_anchors, loss=loss, window=1, **options)
    theta, losses = case.zeros(), []
    for t, start in enumerate([*range(0, 60, size)] * 3):
        rows = slice(start, start + size)
        losses.extend(case.losses_and_slopes(theta, rows)[0])
        step = rate.c1 / (t + rate.c2) if isinstance(rate, InverseTime) else rate
        theta = theta - step * (case.gradient(theta, rows) + 0.05 * case.penalised * theta)

    found, history = case.run(UNEVEN_BLOCKS)

    np.testing.assert_allclose(found, theta, atol=1e-11)
    if solver == "gd":
        losses = np.average(np.reshape(losses, (3, 60)), axis=1, weights=case.weights)
    np.testing.assert_allclose(history.curve(1)[1], losses, atol=1e-11)


@pytest.mark.parametrize(("loss", "n_scores", "n_anchors"), SHAPES)
def test_adagrad_follows_its_formula(case, loss, n_scores, n_anchors):
    case = case(n_scores, n_anchors, loss=loss, solver="adagrad", learning_rate=0.1, max_iter=2)
    theta, t = case.zeros(), 0
    squares, decayed_at = np.full((2, len(theta), 1), [[[0.1]], [[0.0]]])
    for _ in range(2):
        for i in range(60):
            gradient, t = case.gradient(theta, [i]), t + 1
            touched = (case.features[i, :, None] != 0) & gradient.any()
            squares += np.sum(gradient**2, axis=1, keepdims=True)
            rates = 0.1 / np.sqrt(squares)
            deferred = 0.05 * (t - decayed_at) * touched * case.penalised
            theta = (theta - rates * gradient) / (1 + rates * deferred)
            decayed_at[touched] = t
        theta /= 1 + rates * 0.05 * (t - decayed_at) * case.penalised
        decayed_at[:] = t

    np.testing.assert_allclose(case.run(UNEVEN_BLOCKS)[0], theta, atol=1e-6)


@pytest.mark.parametrize("n_scores", [1, 3])
@pytest.mark.parametrize("alpha", [9.0, 10.0])
def test_a_penalty_that_wipes_out_the_weights_is_still_exact(case, n_scores, alpha):
    case = case(n_scores, solver="sgd", learning_rate=0.1, alpha=alpha, max_iter=1)
    theta = case.zeros()
    for i in range(60):
        theta = theta - 0.1 * (case.gradient(theta, [i]) + alpha * case.penalised * theta)
    np.testing.assert_allclose(case.run()[0], theta, atol=1e-11)


def test_four_partitions_of_100_give_the_step_of_one(case):
    case = case(3, 4, n_rows=400, solver="gd", learning_rate=0.5, max_iter=1)
    whole, parts = case.run()[0], case.run([0, 100, 200, 300, 400], threads=2)[0]
    np.testing.assert_allclose(parts, whole, rtol=0, atol=1e-15)
    np.testing.assert_allclose(parts, -0.5 * case.gradient(case.zeros(), slice(None)), atol=1e-14)


def test_the_saved_parameters_score_as_the_solver_did(case):
    case = case(3, 4)
    vector = np.random.default_rng(1).normal(size=case.fixed_anchors.layout.size)
    scores = score(case.fixed_anchors.terms(vector, 1.0), case.block.rows)
    np.testing.assert_allclose(scores, case.features @ case.matrix(vector), atol=1e-4)


@pytest.mark.parametrize("make", [Descent, AdaGrad])
def test_a_step_carries_on_from_a_pickle(case, make):
    problem = case(3, 4).problem()
    step, design, order = make(problem.objective), problem.partitions[0], np.arange(60)
    state = step.start(Rate(0.05, 0.01))
    step(state, design, order[:30])
    copied_step, copied_state = pickle.loads(pickle.dumps((step, state)))
    losses = step(state, design, order[30:])
    np.testing.assert_array_equal(copied_step(copied_state, design, order[30:]), losses)
    np.testing.assert_array_equal(copied_state["weights"], state["weights"])


@pytest.mark.parametrize("n_rows", [100, 20_001])
def test_a_shuffle_visits_every_row_once(n_rows):
    order = row_order(n_rows, np.random.default_rng(0))
    assert np.mean(order == np.arange(n_rows)) < 0.1
    np.testing.assert_array_equal(np.sort(order), np.arange(n_rows))
