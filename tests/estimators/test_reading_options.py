import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.metrics import r2_score

import loclin
from loclin import LinearClassifier, LinearRegressor
from loclin.errors import DataError, DataWarning, SettingsError

OPTIONS = {"categorical": ["zip"], "text": "note", "ignore": "leak", "missing": -1}
TABLES = {
    "pandas": lambda rows: rows,
    "polars": pl.from_pandas,
    "lazy": lambda rows: pl.from_pandas(rows).lazy(),
    "arrow": pa.table,
    "dict": lambda rows: rows.to_dict("list"),
    "records": lambda rows: rows.to_dict("records"),
}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    code, age = rng.integers(3, size=300), rng.integers(-1, 9, 300)
    y = 5 * (code == 1) + age + rng.random(300)
    note = rng.choice(["good", "bad"], 300)
    return pd.DataFrame({"zip": 100 + code, "y": y, "age": age, "note": note, "leak": 2 * y})


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_a_table_with_options_gives_the_model_of_its_scanned_file(rows, table, tmp_path):
    rows.to_parquet(path := tmp_path / "rows.parquet")
    scanned = LinearRegressor().fit(loclin.scan(path, target="y", **OPTIONS))
    model = LinearRegressor(**OPTIONS).fit(table(rows), "y")
    assert model.model_.encoder.schema.kinds == ("text", "number", "words")
    assert model.model_.encoder.schema.target == "y"
    np.testing.assert_allclose(model.predict(table(rows)), scanned.predict(rows), atol=1e-4)
    assert model.score(table(rows), "y") == pytest.approx(r2_score(rows.y, model.predict(rows)))
    same = LinearRegressor(**OPTIONS).fit(loclin.scan(path), "y")
    np.testing.assert_array_equal(same.predict(rows), scanned.predict(rows))


def test_options_survive_cloning_saving_and_pickling(rows, tmp_path):
    (model := LinearRegressor(**OPTIONS).fit(rows, "y")).save(tmp_path / "model")
    for each in (model, loclin.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(clone(each).fit(rows, "y").predict(rows), model.predict(rows))


@pytest.mark.parametrize("how", ["partial_fit", "dicts", "lists"])
def test_a_stream_takes_the_options(rows, how):
    X = rows.drop(columns="y")
    numbered = {"categorical": 1, "text": 3, "ignore": 4, "missing": -1}
    model = LinearRegressor(**numbered if how == "lists" else OPTIONS)
    singles = X.to_numpy().tolist() if how == "lists" else X.to_dict("records")
    if how == "partial_fit":
        model.partial_fit(rows[:100], "y").partial_fit(rows[100:], "y")
    else:
        for row, y in zip(singles, rows.y, strict=True):
            model.learn_one(row, y)
    schema = model.model_.encoder.schema
    assert (schema.kinds, schema.missing) == (("text", "number", "words"), ("-1",))
    assert model.predict_one(singles[0]) == pytest.approx(model.predict(singles[:1])[0], abs=1e-4)


def test_a_column_that_is_declared_a_category_stays_one_in_a_stream():
    rng, model = np.random.default_rng(0), LinearRegressor(categorical="note")
    for words in rng.choice(["red", "wool", "soft", "large", "coat", "warm", "and"], (300, 6)):
        model.learn_one({"note": " ".join(words)}, rng.random())
    assert model.model_.encoder.schema.kinds == ("text",)


def test_columns_are_numbered_as_given_and_labels_come_first(rows):
    array = rows.drop(columns="note").to_numpy()  # zip, y, age, leak
    expected = LinearRegressor(categorical="zip").fit(rows[["zip", "age"]], rows.y).predict(rows)
    X = array[:, [0, 2, 3]]
    for model in (
        LinearRegressor(categorical=1, ignore=3).fit(X, array[:, 1]),
        LinearRegressor(categorical=1, ignore=4).fit(array, "2"),
        LinearRegressor(categorical=0, ignore=2).fit(pd.DataFrame(X), array[:, 1]),
        LinearRegressor(categorical=0, ignore=3).fit(pd.DataFrame(array), "1"),
    ):
        np.testing.assert_allclose(model.predict(X), expected, atol=1e-4)
        np.testing.assert_allclose(model.predict(X[:, :2]), expected, atol=1e-4)


@pytest.mark.parametrize("kind", [np.asarray, csr_array])
def test_a_marker_is_a_gap_in_arrays_and_in_their_targets(kind):
    X = np.random.default_rng(0).integers(1, 9, (200, 2)).astype(float)
    y = X.sum(axis=1)
    X[:20, 0], y[-5:] = 999, 999
    with pytest.warns(DataWarning, match="without a target: 5"):
        model = LinearRegressor(missing=[999]).fit(kind(X), y)
    gaps = kind(np.where(X == 999, np.nan, X)[:-5])
    expected = LinearRegressor().fit(gaps, y[:-5])
    np.testing.assert_allclose(model.predict(kind(X))[:-5], expected.predict(gaps), atol=1e-3)
    assert model.score(kind(X), y) == pytest.approx(expected.score(gaps, y[:-5]), abs=1e-4)


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize(
    "labels", [[3, 7], [False, True], ["007", "7"], pd.Categorical(["a", "b"])]
)
def test_a_named_target_keeps_its_type(table, labels):
    rows = pd.DataFrame({"x": [0.0, 1.0], "y": labels}).loc[[0, 1] * 20].reset_index(drop=True)
    model = LinearClassifier().fit(table(rows), "y")
    assert repr(model.classes_.tolist()) == repr(list(labels))
    assert model.score(table(rows), "y") == 1


def test_named_weights_and_groups_are_those_given_beside_x(rows):
    table = rows[["age", "y"]].assign(w=np.arange(300) % 4, who=np.arange(300) % 30)
    X, estimator = table[["age"]], LinearRegressor(early_stopping=True)
    named = clone(estimator).fit(table, "y", "w", groups="who")
    given = clone(estimator).fit(X, table.y, table.w, groups=table.who)
    np.testing.assert_allclose(named.predict(X), given.predict(X), atol=1e-5)
    assert named.score(table, "y", "w") == pytest.approx(given.score(X, table.y, table.w))
    named.partial_fit(table, "y", sample_weight="w")
    given.partial_fit(X, table.y, sample_weight=table.w)
    np.testing.assert_allclose(named.predict(X), given.predict(X), atol=1e-4)
    assert "Validation: 50 given rows" in estimator.fit(rows, "y", X_val=rows[:50]).notes_


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"y": "price"}, "y='price' is none of X's columns"),
        ({}, {"sample_weight": "w"}, "sample_weight='w' is none of X's columns"),
        ({}, {"groups": "y"}, "both target and group"),
        ({"ignore": "nothing"}, {}, "ignore='nothing' is none of X's columns"),
        ({"ignore": [True, False]}, {}, "ignore must hold names or numbers"),
    ],
)
def test_a_wrong_name_is_refused(rows, options, arguments, message):
    with pytest.raises((DataError, SettingsError), match=message):
        LinearRegressor(**options).fit(rows, **{"y": "y"} | arguments)


@pytest.mark.parametrize(
    ("X", "arguments"),
    [
        ({"when": ["01/02/2024", "03/04/2024"] * 100}, {}),
        ({"when": ["2024-02-01"] * 199 + ["soon"]}, {}),
        ({"x": ["1.5", "2.25"] * 99 + ["1,5", "3.5"]}, {}),
        ({"x": ["1.5"] * 199 + ["oops"]}, {}),
        (np.ones((200, 2)), {"groups": "who"}),
        (csr_array(np.ones((200, 2))), {"sample_weight": "w"}),
    ],
)
def test_a_table_in_memory_is_advised_only_what_it_can_pass(X, arguments):
    with pytest.raises(DataError) as refusal:
        LinearRegressor().fit(X, np.arange(200.0), **arguments)
    advised = set(re.findall(r"(\w+)=", str(refusal.value)))
    assert advised <= {*LinearRegressor().get_params(), *arguments}
    assert "--" not in str(refusal.value)


def test_a_marker_that_is_advised_when_predicting_can_be_set_then(rows):
    model = LinearRegressor().fit(rows[["age"]], rows.y)
    with pytest.raises(DataError, match="missing="):
        model.predict({"age": ["refused"]})
    assert model.set_params(missing="refused").predict({"age": ["refused"]}) == model.predict(
        [[None]]
    )
