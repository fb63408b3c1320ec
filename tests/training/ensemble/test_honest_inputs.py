"""Honest data that looks like what a guard of the default model is for."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from loclin import LocallyLinearRegressor


@pytest.mark.parametrize(
    "truth",
    [
        lambda X: X[:, 0] + 30 * ((X[:, 1] > 1.4) & (X[:, 2] > 1.4)),
        lambda X: X[:, 2] + 20 * np.maximum(X[:, 0] - 1, 0) * (1 + np.sin(2 * X[:, 1])),
    ],
    ids=["few rows with large errors", "large values with little noise"],
)
def test_rows_that_validation_weighs_less_are_learned_as_by_trees(truth):
    rng = np.random.default_rng(0)
    X, T = rng.normal(size=(3000, 4)), rng.normal(size=(20_000, 4))
    y = truth(X) + rng.normal(size=3000)
    with threadpool_limits(1):
        peer = HistGradientBoostingRegressor().fit(X, y).score(T, truth(T))
    assert LocallyLinearRegressor().fit(X, y).score(T, truth(T)) > peer - 0.03


def test_an_extrapolated_line_may_cross_zero():
    x = np.random.default_rng(0).uniform(5, 30, (500, 1))
    free, held = (
        LocallyLinearRegressor(extrapolate=each).fit(x, x[:, 0]) for each in (True, False)
    )
    assert free.predict([[-10]])[0] == pytest.approx(-10, abs=2)
    assert held.predict(x - 20).min() >= 0


def test_a_column_that_the_principal_components_miss_is_still_learned():
    rng = np.random.default_rng(0)
    spectra = rng.normal(size=(3000, 5)) @ rng.normal(size=(5, 150)) + rng.normal(size=(3000, 150))
    X = np.c_[spectra, dose := rng.normal(size=3000)]
    y = np.abs(dose) + spectra[:, 0] / 10
    assert LocallyLinearRegressor().fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.95
