"""Far targets count in the total, are learned where columns predict them, and bend nothing."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import loclin
from loclin import LinearRegressor, LocallyLinearRegressor
from loclin.errors import Concern, DataWarning
from loclin.kernels.records import Rows
from loclin.model_selection.enrichment import are_singled_out

pytestmark = pytest.mark.filterwarnings("ignore::loclin.errors.DataWarning")
LATER = np.random.default_rng(1).normal(size=(2000, 3))


def truth(X):
    return 100 + 20 * X[:, 0] + 15 * np.abs(X[:, 1])


def rows(count=800):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count, 3))
    return X, truth(X) + rng.normal(0, 3, count)


def concerns(model):
    return " ".join(note for note in model.model_.notes if isinstance(note, Concern))


@pytest.mark.parametrize("loss", ["squared", "poisson", "gamma", "huber", "quantile"])
@pytest.mark.parametrize("kind", [LocallyLinearRegressor, LinearRegressor])
def test_a_far_row_bends_nothing_and_counts_in_a_means_total(kind, loss):
    X, y = rows()
    clean = kind(loss=loss).fit(X, y).predict(LATER)
    y[5] = 1e7
    model, is_mean = kind(loss=loss).fit(X, y), loss not in ("huber", "quantile")
    assert np.corrcoef(model.predict(LATER), clean)[0, 1] > 0.995
    assert model.predict(X).mean() == pytest.approx((y if is_mean else clean).mean(), rel=0.03)
    assert ('loss="huber"' in concerns(model)) == is_mean


@pytest.mark.parametrize(("count", "factor"), [(15, 1000), (200, 15)])
def test_a_far_row_is_found_among_few(count, factor):
    X, y = rows(count)
    y[5] *= factor
    assert "in 1 row" in concerns(LinearRegressor().fit(X, y))


def test_far_rows_on_both_sides_are_counted_in_a_warning_that_holds_no_target():
    X, y = rows()
    y[:3], y[3] = 98_765, -43_210
    with pytest.warns(DataWarning) as caught:
        model = LocallyLinearRegressor().fit(X, y, sample_weight=(weights := 1 + (X[:, 2] > 0)))
    text = " ".join(str(each.message) for each in caught)
    assert all(words in text for words in ("in 3 rows", "in 1 row", "missing="))
    assert not any(digits in text for digits in ("98,", "43,"))
    assert weights @ model.predict(X) == pytest.approx(weights @ y, rel=0.01)
    low, high = model.predict_interval(LATER, coverage=0.9).T
    assert np.mean((low < truth(LATER)) & (truth(LATER) < high)) > 0.9


def test_rows_out_of_core_and_given_rows_are_capped_alike(tmp_path):
    X, y = rows(70_000)
    y[[5, 69_000]] = 1e7
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    table.to_parquet(path := tmp_path / "rows.parquet")
    given = {"X_val": table.iloc[100:2100, :3], "y_val": y[100:2100]}
    model = LocallyLinearRegressor(effort="fast").fit(loclin.scan(path), **given)
    assert np.std(model.predict(table[:2000]) - truth(X[:2000])) < 2
    assert model.predict(table).mean() == pytest.approx(y.mean(), rel=0.01)


@pytest.mark.parametrize("loss", ["squared", "tweedie", "quantile"])
@pytest.mark.parametrize("kind", [LocallyLinearRegressor, LinearRegressor])
def test_a_best_seller_is_learned_without_a_warning(kind, loss):
    rng = np.random.default_rng(0)
    levels, item = np.r_[1000, rng.uniform(5, 50, 99)], np.tile(np.arange(100), 20)
    X = pd.DataFrame({"item": [f"i{k}" for k in item]})
    model = kind(loss=loss).fit(X, rng.poisson(levels[item]))
    predictions = model.predict(X[:100])
    assert predictions[0] == pytest.approx(1000, rel=0.15)
    assert np.abs(predictions - levels)[1:].mean() < 3
    assert not concerns(model)


def test_a_typo_beyond_a_best_seller_is_capped_alone():
    rng = np.random.default_rng(0)
    levels, item = np.r_[1000, rng.uniform(5, 50, 99)], np.tile(np.arange(100), 20)
    X, y = pd.DataFrame({"item": [f"i{k}" for k in item]}), rng.poisson(levels[item])
    y[7] = 10**6
    predictions = (model := LinearRegressor().fit(X, y)).predict(X[:100])
    assert predictions[0] - predictions[1] == pytest.approx(1000 - levels[1], rel=0.05)
    assert "in 1 row" in concerns(model)


@pytest.mark.parametrize(("count", "size"), [(1, 90), (1, 3000), (4, 3000)])
def test_giants_on_the_others_line_are_predicted_and_bend_nothing(count, size):
    X, y = rows()
    X[:count, 0] = size * np.linspace(1, 2, count)
    y[:count] = truth(X[:count])
    model = LocallyLinearRegressor().fit(X, y)
    assert np.sqrt(np.mean((model.predict(LATER) - truth(LATER)) ** 2)) < 3
    np.testing.assert_allclose(model.predict(X[:count]), y[:count], rtol=0.05)
    low, high = model.predict_interval(LATER, coverage=0.9).T
    assert np.median(high - low) < 15
    assert not concerns(model)
    linear = LinearRegressor().fit(X, y)
    np.testing.assert_allclose(linear.coef_[0], LinearRegression().fit(X, y).coef_[0], rtol=1e-3)


def test_a_named_solver_solves_least_squares_as_it_stands():
    X, y = rows()
    y[5] = 1e5
    model = LinearRegressor(solver="lbfgs", alpha=0).fit(X, y)
    np.testing.assert_allclose(model.coef_, LinearRegression().fit(X, y).coef_, rtol=1e-3)
    assert "huber" in concerns(model)


def test_a_quantile_among_the_far_rows_is_not_capped():
    X, y = rows()
    y[:24] = 1e4
    model = LinearRegressor(loss="quantile", quantile=0.99).fit(X, y)
    assert np.median(model.predict(X)) > 1000


@pytest.mark.parametrize("value", [-999, 9999])
def test_a_likely_placeholder_is_named_and_the_advice_works(value):
    X, y = rows()
    y[::8] = value
    assert f'missing=["{value}"]' in concerns(LinearRegressor().fit(X, y))
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    model = LinearRegressor(missing=[str(value)]).fit(table, "y")
    assert model.predict(table).mean() == pytest.approx(112, rel=0.03)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.lognormal(0, 2, n),
        lambda rng, n: (rng.random(n) < 0.05) * rng.lognormal(7, 1.5, n),
        lambda rng, n: rng.poisson(0.05, n),
        lambda rng, n: rng.standard_t(2, n),
        lambda rng, n: rng.choice([9.99, 19.99, 29.99, 99.99], n),
        lambda rng, n: np.minimum(rng.lognormal(5, 1, n), 999),
    ],
    ids=["lognormal", "claims", "counts", "returns", "plans", "limited"],
)
def test_ordinary_skewed_targets_give_no_warning(draw):
    rng = np.random.default_rng(0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for count in [100, 1000, 5000] * 3:
            LinearRegressor().fit(rng.normal(size=(count, 2)), draw(rng, count))


@pytest.mark.parametrize("count", [1, 3, 30])
def test_random_rows_are_seldom_singled_out_and_a_range_is(count):
    rng, none = np.random.default_rng(0), np.zeros(0, np.int32)

    def drawn(n, shift=0):
        return Rows(
            rng.normal(size=(n, 5)) + shift * np.eye(5)[0], np.zeros(n + 1, int), none, none
        )

    others = drawn(2000)
    assert np.mean([are_singled_out(drawn(count), others) for _ in range(200)]) < 0.03
    assert are_singled_out(drawn(count, shift=6), others) == (count > 1)
