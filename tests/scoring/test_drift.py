import numpy as np
import pytest
from scipy.sparse import random_array

import loclin
from loclin.errors import SettingsError


def people(n_rows, seed):
    rng = np.random.default_rng(seed)
    return {
        "age": rng.normal(45, 12, n_rows),
        "income": np.where(rng.random(n_rows) < 0.3, np.nan, rng.lognormal(10, 1, n_rows)),
        "children": rng.poisson(0.4, n_rows).astype(float),
        "depth": 1e6 + 0.1 * rng.integers(3, size=n_rows),
        "score": np.where(rng.random(n_rows) < 0.2, -999, rng.random(n_rows)),
        "seldom": np.where(rng.random(n_rows) < 0.98, np.nan, rng.random(n_rows)),
        "city": rng.choice(["Oslo", "Lima", "Pune"], n_rows, p=[0.6, 0.3, 0.1]),
        "state": np.char.add("s", rng.integers(50, size=n_rows).astype(str)),
        "shop": np.char.add("p", rng.integers(150, size=n_rows).astype(str)),
        "user": np.char.add("u", (rng.zipf(1.1, n_rows) % 10**5).astype(str)),
        "day": np.datetime64("2024-01-01") + rng.integers(365, size=n_rows),
    }


def fitted(X):
    return loclin.LinearRegressor(max_iter=1).fit(X, X["age"])


@pytest.fixture(scope="module")
def model():
    return fitted(people(4000, 0))


@pytest.mark.parametrize("n_training", [5, 70, 400, 4000])
def test_like_rows_raise_no_alarm_however_many(n_training):
    for seed in range(2):
        model = fitted(people(n_training, seed))
        for n_rows in 1, 2, 10, 100, 1000, 5000:
            assert model.drift(people(n_rows, [seed, n_rows])) == {}


@pytest.mark.parametrize(
    ("column", "change", "cells"),
    [
        ("age", lambda x: x + 6, "above"),
        ("age", lambda x: 45 + (x - 45) / 3, ""),
        ("income", lambda x: x / 100, "below"),
        ("income", lambda x: np.nan_to_num(x, nan=np.resize(x[x == x], len(x))), "missing"),
        ("age", lambda x: np.where(np.arange(len(x)) % 4, x, np.nan), "missing"),
        ("children", lambda x: 0 * x, "below"),
        ("score", lambda x: np.where(np.arange(len(x)) % 2, x, -999), "missing"),
        ("city", lambda x: np.where(x == "Lima", "Rome", x), ("'Lima'", "new categories")),
        ("state", lambda x: np.char.add(x, "!"), "new categories"),
        ("shop", lambda x: np.char.add(x, "!"), "new categories"),
        ("city", lambda x: np.where(np.arange(len(x)) % 5, x, "Rome"), "new categories"),
        ("user", lambda x: np.full(len(x), "u2"), "'u2'"),
    ],
)
def test_only_the_column_that_moved_is_named(model, column, change, cells):
    X = people(2000, 1)
    found = model.drift(X | {column: change(X[column])})
    assert [*found] == [column]
    assert found[column]["cells"].startswith(cells)


@pytest.mark.parametrize("rows_an_id", [1, 2, 3, 5])
def test_ids_that_training_saw_only_some_of_are_no_drift(rows_an_id):
    ids = np.random.default_rng(0).integers(3000 // rows_an_id, size=(2, 3000)).astype(str)
    then, now = ({"age": np.arange(3000.0), "id": np.char.add("u", each)} for each in ids)
    assert fitted(then).drift(now) == {}


def test_the_shares_are_those_of_the_rows_and_the_farthest_is_first(model):
    then, X = people(4000, 0), people(2000, 1)
    X |= {"age": X["age"] + 8, "city": ["Pune"] * 2000, "day": X["day"] + np.timedelta64(400, "D")}
    found = model.drift(X)
    assert [*found] == ["city", "age"]
    edge = float(found["age"]["cells"].removeprefix("above "))
    assert found["age"]["now"] == pytest.approx(np.mean(X["age"] > edge), abs=0.006)
    assert found["age"]["training"] == pytest.approx(np.mean(then["age"] > edge), abs=0.04)


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_sorted_input_is_judged_as_a_whole(shuffle):
    X = np.sort(np.random.default_rng(0).normal(size=(300_000, 1)), axis=0)
    model = loclin.LinearRegressor(max_iter=1, shuffle=shuffle).fit(X[::3], X[::3, 0])
    assert model.drift(X) == {}
    assert [*model.drift(X[100_000:])] == ["1"]


def test_wide_input_names_the_indices_that_became_common():
    X, new = (random_array((1000, 5000), density=0.004, rng=seed).tolil() for seed in (0, 1))
    model = loclin.LinearRegressor(max_iter=1).fit(X, np.arange(1000.0))
    assert model.drift(new) == {}
    new[:500, 7] = 1
    then = X[:, 7].nnz / 1000
    assert model.drift(new) == {"7": {"cells": "not zero", "training": round(then, 2), "now": 0.5}}


def test_a_model_that_has_outgrown_its_fit_does_not_tell():
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = loclin.LinearRegressor().fit(X, X[:, 0]).partial_fit(X, X[:, 0])
    assert (model.drift(X), [*model.drift(X + np.array([0, 2]))]) == ({}, ["2"])
    with pytest.raises(SettingsError, match="online"):
        model.partial_fit(X, X[:, 0]).drift(X)
