"""Forecasts of generated sales, whose expected values are known."""

import numpy as np
import pandas as pd
import pytest

import loclin
import loclin.training.fit

pytestmark = pytest.mark.filterwarnings("ignore::loclin.errors.RangeWarning")

DAYS, SHOPS = np.divmod(np.arange(3 * 1200), 3)
PAST, FUTURE = DAYS < 1096, DAYS >= 1096  # the future starts in January
SEASON, RNG = np.sin(DAYS / 58.13), np.random.default_rng(0)
NOISE, PRICE = RNG.normal(size=(2, len(DAYS)))
X = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D"), "price": PRICE})
X["shop"] = np.array(["north", "mall", "station"])[SHOPS]
GROWING = 100 + 0.1 * DAYS + 10 * SEASON - 3 * PRICE


def fitted(y, table=X, kind=loclin.LocallyLinearRegressor, **options):
    return kind(effort="fast", **options).fit(table[PAST], y[PAST])


def error(model, truth, table=X, rows=FUTURE):
    return np.sqrt(np.mean(np.square(model.predict(table[rows]) - truth[rows])))


def note_of(model):
    (note,) = (each for each in model.notes_ if each.startswith("Later rows"))
    return note


@pytest.mark.parametrize(
    ("truth", "said"),
    [
        (GROWING, "the trend goes on"),
        (100 + 30 * (DAYS > 800) - 3 * PRICE, "the level is held"),
        (100 + 10 * SEASON - 3 * PRICE, "no overall change"),
        (100 + 0.05 * DAYS * (SHOPS - 1), "level of its own in: 'shop'"),
        (100 + 5 * np.sign(DAYS - 600) * PRICE, "no overall change"),
    ],
    ids=["trend", "shift", "cycle", "series", "changed effect"],
)
def test_the_level_goes_on_as_it_went(truth, said):
    model = fitted(truth + 3 * NOISE)
    assert error(model, truth) < 3  # the noise's deviation
    assert said in note_of(model)


def test_earlier_rows_are_predicted_as_without_a_forecast(monkeypatch):
    model = fitted(y := GROWING + 3 * NOISE)
    monkeypatch.setattr(loclin.training.fit, "fit_forecast", lambda *_: None)
    plain = fitted(y)
    np.testing.assert_array_equal(model.predict(X[PAST]), plain.predict(X[PAST]))
    np.testing.assert_array_equal(model.predict_interval(X[PAST]), plain.predict_interval(X[PAST]))
    assert error(plain, GROWING) > 3 * error(model, GROWING)


@pytest.mark.parametrize("loss", ["squared", "huber", "poisson", "gamma", "tweedie", "quantile"])
def test_growth_by_a_share_goes_on_under_every_loss(loss):
    truth = 10 * 3.0**SHOPS * np.exp(DAYS / 900 + 0.1 * SEASON)
    model = fitted(truth * (1 + NOISE / 20), loss=loss)
    totals = (
        np.bincount(SHOPS[FUTURE], each) for each in (model.predict(X[FUTURE]), truth[FUTURE])
    )
    np.testing.assert_allclose(*totals, rtol=0.06)


def test_a_far_quantile_keeps_its_share():
    y = GROWING + 10 * NOISE
    model = fitted(y, loss="quantile", quantile=0.9)
    assert 0.8 < np.mean(y[FUTURE] < model.predict(X[FUTURE])) < 0.96


def test_the_shares_of_classes_go_on_changing():
    scores = DAYS / 250 - 4 + PRICE
    y = np.digitize(scores + NOISE, [-2, 0.5])
    chances = fitted(y, kind=loclin.LocallyLinearClassifier).predict_proba(X[FUTURE])
    assert chances[-150:, 2].mean() > chances[:150, 2].mean()
    np.testing.assert_allclose(
        chances.mean(axis=0), np.bincount(y[FUTURE]) / FUTURE.sum(), atol=0.1
    )


@pytest.mark.parametrize(("stand_in", "most"), [("year", 3), ("index", 12)])
def test_no_other_column_absorbs_the_trend(stand_in, most):
    """Such a column can take a year's growth, which is 36."""
    column = X.day.dt.year if stand_in == "year" else np.sin(DAYS / 450)
    table = X.assign(**{stand_in: column})
    model = fitted(GROWING + 3 * NOISE, table)
    assert error(model, GROWING, table) < most
    assert "the trend goes on" in note_of(model)


def test_growth_that_speeds_up_is_no_spike():
    truth = np.exp(DAYS / 80)
    model, soon = fitted(truth * (1 + NOISE / 50)), FUTURE & (DAYS < 1103)
    assert model.predict(X[soon]).sum() == pytest.approx(truth[soon].sum(), 0.1)


def test_the_clock_is_found_among_other_dates():
    rng = np.random.default_rng(1)
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(18_000, size=len(X)), "D")
    due = X.day + pd.to_timedelta(rng.integers(300, size=len(X)), "D")
    table = pd.concat([pd.DataFrame({"born": born, "due": due}), X], axis=1)
    model = fitted(GROWING + 3 * NOISE, table)
    assert "by 'day'" in note_of(model)
    assert "time=" in note_of(model)
    assert error(model, GROWING, table) < 3
    assert "by 'due'" in note_of(fitted(GROWING, table, time="due"))


def test_missing_and_mistyped_dates_do_not_hide_the_trend():
    table = X.assign(day=X.day.mask(np.arange(len(X)) % 7 == 0))
    table.loc[5, "day"] = pd.Timestamp("2202-01-01")
    assert error(fitted(GROWING + 3 * NOISE, table), GROWING) < 3


def test_the_id_of_groups_is_not_learned_for_later_rows():
    ids = np.arange(len(X)) % 100
    table = X.assign(shop=[f"shop {each}" for each in ids])
    model = loclin.LocallyLinearRegressor(effort="fast")
    model.fit(table[PAST], (GROWING + ids)[PAST], groups=ids[PAST])
    renamed = table[FUTURE].assign(shop="shop 3")
    np.testing.assert_array_equal(model.predict(renamed), model.predict(table[FUTURE]))


def test_later_rows_keep_a_monotone_constraint_as_they_are_learned():
    y = GROWING + 6 * PRICE * SEASON + NOISE
    model = fitted(y, monotonic_cst={"price": -1})
    grid = (
        X[FUTURE][::9].drop(columns="price").merge(pd.DataFrame({"price": range(-3, 4)}), "cross")
    )
    for _ in range(2):
        assert np.diff(model.predict(grid).reshape(-1, 7)).max() < 1e-3
        model.partial_fit(X[FUTURE], (y + 9 * PRICE)[FUTURE])


def test_extrapolated_totals_do_not_depend_on_the_seed():
    models = [fitted(GROWING + 3 * NOISE, extrapolate=True, random_state=seed) for seed in range(3)]
    totals = [model.predict(X[FUTURE]).sum() for model in models]
    np.testing.assert_allclose(totals, GROWING[FUTURE].sum(), rtol=0.01)


@pytest.mark.parametrize("validation", ["random", "last"])
def test_intervals_widen_with_a_wandering_level(validation):
    covered = []
    for rng in map(np.random.default_rng, range(12)):
        y = 3 * PRICE + rng.normal(0, 0.5, 1200).cumsum()[DAYS] + NOISE
        model = fitted(y, validation=validation)
        lower, upper = model.predict_interval(X[FUTURE]).T
        covered.append(np.mean((lower <= y[FUTURE]) & (y[FUTURE] <= upper)))
        assert np.mean((upper - lower)[-30:]) > 1.3 * np.mean((upper - lower)[:30])
    assert 0.7 < np.mean(covered) < 0.99


def test_shuffled_later_rows_teach_the_latest_level():
    truth = 100 + 20 * (DAYS > 850) - 3 * PRICE
    first, second = DAYS < 600, np.random.default_rng(0).permutation(np.flatnonzero(PAST))
    second, y = second[~first[second]], truth + NOISE
    model = loclin.LocallyLinearRegressor(effort="fast").fit(X[first], y[first])
    model.partial_fit(X.iloc[second], y[second])
    assert max(error(model, truth), error(model, truth, rows=first)) < 2.5  # their mean is 10 off


def test_a_new_class_can_join_a_forecast():
    y = np.where(DAYS / 300 - 3 + PRICE + NOISE > 0, "high", "low")
    model = fitted(y, kind=loclin.LocallyLinearClassifier)
    before = model.predict_proba(X[FUTURE])
    with pytest.warns(UserWarning, match="New class"):
        model.partial_fit(X[FUTURE][:1], ["other"])
    after = model.predict_proba(X[FUTURE])[:, :2]
    assert np.abs(after / after.sum(axis=1, keepdims=True) - before).mean() < 0.05
