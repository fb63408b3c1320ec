"""Each rule that guards a stream against wild rows, beside the honest rows that look the same."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import loclin
from loclin.errors import DataError, DataWarning
from loclin.io.memory.in_memory import as_source
from loclin.settings import Settings
from loclin.training.online.learner import Learner
from loclin.training.online.stream import pieces_of

LOCAL, LINEAR = KINDS = loclin.LocallyLinearRegressor, loclin.LinearRegressor
far_rows_warn = pytest.mark.filterwarnings("ignore:Some targets lie far")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def claims(rng, rows):
    X, y = rng.normal(size=(5000, 3)), rng.uniform(100, 1000, 5000)
    y[rows] = 1e6
    return X, y


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("loss", ["squared", "gamma"])
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_a_few_huge_claims_count_in_the_total_and_bend_nothing(rng, kind, loss, start):
    X, y = claims(rng, [1500, 3000, 4800])
    model = getattr(kind(loss=loss), start)(X[:1200], y[:1200])
    with pytest.warns(DataWarning, match="huber"):
        predictions = model.partial_fit(X[1200:], y[1200:]).predict(X)
    assert predictions.sum() == pytest.approx(y.sum(), rel=0.1)
    assert predictions.std() < 0.15 * predictions.mean()
    assert model.predict_one(X[0]) == pytest.approx(predictions[0], rel=1e-4)


@far_rows_warn
@pytest.mark.parametrize("loss", ["squared", "gamma"])
def test_the_load_depends_neither_on_cuts_nor_on_saving(rng, loss):
    X, y = claims(rng, [500, 1500, 3000, 3995])
    whole = LINEAR(loss=loss).partial_fit(X, y)
    cut = pickle.loads(pickle.dumps(LINEAR(loss=loss).partial_fit(X[:3990], y[:3990])))
    for row, target in zip(X[3990:4000], y[3990:4000], strict=True):
        cut.learn_one(row, target)
    cut.partial_fit(X[4000:], y[4000:])
    np.testing.assert_array_equal(cut.predict(X), whole.predict(X))
    np.testing.assert_array_equal(cut.predict_interval(X), whole.predict_interval(X))


@far_rows_warn
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("row", [5, 2000])
def test_one_typo_neither_shifts_nor_bends_a_stream(rng, kind, row):
    X = rng.uniform(20, 200, (4000, 2))
    y = 1500 + 20 * X[:, 0] + rng.normal(0, 50, 4000)
    y[row] *= 1e4
    assert kind().partial_fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.98


@far_rows_warn
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("first_day", [0, 5])
def test_a_best_seller_is_learned(rng, kind, first_day):
    levels, items = np.r_[1000, rng.uniform(5, 50, 599)], np.tile(np.arange(600), 28)
    items[: 600 * first_day : 600] = 1
    X = {"item": [f"i{item}" for item in items]}
    predictions = kind().partial_fit(X, rng.poisson(levels[items])).predict(X)[-600:]
    assert predictions[0] == pytest.approx(1000, rel=0.1)
    assert np.abs(predictions - levels)[1:].mean() < 3


@far_rows_warn
@pytest.mark.parametrize("first_row", [0, 1600])
def test_a_price_of_999_is_learned(rng, first_row):
    X = rng.normal(size=(16_000, 3))
    X[:first_row, 1] = np.minimum(X[:first_row, 1], 2)
    y = np.where(X[:, 1] > 2.3, 999, np.clip(50 + 15 * X[:, 0], 5, 100))
    assert LOCAL().partial_fit(X[:12_000], y[:12_000]).score(X[12_000:], y[12_000:]) > 0.6


@far_rows_warn
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_a_level_that_jumps_leaves_no_load_behind(rng, kind, start):
    X = rng.normal(size=(12_000, 2))
    y = X[:, 0] + 40 * (np.arange(12_000) > 2000)
    model = getattr(kind(track_drift=True), start)(X[:1200], y[:1200])
    model.partial_fit(X[1200:], y[1200:])
    assert np.mean(model.predict(X[-1000:]) - y[-1000:]) == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize("loss", ["squared", "gamma"])
def test_a_long_tail_gives_no_warning(rng, loss):
    X = rng.normal(size=(8000, 3))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        LOCAL(loss=loss).partial_fit(X, np.exp(X[:, 0] + rng.normal(size=8000)))


def test_a_rare_far_value_of_a_column_is_told_apart(rng):
    X = rng.normal(size=(6000, 2))
    X[1500::200, 0] = 999
    y = (X[:, 0] == 999) | (X[:, 1] > 1)
    model = loclin.LocallyLinearClassifier().partial_fit(X, y)
    assert model.predict([[999, -1], [2, -1], [0, 2]]).tolist() == [True, False, True]


@far_rows_warn
def test_a_line_through_a_long_tail_keeps_its_total(rng):
    X = rng.lognormal(0, 2, (12_000, 1))
    y = 3 * X[:, 0] + rng.normal(size=12_000)
    assert LINEAR().partial_fit(X, y).predict(X).sum() == pytest.approx(y.sum(), rel=0.1)


@pytest.mark.filterwarnings("ignore:New class")
def test_a_weekday_is_learned_although_the_first_rows_have_one_day(rng):
    X = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=40_000, freq="min")})
    y = X["at"].dt.day_of_week >= 5
    model = loclin.LocallyLinearClassifier(shuffle=False).partial_fit(X[:30_000], y[:30_000])
    assert model.score(X[30_000:], y[30_000:]) > 0.85


@pytest.mark.parametrize(("later", "is_class"), [(2, True), (1250.75, False)])
def test_a_fraction_shows_that_the_guess_of_classes_was_wrong(rng, later, is_class):
    source = as_source(rng.normal(size=(1100, 2)), np.arange(1100) % 2)
    learner = Learner(Settings(kind="linear"), source.schema)
    for piece in pieces_of(learner, source):
        learner.learn(*piece)
    if is_class:
        assert learner.checked([later]) == [later]
    else:
        with pytest.raises(DataError, match="looks like a quantity"):
            learner.checked([later])
