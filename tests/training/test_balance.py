"""Rare events and long tails: no worse than a constant, and the training total is predicted."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_tweedie_deviance

from loclin import LocallyLinearClassifier, LocallyLinearRegressor


def events(count, seed, log_odds):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 5))
    return X, rng.logistic(size=count) < log_odds + 0.8 * X[:, 0] + 0.5 * X[:, 1] * X[:, 2], rng


@pytest.mark.parametrize("seed", range(3))
def test_rare_claims_beat_a_constant_and_add_up(seed):
    (X, y), (T, t) = (
        (X, has_claim * rng.lognormal(7, 1.5, len(X)))
        for X, has_claim, rng in (events(4500, seed, -3), events(20_000, 99, -3))
    )
    model = LocallyLinearRegressor(loss="tweedie").fit(X, y)
    ours, constant = (
        mean_tweedie_deviance(t, each, power=1.5) for each in (model.predict(T), 0 * t + y.mean())
    )
    assert ours < constant
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.03)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("count", "n_classes"), [(6000, 2), (25_000, 2), (6000, 3)])
def test_a_class_of_one_percent_is_expected_as_often_as_it_occurs(count, n_classes, seed):
    (X, y), (T, t) = (
        (X, np.where(is_rare, 9, rng.integers(n_classes - 1, size=len(X))))
        for X, is_rare, rng in (events(count, seed, -5), events(20_000, 99, -5))
    )
    model = LocallyLinearClassifier().fit(X, y)
    assert model.predict_proba(X)[:, -1].sum() == pytest.approx(np.sum(y == 9), rel=0.05)
    constant = np.full(len(t), np.mean(y == 9))
    assert log_loss(t == 9, model.predict_proba(T)[:, -1]) < 1.02 * log_loss(t == 9, constant)


def test_given_rows_set_the_level_of_an_undersampled_class():
    (X, y, _), (V, v, _) = events(3000, 0, -2.5), events(20_000, 1, -4.5)
    model = LocallyLinearClassifier().fit(X, y, X_val=V, y_val=v)
    assert model.predict_proba(V)[:, 1].mean() == pytest.approx(v.mean(), rel=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_the_squared_loss_keeps_the_total_of_mostly_zeros(seed):
    X, has_claim, rng = events(2000, seed, -3)
    y = has_claim * np.exp(X[:, 0] + rng.normal(5, 1, 2000))
    assert LocallyLinearRegressor().fit(X, y).predict(X).sum() == pytest.approx(y.sum(), rel=0.03)
