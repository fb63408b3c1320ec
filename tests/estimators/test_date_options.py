"""`dates=`, and the features that dates give."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import loclin
from loclin import LinearRegressor, LocallyLinearRegressor
from loclin.errors import DataError, SettingsError
from tests.estimators.test_forecasts import names_in

DAYS = pd.date_range("2024-01-01", periods=120)
SECONDS, Y = DAYS.as_unit("s").asi8, np.arange(120) / 2
SPELLED = {
    "%d/%b/%Y": DAYS.strftime("%d/%b/%Y"),
    "%y/%d/%m": DAYS.strftime("%y/%d/%m"),
    "%d%m%Y": DAYS.strftime("%d%m%Y").astype(int),
    "%Y%m%d": DAYS.strftime("%Y%m%d").astype(float),
    "s": SECONDS,
    "ms": SECONDS * 1e3,
    "D": SECONDS // 86_400,
}


@pytest.mark.parametrize("form", SPELLED)
def test_a_format_reads_the_same_dates_on_every_way_in(form, tmp_path):
    frame, dates = pd.DataFrame({"at": SPELLED[form], "y": Y}), {"at": form}
    expected = LinearRegressor().fit({"at": DAYS}, Y).predict({"at": DAYS})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    files = [loclin.scan(path, dates=dates) for path in tmp_path.iterdir()]
    models = [LinearRegressor().fit(source) for source in files]
    for table in (frame, pl.from_pandas(frame).lazy(), dd.from_pandas(frame, 2)):
        models.append(LinearRegressor(dates=dates).fit(table, "y"))
    models[-1].save(tmp_path / "m")
    for model in (*models, loclin.load(tmp_path / "m")):
        for later in (frame, loclin.scan(tmp_path / "t.csv"), {"at": DAYS}):
            np.testing.assert_allclose(model.predict(later), expected, atol=0.05)
        row = frame.to_dict("records")[7]
        assert model.predict_one(row) == pytest.approx(expected[7], abs=0.05)


def test_an_array_may_hold_epoch_numbers():
    model = LocallyLinearRegressor(dates={1: "s"}, effort="fast").fit(SECONDS[:, None], Y)
    assert "1 (weekday)" in names_in(model)
    assert model.score(SECONDS[:, None], Y) > 0.9


def test_a_later_file_may_have_another_format(tmp_path):
    model = LinearRegressor().fit({"at": DAYS}, Y)
    pd.DataFrame({"at": SECONDS}).to_csv(tmp_path / "t.csv", index=False)
    later = loclin.scan(tmp_path / "t.csv", dates={"at": "s"})
    np.testing.assert_array_equal(model.predict(later), model.predict({"at": DAYS}))


def test_a_stream_keeps_the_format_of_a_date_that_starts_blank():
    model = LinearRegressor(dates={"at": "s"})
    for cell, y in zip([None, *SECONDS.tolist()], [0, *Y], strict=True):
        model.learn_one({"at": cell}, y)
    assert model.model_.encoder.schema.kinds == ("date",)


@pytest.mark.parametrize("dates", ["at", ["at"], {"at": "seconds"}, {"at": "%Q"}, {"at": None}])
def test_a_bad_format_is_refused(dates):
    with pytest.raises(SettingsError, match="format"):
        LinearRegressor(dates=dates).fit({"at": SECONDS}, Y)


@pytest.mark.parametrize(
    ("dates", "problem"),
    [
        ({"at": "%Y-%m"}, r"row 1, column 1 \('at'\).* not a date of the form '%Y-%m'"),
        ({"at": "s"}, "after the year 9999 in the unit 's'"),
        ({"when": "ms"}, "dates='when' is none of"),
        ({"y": "ms"}, "both target and date"),
    ],
)
def test_a_format_that_does_not_fit_names_the_cause(dates, problem):
    with pytest.raises(DataError, match=problem):
        LinearRegressor(dates=dates).fit({"at": SECONDS * 1000, "y": Y}, "y")


def stays(n_rows):
    rng = np.random.default_rng(0)
    start, nights = np.sort(rng.integers(730, size=n_rows)), rng.integers(1, 30, n_rows)
    first = pd.Timestamp("2023-01-01") + pd.to_timedelta(start, "D")
    return pd.DataFrame({"start": first, "end": first + pd.to_timedelta(nights, "D")}), 2.0 * nights


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_gap_between_dates_is_right_on_later_rows(method):
    X, y = stays(2000)
    model = getattr(LocallyLinearRegressor(effort="fast"), method)(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.9
    assert "end (days since start)" in model.effects(X[:200], ["end"])


def test_a_missing_date_is_one_missing_cell_with_one_flag():
    X, y = stays(200)
    X.loc[:9, "start"] = None
    for method in ("fit", "partial_fit"):
        model = getattr(LocallyLinearRegressor(effort="fast"), method)(X[::-1], y[::-1])
        assert [name for name in names_in(model) if "missing" in name] == ["start is missing"]
    assert model.evaluate(X, y)["counts"] == {"missing cells": 10}


def test_a_date_that_starts_blank_in_a_stream_gets_its_gap():
    X, y = stays(300)
    rows, model = X.astype(str).to_dict("records"), LocallyLinearRegressor()
    rows[0]["start"] = None
    for row, target in zip(rows, y, strict=True):
        model.learn_one(row, target)
    assert "end (days since start)" in names_in(model)
    assert model.score(X[-50:], y[-50:]) > 0.5


def test_many_dates_have_few_gaps_each_and_all_have_one_to_the_clock():
    X = {f"d{k}": DAYS for k in range(30)}
    schema = LinearRegressor(time="d10").fit(X, Y).model_.encoder.schema
    assert len(schema.gaps) < 4 * 30
    assert sum(schema.clock in ends for _, *ends in schema.gaps) == 29


def test_paydays_and_the_week_before_christmas_are_forecast():
    days = pd.date_range("2021-01-01", "2024-12-31")
    y = 40.0 * np.isin(days.day, [1, 15]) + 80 * ((days.month == 12) & (abs(days.day - 21) <= 3))
    model = LocallyLinearRegressor().fit({"day": days[:-366]}, y[:-366])
    assert model.score({"day": days[-366:]}, y[-366:]) > 0.85
