import datetime

import pytest

from loclin import LinearRegressor
from loclin.errors import DataError


def test_times_of_day_and_durations_are_seconds(values):
    assert values("13:05:59", "00:00:01.5", "07:30", "NA") == [47_159, 1.5, 27_000, None]
    assert values("12:15 AM", "1:15 pm") == [900, 47_700]
    assert values("1 days 01:00:00", "-1 days +23:00:00", "-0:00:30") == [90_000, -3600, -30]


def test_race_times_have_minutes_first(values):
    assert values("21:30", "1:02:10") == [1290, 3730]
    assert values("45:09", "12:00") == [2709, 720]


@pytest.mark.parametrize(
    "cells",
    [
        ("3:1", "0:0", "2:2"),
        [f"25:{points}" for points in range(10, 40)],
        [f"{a}:{b}" for a in range(20, 30) for b in range(9, 30)],
        ("1:10", "1:20", "1:100"),
        ("08:00", "12:00", "18:00") * 9,
    ],
    ids=["goals", "points", "a few low points", "ratios", "a few shifts"],
)
def test_scores_ratios_and_few_times_stay_categories(cells, trained_on):
    assert trained_on(*cells).kinds == ("text",)


def test_a_stray_is_located(values):
    with pytest.raises(DataError, match=r"line 4.*'noon' is not a time"):
        values("13:05:59", "14:00:00", "noon")


def test_types_texts_and_seconds_are_one_quantity():
    lengths = [datetime.timedelta(minutes=k) for k in range(200)]
    model = LinearRegressor().fit({"took": lengths}, range(200))
    for cell in ("01:30:00", 5400, datetime.timedelta(hours=1.5), datetime.time(1, 30)):
        assert model.predict_one({"took": cell}) == pytest.approx(90, abs=0.5)
        assert model.predict({"took": [cell]})[0] == pytest.approx(90, abs=0.5)
