import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from loclin import LinearRegressor
from loclin.errors import DataError


def rows():
    """Rows of no weight have a wrong target, so the weights too must stay in line."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(2000, 5)), columns=list("abcde"))
    rows["key"], rows["w"] = rng.integers(300, size=2000), rng.integers(2, size=2000)
    return rows.assign(y=3 * rows.a * rows.w)


def merged():
    keys = dd.from_pandas(pd.DataFrame({"key": range(300)}), npartitions=3)
    return dd.from_pandas(rows(), npartitions=4).merge(keys, on="key")


def check_targets_stay_in_line(frame, **options):
    X, model = frame[list("abcde")], LinearRegressor(**options)
    model.fit(X, frame.y, frame.w, groups=frame.key)
    assert (model.coef_[0], model.model_.n_rows) == (pytest.approx(3, abs=0.01), rows().w.sum())
    assert model.score(X, frame.y, frame.w) > 0.999
    assert model.fit(frame, "y", "w", groups="key").score(frame, "y", "w") > 0.999


@pytest.mark.parametrize("query", ["parquet", "merge", "repartition"])
def test_targets_weights_and_groups_come_with_their_rows(query, tmp_path):
    dd.from_pandas(rows(), npartitions=6).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path) if query == "parquet" else merged()
    check_targets_stay_in_line(
        frame.repartition(npartitions=7) if query == "repartition" else frame
    )


def test_values_from_another_query_are_refused():
    frame, plain = merged(), dd.from_pandas(rows(), npartitions=4)
    for X, y in (
        (frame[["a"]], plain.y),
        (frame[["a"]].persist(), frame.y.persist()),
        (frame[["a"]], rows().y),
        (frame[["a"]].to_dask_array(lengths=True), frame.y.to_dask_array(lengths=True)),
        (plain[["a"]], dd.from_pandas(rows().y.set_axis(np.arange(2000) + 1), npartitions=4)),
    ):
        with pytest.raises(DataError, match="same"):
            LinearRegressor().fit(X, y)


def test_values_whose_order_is_certain_are_taken():
    table = rows().assign(y=lambda rows: 3 * rows.a)
    frame, picked = dd.from_pandas(table, npartitions=4), np.random.default_rng(0).permutation(2000)
    array = da.from_array(table[["a", "y"]].to_numpy(), 500)
    for X, y in (
        (frame[["a"]], dd.from_pandas(table.y, npartitions=4)),
        (frame[["a"]].values, frame.y.values),
        (array[:, :1][picked], array[:, 1][picked]),
        (array[:, :1], table.y.to_numpy()),
    ):
        assert LinearRegressor().fit(X, y).coef_ == pytest.approx([3], abs=0.01)


def test_predictions_are_given_only_in_an_order_that_the_caller_can_know(tmp_path):
    model = LinearRegressor().fit(rows()[["a"]], 3 * rows().a)
    with pytest.raises(DataError, match="persist"):
        model.predict(merged())
    dd.from_pandas(rows(), npartitions=6).to_parquet(tmp_path)
    for frame in (merged().persist(), dd.read_parquet(tmp_path), merged().set_index("b")):
        np.testing.assert_allclose(model.predict(frame), 3 * frame.compute().a, atol=0.05)
