import numpy as np
import pandas as pd
import pytest

import loclin
from loclin import LinearRegressor, LocallyLinearRegressor
from loclin.dataset.order import times_of
from loclin.errors import DataError
from loclin.io.memory.in_memory import as_source

DAYS = np.random.default_rng(0).permutation(200)
X = pd.DataFrame(
    {
        "joined": pd.Timestamp("2015-01-01") + pd.to_timedelta(DAYS[::-1], "D"),
        "shop": ["a", "b"] * 100,
        "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, "D"),
        "week": -DAYS,
    }
)
Y = np.sqrt(DAYS)


def clock_of(model):
    encoder = model.model_.encoder
    return None if encoder.clock is None else encoder.feature_name(encoder.clock)


def test_the_clock_is_the_named_date_or_the_only_one(tmp_path):
    LocallyLinearRegressor(time="Sold").fit(X, Y).save(tmp_path / "m")
    assert clock_of(loclin.load(tmp_path / "m")) == "sold"
    assert clock_of(LinearRegressor(time=1).fit(X, Y)) == "joined"
    assert clock_of(LinearRegressor(ignore="joined").fit(X, Y)) == "sold"
    assert clock_of(LinearRegressor().fit(X, Y)) is None
    assert clock_of(LinearRegressor(time="week").fit(X, Y)) is None


@pytest.mark.parametrize("time", ["joined", "sold", "week"])
def test_the_latest_rows_are_those_of_the_named_column(time):
    model = LinearRegressor(validation="last", early_stopping=True, time=time).fit(X, Y)
    assert f"Validation: the latest rows, by {time!r}" in model.notes_
    schema = model.model_.encoder.schema
    (block,) = as_source(X).conform(schema, need_target=False).blocks()
    np.testing.assert_array_equal(times_of(block.numbers, 0, schema).argsort(), X[time].argsort())


def test_the_latest_rows_of_several_dates_are_not_guessed():
    with pytest.raises(DataError, match=r"several date columns: 'joined', 'sold'.*time="):
        LocallyLinearRegressor(validation="last").fit(X, Y)


@pytest.mark.parametrize(
    ("time", "problem"),
    [("shop", "not read as dates"), ("when", "none of X's"), ("y", "both target and time")],
)
def test_a_column_that_cannot_order_the_rows_is_refused(time, problem):
    with pytest.raises(DataError, match=problem):
        LinearRegressor(time=time).fit(X.assign(y=Y), "y")
