"""L-BFGS against the optima of other libraries."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.svm import LinearSVC

import loclin
from loclin.kernels.records import Rows

ALPHA, ROWS = 0.01, 300
RAW = {"solver": "lbfgs", "alpha": ALPHA, "standardize": False}


def data(n_classes, form="dense"):
    X, y = make_classification(ROWS, 12, n_informative=6, n_classes=n_classes, random_state=0)
    if form == "sparse":
        noise = sparse.random(ROWS, 3000, density=0.003, random_state=0)
        return sparse.hstack([X, noise], format="csr", dtype=np.float32).astype(float), y
    return (X * np.geomspace(0.1, 10, 12) + 3).astype(np.float32).astype(float), y


def squared_hinge(scores, y):
    scores = scores.reshape(len(y), -1)
    wanted = y[:, None] == (1 if scores.shape[1] == 1 else np.arange(scores.shape[1]))
    return np.sum(np.maximum(1 - (2 * wanted - 1) * scores, 0) ** 2) / len(y)


def assert_same_objective(ours, peer, X, y, mean_loss):
    found, wanted = (
        mean_loss(model.fit(X, y)) + ALPHA / 2 * np.sum(model.coef_**2) for model in (ours, peer)
    )
    assert found == pytest.approx(wanted, rel=1e-5)
    assert ours.history_.verdict == "converged"


@pytest.mark.parametrize("form", ["dense", "sparse"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_reaches_liblinears_objective(n_classes, form):
    X, y = data(n_classes, form)
    ours = loclin.LinearClassifier(loss="squared_hinge", fit_intercept=False, **RAW)
    peer = LinearSVC(C=1 / (ALPHA * ROWS), fit_intercept=False, dual=False, tol=1e-10)
    assert_same_objective(ours, peer, X, y, lambda m: squared_hinge(m.decision_function(X), y))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_reaches_logistic_regressions_objective(n_classes):
    X, y = data(n_classes)
    ours = loclin.LinearClassifier(**RAW)
    peer = LogisticRegression(C=1 / (ALPHA * ROWS), solver="newton-cholesky", tol=1e-10)
    assert_same_objective(ours, peer, X, y, lambda model: log_loss(y, model.predict_proba(X)))


def test_reaches_ridges_objective():
    X, _ = data(2)
    y = X @ np.arange(12) + np.random.default_rng(0).normal(size=ROWS)
    ours, peer = loclin.LinearRegressor(**RAW), Ridge(ALPHA * ROWS)
    assert_same_objective(ours, peer, X, y, lambda m: np.mean((m.predict(X) - y) ** 2) / 2)


@pytest.mark.parametrize("coding", ["reconstruction", "inverse_distance"])
def test_the_svc_is_a_linear_svm_on_coded_features(coding):
    X, y = data(3)
    ours = loclin.LocallyLinearSVC(n_anchors=6, n_neighbors=3, coding=coding, **RAW).fit(X, y)
    no_cells = np.zeros(ROWS + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)
    rows = Rows(X.astype(np.float32), *no_cells)
    _, neighbors, near_codes = ours.model_.local.locate(0, rows)
    codes = np.zeros((ROWS, 6))
    np.put_along_axis(codes, neighbors, near_codes, axis=1)
    features = (codes[:, :, None] * np.c_[X, np.ones(ROWS)][:, None]).reshape(ROWS, -1)
    peer = LinearSVC(C=1 / (ALPHA * ROWS), fit_intercept=False, dual=False, tol=1e-10)
    wanted = peer.fit(features, y).decision_function(features)
    np.testing.assert_allclose(ours.decision_function(X), wanted, atol=0.01)


def test_raw_scales_and_offsets_cost_few_iterations():
    rng = np.random.default_rng(0)
    mixed = rng.normal(size=(500, 6)) @ rng.normal(size=(6, 6))
    scales = np.geomspace(1e-2, 1e3, 6)
    X, y = (mixed + 100) * scales, mixed @ np.arange(1, 7)
    model = loclin.LinearRegressor(standardize=False, alpha=0).fit(
        X, y + rng.normal(size=500) / 100
    )
    np.testing.assert_allclose(model.coef_ * scales, np.arange(1, 7), rtol=0.01)
    assert model.n_iter_ < 30
