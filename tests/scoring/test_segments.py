"""`evaluate` by segment and with costs, against pandas and scikit-learn on the predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics

import loclin
from loclin.errors import LoclinError

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.normal(size=3000), "zip": rng.integers(1000, 1030, 3000)})
X["y"] = X["x"] + rng.logistic(size=3000) > 2
MODEL = loclin.LinearClassifier(categorical="zip").fit(X, "y")
CHANCES, WEIGHTS = MODEL.predict_proba(X)[:, 1], rng.uniform(0, 3, 3000)


def segments(cells, model=MODEL, y="y"):
    return model.evaluate(X.assign(by=cells), y, by="by")["segments"]


def test_each_value_has_the_weighted_figures_of_its_rows():
    cities = rng.choice(["Oslo", " Lima", "NA", ""], 3000)
    cities[-1] = "Rome"
    found = MODEL.evaluate(X.assign(city=cities), "y", WEIGHTS, by="city", costs=(1, 5))
    assert [each["value"] for each in found["segments"]] == ["Lima", "NA", "Oslo", "Rome", None]
    for each in found["segments"][:3] + found["segments"][4:]:
        own = np.char.strip(cities) == (each["value"] or "")
        y, chances, weights = X["y"][own], CHANCES[own], WEIGHTS[own]
        expected = {
            "rows": own.sum(),
            "log_loss": metrics.log_loss(y, chances, sample_weight=weights),
            "auc": metrics.roc_auc_score(y, chances, sample_weight=weights),
            "recall": metrics.recall_score(y, chances >= 0.5, sample_weight=weights),
            "actual": np.average(y, weights=weights),
            "predicted": np.average(chances, weights=weights),
            "flagged_share": np.average(chances >= 0.5, weights=weights),
        }
        assert {key: each[key] for key in expected} == pytest.approx(expected, rel=1e-3)
    total = sum(each["cost"] for each in found["segments"])
    assert total == pytest.approx(found["costs"]["in_use"])


def test_many_numbers_and_dates_become_ranges_that_their_names_describe():
    model = loclin.LinearRegressor().fit(X, "x")
    amounts = np.where(rng.random(3000) < 0.4, 0, rng.lognormal(5, 2, 3000))
    found = segments(amounts, model, "x")
    edges = [float(each["value"].split()[0]) for each in found[1:]]
    groups = (X["x"] - model.predict(X)).abs().groupby(np.digitize(amounts, edges))
    assert [each["rows"] for each in found] == groups.size().tolist()
    assert [each["mae"] for each in found] == pytest.approx(groups.mean().tolist())
    assert (found[0]["rows"], len(found) <= 10) == ((amounts == 0).sum(), True)
    days = segments(pd.date_range("2020-01-01", periods=3000))
    assert (days[0]["value"], days[0]["rows"]) == ("under 2020-10-27", 300)
    hours = segments(pd.date_range("2020-01-01", periods=3000, freq="5h", tz="Asia/Tokyo"))
    assert hours[0]["value"] == "under 2020-03-03"
    by_target = model.evaluate(X, "x", by="x")["segments"]
    assert np.all(np.diff([each["actual"] for each in by_target]) > 0)


def test_few_numbers_and_codes_stay_values_and_rare_texts_are_pooled():
    assert [each["value"] for each in segments(np.arange(3000) % 12)] == [*map(str, range(12))]
    assert len(MODEL.evaluate(X, "y", by="zip")["segments"]) == 30
    found = segments([f"id{n}" if n < 2900 else "late" for n in range(3000)])
    assert [(each["value"], each["rows"]) for each in found[-2:]] == [("late", 100), (None, 2851)]
    assert (len(found), found[-1]["kind"]) == (51, "other")


@pytest.mark.parametrize("costs", [(1, 20), (3, 1), (1, 1e9), (1e9, 1)])
@pytest.mark.parametrize("positive", [True, False])
def test_no_threshold_is_cheaper_than_the_cheapest(costs, positive):
    chances, y = (CHANCES, X["y"].to_numpy()) if positive else (1 - CHANCES, ~X["y"].to_numpy())

    def cost(threshold):
        return WEIGHTS @ np.where(chances >= threshold, costs[0] * ~y, costs[1] * y)

    found = MODEL.evaluate(X, "y", WEIGHTS, costs=costs, positive=positive)
    assert cost(found["cheapest_threshold"]) == pytest.approx(found["costs"]["cheapest"])
    assert found["costs"]["cheapest"] == pytest.approx(min(map(cost, [*chances, 1])))
    assert found["costs"]["baseline"] == pytest.approx(min(cost(0), cost(1)))
    for line in found["thresholds"]:
        assert line["cost"] == pytest.approx(cost(line["threshold"]), abs=1e-2)


def test_mistakes_are_named():
    for options, message in [
        ({"by": "town"}, "'town' is none of"),
        ({"by": "list"}, "one value a row"),
        *(({"costs": bad}, "two positive") for bad in (5, (1,), (0, 1), (1, np.nan), "12")),
    ]:
        with pytest.raises(LoclinError, match=message):
            MODEL.evaluate(X.assign(list=[[1]] * 3000), "y", **options)
    rows = sparse.eye(20, format="csr")
    model = loclin.LinearRegressor().fit(rows, range(20))
    with pytest.raises(LoclinError, match="sparse"):
        model.evaluate(rows, range(20), by="1")
    with pytest.raises(LoclinError, match="two classes"):
        model.evaluate(rows, range(20), costs=(1, 2))
