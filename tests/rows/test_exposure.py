"""Exposure and the losses that go with it, from a user's rows to predictions."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import QuantileRegressor, TweedieRegressor
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

import loclin
from loclin.errors import DataError, SettingsError
from loclin.server.service import Service
from loclin.training.online.journal import recover
from tests.server.running import client_of

POWERS = {"poisson": 1, "tweedie": 1.3, "gamma": 2}
KINDS = [loclin.LinearRegressor, loclin.LocallyLinearRegressor]


def policies(loss, n_rows=3000, seed=0):
    """The columns, the totals and their true means."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 2)), columns=["age", "power"])
    X.insert(1, "years", rng.uniform(0.02, 2, n_rows))
    means = (X.years * np.exp(0.5 * X.age - 0.3 * X.power)).to_numpy()
    counts = rng.poisson(means)
    amounts = {"tweedie": rng.gamma(2 * counts, 50), "gamma": rng.gamma(4, 25 * means)}
    return X, amounts.get(loss, counts), means * (1 if loss == "poisson" else 100)


def regressor(kind, loss, **options):
    power = {"power": POWERS[loss]} if loss == "tweedie" else {}
    return kind(loss=loss, **power, **{"exposure": "years"} | options)


@pytest.mark.parametrize("alpha", [0, 0.3])
@pytest.mark.parametrize("exposure", [None, "years"])
@pytest.mark.parametrize("loss", POWERS)
def test_the_linear_fit_reaches_scikit_learns_optimum(loss, exposure, alpha):
    (X, y, _), power = policies(loss), POWERS[loss]
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    features = X[["age", "power"]]
    X[["age", "power"]] = features = (features - features.mean()) / features.std(ddof=0)
    years = X.years if exposure else 1
    ours = regressor(loclin.LinearRegressor, loss, exposure=exposure, alpha=alpha)
    ours.fit(X if exposure else features, y, weights)
    theirs = TweedieRegressor(power=power, link="log", alpha=alpha, tol=1e-10, max_iter=1000)
    theirs.fit(features, y / years, weights * years ** (2 - power))
    np.testing.assert_allclose(
        ours.coef_[ours.feature_names_in_ != "years"], theirs.coef_, atol=1e-4
    )
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-4)
    np.testing.assert_allclose(ours.predict(X), years * theirs.predict(features), rtol=1e-3)


@pytest.mark.parametrize("quantile", [0.1, 0.9])
def test_the_linear_quantile_comes_near_scikit_learns(quantile):
    X, y, _ = policies("gamma", 1000)
    ours = loclin.LinearRegressor(loss="quantile", quantile=quantile, alpha=0).fit(X, y)
    theirs = QuantileRegressor(quantile=quantile, alpha=0).fit(X, y)
    found, best = (mean_pinball_loss(y, each.predict(X), alpha=quantile) for each in (ours, theirs))
    assert found < 1.005 * best


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("loss", POWERS)
def test_it_multiplies_the_prediction_and_is_no_feature(loss, kind, method):
    (X, y, _), (later, _, means) = policies(loss), policies(loss, seed=1)
    model = getattr(regressor(kind, loss), method)(X, y)
    assert model.feature_names_in_.tolist() == ["age", "years", "power"]
    assert (model.n_features_in_, model.feature_importances_[1]) == (3, 0)
    predictions = model.predict(later)
    np.testing.assert_allclose(model.predict(later.assign(years=3 * later.years)), 3 * predictions)
    assert np.abs(np.log(predictions / means)).mean() < 0.13


@pytest.mark.parametrize("loss", POWERS)
def test_the_default_model_predicts_the_training_total(loss):
    """Also where short exposures have higher rates, which a deviance alone would carry over."""
    X, y, _ = policies(loss)
    y, weights = y / np.sqrt(X.years), np.where(X.years > 1, 3, 1)
    model = regressor(loclin.LocallyLinearRegressor, loss).fit(X, y, weights)
    assert weights @ model.predict(X) == pytest.approx(weights @ y, rel=0.005)


def test_a_claim_over_a_very_short_exposure_is_no_typo():
    X, y, _ = policies("poisson")
    X.loc[0, "years"], y[0] = 1e-7, 50
    model = regressor(loclin.LinearRegressor, "poisson").fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=1e-4)


def test_every_form_of_input_gives_one_model(tmp_path):
    import dask.dataframe as dd
    import polars as pl

    X, y, _ = policies("tweedie", 500)
    rows = X.assign(y=y)
    rows.to_csv(tmp_path / "a.csv", index=False)
    rows.to_csv(tmp_path / "bare.csv", index=False, header=False)
    rows.to_parquet(tmp_path / "a.parquet")
    rows.to_json(tmp_path / "a.jsonl", orient="records", lines=True, double_precision=15)
    expected = regressor(loclin.LinearRegressor, "tweedie").fit(X, y).predict(X)
    parts = dd.from_pandas(rows, npartitions=3)
    forms = [("years", loclin.scan(path), None) for path in tmp_path.glob("a.*")]
    forms += [("2", loclin.scan(tmp_path / "bare.csv"), None), ("2", X.to_numpy(), y)]
    forms += [("years", pl.from_pandas(X).lazy(), y), ("years", parts[[*X]], parts.y)]
    for name, given, target in forms:
        regressor(loclin.LinearRegressor, "tweedie", exposure=name).fit(given, target).save(
            tmp_path / "model"
        )
        model = loclin.load(tmp_path / "model")
        for each in (given, X, X.to_numpy()):
            np.testing.assert_allclose(model.predict(each), expected, rtol=1e-4)
        assert model.predict_one(X.iloc[0].tolist()) == pytest.approx(expected[0], rel=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_single_rows_learn_as_blocks_do(kind):
    X, y, _ = policies("tweedie", 1200)
    model, predictions = regressor(kind, "tweedie"), []
    for row, target in zip(X.to_dict("records"), y, strict=True):
        predictions.append(model.predict_one(row))
        model.learn_one(row, target)
    score = loclin.progressive_score(whole := regressor(kind, "tweedie"), X, y)
    np.testing.assert_allclose(model.predict(X), whole.predict(X), rtol=1e-5)
    assert score == pytest.approx(np.sqrt(np.mean(np.square(predictions[1:] - y[1:]))))


@pytest.mark.parametrize("learns", [False, True])
def test_the_service_uses_it(learns, tmp_path):
    X, y, _ = policies("poisson", 300)
    model, rows = regressor(loclin.LinearRegressor, "poisson").fit(X, y), X[:5].to_dict("records")
    with client_of(Service(model.model_, tmp_path / "model" if learns else None)) as client:
        if learns:
            client.post("/learn", json={"rows": rows, "targets": [0, 1, 2, 3, 4]})
            model.partial_fit(X[:5], range(5))
            logged = recover(tmp_path / "model")[0].linear
            np.testing.assert_allclose(logged.weights, model.model_.linear.weights)
        answer = client.post("/predict", json={"rows": rows}).json()
        np.testing.assert_allclose(answer["predictions"], model.predict(X[:5]), rtol=1e-5)
        refusal = client.post("/predict", json={"rows": [rows[0], rows[1] | {"years": 0}]})
        assert "rows[1]: column 'years': the exposure is 0" in refusal.text


def test_explanations_add_up_to_the_log_of_the_prediction():
    X, y, _ = policies("poisson", 500)
    model = regressor(loclin.LocallyLinearRegressor, "poisson").fit(X, y)
    why = model.explain(X[:9])
    total = why.baselines + why.contributions.sum(axis=1)
    np.testing.assert_allclose(np.exp(total), model.predict(X[:9]), rtol=1e-5)
    np.testing.assert_allclose(np.ptp(why.baselines - np.log(X.years[:9])), 0, atol=1e-4)


def test_bad_input_is_refused_and_located():
    X, y, _ = policies("poisson", 100)
    model = regressor(loclin.LinearRegressor, "poisson").fit(X, y)
    for value, problem in ((0, "is 0, but must be above 0"), (-1, "is -1"), (None, "is missing")):
        bad = X.assign(years=X.years.mask(X.index == 6, value))
        for method, arguments in ((model.fit, [y]), (model.partial_fit, [y]), (model.predict, [])):
            with pytest.raises(DataError, match=rf"row 7, column 2 .*: the exposure {problem}"):
                method(bad, *arguments)
    features = X[["age", "power"]]
    for lacking in (features, features.to_numpy(), sparse.csr_array(features.to_numpy())):
        with pytest.raises(DataError, match=r"years|3 features|exposure"):
            model.predict(lacking)
    with pytest.raises(DataError, match="lacks 'years'"):
        model.predict_one({"age": 1, "power": 1})
    with pytest.raises(DataError, match="exposure='years' is none of X's columns"):
        model.fit(features, y)
    with pytest.raises(DataError, match=r"y\[0\]: the target is -1, but this loss needs"):
        model.fit(X, np.append(-1, y[1:]))
    with pytest.raises(SettingsError, match="exposure needs a loss with a log link"):
        loclin.LinearRegressor(exposure="years").fit(X, y)
    with pytest.raises(SettingsError, match="name of one of the input's columns"):
        loclin.LinearRegressor(loss="poisson", exposure=X.years).fit(X, y)


def test_rows_that_spill_to_disk_keep_their_exposure(monkeypatch):
    X, y, _ = policies("tweedie")
    expected = regressor(loclin.LocallyLinearRegressor, "tweedie").fit(X, y).predict(X)
    monkeypatch.setattr("loclin.dataset.ingest._MAX_RESIDENT", 1)
    found = regressor(loclin.LocallyLinearRegressor, "tweedie").fit(X, y).predict(X)
    assert mean_tweedie_deviance(expected, found, power=1.3) < 1e-9
