"""A weight or group column means the same, whichever way its rows come in."""

import asyncio
import copy
import json

import numpy as np
import pandas as pd
import pytest

import loclin
from loclin.cli.main import run
from loclin.errors import DataError
from loclin.model.file import storage
from loclin.server.service import Service
from loclin.training.online.journal import recover

rng = np.random.default_rng(0)
ROWS = pd.DataFrame({"w": rng.choice([0, 0.5, 1, 3], 400), "x": rng.normal(size=400).round(3)})
ROWS["y"] = (ROWS.x + ROWS.w + rng.normal(size=400)).round(3)
KINDS = {loclin.LinearRegressor: ROWS.y, loclin.LinearClassifier: np.where(ROWS.y > 1, "hi", "lo")}


@pytest.fixture(params=KINDS)
def trained(request, tmp_path):
    rows = ROWS.assign(y=KINDS[request.param])
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    return request.param().fit(loclin.scan(path, weight="w")), rows, path


def test_every_way_of_learning_reads_the_weight_column(trained, tmp_path):
    model, rows, path = trained
    records, targets = rows[["w", "x"]].to_dict("records"), rows.y.tolist()
    expected = copy.deepcopy(model).partial_fit(rows[["x"]], rows.y, sample_weight=rows.w)
    found = [
        copy.deepcopy(model).partial_fit(loclin.scan(path)),
        copy.deepcopy(model).partial_fit(rows[["w", "x"]], rows.y),
        by_row := copy.deepcopy(model),
    ]
    for record, target in zip(records, targets, strict=True):
        by_row.learn_one(record, target)

    model.save(served := tmp_path / "served")
    service = Service(storage.load(served), served)
    assert asyncio.run(service.learn(records, targets))["learned"] == np.count_nonzero(rows.w)
    with pytest.raises(DataError, match=r"rows\[1\]: column 'w': the weight is -1"):
        asyncio.run(service.learn([records[0], {"w": -1, "x": 0}], targets[:2]))
    storage.save(recover(served)[0], tmp_path / "recovered")
    service.close()

    for each in *found, loclin.load(served), loclin.load(tmp_path / "recovered"):
        np.testing.assert_allclose(each.coef_, expected.coef_, rtol=1e-5)
        np.testing.assert_allclose(each.intercept_, expected.intercept_, rtol=1e-5)


def test_a_scan_is_scored_by_the_weights_that_it_names(trained):
    model, rows, path = trained
    weighted, plain = model.score(rows, rows.y, rows.w), model.score(rows, rows.y)
    assert abs(weighted - plain) > 0.01
    assert model.score(loclin.scan(path, weight="w")) == pytest.approx(weighted)
    assert model.score(loclin.scan(path)) == pytest.approx(plain)


def test_evaluate_uses_the_weights_of_training(trained, tmp_path, capsys):
    model, rows, path = trained
    model.save(tmp_path / "model")
    with pytest.raises(SystemExit):
        run(["evaluate", str(tmp_path / "model"), str(path), "--json"])
    figures = json.loads(capsys.readouterr().out)
    expected = model.score(rows, rows.y, rows.w)
    assert figures.get("accuracy", figures.get("r2")) == pytest.approx(expected)


def test_weights_that_are_no_numbers_are_refused():
    with pytest.raises(DataError, match="sample_weight must hold a number"):
        loclin.LinearRegressor().fit(ROWS[["w", "x"]], ROWS.y, ["w"] * len(ROWS))


def test_a_dask_frame_keeps_its_group_column():
    dd = pytest.importorskip("dask.dataframe")
    rows = pd.DataFrame({"shop": np.arange(400) // 10, "x": ROWS.x})
    pieces, y = dd.from_pandas(rows, npartitions=1), dd.from_pandas(ROWS.y, npartitions=1)
    found, expected, ungrouped = (
        loclin.LinearRegressor(early_stopping=True).fit(X, target, groups=groups).coef_
        for X, target, groups in (
            (pieces, y, "shop"),
            (rows, ROWS.y, "shop"),
            (rows[["x"]], ROWS.y, None),
        )
    )
    assert found == expected != ungrouped


def test_an_array_may_keep_the_group_column_that_it_was_fitted_with():
    X, y = np.column_stack([np.arange(400) // 10, ROWS.x, ROWS.w]), ROWS.y
    model = loclin.LinearRegressor().fit(X, y, groups="1", X_val=X, y_val=y)
    np.testing.assert_array_equal(model.predict(X), model.predict(X[:, 1:]))
    with pytest.raises(DataError, match="X has 4 features"):
        model.predict(np.column_stack([X, y]))
