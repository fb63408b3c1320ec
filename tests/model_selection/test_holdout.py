"""Duplicates must not fool validation. The bar is the same model on one row of each subject."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_friedman1, make_moons
from sklearn.metrics import log_loss

from loclin import (
    LinearClassifier,
    LinearRegressor,
    LocallyLinearClassifier,
    LocallyLinearRegressor,
)
from loclin.dataset.dataset import prepare
from loclin.io.memory.in_memory import as_source
from loclin.model_selection.duplicates import find_duplicates
from loclin.model_selection.holdout import split_rows
from loclin.settings import Resources, Settings


def customers(count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"c{seed}-{n}" for n in range(count)],
            "age": rng.integers(18, 80, count),
            "income": rng.lognormal(10, 0.5, count).round(-2),
            "region": rng.choice(list("ABCDEFGH"), count),
            "plan": rng.choice(["basic", "plus", "max"], count),
            "tenure": rng.integers(60, size=count),
            "usage": rng.normal(size=count),
        }
    )
    odds = (45 - table.age) / 15 + (table.plan == "basic") - table.tenure / 30
    return table, (odds + rng.logistic(size=count) > 0).to_numpy()


def snapshots(table, y, months):
    """Tenure grows, usage is drawn anew, and the rest stays."""
    at, rng = np.tile(np.arange(len(y)), months), np.random.default_rng(1)
    rows = table.iloc[at].reset_index(drop=True)
    rows["tenure"] += np.repeat(np.arange(months) - months // 2, len(y))
    return rows.assign(usage=rng.normal(size=len(at))), y[at]


@pytest.mark.parametrize(("count", "with_id"), [(600, False), (600, True), (5000, True)])
def test_monthly_snapshots_are_as_good_as_one_row_each(count, with_id):
    (X, y), (T, t) = customers(count, 0), customers(5000, 1)
    X, T = (table.iloc[:, 1 - with_id :] for table in (X, T))
    once, monthly = (
        log_loss(t, LocallyLinearClassifier().fit(*rows).predict_proba(T))
        for rows in ((X, y), snapshots(X, y, 5))
    )
    assert monthly < once + 0.02


@pytest.mark.parametrize(
    ("count", "copies", "noise"), [(500, 4, 0), (300, 12, 0.15), (5000, 2, 0.1)]
)
def test_copies_do_not_make_a_regression_memorise(count, copies, noise):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(count + 4000, 8))
    y = X[:, 0] + np.abs(X[:, 1]) + 1.5 * rng.normal(size=len(X))
    at = np.repeat(np.arange(count), copies)
    models = [LocallyLinearRegressor(random_state=seed) for seed in range(2 + 2 * (count < 1000))]
    once, copied = (
        np.mean([model.fit(*rows).score(X[count:], y[count:]) for model in models])
        for rows in ((X[:count], y[:count]), (X[at] + noise * rng.normal(size=X[at].shape), y[at]))
    )
    assert copied > once - 0.03


def test_an_oversampled_rare_class_is_not_memorised():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(12_000, 6))
    y = X[:, 0] + rng.logistic(size=len(X)) > 3.5
    at = np.append(np.arange(6000), np.repeat(np.flatnonzero(y[:6000]), 8))
    once, oversampled = (
        log_loss(y[6000:], LocallyLinearClassifier().fit(X[rows], y[rows]).predict_proba(X[6000:]))
        for rows in (np.arange(6000), at)
    )
    assert oversampled < once + 0.01


@pytest.mark.parametrize("shuffle", [True, False])
def test_no_held_out_row_has_a_duplicate_in_training(shuffle):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40_000, 5)), rng.integers(2, size=40_000)
    settings = Settings(shuffle=shuffle)
    with prepare(as_source(np.tile(X, (3, 1)), np.tile(y, 3)), settings, Resources()) as dataset:
        split = split_rows(
            dataset, find_duplicates(dataset.sample(10**6), dataset.encoder), most_folded=4000
        )
        learned = np.vstack(
            [block.rows.dense[block.weights > 0] for block in split.training.blocks]
        )
    assert len(learned) + len(split.held_out.targets) == 120_000
    assert 5000 < len(split.held_out.targets) < 15_000
    assert not set(map(bytes, learned)) & set(map(bytes, split.held_out.rows.dense))


def test_early_stopping_of_a_linear_model_is_not_fooled():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2300, 200)), rng.integers(2, size=2300)
    rows = np.tile(X[:300], (5, 1)), np.tile(y[:300], 5)
    stopped, unstopped = (
        log_loss(y[300:], LinearClassifier(early_stopping=stops).fit(*rows).predict_proba(X[300:]))
        for stops in (True, False)
    )
    assert stopped < 0.7 * unstopped
    # The default alpha falls with the number of rows, so a fair comparison fixes it.
    model = LinearClassifier(early_stopping=True, alpha=1 / 300)
    once, copied = (
        log_loss(y[300:], model.fit(*each).predict_proba(X[300:]))
        for each in ((X[:300], y[:300]), rows)
    )
    assert copied < 1.15 * once


def grid():
    X = np.random.default_rng(0).integers(12, size=(5000, 2))
    return X, X.sum(axis=1) % 2


@pytest.mark.parametrize(
    "rows",
    [
        lambda: load_digits(return_X_y=True),
        lambda: make_moons(5000, noise=0.1, random_state=0),
        lambda: make_friedman1(5000, random_state=0),
        lambda: customers(5000, 0),
        grid,
    ],
)
def test_honest_neighbours_are_no_duplicates(rows):
    with prepare(as_source(*rows()), Settings(), Resources()) as dataset:
        assert find_duplicates(dataset.sample(10**6), dataset.encoder) is None


def test_early_stopping_keeps_the_id_of_subjects_unless_they_are_given_as_groups():
    rng = np.random.default_rng(0)
    shop = np.tile(np.arange(300), 30)
    X = pd.DataFrame(rng.normal(size=(300, 3))[shop], columns=list("abc"))
    X = X.assign(weather=rng.normal(size=len(X)), shop=[f"s{k}" for k in shop])
    y = rng.normal(0, 5, 300)[shop] + X.weather + rng.normal(size=len(X))
    model = LinearRegressor(early_stopping=True)
    assert model.fit(X[:7500], y[:7500]).score(X[7500:], y[7500:]) > 0.9
    assert model.fit(X[:7500], y[:7500], groups=shop[:7500]).score(X[7500:], y[7500:]) < 0.2


@pytest.mark.parametrize(
    ("n_rows", "share", "n_held_out"),
    [(8000, 0.4, 800), (8000, 0.01, 8000), (300_000, 0.4, 10_000), (300_000, 0.002, 30_000)],
)
def test_more_rows_validate_where_events_are_rare(n_rows, share, n_held_out):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(n_rows, 2)), rng.random(n_rows) < share
    with prepare(as_source(X, y), Settings(), Resources()) as dataset:
        assert split_rows(dataset, None, most_folded=4000).n_held_out == n_held_out
