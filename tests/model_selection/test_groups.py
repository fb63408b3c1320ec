"""Groups and the latest rows decide every split, and given rows replace it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy.sparse import csr_array
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_val_score

import loclin
from loclin import LinearClassifier, LinearRegressor, LocallyLinearRegressor
from loclin.dataset.dataset import prepare
from loclin.errors import DataError
from loclin.io.memory.in_memory import as_source
from loclin.model_selection import holdout
from loclin.rows.select import join_rows
from loclin.settings import Resources, Settings


def sides(source, memory=10**9, **options):
    """The rows that each fold learns and holds out. The target must be the row's number."""
    settings = Settings(task="regression", **options)
    with prepare(source, settings, Resources(1, memory)) as dataset:
        split, encoder = holdout.split_rows(dataset, settings, most_folded=4000), dataset.encoder

        def numbers(block, chosen):
            targets = block.targets[chosen].astype(float)
            return np.round(targets * encoder.target.scale + encoder.target.center).astype(int)

        found = []
        for fold in range(split.n_folds):
            learned = split.without_fold(
                join_rows(
                    [*split.training.blocks, split.sample][: 1 if split.n_folds > 1 else None]
                ),
                fold,
            )
            found.append(
                (
                    numbers(learned, learned.weights > 0),
                    numbers(split.held_out, split.folds == fold),
                )
            )
        return found, split, bool(dataset.store.spilled_bytes)


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize(
    ("n_rows", "n_groups", "n_folds"),
    [(300, 2, 2), (300, 40, 4), (20_000, 9000, 1), (70_000, 20, 1), (70_000, 3, 1)],
)
def test_no_group_is_on_both_sides(n_rows, n_groups, n_folds, shuffle):
    rng = np.random.default_rng(0)
    groups = rng.integers(n_groups, size=n_rows)
    source = as_source(rng.normal(size=(n_rows, 2)), np.arange(n_rows), groups=groups)
    found, _, _ = sides(source, shuffle=shuffle)
    assert len(found) == n_folds
    for learned, held in found:
        assert not set(groups[learned]) & set(groups[held])
        assert len({*learned, *held}) == n_rows
        assert 0.05 < len(held) / n_rows < 0.55


def test_groups_hold_out_of_core_and_their_unsampled_rows_are_learned_last(monkeypatch):
    monkeypatch.setattr(holdout, "_SAMPLE_ROWS", 5000)
    rng = np.random.default_rng(0)
    groups = np.arange(400_000) // 4000
    X = rng.normal(size=(len(groups), 8)).astype(np.float16)
    ((learned, held),), split, has_spilled = sides(
        as_source(X, np.arange(len(X)), groups=groups), 25 * 10**6
    )
    assert has_spilled
    assert split.finish_with == "whole"
    assert set(groups[learned]) ^ set(groups[held]) == set(groups)


def test_a_blank_group_is_a_row_of_its_own_and_a_huge_group_is_learned():
    groups = np.array([None] * 6000 + ["big"] * 14_000)
    X = np.random.default_rng(0).normal(size=(len(groups), 2))
    ((_, held),), _, _ = sides(as_source(X, np.arange(len(X)), groups=groups))
    assert len(held) == 2000
    assert held.max() < 6000


@pytest.mark.parametrize("n_dates", [0, 1, 2])
def test_the_latest_rows_go_by_the_only_date_or_else_by_position(n_dates):
    rng = np.random.default_rng(0)
    days = rng.integers(200, size=3000)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    X = pd.DataFrame({"x": rng.normal(size=3000)} | {f"d{n}": dates for n in range(n_dates)})
    ((learned, held),), _, _ = sides(as_source(X, np.arange(3000)), validation="last")
    times = days if n_dates == 1 else np.arange(3000)
    assert times[learned].max() < times[held].min()
    assert 280 < len(held) < 320


def test_the_latest_groups_are_held_out_whole():
    groups = np.arange(3000) // 7
    source = as_source(np.ones((3000, 1)), np.arange(3000), groups=groups)
    ((learned, held),), _, _ = sides(source, validation="last")
    assert groups[learned].max() < groups[held].min()


def test_the_latest_rows_are_learned_in_the_end():
    rng = np.random.default_rng(0)
    is_new = (np.arange(3000) >= 2750) & (rng.random(3000) < 0.3)
    X = pd.DataFrame({"x": rng.normal(size=3000), "item": np.where(is_new, "new", "old")})
    y = np.sin(2 * X.x) + 3 * is_new + 0.3 * rng.normal(size=3000)
    errors = LocallyLinearRegressor(validation="last", effort="fast").fit(X, y).predict(X) - y
    assert abs(errors[is_new].mean()) < 1.5
    assert abs(errors[~is_new].mean()) < 0.05


def patients(count, seed):
    """Each has one outcome and visits that are alike, but too loosely to be found as duplicates."""
    rng = np.random.default_rng(seed)
    traits, groups = rng.normal(size=(count, 12)), np.repeat(np.arange(count), 40)
    y = traits[:, 0] + rng.logistic(size=count) > 0
    return traits[groups] + 0.6 * rng.normal(size=(len(groups), 12)), y[groups], groups


def test_groups_stop_a_model_from_memorising_its_subjects():
    (X, y, groups), (T, t, _) = patients(80, 0), patients(500, 1)
    blind, told = (
        log_loss(
            t, loclin.LocallyLinearClassifier(effort="fast").fit(X, y, groups=each).predict_proba(T)
        )
        for each in (None, groups)
    )
    assert told < 0.72
    assert told < 0.8 * blind


@pytest.mark.parametrize("kind", [LinearRegressor, LocallyLinearRegressor])
def test_intervals_hold_for_new_groups(kind):
    rng = np.random.default_rng(0)
    shops = np.repeat(np.arange(600), 15)
    X = pd.DataFrame({"shop": shops.astype(str), "x": rng.normal(size=len(shops))})
    X = X.astype({"shop": "category"})
    y = (X.x + 2 * rng.normal(size=600)[shops] + 0.3 * rng.normal(size=len(X))).to_numpy()
    model = kind().fit(X[:3000], y[:3000], groups=shops[:3000])
    lower, upper = model.predict_interval(X[3000:]).T
    assert 0.8 < np.mean((lower <= y[3000:]) & (y[3000:] <= upper)) < 0.98


def test_every_way_to_give_groups_holds_out_the_same_rows(tmp_path):
    X, y, groups = patients(30, 0)
    table = pd.DataFrame(X).add_prefix("x")
    table.assign(id=groups, y=y).to_csv(tmp_path / "a.csv", index=False)
    fits = [
        ((X, y), groups),
        ((X.tolist(), y), [str(group) for group in groups]),
        ((csr_array(X), y), groups.astype(float)),
        ((table.assign(id=groups), y), "id"),
        ((pl.from_pandas(table).lazy(), y), pd.Series(groups, dtype="category")),
        ((loclin.scan(tmp_path / "a.csv", group="id"),), None),
        ((loclin.scan(tmp_path / "a.csv"),), "id"),
    ]
    models = [LinearClassifier(early_stopping=True).fit(*rows, groups=each) for rows, each in fits]
    for model in models:
        np.testing.assert_allclose(model.coef_, models[0].coef_, atol=1e-4)
        assert model.score(table, y) == pytest.approx(models[0].score(X, y))


def test_scikit_learn_routes_groups_to_the_fit():
    X, y, _ = patients(10, 0)
    groups = np.arange(len(y)) < 200  # so each of two folds learns a single group
    model = LinearClassifier(early_stopping=True)
    with (
        sklearn.config_context(enable_metadata_routing=True),
        pytest.raises(DataError, match="one group"),
    ):
        cross_val_score(
            model, X, y, cv=GroupKFold(2), params={"groups": groups}, error_score="raise"
        )


def test_given_rows_judge_the_model_and_are_not_learned():
    rng = np.random.default_rng(0)
    X, V = rng.uniform(-2, 2, size=(2, 1500, 2))
    y, v = np.sin(2 * X[:, 0]), np.sin(2 * V[:, 0])
    is_odd = V[:, 1] > 1.6
    model = LocallyLinearRegressor(effort="fast").fit(X, y, X_val=V, y_val=v + 1.0 * is_odd)
    errors = model.predict(V) - v
    assert errors.std() < 0.1
    assert abs(errors[is_odd].mean() - errors[~is_odd].mean()) < 0.03
    assert model.model_.n_rows == 1500
    # Rows that refute what was learned leave a model that ignores the columns.
    assert model.fit(X, y, X_val=V, y_val=rng.normal(size=1500)).predict(V).std() < 0.2


def test_given_rows_stop_a_linear_model():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 150)), rng.choice(["no", "yes"], 500)
    model = LinearClassifier().fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:])
    found = log_loss(y[200:], model.predict_proba(X[200:]))
    assert found == pytest.approx(np.log(2), rel=0.01)  # on noise, no pass beats a constant
    assert found < 0.9 * log_loss(y[200:], model.fit(X[:200], y[:200]).predict_proba(X[200:]))
    X, y = X[:, :30], X[:, 0] + X[:, 1] + rng.logistic(size=500) / 2 > 0
    found = log_loss(
        y[200:], model.fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:]).predict_proba(X[200:])
    )
    assert found == pytest.approx(model.history_.held_out.min(), rel=1e-4)


X, Y = np.arange(40.0).reshape(20, 2), np.arange(20) % 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": [1, 2]}, "one value for each of X's 20 rows"),
        ({"groups": [1] * 20}, "of one group"),
        ({"groups": "shop"}, "'shop' is none of X's columns"),
        ({"X_val": X}, "go together"),
        ({"y_val": Y}, "go together"),
        ({"X_val": X, "y_val": Y[:3]}, "In X_val and y_val: y must have one value"),
        ({"X_val": X[:, :1], "y_val": Y}, "In the validation rows: X has 1 columns"),
        ({"X_val": np.c_[X, X], "y_val": Y}, "In the validation rows: X has 4 columns"),
        ({"X_val": X[:0], "y_val": Y[:0]}, "no validation rows"),
        ({"X_val": X, "y_val": Y + 5}, "None of the validation rows' labels"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(DataError, match=message):
        LinearClassifier(early_stopping=True).fit(X, Y, **arguments)


def test_one_date_has_no_latest_rows():
    table = {"day": ["2024-01-01"] * 20, "x": X[:, 0]}
    with pytest.raises(DataError, match="same date"):
        LinearRegressor(early_stopping=True, validation="last").fit(table, Y)
