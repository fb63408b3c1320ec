import copy
import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs

import loclin
from loclin.errors import DataError, ModelFileError
from loclin.kernels.runtime.alignment import aligned
from loclin.model.file import storage as file
from loclin.training.online import live_model

pytestmark = pytest.mark.filterwarnings("ignore:New class")

CLASSIFIERS = [loclin.LocallyLinearClassifier, loclin.LinearClassifier]
REGRESSORS = [loclin.LocallyLinearRegressor, loclin.LinearRegressor]


def eventful(n_rows):
    """Late categories, gaps, a column that wakes and grows, a late class and a run of it."""
    rng, time = np.random.default_rng(0), np.arange(n_rows)
    X = np.empty((n_rows, 4), object)
    X[:, :2] = points = rng.normal(size=(n_rows, 2))
    X[rng.random(n_rows) < time / n_rows / 10, 1] = None
    X[:, 2] = np.maximum(time - 1500.0, 0)
    X[:, 3] = [f"shop {rng.integers(2 + t // 50)}" for t in time]
    y = np.where(points[:, 0] * points[:, 1] > 0, "same", "mixed").astype(object)
    y[(time > 2000) & (points[:, 0] > 1.5)] = "far"
    y[3000:3100] = "far"
    return X, y, points[:, 0] * points[:, 1] + time / 100


def contents(model, path):
    model.save(path)
    return path.read_bytes()


@pytest.mark.parametrize("track_drift", [False, True])
@pytest.mark.parametrize("kind", CLASSIFIERS + REGRESSORS)
def test_cuts_and_reloads_change_nothing(kind, track_drift, tmp_path):
    X, labels, values = eventful(4500)
    y = labels if kind in CLASSIFIERS else values
    whole, cut = kind(track_drift=track_drift).partial_fit(X, y), kind(track_drift=track_drift)
    stops = [0, 1, 3, 70, 1024, 2500, 3050, 4090, 4100, 4500]
    for start, stop in itertools.pairwise(stops):
        if start == 4090:
            for row, target in zip(X[start:stop], y[start:stop], strict=True):
                cut.predict_one(row)
                cut.learn_one(row, target)
        else:
            cut.partial_fit(X[start:stop], y[start:stop]).save(tmp_path / "cut")
            cut = loclin.load(tmp_path / "cut") if stop != 2500 else pickle.loads(pickle.dumps(cut))
    assert contents(cut, tmp_path / "cut") == contents(whole, tmp_path / "whole")


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_one_row_scores_as_the_saved_model_does(kind, start):
    X, y, _ = eventful(2600)
    model = getattr(kind(track_drift=True), start)(X[:600], y[:600]).partial_fit(X[600:], y[600:])
    assert model.classes_.tolist() == ["far", "mixed", "same"]
    by_row = [list(model.predict_proba_one(row).values()) for row in X[-200:]]
    np.testing.assert_allclose(by_row, model.predict_proba(X[-200:]), atol=2e-3)


@pytest.mark.parametrize("solver", ["auto", "lbfgs"])
def test_taking_up_a_fitted_model_keeps_its_scores(solver):
    X = np.random.default_rng(0).normal(size=(300, 2)) * 50
    model = loclin.LocallyLinearRegressor(solver=solver).fit(X, np.abs(X[:, 0]))
    expected = model.predict(X)
    np.testing.assert_allclose([model.predict_one(row) for row in X], expected, atol=1e-2)
    np.testing.assert_allclose(
        model.partial_fit(X[:1], expected[:1]).predict(X), expected, atol=0.1
    )


def test_a_model_from_a_convex_solver_learns_the_same_across_a_reload(tmp_path):
    """Its projection is scaled when it is first taken up, and must not be scaled again."""
    X, _, y = eventful(1200)
    whole = loclin.LocallyLinearRegressor(solver="lbfgs", max_iter=10, n_anchors=12)
    cut = copy.deepcopy(whole.fit(X[:400], y[:400]))
    cut.partial_fit(X[400:800], y[400:800]).save(tmp_path / "cut")
    cut = loclin.load(tmp_path / "cut").partial_fit(X[800:], y[800:])
    whole.partial_fit(X[400:], y[400:])
    assert contents(cut, tmp_path / "cut") == contents(whole, tmp_path / "whole")


def test_the_linear_term_follows_its_formula():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1100, 3)), rng.integers(2, size=1100)
    model = loclin.LinearClassifier(standardize=False).partial_fit(X, y)
    weights, squares = np.zeros(4), np.zeros(4)
    for x, target in zip(np.column_stack([np.ones(len(X)), X]), y, strict=True):
        slope = 1 / (1 + np.exp(-weights @ x)) - target
        squares += (slope * x) ** 2
        steps = 0.5 / np.sqrt(1 + squares)
        weights -= steps * slope * x / (1 + steps @ x**2 / 4)
    np.testing.assert_allclose([*model.intercept_, *model.coef_[0]], weights, atol=0.01)


def test_anchors_grow_to_their_budget_and_learn_a_curved_border():
    X = np.random.default_rng(0).normal(size=(4000, 2))
    y = np.hypot(*X.T) < 1.2
    model = loclin.LocallyLinearClassifier(n_anchors=100).partial_fit(X[:100], y[:100])
    assert model.model_.n_anchors < 40
    model.partial_fit(X[100:3000], y[100:3000])
    assert model.model_.n_anchors == 100
    assert model.score(X[3000:], y[3000:]) > 0.96
    confidence = model.predict_proba(X[3000:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X[3000:], y[3000:]), abs=0.02)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("n_old", [2, 5])
def test_a_batch_of_a_new_class_leaves_the_others(kind, start, n_old):
    X, y = make_blobs(3000, 6, centers=n_old + 1, cluster_std=2, random_state=1)
    model, is_new = getattr(kind(), start)(X[y > 0], y[y > 0]), y == 0
    before = model.score(X[~is_new], y[~is_new])
    model.partial_fit(X[is_new], y[is_new])
    assert model.score(X[~is_new], y[~is_new]) > before - 0.03
    assert model.score(X[is_new], y[is_new]) > 0.85


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize(("n_columns", "seed"), [(6, 1), (6, 2), (6, 3), (40, 4), (40, 5)])
def test_a_stream_sorted_by_label_loses_no_class(kind, n_columns, seed):
    """The scales move at row 4,096, when the rows of two classes are long past."""
    X, y = make_blobs(6000, n_columns, centers=4, cluster_std=2, random_state=seed)
    order = np.argsort(y, kind="stable")
    in_order, shuffled = (
        kind(shuffle=each).partial_fit(X[order], y[order]) for each in (False, True)
    )
    recalls = np.bincount(y, in_order.predict(X) == y) / np.bincount(y)
    assert recalls.min() > (0.97 if kind is loclin.LocallyLinearClassifier else 0.8)
    assert shuffled.score(X, y) > kind().partial_fit(X, y).score(X, y) - 0.01


def test_a_new_letter_leaves_the_others(public_data):
    def read(part):
        blocks = list(loclin.scan(next(public_data.glob(f"letter/{part}.*")), target=1))
        return (np.concatenate(arrays) for arrays in zip(*blocks, strict=True))

    (X, y), (X_test, y_test) = read("train"), read("test")
    model, old = loclin.LocallyLinearClassifier().fit(X[y != "Z"], y[y != "Z"]), y_test != "Z"
    before = model.score(X_test[old], y_test[old])
    model.partial_fit(X[y == "Z"], y[y == "Z"])
    assert model.score(X_test[old], y_test[old]) >= before - 0.03
    assert model.score(X_test[~old], y_test[~old]) >= 0.85


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_only_tracking_drift_follows_a_reversal_quickly(kind):
    X = np.random.default_rng(0).normal(size=(8300, 3))
    y = (X[:, 0] > 0) ^ (np.arange(len(X)) >= 8000)
    tracking, adding = (kind(track_drift=each).partial_fit(X, y) for each in (True, False))
    assert tracking.score(X[8000:], y[8000:]) > 0.85
    assert adding.score(X[8000:], y[8000:]) < tracking.score(X[8000:], y[8000:]) - 0.15


@pytest.mark.parametrize("kind", REGRESSORS)
def test_scales_follow_a_column_that_wakes_late(kind):
    X = np.random.default_rng(0).normal(size=(30_000, 2)) * [1, 1e4] + [1e9, 0]
    X[:5000, 1] = 0
    y = 3 * (X[:, 0] - 1e9) + X[:, 1] / 100
    assert kind().partial_fit(X, y).score(X[-1000:], y[-1000:]) > 0.98


@pytest.mark.parametrize("kind", CLASSIFIERS + REGRESSORS)
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_one_wild_row_does_no_harm(kind, start):
    X = np.random.default_rng(0).normal(size=(1800, 2))
    y = X[:, 0] if kind in REGRESSORS else X[:, 0] > 0
    model = getattr(kind(track_drift=True), start)(X[:1200], y[:1200])
    model.learn_one([1e300, -1e30], 1e200 if kind in REGRESSORS else False)
    assert model.partial_fit(X[1200:], y[1200:]).score(X, y) > 0.93


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_late_sparse_indices_are_learned(kind):
    rng = np.random.default_rng(0)

    def documents(n_rows, first):
        y = rng.integers(2, size=n_rows)
        words = first + 2 * rng.integers(200, size=(n_rows, 10)) + y[:, None]
        cells = np.ones(words.size), words.ravel(), np.arange(n_rows + 1) * 10
        return sparse.csr_array(cells, (n_rows, first + 400)), y

    model = kind().partial_fit(*documents(1100, 0)).partial_fit(*documents(1000, 10**6))
    assert min(model.score(*documents(200, first)) for first in (0, 10**6)) > 0.97
    assert model.predict_one(dict.fromkeys(range(10**6 + 1, 10**6 + 21, 2), 1)) == 1


def test_rare_categories_make_room_for_new_ones(monkeypatch, tmp_path):
    monkeypatch.setattr(live_model, "_LATE_FEATURES", 1000)
    rng, model, sizes = np.random.default_rng(0), loclin.LocallyLinearClassifier(n_anchors=40), []
    for turn in range(5):
        y = rng.integers(2, size=4096)
        X = {"id": [f"v{turn}-{n}" for n in range(4096)], "town": [f"t{turn}-{c}" for c in y]}
        sizes.append(len(contents(model.partial_fit(X, y), tmp_path / "model")))
    assert max(sizes[1:]) < 1.1 * sizes[0]
    assert model.predict(
        {"id": ["new"] * 4, "town": ["t1-0", "t1-1", "t4-0", "t4-1"]}
    ).tolist() == [0, 1, 0, 1]


def test_one_class_so_far_is_a_model():
    model = loclin.LocallyLinearClassifier().partial_fit(np.arange(50.0)[:, None], ["no"] * 50)
    assert model.predict([[-5], [99]]).tolist() == ["no", "no"]
    assert model.predict_proba([[1]]).tolist() == [[1]]
    model.partial_fit([[1]], ["no"], classes=["maybe", "no"])
    assert model.predict_proba([[1]])[0].tolist() == pytest.approx([0.02, 0.98], abs=0.01)


@pytest.mark.parametrize("n_numbers", [0, 1, 200])
def test_a_stream_may_start_with_nothing_but_gaps(n_numbers):
    y = np.arange(300) % 2
    X = {f"x{j}": [None] * 20 + y[20:].tolist() for j in range(n_numbers)}
    X["town"] = [None] * 20 + [f"t{label}" for label in y[20:]]
    model = loclin.LocallyLinearClassifier().partial_fit(X, y)
    assert model.predict(X)[20:].tolist() == y[20:].tolist()


def test_weights_shift_the_odds():
    X, y = np.zeros((3000, 1)), np.arange(3000) % 4 == 0
    for model, weights in [
        (loclin.LinearClassifier(class_weight={True: 3}), None),
        (loclin.LinearClassifier(class_weight="balanced"), None),
        (loclin.LinearClassifier(), np.where(y, 3, 1)),
    ]:
        model.partial_fit(X, y, sample_weight=weights)
        assert model.predict_proba([[0]])[0, 1] == pytest.approx(0.5, abs=0.03)


def test_a_refused_batch_changes_nothing(tmp_path):
    model = loclin.LinearClassifier().partial_fit([[0], [1]], [0, 1])
    before = contents(model, tmp_path / "model")
    for X, y, message in [
        ([[0], [np.inf]], [0, 2], "infinity"),
        ([[0], [1]], ["1", "cat"], "classes are numbers"),
        (np.zeros((1001, 1)), np.arange(1001), "1,000 labels"),
        ([[0, 1]], [0], "2 features"),
    ]:
        with pytest.raises(DataError, match=message):
            model.partial_fit(X, y)
    assert contents(model, tmp_path / "model") == before


def test_a_state_that_does_not_fit_is_refused(tmp_path):
    X, y, _ = eventful(100)
    model = loclin.LocallyLinearClassifier().partial_fit(X, y)._whole_model
    online, warm_up = model.online, model.online.warm_up
    with pytest.raises(ValueError, match="does not fit"):
        replace(model, online=replace(online, uses=online.uses[1:]))
    with pytest.raises(ValueError, match="does not fit"):
        replace(model, online=replace(online, plan=online.plan._replace(n_watched=99)))
    for change in [
        {"optimizer": online.optimizer._replace(masses=online.optimizer.masses[1:])},
        {"warm_up": warm_up._replace(rows=warm_up.rows._replace(starts=warm_up.rows.starts[1:]))},
        {"warm_up": warm_up._replace(rows=warm_up.rows._replace(keys=warm_up.rows.keys[1:]))},
    ]:
        file.save(replace(model, online=replace(online, **change)), tmp_path / "model")
        with pytest.raises(ModelFileError, match="state is damaged"):
            loclin.load(tmp_path / "model").learn_one(X[0], y[0])


@pytest.mark.parametrize("kind", CLASSIFIERS + REGRESSORS)
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_weights_have_no_unit_and_zero_is_absence(kind, start):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(1500, 2)), rng.integers(4, size=1500)
    y = np.sin(2 * X[:, 0]) if kind in REGRESSORS else X[:, 0] * X[:, 1] > 0
    first = getattr(kind(), start)(X[:300], y[:300], sample_weight=1 + weights[:300])

    def predictions(rows, factor):
        model = copy.deepcopy(first)
        if start == "partial_fit":
            model = kind().partial_fit(X[:300], y[:300], sample_weight=factor * (1 + weights[:300]))
        model.partial_fit(X[rows], y[rows], sample_weight=factor * weights[rows])
        return getattr(model, "predict_proba", model.predict)(X)

    expected = predictions(np.flatnonzero(weights), 1.0)
    for factor in 1e-3, 5000.0:
        np.testing.assert_allclose(predictions(np.arange(1500), factor), expected, atol=1e-5)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_many_classes_may_come_in_any_order_and_across_reloads(kind, loss, tmp_path):
    X, blobs = make_blobs(5000, 12, centers=45, cluster_std=0.5, random_state=0)
    rng = np.random.default_rng(0)
    order = np.argsort(blobs + rng.uniform(0, 60, len(X)))
    X, y = X[order], rng.permutation(45)[blobs[order]]
    whole, cut = kind(loss=loss).partial_fit(X, y), kind(loss=loss)
    for start in range(0, len(X), 1100):
        cut.partial_fit(X[start : start + 1100], y[start : start + 1100], classes=y[: start + 1100])
        cut = pickle.loads(pickle.dumps(cut))
    assert contents(cut, tmp_path / "cut") == contents(whole, tmp_path / "whole")
    assert whole.score(X, y) > 0.95
    assert [whole.predict_one(row) for row in X[::50]] == whole.predict(X[::50]).tolist()


def test_new_classes_seldom_copy_the_weights():
    model = loclin.LocallyLinearClassifier().partial_fit([[0], [1]] * 550, [0, 1] * 550)
    state, copied = model._fitted._live.state, 0
    for label in range(2, 300):
        before = state.sets.weights
        model.learn_one([label], -label)
        copied += before.size * (state.sets.weights is not before)
    assert copied < 15 * state.sets.weights.size


def test_a_given_rate_keeps_its_meaning_after_a_fit():
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = X[:, 0] * X[:, 1] > 0
    given = loclin.LocallyLinearClassifier(learning_rate=4.0, max_iter=3).fit(X[:300], y[:300])
    usual = loclin.LocallyLinearClassifier()  # its local weights learn at 4
    usual._adopt(
        replace(given.model_, settings=replace(given.model_.settings, learning_rate="auto"))
    )
    for rows in slice(300, 450), slice(450, 600):
        given = pickle.loads(pickle.dumps(given.partial_fit(X[rows], y[rows])))
        usual.partial_fit(X[rows], y[rows])
    np.testing.assert_array_equal(given.predict_proba(X), usual.predict_proba(X))


def test_the_l2_that_a_fit_chose_stays():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    y = X[:, 0] > 0
    chosen = loclin.LinearClassifier().fit(X[:100], y[:100])
    given = loclin.LinearClassifier(alpha=chosen.model_.alpha).fit(X[:100], y[:100])
    for rows in slice(100, 150), slice(150, 250):
        chosen = pickle.loads(pickle.dumps(chosen.partial_fit(X[rows], y[rows])))
        given.partial_fit(X[rows], y[rows])
    np.testing.assert_allclose(chosen.coef_, given.coef_, atol=1e-5)
    for model in chosen, given:  # more rows dilute only the chosen one
        model.partial_fit(X[250:], y[250:])
    assert chosen.coef_[0, 0] > given.coef_[0, 0]


def test_where_the_arrays_lie_changes_no_bit():
    """The last anchor's weights may end just where another array starts."""
    X = np.random.default_rng(0).normal(size=(2500, 12))
    y = X[:, 0] * X[:, 1] > 0
    apart = loclin.LocallyLinearClassifier(track_drift=True).partial_fit(X[:1100], y[:1100])
    packed = copy.deepcopy(apart)
    state, stepper = packed._learner()._live.state, packed._learner()._live._stepper
    weights, z = state.arrays["weights"], stepper._work.z
    memory = aligned(np.append(weights, z))
    state.arrays["weights"] = memory[: weights.size].reshape(weights.shape)
    stepper._work = stepper._work._replace(z=memory[weights.size :].reshape(z.shape))
    state._link()
    for model in apart, packed:
        model.partial_fit(X[1100:], y[1100:])
    np.testing.assert_array_equal(packed.predict_proba(X), apart.predict_proba(X))


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_new_learning_rate_applies_from_the_next_row(kind, start, tmp_path):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    model = getattr(kind(), start)(X[:1200], X[:1200, 0]).partial_fit(X[1200:1300], X[1200:1300, 0])
    slowed, before = copy.deepcopy(model).partial_fit(X[:1], X[:1, 0]), model.predict(X)
    slowed.set_params(learning_rate=1e-6)
    for each in model, slowed:
        each.partial_fit(X[1300:], X[1300:, 0] + X[1300:, 1] / 2)
    moved = [np.std(each.predict(X) - before) for each in (model, slowed)]
    assert moved[1] < moved[0] / 10
    slowed.save(tmp_path / "model")
    assert loclin.load(tmp_path / "model").learning_rate == 1e-6
    with pytest.raises(loclin.errors.SettingsError, match="learning_rate"):
        slowed.set_params(learning_rate=-1).learn_one(X[0], 0.0)
