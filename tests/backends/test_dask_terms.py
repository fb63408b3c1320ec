"""The terms that learn from all rows, on a real cluster."""

import pytest
from distributed import Client, LocalCluster
from sklearn.metrics import log_loss

import loclin
from loclin.model_selection import holdout
from tests.training.forecast import test_fit as sales
from tests.training.interactions.test_fit import NOISE, kinds, ratings, rmse
from tests.training.trees.test_pool import frauds


@pytest.fixture(scope="module")
def client():
    options = {"processes": False, "protocol": "tcp://", "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def shards(X, y, folder):
    table = X.apply(lambda c: "id" + c.astype(str) if c.dtype == "category" else c).assign(y=y)
    for part in range(3):
        table[part::3].to_parquet(folder / f"{part}.parquet", index=False)
    return loclin.scan(folder / "*.parquet")


@pytest.mark.parametrize(
    ("truth", "kind", "n_ids"), [("tastes", "low_rank", 250), ("pairs", "crosses", 40)]
)
def test_interactions_are_learned_on_a_cluster(client, tmp_path, truth, kind, n_ids):
    source = shards(*ratings(20_000, 0, truth, n_ids), tmp_path)
    model = loclin.LocallyLinearRegressor(effort="fast", cluster=client).fit(source)
    X, y = ratings(3000, 1, truth, n_ids)
    assert kind in kinds(model)
    assert rmse(model, "id" + X.astype(str), y) < 1.25 * NOISE


def test_trees_draw_their_pool_from_every_worker(client, tmp_path, monkeypatch):
    monkeypatch.setattr(holdout, "_SAMPLE_ROWS", 15_000)
    source, (X, y, truth) = shards(*frauds(150_000, 0)[:2], tmp_path), frauds(100_000, 1)
    model = loclin.LocallyLinearClassifier(max_iter=1, cluster=client).fit(source)
    X["merchant"] = "id" + X.merchant.astype(str)
    assert log_loss(y, model.predict_proba(X)) < 1.2 * log_loss(y, truth)


def test_a_trend_is_forecast_on_a_cluster(client, tmp_path):
    source = shards(sales.X[sales.PAST], (sales.GROWING + 3 * sales.NOISE)[sales.PAST], tmp_path)
    model = loclin.LocallyLinearRegressor(effort="fast", cluster=client).fit(source)
    assert sales.error(model, sales.GROWING) < 2
