import numpy as np
import pandas as pd
import pytest

import loclin


def test_a_curve_skips_no_step_and_counts_every_row():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"risk": rng.integers(50, 150, 5000), "age": rng.uniform(0, 9, 5000)})
    y = (1 + (X["risk"] == 62) + (X["risk"] > 103)) * (10 + (X["age"] > 4.321))
    model = loclin.LocallyLinearRegressor().fit(X, y + rng.normal(0, 0.1, 5000))
    table, grid = model.effects(X[:400], "risk")["risk"], np.arange(50, 150)
    truth = np.array([model.predict(X[:400].assign(risk=value)).mean() for value in grid])
    assert truth[12] > 1.8 * truth[11]
    drawn = np.interp(grid, table["value"], table["prediction"])
    assert np.abs(drawn - truth).max() < 0.03 * np.ptp(truth)
    assert len(table["value"]) < 40

    age = pd.DataFrame(model.effects(X, "age")["age"])  # more rows than the sample holds
    jump = age["prediction"].diff().idxmax()
    assert age["value"][jump] - age["value"][jump - 1] < 0.05
    nearest = np.abs(X["age"].to_numpy()[:, None] - age["value"].to_numpy()).argmin(axis=1)
    assert age["rows"].tolist() == np.bincount(nearest, minlength=len(age)).tolist()


def test_categories_dates_and_classes():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, 900), "D")
    X = pd.DataFrame({"shop": rng.choice([*"abcdefghijkl", None], 900), "day": days})
    model = loclin.LocallyLinearClassifier(effort="fast").fit(X, days.day_of_week % 3)
    tables = model.effects(X)
    shop = tables["shop"]
    rows = dict(zip(shop["value"], shop["rows"], strict=True))
    assert rows == {**X["shop"].value_counts(), None: X["shop"].isna().sum()}
    expected = model.predict_proba(X.assign(shop="c")).mean(axis=0)
    assert shop["prediction"][shop["value"].index("c")] == pytest.approx(expected)
    of_one = model.effects(X, "shop", label=2)["shop"]["prediction"]
    assert of_one == [each[2] for each in shop["prediction"]]
    assert tables["day"]["value"][0] == "2024-01-01"
    assert tables["day (weekday)"]["value"][-1] == "Sun"
    assert tables["day (weekday)"]["rows"][-1] == (days.day_of_week == 6).sum()


def test_a_model_of_a_libsvm_file_takes_dense_rows_too(tmp_path):
    (tmp_path / "rows.svm").write_text("".join(f"{3 * n} 1:{n} 2:{n % 2}\n" for n in range(9)) * 9)
    rows = loclin.scan(tmp_path / "rows.svm")
    model = loclin.LinearRegressor().fit(rows)
    dense = model.effects(np.c_[np.arange(9), np.arange(9) % 2], top=1)["1"]
    assert dense["prediction"] == pytest.approx(model.effects(rows)["1"]["prediction"])
    assert dense["prediction"] == pytest.approx(3 * np.arange(9), abs=0.5)
