"""What the interactions of ids add to the default model, against problems of known truth."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.preprocessing import OneHotEncoder

from loclin import LocallyLinearClassifier, LocallyLinearRegressor, load

NOISE = 0.5


def ratings(n_rows, seed, truth="tastes", n_ids=250):
    """Draw users and items, of which a given pair seldom recurs."""
    rng, world = np.random.default_rng(seed), np.random.default_rng(99)
    (user, item), tastes = rng.integers(n_ids, size=(2, n_rows)), world.normal(size=(2, n_ids, 3))
    mean = {
        "tastes": (tastes[0, user] * tastes[1, item]).sum(axis=1),
        "pairs": world.normal(size=(n_ids, n_ids))[user, item],
        "sums": tastes[0, user, 0] + tastes[1, item, 0],
    }[truth]
    X = pd.DataFrame({"user": user, "item": item}).astype("category")
    return X, mean + NOISE * rng.normal(size=n_rows)


def rmse(model, X, y):
    return np.sqrt(np.mean(np.square(model.predict(X) - y)))


def kinds(model):
    return {term.kind for term in model.model_.terms}


def fast(kind=LocallyLinearRegressor, **options):
    return kind(effort="fast", **options)


def test_hidden_tastes_are_found_for_pairs_that_never_met():
    model = fast().fit(*ratings(20_000, 0))
    assert "low_rank" in kinds(model)
    assert rmse(model, *ratings(3000, 1)) < 1.25 * NOISE  # a constant has 1.8


def test_tastes_are_found_in_folds_and_for_several_classes():
    (X, y), (T, t) = ratings(8000, 0, n_ids=120), ratings(3000, 1, n_ids=120)
    model = LocallyLinearClassifier(effort="best", max_iter=1, n_anchors=4)
    model.fit(X, np.digitize(y, [-0.6, 0.6]))
    assert "low_rank" in kinds(model)
    assert model.score(T, np.digitize(t, [-0.6, 0.6])) > 0.62  # chance has a third


def test_each_recurring_pair_gets_its_own_level():
    model = fast().fit(*ratings(40_000, 0, "pairs", 60))
    assert "crosses" in kinds(model)
    assert rmse(model, *ratings(3000, 1, "pairs", 60)) < 1.08 * NOISE  # its means leave 1.045


def test_ids_that_only_add_up_get_no_interactions():
    assert kinds(fast().fit(*ratings(20_000, 0, "sums"))).isdisjoint({"low_rank", "crosses"})


def test_one_hot_input_is_served_too():
    (X, y), (T, t) = ratings(20_000, 0), ratings(3000, 1)
    encoder = OneHotEncoder().fit(X)
    assert rmse(fast().fit(encoder.transform(X), y), encoder.transform(T), t) < 1.25 * NOISE


def test_the_model_does_not_depend_on_the_threads():
    X, y = ratings(6000, 0, n_ids=100)
    one, three = (fast(n_jobs=count).fit(X, y) for count in (1, 3))
    assert "low_rank" in kinds(one)
    assert np.array_equal(one.predict(X), three.predict(X))


@pytest.mark.parametrize("has_fit", [False, True])
def test_a_stream_finds_the_tastes_of_ids_that_come_late(has_fit):
    (X, y), (T, t) = ratings(60_000, 0, n_ids=150), ratings(3000, 1, n_ids=150)
    is_early = (X.user.astype(int) < 75) & (X.index < 15_000)
    model = fast()
    (model.fit if has_fit else model.partial_fit)(X[is_early], y[is_early])
    assert rmse(model.partial_fit(X[~is_early], y[~is_early]), T, t) < 1.5 * NOISE


def test_track_drift_follows_tastes_that_change():
    """Users and items swap their tastes. Clicks are rare, so a settled model is slow to unlearn."""
    (X, y), rng = ratings(550_000, 0, n_ids=100), np.random.default_rng(0)
    clicks = rng.logistic(size=len(y)) < 0.6 * y - 3
    X[400_000:] = X[400_000:].to_numpy()[:, ::-1]
    correlations = []
    for tracks in False, True:
        model = LocallyLinearClassifier(n_anchors=4, track_drift=tracks).partial_fit(X, clicks)
        correlations.append(np.corrcoef(model.decision_function(X[-3000:]), y[-3000:])[0, 1])
    assert correlations[1] > max(correlations[0] + 0.05, 0.75), correlations


def test_a_stream_of_ids_that_only_add_up_is_not_spoiled_by_products():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(300, size=(16_000, 10)), rng.normal(0, 0.4, (10, 300))
    X = pd.DataFrame(codes).add_prefix("c").map("k{}".format)
    y = effects[np.arange(10), codes].sum(axis=1) + rng.logistic(size=len(X)) > 0
    model = LocallyLinearClassifier().fit(X[:5000], y[:5000])
    before = log_loss(y[12_000:], model.predict_proba(X[12_000:]))
    model.partial_fit(X[5000:12_000], y[5000:12_000])
    assert "low_rank" in [term.kind for term in model.model_.terms]
    assert log_loss(y[12_000:], model.predict_proba(X[12_000:])) < before


def test_a_stream_of_ids_can_be_saved_just_after_its_target_is_rescaled(tmp_path):
    (X, y), model = ratings(8192, 0, n_ids=150), LocallyLinearRegressor()
    y = np.random.default_rng(0).normal(size=len(y)) * np.geomspace(1, 1e4, len(y))
    for start in range(0, len(y), 512):
        model.partial_fit(X[start : start + 512], y[start : start + 512]).save(tmp_path / "model")
        loaded = load(tmp_path / "model").partial_fit(X[:1], y[:1])
        assert np.isfinite(loaded.predict(X[:9])).all()
    assert "low_rank" in [term.kind for term in model.model_.terms]
