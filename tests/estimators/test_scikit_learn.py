import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_moons
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import loclin

CLASSIFIERS = [loclin.LinearClassifier, loclin.LocallyLinearClassifier, loclin.LocallyLinearSVC]
REGRESSORS = [loclin.LinearRegressor, loclin.LocallyLinearRegressor]


def expected_failures(estimator):
    reason = "scales, anchors and the order of steps count rows, not their weights"
    kinds = ("dense", "sparse")
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in kinds}


@parametrize_with_checks(
    [kind() for kind in CLASSIFIERS + REGRESSORS], expected_failed_checks=expected_failures
)
def test_estimator_checks(estimator, check):
    check(estimator)


def mean_margin(model, X, y):
    scores = model.decision_function(X) if is_classifier(model) else model.predict(X) - 0.5
    return np.mean(scores * (2 * y - 1))


@pytest.mark.parametrize("kind", CLASSIFIERS + REGRESSORS)
def test_grid_search_over_a_pipeline_tells_settings_apart(kind):
    X, y = make_moons(300, noise=0.15, random_state=0)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", kind())])
    # The default model rescales its scores on held-out rows, which undoes mere shrinking.
    name, values = (
        ("max_iter", [1, 30]) if "effort" in kind().get_params() else ("alpha", [1e3, 1e-3])
    )
    grid = {f"model__{name}": values}
    search = GridSearchCV(pipeline, grid, scoring=mean_margin, cv=2, error_score="raise").fit(X, y)
    assert search.best_params_ == {f"model__{name}": values[1]}


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_calibration_gives_any_classifier_probabilities(kind):
    X, y = make_moons(300, noise=0.15, random_state=0)
    probabilities = CalibratedClassifierCV(kind(), cv=2).fit(X, y).predict_proba(X)
    assert probabilities[np.arange(len(y)), y].mean() > 0.75


def test_cross_validation_takes_a_frame_with_text():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"city": rng.choice(["Oslo", "Lima"], 200), "noise": rng.normal(size=200)})
    y = np.where(X["city"] == "Oslo", "cold", "warm")
    scores = cross_val_score(loclin.LinearClassifier(), X, y, cv=2, scoring="roc_auc")
    assert scores.min() == 1


def test_a_pickle_predicts_alike_and_a_clone_is_unfitted():
    X, y = make_moons(300, noise=0.15, random_state=0)
    model = loclin.LocallyLinearClassifier(effort="fast").fit(X, y)
    assert np.array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X)
    )
    assert repr(clone(model)) == "LocallyLinearClassifier(effort='fast')"
    assert not hasattr(clone(model), "history_")


def test_feature_elimination_keeps_an_exposure_that_is_ranked_highest():
    rng = np.random.default_rng(0)
    X = rng.uniform(0.1, 2, (2000, 4))  # the years insured come first
    claims = rng.poisson(X[:, 0] * np.exp(X[:, 2]))
    model = loclin.LinearRegressor(loss="poisson", exposure="1")
    rfe = RFE(model, n_features_to_select=2, importance_getter=lambda m: np.r_[1e9, m.coef_[1:]])
    assert rfe.fit(X, claims).support_.tolist() == [True, False, True, False]
