import datetime

import numpy as np
import pandas as pd
import pytest

import loclin
from loclin.errors import DataError
from loclin.io.memory.row_reader import RowReader
from loclin.rows.entries import join_entries

ROW = {"age": 30.0, "city": "São Paulo", "day": "2024-03-01", "zone": "7"}


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": np.where(rng.random(200) < 0.1, np.nan, rng.uniform(20, 70, 200)),
            "city": rng.choice(["São Paulo", "Lima", None], 200),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=200), "D"),
            "zone": pd.Categorical(rng.choice([7, 8], 200)),
        }
    )
    return loclin.LinearRegressor().fit(X, rng.normal(size=200))


@pytest.mark.parametrize(
    "row",
    [
        ROW,
        list(ROW.values()),
        pd.Series(ROW),
        {"extra": 1} | {name.upper(): cell for name, cell in reversed(ROW.items())},
        ROW | {"age": "30", "city": " São  Paulo", "zone": 7.0},
        ROW | {"age": np.int8(30), "day": datetime.date(2024, 3, 1), "zone": np.int64(7)},
    ],
)
def test_spellings_of_a_row_score_as_a_frame_does(model, row):
    assert model.predict_one(row) == pytest.approx(model.predict(pd.DataFrame([ROW]))[0], abs=1e-6)


@pytest.mark.parametrize("gap", [None, np.nan, "", "NA", pd.NA])
def test_spellings_of_a_gap(model, gap):
    expected = model.predict(pd.DataFrame([ROW | {"age": np.nan, "city": None}]))[0]
    assert model.predict_one(ROW | {"age": gap, "city": gap}) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("row", "target", "message"),
    [
        (ROW | {"age": "old"}, 1, "'age': 'old' is not a number"),
        (ROW | {"age": np.inf}, 1, "'age'.*infinite"),
        (ROW | {"age": 10**400}, 1, "'age'.*too large"),
        (ROW | {"city": ["Lima"]}, 1, "'city': expected one value"),
        (ROW | {"day": "soon"}, 1, "'day'.*not a date"),
        (ROW | {"height": 2}, 1, "no column 'height'"),
        ({"age": 1}, 1, "lacks 'city', 'day', 'zone'"),
        ([1, 2], 1, "2 cells"),
        ("age", 1, "a list or a dict"),
        (ROW, None, "no finite number"),
        (ROW, "much", "no finite number"),
    ],
)
def test_a_bad_row_names_its_fault_and_is_not_learned(model, row, target, message):
    with pytest.raises(DataError, match=message):
        model.learn_one(row, target)
    assert model.model_.n_rows == 200


def test_labels_keep_one_spelling():
    model = loclin.LinearClassifier()
    assert (model.predict_one([0]), model.predict_proba_one([0])) == (None, {})
    for label in (1, "+1", 1.0, np.int8(1), "-1", 3.0):
        model.learn_one([0], label)
    assert model.model_.encoder.classes == (-1, 1, 3)
    assert model.classes_.dtype.kind == "i"


@pytest.mark.parametrize("cell", [1.5, 7, True, np.nan, -999, None, "2.5", " "])
def test_many_rows_are_read_as_each_alone(cell):
    table = {"city": ["Oslo", "Lima", "Oslo"], "x": [1.0, 2, 3], "shop": ["a", "b", "c"]}
    fitted = loclin.LinearRegressor(missing="-999").fit(table, [1.0, 2, 3])
    read = RowReader(fitted.model_.encoder.schema)
    rows = [{"shop": 7, "x": cell, "city": " Oslo"}, {"city": None, "shop": "b", "x": 4, "z": 0}]
    together, alone = read.many(rows), join_entries([read(row) for row in rows])
    np.testing.assert_equal(together[:3], alone[:3])
    assert [*map(together.text_of, (1, 2, 4, 5))] == ["Oslo", "7", None, "b"]
    with pytest.raises(DataError, match=r"rows\[2\].*'x'"):
        read.many([*rows, rows[0] | {"x": np.inf}])
