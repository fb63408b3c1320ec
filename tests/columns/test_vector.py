"""Lists of numbers as one column, from every kind of input. tests/test_paths.py scores them."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import loclin
from loclin.cli.main import run
from loclin.errors import DataError

rng = np.random.default_rng(0)
VECTORS, AGES = rng.normal(size=(300, 8)).astype(np.float32).astype(float), rng.normal(size=300)
WEIGHTS = np.arange(8.0) - 3
GAPS = np.arange(300) % 50 == 7
CELLS = [None if is_gap else cell for cell, is_gap in zip(VECTORS.tolist(), GAPS, strict=True)]
Y = np.where(GAPS, 5, VECTORS @ WEIGHTS) + 2 * AGES


def json_lines(path, columns):
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def scanned(write):
    return lambda columns, path: (write(columns, path), loclin.scan(path))[1]


def with_arrays(columns, path):
    types = [np.float32, np.float64] * 150
    cells = [c and np.array(c, dtype) for c, dtype in zip(columns["v"], types, strict=True)]
    return pd.DataFrame(columns | {"v": cells}).fillna(np.nan)


FORMS = {
    "dict": lambda columns, path: columns,
    "records": lambda columns, path: pd.DataFrame(columns).to_dict("records"),
    "pandas": with_arrays,
    "Polars": lambda columns, path: pl.DataFrame(columns).lazy(),
    "Parquet": scanned(lambda columns, path: pl.DataFrame(columns).write_parquet(path)),
    "JSON Lines": scanned(lambda columns, path: json_lines(path, columns)),
    "CSV": scanned(lambda columns, path: pd.DataFrame(columns).to_csv(path, index=False)),
}


@pytest.mark.parametrize("form", FORMS)
def test_vectors_are_learned_with_gaps_and_a_ragged_one_is_located(form, tmp_path):
    columns = {"v": CELLS, "age": AGES, "y": Y}
    model = loclin.LinearRegressor(alpha=1e-8).fit(X := FORMS[form](columns, tmp_path / "a"), "y")
    assert model.model_.encoder.schema.kinds == ("vector", "number")
    np.testing.assert_allclose(model.coef_, [*WEIGHTS, 2], atol=0.02)
    assert model.category_coef_["v is missing"] + model.intercept_ == pytest.approx(5, abs=0.05)
    np.testing.assert_allclose(model.predict(X), Y, atol=0.05)

    ragged = FORMS[form](columns | {"v": [*CELLS[:-1], CELLS[-1][:7]]}, tmp_path / "b")
    for use in (model.predict, lambda X: loclin.LinearRegressor().fit(X, "y")):
        with pytest.raises(DataError, match=r"(row|line) 30[01], column 1 \('v'\).* 8 .* has 7"):
            use(ragged)


@pytest.mark.parametrize("form", ["Parquet", "JSON Lines"])
def test_a_kept_vector_is_written_as_a_list(form, tmp_path):
    source = FORMS[form]({"v": CELLS, "y": Y}, tmp_path / "a")
    loclin.LinearRegressor().fit(source).save(tmp_path / "m")
    with pytest.raises(SystemExit, match="0"):
        run(["predict", *(str(tmp_path / n) for n in "ma"), "--keep=v", f"-o{tmp_path}/p.csv"])
    kept = pd.read_csv(tmp_path / "p.csv").v.fillna("null")
    assert [*map(json.loads, kept)] == CELLS


def test_matrices_arrays_of_a_fixed_size_partitions_and_rows_of_lists_hold_vectors():
    frame = pl.DataFrame({"v": VECTORS.astype(np.float32), "age": AGES})
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(VECTORS)
    rows, y = list(zip(VECTORS, AGES, strict=True)), VECTORS @ WEIGHTS
    for X in ({"v": VECTORS, "age": AGES}, frame, pa.table({"v": tensors, "age": AGES}), rows):
        model = loclin.LinearRegressor(alpha=1e-8).fit(X, y)
        np.testing.assert_allclose(model.coef_, [*WEIGHTS, 0], atol=0.02)
    lists = pd.array(VECTORS.tolist(), pd.ArrowDtype(pa.list_(pa.float64())))
    parts = dd.from_pandas(pd.DataFrame({"v": lists, "y": y}), npartitions=3)
    np.testing.assert_allclose(model.fit(parts, "y").coef_, WEIGHTS, atol=0.02)


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ([1] * 9, "but this one has 9"),
        (3.5, "found '3.5'"),
        ("red", "found 'red'"),
        ([*[0] * 7, "red"], "'red' is not a number"),
        ([*[0] * 7, np.inf], "infinite"),
    ],
)
def test_a_bad_cell_is_refused_in_a_block_and_in_a_row(cell, problem):
    model = loclin.LinearRegressor().fit({"v": VECTORS}, Y)
    with pytest.raises(DataError, match=f"row 2, column 1 .*{problem}"):
        model.predict({"v": [None, cell, CELLS[0]]})
    with pytest.raises(DataError, match=f"column 'v'.*{problem}"):
        model.predict_one({"v": cell})
    gaps = [model.predict_one({"v": gap}) for gap in (None, np.nan, [], [None] * 8)]
    assert gaps == pytest.approx([*model.predict({"v": [None]})] * 4)


@pytest.mark.parametrize(
    "lists",
    [[["red", "wool"], ["red", "silk"]], [[3, 8]] * 99 + [[4]], [[3], []], [[1.5, 2.5], [9.9]]],
    ids=["tags", "ids", "one id or none", "prices"],
)
def test_tags_and_lists_of_varying_length_are_taken_apart_in_json_lines(lists, tmp_path):
    source = loclin.scan(json_lines(tmp_path / "a", {"v": lists * 3, "y": Y[: 3 * len(lists)]}))
    assert source.schema.features[0] == "v.0"


@pytest.mark.parametrize("lists", [[["red"], ["silk"]], [[3, 8], [4]]], ids=["tags", "ids"])
def test_tags_and_ids_in_a_frame_are_no_vectors(lists):
    with pytest.raises(DataError, match="cannot learn from values of type list"):
        loclin.LinearRegressor().fit({"v": lists * 150}, Y)


def test_a_model_or_an_option_that_names_a_lists_parts_still_finds_them(tmp_path):
    path = json_lines(tmp_path / "a", {"v": VECTORS.tolist(), "y": Y})
    parts = {f"v.{at}": cells for at, cells in enumerate(VECTORS.T)}
    model = loclin.LinearRegressor().fit(parts, Y)
    np.testing.assert_allclose(model.predict(loclin.scan(path)), model.predict(parts))
    assert loclin.scan(path, ignore="v.0").schema.features == (*parts,)[1:]


@pytest.mark.parametrize("in_rows", [True, False])
def test_a_stream_may_begin_without_its_vector(in_rows):
    model, cells = loclin.LinearRegressor(), [None, *VECTORS[1:, :3].tolist()]
    y = VECTORS[:, :3] @ WEIGHTS[:3]
    for part in (slice(1), slice(1, None)):
        for cell, target in zip(cells[part], y[part], strict=True) if in_rows else ():
            model.predict_one({"v": cell, "city": "Oslo"})
            model.learn_one({"v": cell, "city": "Oslo"}, target)
        if not in_rows:
            model.partial_fit(pd.DataFrame({"v": cells[part], "city": "Oslo"}), y[part])
    assert model.model_.encoder.schema.kinds == ("vector", "text")
    assert model.score(pd.DataFrame({"v": cells, "city": "Oslo"})[1:], y[1:]) > 0.9


def test_the_effect_of_a_vector_runs_through_its_tenths():
    X = {"v": CELLS, "age": AGES}
    table = loclin.LinearRegressor(alpha=1e-8).fit(X, Y).effects(X)["v"]
    tenths = np.array_split(np.sort(VECTORS[~GAPS] @ WEIGHTS), 10)
    expected = np.array([*map(np.mean, tenths), 5]) + 2 * AGES.mean()
    assert (table["value"], sum(table["rows"])) == ([*range(5, 100, 10), None], 300)
    np.testing.assert_allclose(table["prediction"], expected, atol=0.1)


def test_an_embedding_is_one_column_and_learned_as_logistic_regression_learns_it():
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3000, 384)) / np.arange(1, 385) ** 0.5
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    ages, signal = rng.normal(size=3000), vectors @ rng.normal(size=384)
    y = rng.logistic(size=3000) < 2.5 * signal / signal.std() + ages
    X, numbers = pd.DataFrame({"v": list(vectors), "age": ages}), np.c_[vectors, ages]
    model = loclin.LocallyLinearClassifier().fit(X[:1000], y[:1000])
    peer = LogisticRegression().fit(numbers[:1000], y[:1000]).predict_proba(numbers[1000:])
    assert log_loss(y[1000:], model.predict_proba(X[1000:])) < log_loss(y[1000:], peer)

    why = model.explain(X[1000:1200])
    assert [*why.importance] == ["v", "age"]
    assert why.typical["v"] == "[384 numbers]"
    assert why.far.mean() < 0.1
    assert not model.drift(X[1000:])
    doubled = X[1000:].assign(v=list(2 * vectors[1000:]))
    assert [*model.drift(doubled)] == ["v"]
    with pytest.warns(loclin.errors.RangeWarning, match="'v'"):
        model.predict(doubled)
