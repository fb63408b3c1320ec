from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from loclin import LinearRegressor, load
from tests.rows.test_exposure import policies


@pytest.fixture
def claims(loclin):
    X, y, _ = policies("tweedie", 600)
    rows = X.assign(w=np.where(X.age > 0, 5, 1), amount=y)
    rows.to_csv("claims.csv", index=False)
    return rows


def predicted(loclin, path="claims.csv"):
    return np.array([float(row[0] or "nan") for row in loclin(f"predict m {path}").rows[1:]])


@pytest.mark.parametrize("command", ["train claims.csv -o m", "learn m claims.csv"])
def test_the_options_reach_the_model(loclin, claims, command):
    loclin(f"{command} --model linear --loss tweedie --power 1.3 --exposure years --weight w")
    expected = LinearRegressor(loss="tweedie", power=1.3, exposure="years")
    method = expected.fit if "train" in command else expected.partial_fit
    method(claims[["age", "years", "power"]], claims.amount, sample_weight=claims.w)
    np.testing.assert_allclose(predicted(loclin), expected.predict(claims), rtol=1e-4)

    figures, y = loclin("evaluate m claims.csv --json").json, claims.amount
    at_one_rate = claims.years * (claims.w @ y) / (claims.w @ claims.years)
    for found, values in ((figures, predicted(loclin)), (figures["baseline"], at_one_rate)):
        expected = mean_tweedie_deviance(y, values, sample_weight=claims.w, power=1.3)
        assert found["deviance"] == pytest.approx(expected)
    assert "pinball" not in figures


def test_adding_rows_keeps_the_exposure_and_the_weights(loclin, claims):
    loclin("train claims.csv -o m --model linear --loss tweedie --exposure years --weight w")
    expected = load("m").partial_fit(claims, claims.amount, sample_weight=claims.w)
    loclin("train claims.csv -o m --from m --no-shuffle")
    np.testing.assert_allclose(predicted(loclin), expected.predict(claims), rtol=1e-4)


def test_a_quantile_is_judged_by_its_pinball_loss(loclin, claims):
    loclin("train claims.csv -o m --loss quantile --quantile 0.8")
    figures, y = loclin("evaluate m claims.csv --json").json, claims.amount
    best = np.full(len(y), np.quantile(y, 0.8, method="inverted_cdf"))
    for found, values in ((figures, predicted(loclin)), (figures["baseline"], best)):
        assert found["pinball"] == pytest.approx(mean_pinball_loss(y, values, alpha=0.8))
        assert found["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(y - values))))
    assert np.mean(y <= predicted(loclin)) == pytest.approx(0.8, abs=0.06)
    assert "deviance" not in figures


def test_a_blank_row_needs_no_exposure(loclin, claims):
    loclin("train claims.csv -o m --model linear --loss poisson --exposure years --ignore w")
    Path("new.csv").write_text("age,power,years\n0,0,1\n,,\n0,0,2\n")
    first, blank, last = predicted(loclin, "new.csv")
    assert np.isnan(blank)
    assert last == pytest.approx(2 * first)


def test_a_loss_for_numbers_implies_regression_and_locates_a_target_out_of_range(loclin):
    Path("few.csv").write_text("x,y\n" + "1,1\n2,2\n3,0\n" * 30)
    assert loclin("train few.csv -o m --loss poisson --json").json["task"] == "regression"
    for command in ("train few.csv -o n", "learn n few.csv"):
        error = loclin(f"{command} --loss gamma", status=1).err
        assert "line 4, column 2 ('y'): the target is 0" in " ".join(error.split())


def test_interval_adds_the_bounds(loclin, claims):
    loclin("train claims.csv -o m --model linear --loss tweedie --exposure years --ignore w")
    header, *rows = loclin("predict m claims.csv --interval 0.8 --keep w").rows
    assert header == ["w", "prediction", "lower", "upper"]
    expected = load("m").predict_interval(claims, 0.8)
    np.testing.assert_allclose(np.array(rows, float)[:, 2:], expected, rtol=1e-6)
    Path("new.csv").write_text("age,power,years\n,,\n0,0,1\n")
    assert loclin("predict m new.csv --interval 0.8").rows[1] == ["", "", ""]
    Path("new.csv").write_text("age,power,years\n")
    assert loclin("predict m new.csv --interval 0.8").rows == [header[1:]]
    assert "--interval must lie" in loclin("predict m claims.csv --interval 90", status=1).err


def test_a_classifier_has_no_intervals(loclin, trained):
    assert "need a regressor" in loclin("predict shop.loclin shop.csv --interval 0.9", status=1).err


def test_later_passes_do_not_narrow_the_intervals(loclin):
    rng = np.random.default_rng(0)
    for name in ("first", "more", "new"):
        table = pd.DataFrame(rng.normal(size=(600, 20))).add_prefix("x")
        table = table.assign(user=[f"u{each}" for each in rng.integers(2000, size=600)])
        table.assign(y=table.x0 + rng.normal(size=600)).to_csv(f"{name}.csv", index=False)
    loclin("train first.csv -o m --effort fast")
    loclin("train more.csv --from m -o m --passes 8")
    loclin("predict m new.csv --interval 0.9 -o bounds.csv")
    bounds, y = pd.read_csv("bounds.csv"), pd.read_csv("new.csv").y
    assert y.between(bounds.lower, bounds.upper).mean() > 0.85
