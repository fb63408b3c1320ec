import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from loclin import LocallyLinearClassifier, LocallyLinearRegressor
from loclin.dataset.dataset import prepare
from loclin.io.memory.in_memory import as_source
from loclin.losses.losses import LOG
from loclin.model.terms.linear import Linear
from loclin.model_selection import holdout
from loclin.model_selection.validation import ValidationSet
from loclin.settings import Resources, Settings
from loclin.training.trees.pool import draw_pool
from loclin.training.trees.random_slopes import random_slopes


def frauds(n_rows, seed):
    """Twelve of 200 merchants are cheated when a column of their own is high."""
    rng = np.random.default_rng(seed)
    X, merchant = rng.random((n_rows, 4)), rng.integers(200, size=n_rows)
    chances = np.where((merchant < 12) & (X[np.arange(n_rows), merchant % 4] > 0.8), 0.9, 0.002)
    table = pd.DataFrame(X, columns=[*"abcd"]).assign(merchant=pd.Categorical(merchant))
    return table, rng.random(n_rows) < chances, chances


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_pool_keeps_every_event_and_stands_for_all_rows(shuffle):
    X, y, _ = frauds(130_000, 0)
    prior = np.log([y.mean() / (1 - y.mean())], dtype=np.float32)
    with prepare(as_source(X, y), Settings(shuffle=shuffle), Resources()) as dataset:
        sample = dataset.sample(20_000)
        validation = ValidationSet(sample.targets, sample.weights, prior, LOG)
        pool = draw_pool(dataset, sample, (Linear.constant(prior),), validation, 20_000, 60_000)
    targets, weights = pool.rows[1:3]
    assert pool.is_enough
    assert 19_000 < len(targets) < 30_000
    assert weights[targets == 1].tolist() == [1] * y.sum()
    assert weights.sum() == pytest.approx(len(y), rel=0.02)


def test_trees_learn_rare_rules_from_beyond_the_sample(monkeypatch):
    monkeypatch.setattr(holdout, "_SAMPLE_ROWS", 15_000)
    (X, y, _), (T, t, truth) = frauds(150_000, 0), frauds(100_000, 1)
    few, many = (
        log_loss(t, LocallyLinearClassifier(max_iter=1).fit(X[:n], y[:n]).predict_proba(T))
        for n in (17_000, len(y))
    )
    assert many < min(0.9 * few, 1.2 * log_loss(t, truth))


def test_the_verdict_says_when_trees_were_short_of_rows(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.random((40_000, 6))
    y = np.floor(5 * X).sum(axis=1) + 0.3 * rng.normal(size=len(X))
    assert LocallyLinearRegressor(tol=0.5).fit(X, y).history_.verdict == "converged"
    monkeypatch.setattr(holdout, "_SAMPLE_ROWS", 5000)
    monkeypatch.setattr("loclin.training.ensemble.tree_part._POOL_MEMORY", 0.001)
    assert LocallyLinearRegressor(tol=0.5).fit(X, y).history_.verdict == "short of rows"


def test_only_a_real_random_slope_is_found():
    rng = np.random.default_rng(0)
    X, levels = rng.normal(size=(20_000, 3)).astype("f4"), rng.integers(200, size=(2, 20_000))
    plain = X[:, 0] + rng.normal(size=200)[levels[0]] + rng.normal(size=20_000)
    sloped = plain + 0.5 * rng.normal(size=200)[levels[1]] * X[:, 2]
    weights = np.ones(20_000, np.float32)
    assert random_slopes(X, levels, np.arange(2), plain.astype("f4"), weights)[1] == []
    (products,), pairs = random_slopes(X, levels, np.arange(2), sloped.astype("f4"), weights)
    assert pairs == [(1, 0)]
    assert np.corrcoef(products, sloped * X[:, 2])[0, 1] > 0.95
