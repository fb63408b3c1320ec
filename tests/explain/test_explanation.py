import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import loclin
from loclin.errors import SettingsError
from loclin.explain.units import anchor_values
from loclin.io.memory.in_memory import as_source
from loclin.kernels.local.forward import points
from loclin.model.terms.basis import features
from tests.twins import trees_of

ROWS = 400
MODELS = {
    "linear": lambda: loclin.LinearClassifier(),
    "linear svm": lambda: loclin.LinearClassifier(loss="squared_hinge"),
    "linear regression": lambda: loclin.LinearRegressor(),
    "default": lambda: loclin.LocallyLinearClassifier(effort="fast"),
    "default regression": lambda: loclin.LocallyLinearRegressor(effort="fast"),
    "fixed anchors": lambda: loclin.LocallyLinearRegressor(solver="lbfgs", max_iter=10),
    "svc": lambda: loclin.LocallyLinearSVC(n_anchors=8, n_neighbors=3, max_iter=10),
    "paper": lambda: loclin.LocallyLinearSVC(n_anchors=8, coding="inverse_distance", max_iter=10),
}


def make_input(form, rng):
    """Rows, and a nonlinear signal in them."""
    hidden = rng.normal(size=(ROWS, 3))
    signal = np.sin(2 * hidden[:, 0]) + hidden[:, 1] * (1 + hidden[:, 2])
    if form == "dense":
        return np.c_[hidden * [1, 1e3, 1e-3] + 50, np.zeros(ROWS), hidden[:, 0] > 1], signal
    if form == "reduced":
        return hidden @ rng.normal(size=(3, 90)) + 0.1 * rng.normal(size=(ROWS, 90)), signal
    if form == "sparse":
        X = sparse.random_array((ROWS, 1500), density=0.01, rng=rng, format="csr")
        return X, X @ rng.normal(size=1500)
    table = {
        "city": np.where(rng.random(ROWS) < 0.1, None, np.where(hidden[:, 2] > 0, "Oslo", "Lima")),
        "gappy": np.where(rng.random(ROWS) < 0.2, np.nan, hidden[:, 0]),
        "tailed": np.exp(2 * hidden[:, 1]),
        "shop": [f"shop {n}" for n in rng.integers(0, 80, ROWS)],
    }
    return pd.DataFrame(table), signal


def scores_of(model, X):
    return model.decision_function(X) if hasattr(model, "classes_") else model.predict(X)


def typical_by_twin(estimator, X, chosen, local):
    """The typical row's score in NumPy, under each row's codes or under its own."""
    model = estimator.model_
    linear, p, trees = model.linear, model.local, trees_of(model)
    typical = model.training_summary.typical_row
    coded = model.encoder.encode(next(as_source(X).blocks())) if local else typical
    total = np.tile(linear.intercept.astype(float), (len(chosen), 1))
    if linear.weights.size:
        dense, _, indices, values = features(linear.basis, typical)
        dense_weights, sparse_weights = np.split(linear.weights.astype(float), [dense.shape[1]])
        total += dense @ dense_weights + values @ sparse_weights[indices]
    if trees:
        leaves = 64 * np.arange(len(trees.splits)) + trees.leaves(typical)[:, 0]
        total += trees.weights[leaves].sum(axis=0, dtype=float) * trees.scale
    for s in range(p.n_sets if p else 0):
        _, near, codes = p.locate(s, features(p.basis, coded))
        offsets = points(p.projection[s], features(p.basis, typical)) - p.anchors[s][near]
        each = np.einsum("ikcj,ikj->ikc", p.weights[s][near], offsets, dtype=float)
        total += np.einsum("ik,ikc->ic", codes, each + p.biases[s][near]) / len(p.anchors)
    total /= model.temperature if model.settings.loss == "log" else 1
    total = total * model.encoder.target.scale + model.encoder.target.center
    return total[np.arange(len(chosen)), chosen]


@pytest.mark.parametrize(
    ("seed", "kind", "form"),
    [
        (seed, *pair)
        for seed, pair in enumerate(
            itertools.product(MODELS, ["dense", "mixed", "sparse", "reduced"])
        )
    ],
)
def test_contributions_and_the_typical_rows_score_add_up_to_the_score(seed, kind, form):
    rng = np.random.default_rng(seed)
    X, signal = make_input(form, rng)
    model, cuts = MODELS[kind](), np.quantile(signal, [[0.5], [0.3, 0.6]][seed // 4 % 2 ^ seed % 2])
    is_regression = not hasattr(model, "predict_proba")
    model.fit(X[:300], (1e3 * signal if is_regression else np.digitize(signal, cuts))[:300])
    if (kind, form) == ("default", "reduced"):
        assert model.model_.local.basis.reduction.size
    new = X[280:340]  # rows trained on, and others with unseen categories and indices
    scores = scores_of(model, new).reshape(60, -1)
    chosen = scores.argmax(axis=1)
    scores = scores[np.arange(60), chosen]
    for local in (False, True):
        why = model.explain(new, local=local)
        assert why.contributions.shape == new.shape
        assert sparse.issparse(why.contributions) == (form == "sparse")
        sums, sizes = why.contributions.sum(axis=1), abs(why.contributions).sum(axis=1)
        np.testing.assert_allclose(why.baselines + sums, scores, rtol=1e-4)
        # The baseline is no dustbin: it is what the twin says, to the scale of the terms.
        expected = typical_by_twin(model, new, chosen, local)
        assert np.all(np.abs(expected + sums - scores) <= 1e-4 * (sizes + np.abs(expected)))


@pytest.fixture(scope="module")
def ruled():
    """A table with a known rule, and its model."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-2, 2, (5000, 4)), columns=["wave", "a", "b", "noise"])
    X["city"] = rng.choice(["Lima", "Lima", "Oslo"], len(X))
    y = np.sin(2 * X.wave) + X.a * X.b / 2 + 3 * (X.city == "Oslo")
    return X, loclin.LocallyLinearRegressor(effort="fast").fit(X, y)


def test_contributions_recover_a_known_rule(ruled):
    X, model = ruled
    X = X[:500]
    why = model.explain(X)
    wave, a, b, _, city = why.typical.values()
    assert city == "Lima"
    assert np.abs([wave, a, b]).max() < 0.25
    truth = np.c_[
        np.sin(2 * X.wave) - np.sin(2 * wave),
        (X.a - a) * (X.b + b) / 4,
        (X.b - b) * (X.a + a) / 4,
        0 * X.noise,
        3 * (X.city == "Oslo"),
    ]
    assert np.abs(why.contributions - truth).mean(axis=0).max() < 0.1
    importance = why.importance
    assert (next(iter(importance)), list(importance)[-1]) == ("city", "noise")
    assert [importance[name] for name in X] == pytest.approx(np.abs(why.contributions).mean(axis=0))


def test_with_two_columns_changed_they_are_the_shapley_values(ruled):
    _, model = ruled
    typical = model.explain(ruled[0][:1]).typical
    changes = [{}, {"a": 1.5}, {"b": -1.0}, {"a": 1.5, "b": -1.0}]
    corners = pd.DataFrame([typical | change for change in changes])
    neither, a, b, both = model.predict(corners)
    why = model.explain(corners)
    expected = [0, (a - neither + both - b) / 2, (b - neither + both - a) / 2, 0, 0]
    assert why.contributions[3] == pytest.approx(expected, abs=1e-3)
    assert why.baselines == pytest.approx(neither, abs=1e-3)


def test_a_column_that_acts_by_choosing_anchors_is_credited():
    X = np.random.default_rng(0).normal(size=(1500, 3))
    model = loclin.LocallyLinearSVC().fit(X, np.hypot(X[:, 0], X[:, 1]) > 1.2)
    importance = model.explain(X[:300]).importance
    assert min(importance["1"], importance["2"]) > 3 * importance["3"]


def test_a_linear_model_gives_coefficient_times_distance_from_typical():
    X, y = make_input("dense", np.random.default_rng(0))
    model = loclin.LinearRegressor().fit(X, y)
    why = model.explain(X)
    typical = np.array(list(why.typical.values()))
    assert typical == pytest.approx(np.sort(X, axis=0)[(ROWS - 1) // 2], rel=1e-5)
    assert why.contributions == pytest.approx(model.coef_ * (X - typical), abs=1e-4)
    assert (why.importance["4"], why[0].anchors) == (0, [])


def test_a_row_is_explained_the_same_alone_in_any_batch_and_after_loading(ruled, tmp_path):
    X, model = ruled
    model.save(tmp_path / "model")
    alone = loclin.load(tmp_path / "model").explain(X[1499:1500])
    many = model.explain(X[X.columns[::-1]][:1500])
    assert many.contributions[-1] == pytest.approx(alone.contributions[0], abs=1e-5)
    assert many[-1].anchors == alone[0].anchors
    assert model.explain(X[:0]).contributions.shape == (0, 5)


def test_a_row_is_told_in_the_users_names_and_units():
    rng = np.random.default_rng(0)
    days = rng.integers(0, 1000, 600)
    X = pd.DataFrame(
        {
            "city": np.where(days < 700, "Oslo", "Lima"),
            "day": np.datetime64("2020-01-01") + days,
            "price": 1e6 + 10 * days,
        }
    )
    model = loclin.LocallyLinearClassifier(effort="fast").fit(
        X, np.where(days % 600 < 300, "y", "n")
    )
    story = model.explain({"price": [1_009_000], "day": ["2022-06-19"], "city": ["Lima"]})[0]
    reasons = {each.column: (each.value, each.typical) for each in story.reasons}
    middle = np.sort(days)[299]
    assert reasons == {
        "city": ("Lima", "Oslo"),
        "day": ("2022-06-19", str(np.datetime64("2020-01-01") + middle)),
        "price": (1_009_000, pytest.approx(1e6 + 10 * middle, abs=0.01)),
    }
    assert story.baseline + sum(each.contribution for each in story.reasons) == pytest.approx(
        story.score
    )
    assert sum(anchor.weight for anchor in story.anchors) == pytest.approx(1)
    place = story.anchors[0].place
    day = (np.datetime64(place["day"]) - np.datetime64("2020-01-01")).astype(int)
    assert (place["city"], day > 650) == ("Lima", True)
    assert place["price"] == pytest.approx(1e6 + 10 * day, abs=6)


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 5, 7]])
def test_any_class_can_be_explained(labels):
    X = np.arange(60.0).reshape(-1, 1)
    model = loclin.LinearClassifier().fit(X, np.repeat(labels, 60 // len(labels)))
    scores = model.decision_function(X)
    first = model.explain(X, label=str(labels[0]))
    assert first.scores == pytest.approx(-scores if scores.ndim == 1 else scores[:, 0])
    assert first.contributions[0, 0] > 0 > first.contributions[-1, 0]
    assert (first[-1].label, first[-1].prediction) == (labels[0], labels[-1])
    with pytest.raises(SettingsError, match="no class 'maybe'"):
        model.explain(X, label="maybe")


def test_a_streams_anchors_are_solved_from_the_projection():
    rng = np.random.default_rng(0)
    X = rng.normal([50, 0], [10, 0.01], (400, 2))
    model = loclin.LocallyLinearSVC(n_anchors=4, n_neighbors=2, standardize=True).fit(
        X, X[:, 1] > 0
    )
    fitted, turn = model.model_, rng.normal(size=(1, 2, 16)).astype(np.float32)
    anchors = fitted.local.anchors[..., :2] @ turn
    turned = replace(fitted.local, projection=turn, anchors=anchors)
    stream = replace(fitted, terms=(fitted.linear, turned), training_summary=None)
    for anchor in range(4):
        expected = anchor_values(fitted, 0, anchor)
        assert anchor_values(stream, 0, anchor) == pytest.approx(expected, rel=1e-3)


def test_anchors_added_later_or_no_summary_at_all_leave_the_sums_right(ruled):
    X, model = ruled
    training_summary = model.model_.training_summary
    none = {name: getattr(training_summary, name)[:, :0] for name in ("traits", "trait_values")}
    for changed in (replace(training_summary, **none), None):
        later = loclin.LocallyLinearRegressor()
        later._adopt(replace(model.model_, training_summary=changed))
        why = later.explain(X[:20].assign(a=[*X.a[:19], 100]))
        assert why.far.tolist() == [False] * 19 + [True]
        assert why.baselines.std() < 1e-4
        assert why[0].anchors[0].place == {}


@pytest.mark.parametrize(("n_classes", "label"), [(2, None), (2, 0), (3, None), (3, 2)])
def test_the_probability_is_that_of_the_class_explained(n_classes, label):
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = loclin.LinearClassifier(alpha=0.1).fit(X, X[:, :n_classes].argmax(axis=1))
    why, chances = model.explain(X[:9], label), model.predict_proba(X[:9])
    expected = [chances[n, why[n].label] for n in range(9)]
    assert [why[n].probability for n in range(9)] == why.probabilities.tolist() == expected
