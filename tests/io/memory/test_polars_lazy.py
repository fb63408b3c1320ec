import numpy as np
import polars as pl
import pytest

from loclin import LinearClassifier, LinearRegressor
from loclin.errors import DataError, DataWarning
from loclin.io.memory.in_memory import as_source


def test_a_lazy_frame_gives_the_model_of_its_rows(monkeypatch):
    monkeypatch.setattr("loclin.io.memory.polars_lazy._BLOCK_ROWS", 100)
    x = np.random.default_rng(0).normal(size=450)
    frame, y = pl.DataFrame({"x": x, "city": ["Oslo", "Lima"] * 225}), 2 * x + np.arange(450) % 2
    assert max(map(len, as_source(frame.lazy(), y).blocks())) == 100
    lazy, eager = LinearRegressor().fit(frame.lazy(), y), LinearRegressor().fit(frame, y)
    turned = frame.lazy().select("city", "x")
    np.testing.assert_allclose(lazy.predict(turned), eager.predict(frame), atol=1e-4)
    assert lazy.score(turned, y) > 0.99
    for wrong in (y[1:], np.tile(y, 2)):
        with pytest.raises(DataError, match="X has 450 rows, but y has"):
            LinearRegressor().fit(frame.lazy(), wrong)


def rows():
    x = np.random.default_rng(0).normal(size=3000)
    return pl.LazyFrame({"key": np.arange(3000), "x": x, "y": 3 * x, "w": np.arange(3000) % 2})


UNORDERED = {
    "group_by": lambda rows: rows.group_by("key").agg(pl.all().first()),
    "unique": lambda rows: rows.unique("key"),
    "join": lambda rows: rows.join(rows.select("key"), on="key"),
    "ties": lambda rows: rows.sort("w"),
    "shuffle": lambda rows: rows.select(pl.all().shuffle(seed=1)),
}


@pytest.mark.parametrize("query", UNORDERED.values(), ids=UNORDERED)
def test_a_query_of_uncertain_order_must_hold_its_own_targets(query):
    # Rows of no weight have a wrong target, so the weights too must stay in line.
    frame = query(rows().with_columns(y=pl.col("y") * pl.col("w")))
    model = LinearRegressor().fit(frame, "y", "w", groups="key")
    assert model.coef_ == pytest.approx([3], abs=0.01)
    assert model.score(frame, "y", "w") > 0.999
    assert LinearRegressor().partial_fit(frame, "y", sample_weight="w").score(frame, "y", "w") > 0.9
    X, beside = frame.select("x"), np.ones(3000)
    for call in (
        lambda: LinearRegressor().fit(X, beside),
        lambda: LinearRegressor().fit(frame, "y", beside),
        lambda: LinearRegressor().fit(frame, "y", groups=beside),
        lambda: model.score(X, beside),
        lambda: model.predict(X),
    ):
        with pytest.raises(DataError, match="another order"):
            call()


def test_a_query_that_keeps_its_order_takes_values_beside_it(tmp_path):
    (folder := tmp_path / "a.unique(JOIN)").mkdir()
    rows().sink_parquet(folder / "rows.parquet")
    rows().sink_csv(folder / "rows.csv")
    stacked = pl.concat([rows(), rows()])
    if "maintain_order" not in stacked.explain(optimized=False):  # old versions do not say
        with pytest.raises(DataError, match="order"):
            LinearRegressor().fit(stacked.select("x"), stacked.collect()["y"])
        stacked = rows()
    for frame in (
        pl.scan_parquet(folder / "rows.parquet").filter(pl.col("w") > 0).with_row_index(),
        pl.scan_csv(folder / "rows.csv").with_columns(pl.lit("x.sample(").alias("JOIN")).head(900),
        stacked.drop_nulls().rename({"key": "id"}),
        rows().group_by("key", maintain_order=True).agg(pl.all().first()),
        rows().unique("key", maintain_order=True).sort("w", maintain_order=True),
    ):
        y = frame.collect()["y"]
        model = LinearRegressor().fit(frame.select("x"), y)
        np.testing.assert_allclose(model.predict(frame), y, atol=0.05)
        weighted = LinearRegressor().fit(frame.select("x", "y"), "y", np.ones(len(y)))
        np.testing.assert_allclose(weighted.coef_, model.coef_, rtol=1e-4)


@pytest.mark.parametrize("labels", [[3, 7], [False, True], ["a", "b"]])
def test_a_gap_among_the_labels_of_a_late_batch_is_skipped(labels, monkeypatch):
    monkeypatch.setattr("loclin.io.memory.polars_lazy._BLOCK_ROWS", 100)
    frame = pl.LazyFrame({"x": [0, 1] * 150 + [0], "y": [*labels * 150, None]})
    with pytest.warns(DataWarning, match="without a target: 1"):
        model = LinearClassifier().fit(frame, "y")
    assert model.classes_.tolist() == labels
    assert model.score(frame, "y") == 1
