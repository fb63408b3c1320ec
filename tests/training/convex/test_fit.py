"""The solvers as users meet them: defaults, verdicts, errors, repeatability."""

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_moons
from sklearn.metrics import log_loss

import loclin
from loclin import InverseTime, LinearClassifier, LinearRegressor, LocallyLinearSVC
from loclin.errors import DivergenceError, ResourceError, SettingsError
from loclin.kernels.convex.descent import Rate
from loclin.training.convex import stochastic
from loclin.training.solver import Monitor

SOLVERS = ["gd", "minibatch", "sgd", "lbfgs", "adagrad"]


@pytest.fixture(scope="module")
def line():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 5))
    return X, X @ [1, 2, 3, -1, 0] + rng.normal(size=2000)


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_auto_rate_needs_no_tuning_on_raw_columns(line, solver):
    scales = np.array([1e-3, 1, 1e4, 50, 7])
    X, y = (line[0] + 20) * scales, 1e5 * line[1]
    model = LinearRegressor(solver=solver).fit(X, y)
    wanted = np.linalg.lstsq(np.c_[line[0], np.ones(2000)], line[1])[0][:5]
    np.testing.assert_allclose(model.coef_ * scales / 1e5, wanted, atol=0.03)
    assert model.history_.verdict == "converged"


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("model", [loclin.LocallyLinearClassifier, LocallyLinearSVC])
def test_every_solver_learns_a_curved_boundary(model, solver):
    X, y = make_moons(1200, noise=0.1, random_state=0)
    model = model(n_anchors=16, n_neighbors=4, solver=solver, max_iter=60).fit(X[:2000], y[:2000])
    assert model.score(X[600:], y[600:]) > 0.97


def test_the_svc_finds_neighbours_far_from_the_origin():
    X, y = make_moons(1200, noise=0.1, random_state=0)
    model = LocallyLinearSVC(n_anchors=32, n_neighbors=2).fit(X[:600] + 1e4, y[:600])
    assert model.score(X[600:] + 1e4, y[600:]) > 0.97


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (LinearClassifier(loss="hinge", solver="lbfgs"), "lbfgs.*hinge"),
        (LocallyLinearSVC(loss="hinge", solver="lbfgs"), "lbfgs.*hinge"),
        (LinearClassifier(solver="lbfgs", learning_rate=0.1), "lbfgs.*learning rate"),
        (LinearClassifier(loss="huber"), "huber.*classification"),
        (LinearRegressor(loss="log"), "log.*regression"),
        (LocallyLinearSVC(loss="log"), "svc.*log"),
        (LinearClassifier(solver="sgd", batch_size=8), "sgd.*batch size"),
    ],
)
def test_a_pairing_that_cannot_work_names_both_sides(model, words):
    with pytest.raises(SettingsError, match=words):
        model.fit([[0.0], [1.0]], [0, 1])


@pytest.mark.parametrize(
    ("solver", "rate", "smaller"),
    [
        ("gd", 2.5, "0.25"),
        ("gd", 1e6, "100000"),
        ("minibatch", 3, "0.3"),
        ("sgd", 1, "0.1"),
        ("sgd", InverseTime(5000, 10), r"500/\(t\+10\)"),
    ],
)
def test_divergence_at_a_given_rate_suggests_a_smaller_one(line, solver, rate, smaller):
    with pytest.raises(DivergenceError, match=f"smaller one, such as {smaller},"):
        LinearRegressor(solver=solver, learning_rate=rate).fit(*line)


def test_the_auto_rate_recovers_from_divergence(line, monkeypatch):
    monkeypatch.setattr(stochastic, "auto_rate", lambda *given: Rate(10.0, 0.0, 1 / given[2]))
    assert LinearRegressor(solver="sgd").fit(*line).score(*line) > 0.9


@pytest.mark.parametrize("solver", SOLVERS)
def test_one_wild_row_does_not_ruin_the_auto_rate(solver):
    X, y = make_classification(30_000, 8, random_state=0, class_sep=2)
    clean = LinearClassifier(loss="squared_hinge", solver=solver, max_iter=20).fit(X, y).score(X, y)
    wild = X.copy()
    wild[123, 0] = 1e9
    model = LinearClassifier(loss="squared_hinge", solver=solver, max_iter=20).fit(wild, y)
    assert model.score(X, y) > clean - 0.02


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({"solver": "sgd", "learning_rate": InverseTime(2, 100)}, "converged"),
        ({"solver": "sgd", "learning_rate": 0.05}, "oscillating"),
        ({"solver": "minibatch", "batch_size": 4, "learning_rate": 0.2}, "oscillating"),
        ({"solver": "sgd", "learning_rate": 1e-4, "max_iter": 8}, "still improving"),
        ({"solver": "sgd", "learning_rate": 1e-9}, "still improving"),
        ({"solver": "gd", "learning_rate": 1e-9}, "still improving"),
        ({"solver": "gd", "learning_rate": 0.01, "max_iter": 20}, "still improving"),
        ({"solver": "gd", "learning_rate": 0.5}, "converged"),
        ({"solver": "sgd", "max_iter": 3, "window": 5}, "too noisy to tell"),
    ],
)
def test_verdicts(line, options, verdict):
    assert LinearRegressor(**options).fit(*line).history_.verdict == verdict


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_tolerance_stops_training_early(line, solver):
    model = LinearRegressor(solver=solver, tol=0.05, max_iter=200).fit(*line)
    assert model.n_iter_ < 20
    assert model.score(*line) > LinearRegressor().fit(*line).score(*line) - 0.002


@pytest.mark.parametrize("solver", ["lbfgs", "adagrad"])
def test_held_out_rows_stop_overfitting(solver):
    X, y = make_classification(2400, 250, flip_y=0.2, random_state=0)
    options = {"solver": solver, "alpha": 0, "max_iter": 100}
    full = LinearClassifier(**options).fit(X[:400], y[:400])
    stopped = LinearClassifier(early_stopping=True, **options).fit(X[:400], y[:400])
    assert len(stopped.history_.held_out) == stopped.n_iter_ < 30
    losses = [log_loss(y[400:], model.predict_proba(X[400:])) for model in (stopped, full)]
    assert losses[0] < 0.8 * losses[1]


def test_a_default_regression_is_least_squares_even_on_three_rows():
    model = LinearRegressor().fit([[1], [2], [3]], [2, 4, 6])
    assert model.predict([[10]]) == pytest.approx([20], rel=1e-4)


def test_one_pass_gives_a_good_model():
    X, y = make_classification(20_000, 20, n_informative=8, n_classes=4, random_state=0)
    once, best = LinearClassifier(max_iter=1).fit(X, y), LinearClassifier().fit(X, y)
    assert log_loss(y, once.predict_proba(X)) < 1.01 * log_loss(y, best.predict_proba(X))


def test_a_hinges_scores_become_probabilities():
    X, y = make_classification(4000, 10, random_state=0)
    svm, logistic = (LinearClassifier(loss=loss).fit(X, y) for loss in ("squared_hinge", "log"))
    probabilities = svm.model_.readout.probabilities(svm.decision_function(X)[:, None])
    assert log_loss(y, probabilities) < 1.01 * log_loss(y, logistic.predict_proba(X))


def test_a_model_too_large_for_the_budget_is_refused():
    X, y = make_classification(600, 300, n_informative=30, n_classes=30, random_state=0)
    with pytest.raises(ResourceError, match="this model"):
        LocallyLinearSVC(memory="50MB").fit(X, y)


class Snapshots(Monitor):
    def __init__(self, resumed=None):
        super().__init__(resumed=resumed)
        self.taken = []

    def advanced(self, fraction, snapshot):
        assert 0 < fraction <= 1
        self.taken.append(snapshot())


@pytest.mark.parametrize("solver", SOLVERS)
def test_threads_and_resuming_change_no_bit(case, solver):
    case = case(3, 4, solver=solver, max_iter=14, shuffle=True, batch_size=7, tol=0.02)
    bounds, monitor = [0, 25, 27, 60], Snapshots()
    weights, history = case.run(bounds, monitor=monitor)
    for snapshot in [None, *monitor.taken]:
        again, its_history = case.run(bounds, threads=2, monitor=Snapshots(snapshot))
        np.testing.assert_array_equal(again, weights)
        np.testing.assert_array_equal(its_history.losses, history.losses)
        assert its_history.verdict == history.verdict


def test_the_published_figures(public_data, monkeypatch):
    monkeypatch.setenv("LOCLIN_DATA", str(public_data))
    from benchmarks.sets import load

    def accuracy(model, name):
        X, y, X_test, y_test = load(name)
        return 100 * model.fit(X, y).score(X_test, y_test)

    linear = accuracy(LinearClassifier(loss="squared_hinge"), "pendigits")
    assert linear == pytest.approx(89.7, abs=0.5)
    assert accuracy(LocallyLinearSVC(), "pendigits") >= 96.5
    paper = {"loss": "hinge", "coding": "inverse_distance", "solver": "sgd", "standardize": True}
    assert accuracy(LocallyLinearSVC(n_anchors=100, **paper), "letter") >= 93.5
    assert accuracy(LocallyLinearSVC(n_anchors=100, **paper), "usps") >= 94


@pytest.mark.parametrize("solver", ["lbfgs", "adagrad"])
@pytest.mark.parametrize("share", [0.5, 0.15])
def test_early_stopping_on_pure_noise_is_as_good_as_a_constant(solver, share):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(5000, 400)), rng.random(5000) < share
    model = LinearClassifier(solver=solver, early_stopping=True).fit(X[:2000], y[:2000])
    constant = log_loss(y[2000:], np.full(3000, share))
    assert log_loss(y[2000:], model.predict_proba(X[2000:])) < 1.02 * constant
