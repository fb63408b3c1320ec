"""What the trees add to the default model, and that they go wherever the model goes."""

import itertools
import math
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

import loclin
from loclin import LocallyLinearClassifier, LocallyLinearRegressor
from loclin.io.memory.in_memory import as_source
from loclin.model.terms.base import LookupTerm, Reference, score
from loclin.training.online.design import Design
from tests.twins import matrix_of, trees_of


def orders(n_rows, seed=0):
    """A step in one number, a gap that tells, and an effect of each pair of shop and product."""
    rng = np.random.default_rng(seed)
    shop, product = rng.integers(20, size=(2, n_rows))
    age, size = rng.normal(size=(2, n_rows))
    age[rng.random(n_rows) < 0.1] = np.nan
    X = pd.DataFrame({"shop": shop, "age": age, "product": product, "size": size})
    effects = np.random.default_rng(9).normal(size=(20, 20))
    y = effects[shop, product] + 2 * (size > 0.3) * np.where(np.isnan(age), -1, age > 0)
    return X.astype({"shop": "category", "product": "category"}), y + 0.2 * rng.normal(size=n_rows)


@pytest.fixture(scope="module")
def fitted():
    return LocallyLinearRegressor().fit(*orders(8000))


def encoded(model, X):
    return model.encoder.encode(
        next(as_source(X).conform(model.encoder.schema, need_target=False).blocks())
    )


def test_pairs_of_categories_and_steps_are_learned(fitted):
    assert len(trees_of(fitted.model_).inputs.factors.crosses) == 1
    assert fitted.score(*orders(3000, 1)) > 0.94  # the noise leaves 0.975


def test_leaves_are_those_that_numpy_finds(fitted):
    X = orders(300, 2)[0].astype({"shop": int})
    X.loc[:5, "shop"] = 99
    model = fitted.model_
    rows, trees = encoded(model, X), trees_of(model)
    inputs, factors = trees.inputs, trees.inputs.factors
    present = matrix_of(rows, model.encoder.n_sparse)[:, model.encoder.n_dense :] != 0
    levels = [
        np.where(present & (factors.factor_of == f), np.arange(present.shape[1]), -1).max(axis=1)
        for f in range(factors.factor_of.max() + 1)
    ]
    numbers = {key: len(factors.factor_of) + n for n, key in enumerate(factors.pairs.tolist())}
    for a, b in factors.crosses:
        levels.append(np.array([numbers.get(key, -1) for key in levels[a] * 2**32 + levels[b]]))
    levels.append(np.full(300, -1))
    values = np.array(
        [
            np.where(levels[factor] < 0, rows.dense[:, feature], -np.inf)
            if feature >= 0
            else np.where(levels[factor] < 0, 0, inputs.statistics[levels[factor], statistic])
            for feature, factor, statistic in inputs.origins
        ]
    )
    bits = values[trees.splits] > trees.thresholds[..., None]
    assert np.array_equal(trees.leaves(rows), np.einsum("tdi,d->ti", bits, 2 ** np.arange(6)))


@pytest.mark.parametrize("n_classes", [0, 3])
def test_looking_leaves_up_gives_the_product_with_their_features(fitted, n_classes):
    X, y = orders(3000)
    if n_classes:
        fitted = LocallyLinearClassifier().fit(X, np.digitize(y, [-0.5, 0.5]))
    model, rows = fitted.model_, encoded(fitted.model_, X[:600])
    design = Design(model)
    weights = design.weights()
    features = matrix_of(design.features(rows), len(weights) - 1 - design.n_dense)
    found = score([model.linear, *(t for t in model.terms if isinstance(t, LookupTerm))], rows)
    np.testing.assert_allclose(found, features @ weights[1:] + weights[0], atol=1e-4)


def test_contributions_of_trees_are_the_shapley_values():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    model = (
        LocallyLinearRegressor().fit(X, (X[:, 0] > 0.5) * (X[:, 1] > 0.2) + (X[:, 2] > 1)).model_
    )
    trees, rows = trees_of(model), encoded(model, X[:20])
    weights, typical = (
        rng.standard_normal(trees.weights.shape, np.float32),
        model.training_summary.typical_row,
    )

    def value(columns):
        dense = np.where(np.isin(range(3), columns), rows.dense, typical.dense)
        leaves = trees.leaves(rows._replace(dense=dense))
        return np.take_along_axis(weights.reshape(-1, 64), leaves, 1).sum(0) * trees.scale

    wanted = np.zeros((20, 3))
    for order in itertools.permutations(range(3)):
        for n, column in enumerate(order):
            wanted[:, column] += (value(order[: n + 1]) - value(order[:n])) / math.factorial(3)
    split = replace(trees, weights=weights).attributor(Reference(typical, np.arange(3), 3, False))
    found = np.bincount(*split(rows, np.zeros(20, int)), 60).reshape(20, 3)
    np.testing.assert_allclose(found, wanted, atol=1e-3)


def test_a_cross_is_explained_by_its_two_columns(fitted):
    why = fitted.explain(orders(200, 3)[0])
    assert np.ptp(why.baselines) < 1e-3
    assert min(why.importance["shop"], why.importance["product"]) > 0.25


def test_trees_are_saved_and_go_on_learning(fitted, tmp_path):
    X, y = orders(6000, 4)
    fitted.save(tmp_path / "model")
    model = loclin.load(tmp_path / "model")
    assert np.array_equal(model.predict(X), fitted.predict(X))
    assert model.predict_one(X.iloc[0].to_dict()) == pytest.approx(
        fitted.predict(X[:1])[0], abs=1e-3
    )
    model.partial_fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > fitted.score(X[3000:], y[3000:]) - 0.005
    before, after = (trees_of(each.model_).weights for each in (fitted, model))
    assert not np.array_equal(before, after)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize("field", ["splits", "factor_of", "crosses", "origins"])
def test_trees_that_reach_out_of_bounds_are_refused(fitted, field):
    model = fitted.model_
    trees = trees_of(pickle.loads(pickle.dumps(model)))
    owner = next(
        each for each in (trees, trees.inputs, trees.inputs.factors) if hasattr(each, field)
    )
    getattr(owner, field).flat[0] = 10**6
    with pytest.raises(ValueError, match=r"trees|categories do not fit"):
        replace(model, terms=(model.linear, trees))


def test_sharp_thresholds_are_followed_as_trees_follow_them():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(9000, 8))
    y = (X[:, 0] > 2) & (X[:, 1] < 0.8) | (X[:, 2] > 6)
    ours, theirs = (
        log_loss(y[3000:], model.fit(X[:3000], y[:3000]).predict_proba(X[3000:]))
        for model in (LocallyLinearClassifier(), HistGradientBoostingClassifier())
    )
    assert ours < max(theirs, 0.02)


def test_columns_that_matter_only_together_are_found_among_idle_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 120))
    y = X[:, 0] + 2 * X[:, 0] * X[:, 50] + 2 * X[:, 0] * X[:, 90] > 0
    model = LocallyLinearClassifier().fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > 0.93
    assert len(model.model_.local.basis.kept) < 20


def test_no_single_row_of_a_long_tail_decides_the_fit():
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(9000, 4))
        y = np.exp(8 + 1.3 * X[:, 0] + 0.5 * X[:, 1] + 0.3 * rng.normal(size=9000))
        guesses = LocallyLinearRegressor().fit(X[:5000], y[:5000]).predict(X[5000:])
        assert np.median(np.abs(guesses / y[5000:] - 1)) < 0.3  # the noise leaves 0.2
        assert guesses.mean() == pytest.approx(y[5000:].mean(), rel=0.06)
