import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

from loclin import LinearRegressor, LocallyLinearRegressor
from loclin.errors import RangeWarning

MOMENTS = pd.date_range("2024-01-01", periods=24 * 140, freq="h")
X = pd.DataFrame({"when": MOMENTS.astype(str)})
CYCLES = np.array(10 + 5 * np.sin(MOMENTS.hour / 24 * 2 * np.pi) + 4 * (MOMENTS.day_of_week > 4))
PAST, FUTURE = slice(24 * 112), slice(24 * 112, None)


def names_in(model):
    encoder = model.model_.encoder
    return [encoder.feature_name(j) for j in range(len(encoder.keys))]


@pytest.fixture(scope="module")
def forecaster():
    y = CYCLES[PAST] + np.random.default_rng(0).normal(0, 0.5, 112).repeat(24)
    y[-48:] += 8  # two odd days, which a forecast must not repeat
    return LocallyLinearRegressor(random_state=0).fit(X[PAST], y)


def test_a_forecast_follows_the_cycles_and_not_the_last_days(forecaster):
    with warnings.catch_warnings(action="error"):
        assert forecaster.score(X[FUTURE], CYCLES[FUTURE]) > 0.5  # the last days would give -3


def test_single_rows_and_pickles_forecast_alike(forecaster):
    rows = X[FUTURE][::97]
    expected = forecaster.predict(rows)
    copy = pickle.loads(pickle.dumps(forecaster))
    np.testing.assert_array_equal(copy.predict(rows), expected)
    singly = [copy.predict_one(row) for row in rows.to_dict("records")]
    np.testing.assert_allclose(singly, expected, rtol=1e-4)


def test_later_dates_are_not_far_but_much_earlier_ones_are(forecaster):
    explanation = forecaster.explain(pd.DataFrame({"when": MOMENTS[:500] + pd.Timedelta(weeks=99)}))
    assert explanation.far.mean() < 0.1
    assert explanation[0].out_of_range == []
    assert [(each.column, each.value) for each in explanation[3].reasons] == [
        ("when", "2025-11-24T03:00:00")
    ]
    ancient = pd.DataFrame({"when": ["1999-01-01"]})
    assert forecaster.explain(ancient)[0].out_of_range == ["when"]
    with pytest.warns(RangeWarning):
        forecaster.predict(ancient)


@pytest.mark.parametrize(
    ("step", "parts"),
    [
        *(("min", []), ("h", ["hour"]), ("6h", ["hour", "weekday"]), ("D", ["weekday", "day"])),
        ("2D", ["weekday", "month", "day"]),
        ("4D", ["weekday", "month", "day", "day of year"]),
    ],
)
def test_a_part_is_used_if_it_varies_and_the_span_shows_its_cycle(step, parts):
    table = pd.DataFrame({"when": pd.date_range("2024-01-01 09:00", periods=200, freq=step)})
    model = LocallyLinearRegressor().fit(table, np.sqrt(np.arange(200)))
    model.learn_one({"when": "2030-05-05 13:00"}, 3.5)
    assert names_in(model) == ["when", *(f"when ({part})" for part in parts)]


def test_a_stream_learns_the_cycles():
    model = LocallyLinearRegressor(random_state=0).partial_fit(X[PAST], CYCLES[PAST])
    assert model.score(X[FUTURE][:168], CYCLES[FUTURE][:168]) > 0.6


def test_a_stream_takes_the_day_only_if_its_first_rows_span_months():
    mixed = np.random.default_rng(0).permutation(len(X))
    for rows, has_day in ((slice(None), False), (mixed, True)):
        names = names_in(LocallyLinearRegressor().partial_fit(X.iloc[rows], CYCLES[rows]))
        assert "when (month)" in names
        assert ("when (day)" in names) == has_day


def test_a_linear_model_has_one_slope_a_date():
    seconds = MOMENTS.as_unit("s").asi8
    model = LinearRegressor().fit(X, CYCLES + seconds / 1e6)
    np.testing.assert_allclose(seconds * model.coef_ + model.intercept_, model.predict(X), 1e-5)
