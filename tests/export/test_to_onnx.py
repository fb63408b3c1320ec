"""ONNX Runtime gives what `predict` and `predict_proba` give."""

import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy.sparse import csr_array, issparse

import loclin
from loclin.errors import ExportError
from tests.export.rows import GIVEN, GRADES, SMALL, X_NEW, X, Y
from tests.fixtures.make import as_input
from tests.twins import trees_of

RELEASED = sorted(Path(__file__).parents[1].glob("fixtures/format-*/*.loclin"))


def test_the_default_model_with_its_curves_tables_and_sets(assert_agrees):
    model = loclin.LocallyLinearRegressor(**SMALL).fit(X, Y)
    record = model.model_
    assert len(trees_of(record).inputs.factors.crosses)
    assert record.local.basis.n_knots
    assert len(record.local.anchors) > 1
    assert record.encoder.placeholders
    assert_agrees(model, X_NEW, GIVEN)


@pytest.mark.parametrize("y", [GRADES, Y > 1, (Y > 1) * 7, (Y > 1) / 2], ids=lambda y: y.dtype.kind)
def test_each_type_of_label(assert_agrees, y):
    model = loclin.LinearClassifier(max_iter=3).fit(X[:300], y[:300])
    assert_agrees(model, X_NEW[:100], GIVEN[:100])


def test_a_bad_exposure_or_an_infinite_value_is_an_error(run):
    years = np.linspace(0.1, 3, 200)
    model = loclin.LinearRegressor(loss="poisson", exposure="years")
    model.fit(X[:200].assign(years=years), np.exp(Y[:200]) * years)
    for bad in (0, np.nan):
        with pytest.raises(Exception, match="the exposure must be above 0"):
            run(model.to_onnx(), GIVEN[:2].assign(years=[1, bad]))
    with pytest.raises(Exception, match="a value is infinite"):
        run(model.to_onnx(), GIVEN[:2].assign(years=1, a=[1, -np.inf]))


def test_wide_sparse_columns_come_as_one_matrix_of_any_width(assert_agrees):
    rng = np.random.default_rng(0)
    cells = (rng.random((900, 200)) < 0.02) * rng.integers(1, 4, (900, 200))
    y = (cells[:, :50].sum(1) > 2) * cells[:, 50:100].sum(1) + 5 * (cells[:, 0] > 1)
    model = loclin.LocallyLinearRegressor(**SMALL).fit(csr_array(cells[:600]), y[:600])
    assert model.model_.encoder.wide
    for rows in (cells[600:], cells[600:, :150], np.tile(cells[600:], 2)):
        assert_agrees(model, csr_array(rows), rows)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file(assert_agrees, path):
    rows = as_input(json.loads(path.with_suffix(".json").read_text())["rows"])
    given = rows.toarray() if issparse(rows) else rows
    if isinstance(rows, dict) and "start" in rows:
        given = rows | {"start": np.array(rows["start"], "datetime64[s]").astype(float)}
    if isinstance(rows, dict) and "placed" in rows:
        placed = [[each.timestamp(), 7200] for each in map(datetime.fromisoformat, rows["placed"])]
        opens = [3600 * int(each[:2]) + 60 * int(each[3:]) for each in rows["opens"]]
        given = rows | {"placed": placed, "opens": opens}
    assert_agrees(loclin.load(path), rows, given)


def test_the_calendar_is_right_far_from_the_training_years(assert_agrees):
    days = pd.date_range("2020-01-01", periods=900, freq="23h")
    y = days.month + days.hour / 5 + days.day_of_week
    model = loclin.LocallyLinearRegressor(effort="fast", **SMALL).fit({"day": days}, y)
    assert model.model_.encoder.is_date_part.sum() == 5
    edges = ["1900-02-28T23:59:59", "1900-03-01", "1969-12-31T23:59:59", "2400-02-29", "2100-03-01"]
    drawn = np.random.default_rng(0).integers(-(10**10), 10**10, 500).astype("datetime64[s]")
    times = np.append(np.array(edges, "datetime64[s]"), drawn)
    assert_agrees(model, {"day": times}, {"day": times.astype(float)})


def test_the_users_markers_are_missing(assert_agrees, tmp_path):
    lines = [f"{n % 7 - 1},2020-01-0{n % 5 + 1},{n % 7 + n % 5}\n" for n in range(100)]
    (path := tmp_path / "rows.csv").write_text("n,day,y\n" + "".join(lines))
    model = loclin.LinearRegressor().fit(loclin.scan(path, missing=["-1", "2020-01-03"]))
    days = np.array(["2020-01-03", "2020-01-04", "2020-01-03"], "datetime64[s]")
    assert_agrees(
        model, {"n": [-1, -1, 2], "day": days}, {"n": [-1, -1, 2], "day": days.astype(float)}
    )


def test_inputs_outputs_and_operators(run):
    rows = X[:200].assign(id=[f"u{n}" for n in range(200)]).rename(columns={"a": "_3"})
    exported = loclin.LinearClassifier().fit(rows, GRADES[:200]).to_onnx()
    assert [onnx.helper.printable_value_info(each) for each in exported.graph.input] == [
        *(f"%{name}[DOUBLE, rowsx1]" for name in ("_3", "b", "c")),
        *(f"%{name}[STRING, rowsx1]" for name in ("shop", "item")),
        "%sold[DOUBLE, rowsx1]",
    ]
    assert {each.domain for each in exported.opset_import} == {"", "ai.onnx.ml"}
    assert json.loads(exported.metadata_props[-1].value) == ["low", "mid", "top"]
    nothing = run(exported, GIVEN[:0].rename(columns={"a": "_3"}))
    assert {name: each.shape for name, each in nothing.items()} == {
        "prediction": (0,),
        "probabilities": (0, 3),
    }


@pytest.mark.parametrize("n_rows", [1, 1024, 2500])
def test_a_batch_is_whole_whatever_its_last_piece_holds(assert_agrees, n_rows):
    rows = X[["a", "shop"]]
    model = loclin.LinearClassifier().fit(rows[:200], GRADES[:200])
    assert_agrees(model, rows.sample(n_rows, replace=True, random_state=0))


def test_a_linear_model_of_plain_numbers_has_no_loop(assert_agrees):
    model = loclin.LinearClassifier().fit(rows := X[["a", "b", "c"]], GRADES)
    assert not {"Loop", "If", "Scan"} & {node.op_type for node in model.to_onnx().graph.node}
    assert_agrees(model, rows)


def test_what_cannot_be_expressed_is_refused_by_name():
    reviews = {"review": [f"order number {n} was {n % 2} very good" for n in range(100)]}
    with pytest.raises(ExportError, match=r"Free text.* 'review'"):
        loclin.LinearRegressor().fit(reviews, Y[:100]).to_onnx()
    with pytest.raises(ExportError, match="cannot be named 'prediction'"):
        loclin.LinearRegressor().fit({"prediction": Y}, Y).to_onnx()
    model = loclin.LinearRegressor().fit(csr_array(np.eye(3)), [1, 2, 3])
    model._adopt(replace(model.model_, n_columns=10**9))
    with pytest.raises(ExportError, match="1,000,000,000 columns"):
        model.to_onnx()
