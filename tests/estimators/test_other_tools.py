"""MLflow, skops and SHAP, as their users call them."""

import pickle

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import loclin
from loclin.errors import ModelFileError

matplotlib.use("Agg")

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": np.where(rng.random(300) < 0.1, np.nan, rng.uniform(20, 70, 300)),
        "city": rng.choice(np.array(["Oslo", "Lima", None]), 300),
        "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, 300), "D"),
    }
)
y = np.where((X["age"] < 40) == (X["city"] == "Oslo"), "yes", "no")


@pytest.fixture(scope="module")
def model():
    return loclin.LocallyLinearClassifier(effort="fast").fit(X, y)


def test_skops_has_only_the_estimators_class_to_trust(model):
    import skops.io

    rate = loclin.InverseTime(1, 100)
    for each, own_types in [
        (model, ["estimators.local.LocallyLinearClassifier"]),
        (
            loclin.LocallyLinearSVC(n_anchors=8, class_weight={False: 2, True: 1}).fit(
                X, y == "no"
            ),
            ["estimators.svc.LocallyLinearSVC"],
        ),
        (
            loclin.LinearRegressor(solver="sgd", learning_rate=rate).fit(X, y == "yes"),
            ["estimators.linear.LinearRegressor", "settings.InverseTime"],
        ),
    ]:
        saved = skops.io.dumps(each)
        assert skops.io.get_untrusted_types(data=saved) == [f"loclin.{t}" for t in own_types]
        loaded = skops.io.loads(saved, trusted=loclin.TRUSTED_TYPES)
        assert np.array_equal(loaded.predict(X), each.predict(X))
        assert (loaded.get_params(), loaded.notes_) == (each.get_params(), each.notes_)


def test_a_live_learner_goes_on_learning_after_mlflow(model, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.chdir(tmp_path)
    import mlflow.pyfunc
    import mlflow.sklearn

    live = pickle.loads(pickle.dumps(model)).partial_fit(X[:100], y[:100])
    options = {"skops_trusted_types": loclin.TRUSTED_TYPES, "pip_requirements": ["loclin"]}
    mlflow.sklearn.save_model(live, "saved", **options)
    assert (tmp_path / "saved" / "model.skops").exists()
    assert np.array_equal(mlflow.pyfunc.load_model("saved").predict(X), live.predict(X))
    loaded = mlflow.sklearn.load_model("saved")
    ours, theirs = (each.partial_fit(X[100:], y[100:]).predict_proba(X) for each in (live, loaded))
    assert np.array_equal(ours, theirs)


def test_a_state_of_a_newer_format_is_refused(model):
    state = model.__getstate__()
    with pytest.raises(ModelFileError, match="Upgrade"):
        type(model)().__setstate__(state | {"_fitted": (99, *state["_fitted"][1:])})


def test_shap_draws_an_explanation_with_the_rows_values(model):
    import shap

    why = model.explain(X).to_shap()
    assert why.base_values + why.values.sum(axis=1) == pytest.approx(model.decision_function(X))
    assert why.feature_names == list(X)
    np.testing.assert_allclose(why[:, "age"].data.astype(float), X["age"])
    assert why[:, "city"].data.tolist() == X["city"].fillna("").tolist()
    assert why.data[0, 2] == str(X["seen"][0].date())
    shap.plots.beeswarm(why, show=False)
    shap.plots.scatter(why[:, "city"], show=False)
    shap.plots.waterfall(why[0], show=False)
    matplotlib.pyplot.close("all")


def test_shap_gets_the_sparse_columns_that_contributed():
    rows = sparse.random(300, 5000, 0.01, "csr", random_state=0)
    model = loclin.LinearRegressor().fit(rows, rows.sum(axis=1).A1)
    why = model.explain(rows[:5]).to_shap()
    positions = list(map(int, why.feature_names))
    assert set(positions) <= set(rows[:5].indices)
    np.testing.assert_allclose(why.data, rows[:5, positions].toarray(), 1e-6)
    np.testing.assert_allclose(why.values, why.data * model.coef_[positions], 1e-4)
