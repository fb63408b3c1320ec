"""One model is right for the subjects that it knows, and calibrated for new ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import d2_tweedie_score, log_loss

from loclin import LocallyLinearClassifier, LocallyLinearRegressor

WORLD = np.random.default_rng(99)
LEVELS, FACTS = WORLD.normal(size=600), WORLD.normal(size=(600, 3)).round(3)
KNOWN, NEW = np.arange(300), np.arange(300, 600)


def readings(machines, count, named_by="text"):
    """Return rows and their signal, most of which is a level that a machine's facts hide."""
    machine, rng = np.repeat(machines, count), np.random.default_rng(count)
    X = pd.DataFrame(FACTS[machine], columns=["age", "mass", "power"])
    X["load"] = rng.normal(size=len(X))
    if named_by:
        X["machine"] = machine if named_by == "number" else [f"m{each}" for each in machine]
    return X, LEVELS[machine] + 0.2 * X.load.to_numpy(), rng


def amounts(*arguments):
    X, signal, rng = readings(*arguments)
    return X, signal + 0.2 * rng.normal(size=len(X))


@pytest.mark.parametrize("named_by", ["text", "number", None])
def test_known_subjects_have_their_level_and_new_ones_the_mean(named_by):
    model = LocallyLinearRegressor(effort="fast").fit(*amounts(KNOWN, 20, named_by))
    assert model.score(*amounts(KNOWN, 5, named_by)) > 0.94  # the noise leaves 0.96
    assert model.score(*amounts(NEW, 5, named_by)) > -0.05


def test_counts_and_classes_have_them_too():
    (X, signal, rng), (T, truth, _) = readings(KNOWN, 20), readings(KNOWN, 5)
    model = LocallyLinearRegressor(effort="fast", loss="poisson")
    predicted = model.fit(X, rng.poisson(np.exp(3 + signal))).predict(T)
    assert d2_tweedie_score(np.exp(3 + truth), predicted, power=1) > 0.96
    y, t = (rng.logistic(size=len(each)) < 5 * each for each in (signal, truth))
    chances = LocallyLinearClassifier(effort="fast").fit(X, y).predict_proba(T)
    assert log_loss(t, chances) < log_loss(t, 1 / (1 + np.exp(-5 * truth))) + 0.06


def test_groups_say_that_subjects_will_be_new():
    X, y = amounts(KNOWN, 20)
    model = LocallyLinearRegressor(effort="fast").fit(X, y, groups=X.machine)
    np.testing.assert_array_equal(model.predict(X), model.predict(X.assign(machine="new")))


def test_a_subject_of_two_rows_leaves_no_effect():
    (X, y), (rare, values) = amounts(KNOWN, 20), amounts(NEW[:1], 2)
    model = LocallyLinearRegressor(effort="fast").fit(pd.concat([X, rare]), np.append(y, values))
    assert len(model.model_.terms[-1].keys) == len(KNOWN)
