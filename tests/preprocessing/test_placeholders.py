"""Values that stand for a gap: found by the encoder, or named by the user."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import loclin
from loclin.server.service import Service
from loclin.training.online.journal import recover
from tests.server.running import client_of

rng = np.random.default_rng(0)
AGES = rng.integers(18, 76, 900).astype(float)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize(("value", "every"), [(-999, 50), (9999, 5), (-32768, 30)])
def test_a_placeholder_squashes_a_column_no_more_than_a_gap(value, every, form, method):
    X, gaps = AGES[:, None].copy(), AGES[:, None].copy()
    X[::every], gaps[::every] = value, np.nan
    model, twin = (getattr(loclin.LinearRegressor(), method)(form(x), AGES) for x in (X, gaps))
    np.testing.assert_allclose(model.predict(form(X)), twin.predict(form(gaps)), rtol=0.02)
    assert model.predict_one([value]) == pytest.approx(twin.predict_one([None]), rel=0.02)
    assert f'missing="{value}".' in " ".join(model.model_.notes)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("form", [np.array, csr_array])
def test_a_price_that_looks_like_a_placeholder_stays_apart_from_blanks(form, method):
    prices = np.array([9.99, 19.99, 29.99, 99.99, np.nan])
    X, y = np.tile(prices, 400)[:, None], np.tile(np.nan_to_num(prices), 400)
    model = getattr(loclin.LinearRegressor(), method)(form(X), y)
    assert model.model_.encoder.placeholders
    for found in (model.predict(form(X[:5])), [model.predict_one([price]) for price in prices]):
        np.testing.assert_allclose(found, y[:5], atol=5)


@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize(
    ("codes", "stray"),
    [([-999, -998], 0), ([-999, -998, -997, 9999], 0), ([1e5, 2e5, 4e5], 1e6)],
    ids=["two codes", "codes at both ends", "recurring outliers"],
)
@pytest.mark.parametrize("decimals", [0, 3])
def test_far_values_that_recur_stay_apart_and_squash_nothing(codes, stray, decimals, form):
    x = np.random.default_rng(0).uniform(18, 76, 4000).round(decimals)
    if stray and not decimals:  # outliers are at most 1% of the distinct values too
        x = (x * 10).round() + np.arange(4000) % 10
    y, effects = x.copy(), 40.0 + 30 * (-1) ** np.arange(len(codes))
    x[: 8 * len(codes)], y[: 8 * len(codes)] = np.tile(codes, 8), np.tile(effects, 8)
    x[-1] = stray or x[-1]
    model = loclin.LinearRegressor(alpha=1e-7).fit(form(x[:, None]), y)
    assert model.model_.encoder.scales[0] < 2 * y.std()
    found = model.predict(form(x[: len(codes), None]))
    assert (abs(np.diff(found)) > 30).all()
    assert [model.predict_one([code]) for code in codes] == pytest.approx(found, abs=1e-2)


def test_each_placeholder_has_its_own_row_among_the_effects():
    X = {"age": np.r_[[-999, -998] * 4, AGES[8:]]}
    model = loclin.LinearRegressor(alpha=1e-7).fit(X, np.r_[[10, 70] * 4, AGES[8:]])
    table = model.effects(X)["age"]
    assert (table["value"][-2:], table["rows"][-2:]) == ([-999, -998], [4, 4])
    assert table["prediction"][-2:] == pytest.approx([10, 70], abs=0.1)


def test_two_clusters_of_real_values_are_no_placeholders():
    X = np.where(np.arange(900) % 3, AGES, AGES + 1000)[:, None]
    assert loclin.LinearRegressor().fit(X, AGES).model_.encoder.placeholders is None


def test_ordinary_nines_zeros_and_one_outlier_are_no_placeholders():
    X = np.c_[rng.integers(100, size=900), np.where(AGES < 20, 0, AGES + 1e4), AGES]
    X[0, 2] = -999
    assert loclin.LinearRegressor().fit(X, AGES).model_.encoder.placeholders is None


def test_a_model_remembers_its_missing_words(tmp_path):
    rows = pd.DataFrame({"age": AGES, "city": ["Oslo", "Lima", "unknown"] * 300})
    rows["since"] = ["2020-01-01", "2021-01-01", "9999-12-31", "2022-01-01"] * 225
    rows.loc[::9, "age"] = -1
    rows.assign(y=AGES).to_csv(tmp_path / "t.csv", index=False)
    source = loclin.scan(tmp_path / "t.csv", missing=["-1", "unknown", "9999-12-31"])
    loclin.LinearRegressor().fit(source).save(tmp_path / "m")
    model = loclin.load(tmp_path / "m")
    expected = model.predict(rows.replace({-1: np.nan, "unknown": None, "9999-12-31": None}))
    typed = rows.astype({"age": int, "city": "category", "since": "datetime64[s]"})
    for X in (source, loclin.scan(tmp_path / "t.csv"), rows, typed):
        np.testing.assert_allclose(model.predict(X), expected)
    singly = [model.predict_one(row) for row in rows[:12].to_dict("records")]
    np.testing.assert_allclose(singly, expected[:12], rtol=1e-5)

    model.fit(loclin.scan(tmp_path / "t.csv", missing="-1", ignore=["city", "since"]))
    for X in (np.array([[-1]]), csr_array([[-1.0]]), {"age": [-1.0]}):
        assert model.predict(X) == model.predict([[np.nan]])


@pytest.mark.parametrize(
    ("estimator", "y", "gaps"),
    [
        (loclin.LinearRegressor, AGES, [-1, -1.0, "-1.0", "unknown"]),
        (loclin.LinearClassifier, np.where(AGES > 40, "old", "young"), ["unknown", " unknown", -1]),
    ],
)
def test_a_target_that_is_a_missing_word_is_not_learned(estimator, y, gaps, tmp_path):
    pd.DataFrame({"age": AGES, "y": y}).to_csv(tmp_path / "t.csv", index=False)
    model = estimator().fit(loclin.scan(tmp_path / "t.csv", missing=["-1", "unknown"]))
    rows, targets = [[30]] * (len(gaps) + 1), [*gaps, y[0].item()]
    for row, target in zip(rows, targets, strict=True):
        model.learn_one(row, target)
    assert model.model_.n_rows == 901
    assert model.partial_fit(rows[:2], [gaps[0], y[0]]).model_.n_rows == 902

    with client_of(Service(model.model_, tmp_path / "m")) as client:
        for sent, n_learned in ((targets, 1), (gaps, 0)):
            answer = client.post("/learn", json={"rows": rows[: len(sent)], "targets": sent})
            assert answer.json() == {"learned": n_learned, "rows": 903}
    assert recover(tmp_path / "m")[1] == 1


@pytest.mark.parametrize("cap", [199, 5000, -5000, 9999, -999])
def test_a_capped_or_fixed_amount_is_a_real_target(cap):
    y = np.where(AGES > 70, cap, AGES)
    model = loclin.LinearRegressor().fit(AGES[:, None], y)
    assert model.predict(AGES[:, None]).mean() == pytest.approx(y.mean(), rel=0.01)


def test_a_few_huge_targets_count_in_the_total():
    y = np.append([1e6] * 3, AGES[3:])
    model = loclin.LinearRegressor().fit(AGES[:, None], y)
    assert model.predict(AGES[:, None]).sum() == pytest.approx(y.sum(), rel=0.01)
