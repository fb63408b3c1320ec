import numpy as np
import pandas as pd

from loclin.columns.calendar import parts_of


def test_parts_are_those_of_pandas_before_and_after_1970():
    seconds = np.random.default_rng(0).integers(-4e9, 4e9, 2000)
    moments = pd.to_datetime(seconds, unit="s")
    in_a_leap_year = pd.to_datetime(moments.strftime("2000-%m-%d")).day_of_year
    expected = moments.hour, moments.day_of_week, moments.month - 1, moments.day, in_a_leap_year
    np.testing.assert_array_equal(parts_of(seconds.astype(float)), expected)


def test_a_missing_date_is_one_missing_cell():
    np.testing.assert_array_equal(parts_of(np.array([np.nan])), [[0]] * 5)
