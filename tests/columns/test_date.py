from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import loclin
from loclin.errors import DataError
from loclin.io.memory.in_memory import as_source


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25 14:30", "2024-03-25T14:30:00Z", "2024-03-25T16:30:00.000+02:00"),
        *("2024/3/25 14:30", "25.03.2024 14:30", "25/03/2024 14:30", "3/25/24 2:30 PM"),
        *("25-Mar-24 14:30", "March 25th, 2024 2:30pm", "Mon, 25 Mar 2024 09:00:00 -0530"),
    ],
)
def test_every_spelling_of_a_time(cell, values):
    assert values(cell, "NA") == [datetime(2024, 3, 25, 14, 30, tzinfo=UTC).timestamp(), None]


def test_day_or_month_first_is_not_guessed(values, trained_on):
    with pytest.raises(DataError, match=r"line 2, column 1.*date_order="):
        values("01/02/2024")
    assert values("01/02/2024", date_order="mdy") == values("2024-01-02")
    assert values("01/02/2024", model=trained_on("13/02/2024")) == values("2024-02-01")


def test_an_impossible_date_is_located(values):
    with pytest.raises(DataError, match=r"line 4.*not a date"):
        values("2024-01-01", "2024-01-02", "2024-02-30")


def at(*texts):
    return [text and pd.Timestamp(text, tz="UTC").timestamp() for text in texts]


def test_a_period_is_its_first_day(values):
    assert values("2024-03", "2024Q4", "2024-01-08/2024-01-14") == at(
        "2024-03-01", "2024-10-01", "2024-01-08"
    )


@pytest.mark.parametrize("freq", ["M", "Q", "W", "W-WED", "D", "h"])
def test_periods_of_pandas_are_dates_in_a_frame_and_in_parquet(freq, tmp_path):
    periods = pd.period_range("1969-11-01", periods=30, freq=freq).insert(3, pd.NaT)
    frame = pd.DataFrame({"at": periods, "y": 0.5})
    frame.to_parquet(tmp_path / "t.parquet")
    for source in (as_source(frame, "y"), loclin.scan(tmp_path / "t.parquet")):
        ((X, _),) = source
        np.testing.assert_array_equal(
            X[:, 0], (periods.start_time - pd.Timestamp(0)).total_seconds()
        )


@pytest.mark.parametrize(
    "cells",
    [
        [f"{year}-{week:02}" for year in range(2000, 2024) for week in range(1, 14)],
        ("2008-09", "2009-10", "2010-11"),
        ("4711-01", "4711-02", "8150-11"),
        ("1.2.3", "1.10.2", "0.0.0", "2024.3.x"),
        ("20240501T99", "20240501T140000-rc1"),
    ],
    ids=["weeks", "seasons", "parts", "versions", "builds"],
)
def test_codes_that_look_like_dates_stay_categories(cells, trained_on):
    assert trained_on(*cells).kinds == ("text",)


def test_a_date_of_zeros_is_a_gap(values):
    zeros = "0000-00-00", "0000-00-00 00:00:00", "00/00/0000"
    assert values(*zeros, "2024-03-25") == at(None, None, None, "2024-03-25")


@pytest.mark.parametrize(
    "years",
    [[1955], [1955, 2024], range(1930, 2006), range(1921, 2004, 2), range(2015, 2025)],
    ids=str,
)
def test_two_digit_years_stay_together_and_in_the_past(years, values):
    cells = [f"05/13/{year % 100:02}" for year in years]
    assert values(*cells) == at(*(f"{year}-05-13" for year in years))
    assert values(*cells, dates={"x": "%m/%d/%y"}) == values(*cells)


def test_two_digit_years_may_run_into_the_future(values, trained_on):
    now = datetime.now().year
    years = range(now - 2, now + 11)
    cells = [f"05/13/{year % 100:02}" for year in years]
    assert values(*cells) == at(*(f"{year}-05-13" for year in years))
    assert values(cells[-1], model=trained_on(*cells[:3])) == at(f"{years[-1]}-05-13")


def test_later_two_digit_years_follow_the_whole_ones_of_training(values, trained_on):
    assert values("05/13/55", model=trained_on("1940-01-01", "2001-01-01")) == at("1955-05-13")
    assert values("05/13/55", model=trained_on("2030-01-01", "2060-01-01")) == at("2055-05-13")


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%Y-%m", "%H:%M:%S"])
def test_a_saved_index_of_times_is_kept_and_a_counter_is_not(form, schema_of):
    times = pd.date_range("2020-01-01", periods=40, freq="750h1min").strftime(form)
    frame = pd.DataFrame({"x": 0.5, "y": 1.5}, times)
    assert schema_of(frame.to_csv()).features == ("1", "x")
    assert schema_of(frame.reset_index(drop=True).to_csv()).features == ("x",)


def test_months_may_name_the_columns(schema_of):
    assert schema_of("2024-01,2024-02,y\n1,2,3\n4,5,7\n").features == ("2024-01", "2024-02")
