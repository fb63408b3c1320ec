"""Monotone constraints hold for every row and value, although the targets run against them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import lsq_linear

import loclin
from loclin import (
    LinearClassifier,
    LinearRegressor,
    LocallyLinearClassifier,
    LocallyLinearRegressor,
)
from loclin.errors import DataError, DataWarning, SettingsError
from tests.export import agreement

SIGNS = {"up": 1, "down": -1}
VALUES = np.array([-1e30, -9999, -999, -99, *np.linspace(-4, 4, 41), 99, 999, 9999, 1e30])
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(n_rows, seed=0, trend=1.0):
    """Each constrained column has a trend, and waves and interactions that go both ways."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["free", "up", "down"])
    X.insert(0, "city", rng.choice(["Oslo", "Lima", "Pune"], n_rows))
    signal = trend * (X.up - X.down) / 2 + np.sin(3 * X.up) + X.free * X.down + X.free**2 / 2
    signal += (X.city == "Oslo") * (1 - X.up) + rng.normal(0, 0.3, n_rows)
    X.loc[rng.random(n_rows) < 0.05, "up"] = np.nan
    return X, np.array(signal)


def scores_of(model, rows):
    return getattr(model, "decision_function", model.predict)(rows)


def worst_step(predict, X, signs=SIGNS, values=VALUES):
    """Return the largest move the wrong way, as each column of some random rows is swept."""
    rows, worst = X.sample(40, random_state=0), 0.0
    for name, sign in signs.items():
        swept = rows.loc[rows.index.repeat(len(values))].assign(**{name: np.tile(values, 40)})
        curves = np.reshape(predict(swept), (40, -1)).astype(float)
        assert np.isfinite(curves).all()
        worst = max(worst, (-sign * np.diff(curves)).max())
    return worst


def assert_monotone(model, X, *more):
    assert worst_step(lambda rows: scores_of(model, rows), X, *more) == 0


def test_without_constraints_the_sweep_finds_the_waves():
    X, y = table(1500)
    assert worst_step(LocallyLinearRegressor(effort="fast").fit(X, y).predict, X) > 0.3


@pytest.mark.parametrize(
    "loss", ["squared", "huber", "quantile", "poisson", "gamma", "tweedie", "log", "hinge"]
)
def test_every_loss_keeps_them_after_a_fit_and_after_more_rows(loss):
    is_class, is_positive = loss in ("log", "hinge"), loss in ("poisson", "gamma", "tweedie")
    target = (lambda y: y > 0.5) if is_class else (lambda y: np.exp(y / 3)) if is_positive else abs
    kinds = LocallyLinearRegressor, LinearRegressor
    kinds = (LocallyLinearClassifier, LinearClassifier) if is_class else kinds
    (X, y), (later, against) = table(1500, len(loss)), table(1500, 99, trend=-3)
    for kind, options in zip(kinds, ({"effort": "fast"}, {}), strict=True):
        model = kind(loss=loss, monotonic_cst=SIGNS, track_drift=len(loss) % 2 == 0, **options)
        assert_monotone(model.fit(X, target(y + 9 * (target is abs))), X)
        assert_monotone(model.partial_fit(later, target(against + 9 * (target is abs))), X)


def test_a_monotone_truth_costs_little_under_them_and_a_gap_has_no_order():
    X, _ = table(3000)
    truth = np.where(X.up.isna(), 3, (X.up > 0.5) * (X.free > 0)) - np.tanh(3 * X.down)
    y = truth + np.random.default_rng(0).normal(size=3000)
    errors = []
    for signs in SIGNS, None:
        model = LocallyLinearRegressor(monotonic_cst=signs).fit(X[:1500], y[:1500])
        errors.append(np.mean((model.predict(X[1500:]) - truth[1500:]) ** 2))
    assert errors[0] < min(1.3 * errors[1], 0.08)


@pytest.mark.parametrize("track_drift", [False, True])
@pytest.mark.parametrize("kind", [LocallyLinearRegressor, LocallyLinearClassifier, LinearRegressor])
def test_a_cold_start_keeps_them_in_the_scores_that_it_uses(kind, track_drift):
    X, y = table(5000, trend=-1)
    X.loc[0, "up"] = np.nan  # so the first row does not show its kind
    X.loc[2000:, "up"] *= 30  # and its scale must follow
    y = y > 0.5 if kind is LocallyLinearClassifier else y
    model = kind(monotonic_cst=SIGNS, track_drift=track_drift)
    one = getattr(model, "predict_proba_one", model.predict_one)

    def live(rows):
        found = map(one, rows.to_dict("records"))
        return [each[True] if isinstance(each, dict) else each for each in found]

    for row, target in zip(X[:70].to_dict("records"), y[:70].tolist(), strict=True):
        model.learn_one(row, target)
    assert worst_step(live, X, values=VALUES[::5]) == 0
    model.partial_fit(X[70:], y[70:])
    assert worst_step(live, X, values=VALUES[::5]) == 0
    assert_monotone(model, X)


def test_trees_go_on_learning_within_them_and_so_do_saved_models_and_onnx(tmp_path):
    (X, y), (later, _) = table(3000), table(6000, 1)
    LocallyLinearRegressor(monotonic_cst=SIGNS, effort="fast").fit(X, y).save(tmp_path / "model")
    model = pickle.loads(pickle.dumps(loclin.load(tmp_path / "model")))
    model.set_params(track_drift=True).partial_fit(later, stepped := 3.0 * (later.up > 0))
    assert model.monotonic_cst == SIGNS
    assert model.score(later, stepped) > 0.8  # a line reaches 0.64
    assert_monotone(model, X)
    graph = model.to_onnx()
    assert worst_step(lambda rows: agreement.run(graph, rows)["prediction"], X) < 1e-5
    with pytest.raises(SettingsError, match="cannot change"):
        model.set_params(monotonic_cst={"free": 1}).partial_fit(X, y)


@pytest.mark.parametrize("solver", ["lbfgs", "gd", "sgd", "minibatch", "adagrad"])
def test_each_solver_finds_the_bounded_least_squares_optimum(solver):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2001, 6)) + rng.normal(size=(2001, 1))
    y = X @ [1, -1, 0.3, -0.5, 0.1, 2] + rng.normal(size=2001)
    signs = np.array([1, 1, -1, -1, 1, 0])
    bounds = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    best = lsq_linear(X - X.mean(axis=0), y - y.mean(), bounds, method="bvls").x
    found = LinearRegressor(monotonic_cst=signs, solver=solver, alpha=0).fit(X, y).coef_
    assert (found * signs >= 0).all()
    np.testing.assert_allclose(found, best, atol=1e-4 if solver == "lbfgs" else 0.03)


def test_a_placeholder_is_ordered_like_any_value_unless_it_is_declared():
    X, y = table(1500)
    y[X.up.isna()], X["up"] = 9, X.up.fillna(-999)
    model = LocallyLinearRegressor(monotonic_cst=SIGNS, effort="fast")
    with pytest.warns(DataWarning, match="-999 stands far .* is ordered like them in: 'up'"):
        assert_monotone(model.fit(X, y), X)
    assert model.set_params(missing=-999).fit(X, y).predict(X[X.up == -999]).mean() > 8


@pytest.mark.parametrize("kind", [LocallyLinearRegressor, LinearRegressor])
def test_a_far_target_draws_no_line_against_them(kind):
    X, y = table(1500)
    X.loc[0, "up"], y[0] = 500, -500
    assert_monotone(kind(monotonic_cst=SIGNS).fit(X, y), X)


def test_the_interactions_of_ids_keep_them():
    rng = np.random.default_rng(0)
    (X, y), (user, item) = table(6000, trend=-3), rng.integers(30, size=(2, 6000))
    X, y = X.assign(user=user, item=item), y + 3 * rng.normal(size=(30, 30))[user, item]
    model = LocallyLinearRegressor(monotonic_cst=SIGNS, effort="fast", categorical=["user", "item"])
    assert {"crosses", "low_rank"} & {term.kind for term in model.fit(X, y).model_.terms}
    assert_monotone(model, X)


def test_the_effects_of_subjects_keep_them():
    facts, levels = table(200)
    facts, rng = facts.fillna(0).assign(size=np.sin(np.arange(200))), np.random.default_rng(0)
    X = facts.loc[facts.index.repeat(15)].reset_index(drop=True).assign(load=rng.normal(size=3000))
    model = LocallyLinearRegressor(monotonic_cst=SIGNS, effort="fast")
    model.fit(X, levels.repeat(15) + 0.1 * X.load)
    assert model.model_.terms[-1].kind == "crosses"
    assert_monotone(model, X, {"up": 1}, np.unique(X.up))


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
@pytest.mark.parametrize("shape", ["one column", "correlated", "sparse"])
def test_other_shapes_of_input(shape, learn):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, {"one column": 1, "correlated": 80, "sparse": 300}[shape]))
    X = X * (rng.random(X.shape) < 0.02) if shape == "sparse" else X + 3 * X[:, :1]
    y, signs = np.sin(X[:, 0]) + X[:, -1] - X[:, 0] / 2, np.eye(X.shape[1], dtype=int)[0]
    given = sparse.csr_array if shape == "sparse" else np.asarray
    model = LocallyLinearRegressor(monotonic_cst=signs, effort="fast")
    getattr(model, learn)(given(X * (1 - signs * (shape == "sparse"))), y)  # not seen at first
    model.partial_fit(given(X), y)
    frame = pd.DataFrame(X).add_prefix("x")
    assert worst_step(lambda rows: model.predict(given(rows.to_numpy())), frame, {"x0": 1}) == 0


def test_they_hold_beside_a_vector_but_not_on_it():
    X, y = table(600)
    X["vector"] = list(np.random.default_rng(0).normal(size=(600, 70)) + y[:, None])
    assert_monotone(LocallyLinearRegressor(monotonic_cst=SIGNS, effort="fast").fit(X, y), X)
    with pytest.raises(DataError, match="'vector': it is not read as one number"):
        LinearRegressor(monotonic_cst={"vector": 1}).fit(X, y)


def test_a_list_has_an_entry_for_each_column_that_was_passed():
    X, y = table(300)
    model = LinearClassifier(monotonic_cst=[0, 0, 1, -1], ignore="free")
    notes = model.fit(X.assign(y=np.where(y > 0, "yes", "no")), "y").notes_
    assert [note for note in notes if "never" in note] == [
        "A higher value never lowers the probability of 'yes' in: 'up'.",
        "A higher value never raises the probability of 'yes' in: 'down'.",
    ]


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotonic_cst": {"city": 1}}, "'city': it is not read as one number"),
        ({"monotonic_cst": {"city": 1}, "text": "city"}, "'city': it is not read as one number"),
        ({"monotonic_cst": {"day": 1}}, "'day': it is a date"),
        ({"monotonic_cst": {"term": 1}}, "'term': its cells are also read as categories"),
        ({"monotonic_cst": {"upp": 1}}, "'upp' is none of the input's columns"),
        ({"monotonic_cst": {"up": 1}, "ignore": "up"}, "is ignored"),
        ({"monotonic_cst": {"up": 1, "UP": -1}}, "both increasing and decreasing"),
        ({"monotonic_cst": [1, 0]}, "2 entries, but the input has 6 columns"),
        ({"monotonic_cst": {"up": 2}}, "must give 1"),
        ({"monotonic_cst": "up"}, "must give 1"),
        ({"monotonic_cst": SIGNS, "solver": "lbfgs"}, "lbfgs solver cannot keep"),
        ({"monotonic_cst": SIGNS}, "two classes, but the target has '"),
    ],
)
def test_what_cannot_be_kept_is_refused(options, message, learn):
    X, _ = table(300)
    X = X.assign(day=pd.date_range("2030", periods=300), term=[f"{n % 30} kg" for n in range(300)])
    with pytest.raises((DataError, SettingsError), match=message):
        getattr(LocallyLinearClassifier(**options), learn)(X, X.city.to_numpy())


def test_a_third_class_is_refused_and_leaves_the_model_whole():
    X, y = table(300)
    model = LinearClassifier(monotonic_cst=SIGNS).fit(X, np.where(y > 0, "yes", "no"))
    with pytest.raises(DataError, match="two classes"):
        model.learn_one(X.iloc[0].to_dict(), "maybe")
    assert model.predict_proba(X).shape == (300, 2)
