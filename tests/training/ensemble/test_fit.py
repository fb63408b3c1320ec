"""The default model adapts by itself. Each bar is a peer's result or the best possible one."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit
from sklearn.datasets import make_friedman1, make_moons
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.svm import SVC, LinearSVC

from benchmarks import sets
from loclin import InverseTime, LinearClassifier, LocallyLinearClassifier, LocallyLinearRegressor
from loclin.errors import DivergenceError
from loclin.model_selection import holdout
from tests.twins import have_same_weights


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def rmse(model, X, y, n_train):
    model.fit(X[:n_train], y[:n_train])
    return np.sqrt(np.mean((model.predict(X[n_train:]) - y[n_train:]) ** 2))


def accuracy(model, X, y, n_train):
    return model.fit(X[:n_train], y[:n_train]).score(X[n_train:], y[n_train:])


@pytest.mark.parametrize(("n_train", "n_columns"), [(300, 8), (6000, 90)])
def test_is_as_good_as_least_squares_where_the_truth_is_linear(rng, n_train, n_columns):
    X = rng.standard_normal((n_train + 3000, n_columns))
    X[:, 0] = np.exp(X[:, 0])
    y = X @ rng.standard_normal(n_columns) + rng.standard_normal(len(X))
    ours, theirs = (
        rmse(m, X, y, n_train)
        for m in (LocallyLinearRegressor(extrapolate=True), LinearRegression())
    )
    assert ours < 1.02 * theirs


def test_is_as_good_as_logistic_regression_on_few_noisy_rows(rng):
    X = rng.standard_normal((4500, 12))
    y = rng.random(len(X)) < expit(X @ rng.standard_normal(12) / 2)
    ours, theirs = (
        log_loss(y[500:], model.fit(X[:500], y[:500]).predict_proba(X[500:]))
        for model in (LocallyLinearClassifier(), LogisticRegression())
    )
    assert ours < 1.02 * theirs


def test_is_not_sure_of_random_labels(rng):
    X, y = rng.standard_normal((6000, 5)), rng.random(6000) < 0.3
    chances = LocallyLinearClassifier().fit(X[:5000], y[:5000]).predict_proba(X[5000:])[:, 1]
    assert np.abs(chances - 0.3).mean() < 0.04


def test_probabilities_are_near_the_true_ones(rng):
    X = rng.standard_normal((14_000, 3))
    truth = expit(2 * X[:, 0] * X[:, 1])
    model = LocallyLinearClassifier().fit(X[:12_000], (rng.random(len(X)) < truth)[:12_000])
    assert np.abs(model.predict_proba(X[12_000:])[:, 1] - truth[12_000:]).mean() < 0.05


@pytest.mark.parametrize("loss", ["log", "squared_hinge", "hinge"])
def test_matches_a_kernel_svm_on_two_moons(loss):
    X, y = make_moons(4000, noise=0.25, random_state=0)
    ours, theirs = (accuracy(m, X, y, 800) for m in (LocallyLinearClassifier(loss=loss), SVC(C=10)))
    assert ours > theirs - 0.012


def test_beats_trees_among_a_hundred_irrelevant_columns():
    X, y = make_friedman1(5000, 105, noise=1, random_state=0)
    trees = HistGradientBoostingRegressor(random_state=0)
    assert rmse(LocallyLinearRegressor(), X, y, 3000) < rmse(trees, X, y, 3000)


def test_follows_single_values_of_a_column_as_trees_do(rng):
    X = np.c_[rng.integers(100, size=8000), rng.standard_normal((8000, 3))]
    y = rng.standard_normal(100)[X[:, 0].astype(int)] + 0.3 * rng.standard_normal(8000)
    assert rmse(LocallyLinearRegressor(), X, y, 6000) < 0.34


def test_learns_a_class_of_one_row_in_400(rng):
    X = rng.standard_normal((24_000, 6))
    y = (X[:, 0] * X[:, 1] > 0).astype(int)
    X[::400], y[::400] = 0.3 * X[::400] + [2, -2, 1, 1, 0, -1], 2
    model = LocallyLinearClassifier().fit(X[:12_000], y[:12_000])
    assert np.mean(model.predict(X[12_000::400]) == 2) > 0.8


def test_a_million_sparse_columns_train_as_well_as_a_linear_svm(rng):
    y = rng.integers(3, size=3000)
    columns = np.c_[rng.integers(10**6, size=(3000, 20)), rng.integers(300, size=(3000, 5)) * 3]
    columns[:, 20:] += y[:, None]
    cells = np.ones(columns.size), columns.ravel().astype(np.int32)
    X = csr_array((*cells, np.arange(3001, dtype=np.int32) * 25), (3000, 10**6))
    X.sum_duplicates()
    ours, theirs = (accuracy(m, X, y, 2000) for m in (LocallyLinearClassifier(), LinearSVC()))
    assert ours > theirs - 0.01


@pytest.mark.parametrize("effort", ["fast", "balanced"])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1], [2]], [0, 1]),
        ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]),
        (np.eye(12), range(12)),
    ],
    ids=["two rows", "exclusive or", "a row a class"],
)
def test_rows_too_few_to_hold_out_are_all_learned(X, y, effort):
    y = list(y)
    assert LocallyLinearClassifier(effort=effort).fit(X, y).predict(X).tolist() == y


def test_two_rows_give_the_line_through_them():
    model = LocallyLinearRegressor(extrapolate=True).fit([[1], [2]], [10, 20])
    np.testing.assert_allclose(model.predict([[1], [2], [3]]), [10, 20, 30], atol=0.5)


def test_chance_never_turns_what_was_learned_upside_down():
    """Each held-out row's neighbours are of the other class."""
    X, y = np.arange(24)[:, None], np.arange(24) % 2
    chances = LocallyLinearClassifier(n_anchors=24).fit(X, y).predict_proba(X)[:, 1]
    assert chances[y == 1].mean() > chances[y == 0].mean()


def test_a_fast_fit_of_few_rows_is_not_swayed_by_one_held_out_row(rng):
    X = rng.standard_normal((2000, 4))
    y = rng.random(2000) < expit(3 * X[:, 0])
    for seed in range(8):
        model = LocallyLinearClassifier(effort="fast", random_state=seed).fit(X[:16], y[:16])
        assert log_loss(y[16:], model.predict_proba(X[16:])) < 0.6  # a coin gives 0.69


@pytest.mark.parametrize("standardize", [True, False])
def test_the_huber_loss_is_not_pulled_by_wild_targets(rng, standardize):
    X = rng.standard_normal((3000, 3))
    truth = np.sin(2 * X[:, 0]) + X[:, 1]
    y = truth + 100 * (rng.random(3000) < 0.01)
    model = LocallyLinearRegressor(loss="huber", standardize=standardize).fit(X[:1500], y[:1500])
    assert np.abs(model.predict(X[1500:]) - truth[1500:]).mean() < (0.1 if standardize else 0.5)


def test_balanced_weights_move_decisions_as_in_logistic_regression(rng):
    X = rng.standard_normal((9000, 4))
    y = rng.random(len(X)) < expit(1.5 * X[:, 0] - 5)
    ours, theirs = (
        kind(class_weight="balanced").fit(X[:6000], y[:6000]).predict(X[6000:])
        for kind in (LocallyLinearClassifier, LogisticRegression)
    )
    assert theirs.mean() > 0.15
    assert np.mean(ours == theirs) > 0.9


def test_more_passes_are_advised_only_where_error_is_left():
    X = np.arange(200.0)[:, None]
    assert LocallyLinearRegressor().fit(X, 2 * X[:, 0]).history_.verdict == "converged"
    hurried = LocallyLinearRegressor(max_iter=7).fit(*make_friedman1(1000, random_state=0))
    assert hurried.history_.verdict == "still improving"


def test_raw_units_do_not_matter_without_standardising():
    X, y = make_friedman1(2500, 5, random_state=0)
    error = rmse(LocallyLinearRegressor(standardize=False), 300 * X + 1e4, 1e3 * y, 1500)
    assert error < 0.1 * np.std(1e3 * y)


@pytest.mark.parametrize("n_rows", [700, 9000])
def test_the_same_seed_gives_the_same_bits_on_any_number_of_threads(n_rows):
    X, y = make_moons(n_rows, noise=0.3, random_state=0)
    one, three, other = (
        LocallyLinearClassifier(n_jobs=n_jobs, random_state=seed, max_iter=8).fit(X, y).model_
        for n_jobs, seed in [(1, 5), (3, 5), (3, 6)]
    )
    assert have_same_weights(one, three)
    assert not np.array_equal(one.local.anchors, other.local.anchors)


@pytest.mark.parametrize("rate", ["auto", 2.0, InverseTime(2e4, 5e3)])
@pytest.mark.parametrize("passes", [1, 9])
def test_given_sizes_and_rates_are_kept(rate, passes):
    X, y = make_moons(5000, noise=0.2, random_state=0)
    sizes = {"n_anchors": 17, "n_neighbors": 3, "max_iter": passes, "tol": None}
    model = LocallyLinearClassifier(learning_rate=rate, **sizes).fit(X, y)
    assert (model.model_.n_anchors, model.model_.local.n_neighbors, model.n_iter_) == (
        17,
        3,
        passes,
    )
    assert model.score(X, y) > 0.95


def test_a_rate_that_runs_away_is_an_error():
    with pytest.raises(DivergenceError, match="smaller"):
        LocallyLinearRegressor(learning_rate=1e6).fit(*make_friedman1(500, random_state=0))


@pytest.mark.parametrize(("name", "least"), [("pendigits", 0.975), ("letter", 0.976)])
def test_accuracy_on_public_sets(public_data, name, least):
    X, y, X_test, y_test = sets.load(name)
    assert LocallyLinearClassifier().fit(X, y).score(X_test, y_test) >= least


def test_many_classes_with_a_linear_truth_get_a_linear_models_accuracy(rng, monkeypatch):
    monkeypatch.setattr(holdout, "_MOST_SCORES", 60 * 600)  # the sample of 1,000 classes
    X = rng.normal(size=(8000, 12))
    y = (X @ rng.normal(0, 3, (12, 60)) + rng.gumbel(size=(8000, 60))).argmax(axis=1)
    ours, linear = (
        model.fit(X[:5000], y[:5000]).score(X[5000:], y[5000:])
        for model in (LocallyLinearClassifier(), LinearClassifier())
    )
    assert ours > linear - 0.012
