import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from loclin.errors import DataError
from loclin.io.memory.in_memory import as_source

COLUMNS = {"x": [1.5, None, 3], "city": ["Oslo", " Rome", None], "n": ["1", "?", "3"]}
ROWS = [[1.5, "Oslo", 1], [None, "Rome", None], [3, None, 3]]


@pytest.mark.parametrize(
    "table",
    [
        dict,
        pd.DataFrame,
        pl.DataFrame,
        pa.table,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).to_numpy(),
        lambda columns: list(zip(*columns.values(), strict=True)),
    ],
)
def test_every_kind_of_table(table, rows_of, schema_of):
    source = as_source(table(COLUMNS))
    assert rows_of(source) == ROWS
    model = schema_of("x,city,n,y\n1,Oslo,2,3\n")
    assert rows_of(source.conform(model, need_target=False)) == ROWS


def test_typed_columns(rows_of):
    frame = pd.DataFrame(
        {
            "code": pd.Categorical([7]),
            "band": pd.cut([1], [0, 2]),
            "flag": [True],
            "time": pd.to_datetime(["1970-01-01 03:00+02:00"]),
            "wait": pd.to_timedelta(["1 min"]),
        }
    )
    assert rows_of(as_source(frame)) == [["7", "(0, 2]", 1, 3600, 60]]


def test_categories_given_as_numbers(rows_of, schema_of):
    model = schema_of("id,y\n12345678901234,1\n", categorical="id")
    for X in (np.array([[12345678901234.0], [np.nan]]), {"id": [12345678901234, None]}):
        assert rows_of(as_source(X).conform(model, need_target=False)) == [
            ["12345678901234"],
            [None],
        ]


def test_float_arrays_are_not_copied():
    X = np.zeros((70_000, 2), np.float32)
    blocks = list(as_source(X, np.arange(70_000), np.arange(70_000)).blocks())
    assert all(np.shares_memory(block.numbers, X) for block in blocks)
    last = blocks[-1].slice(1, 3)
    assert last.target.tolist() == last.weights.tolist() == [65_537, 65_538]


def test_labels_keep_their_type_and_spelling():
    def labels(y):
        return next(as_source(np.ones((2, 1)), y).blocks()).target

    assert labels([True, False]).dtype == bool
    assert labels(np.array([1, 2], object)).dtype == np.int64
    assert labels(pd.Series([" a", "NA"], dtype="category")).to_pylist() == [" a", "NA"]


def test_sparse_rows_take_the_models_base_and_leave_the_matrix_alone(schema_of):
    matrix = sparse.csr_array(([1.0, 2, 4, 8], [1, 2, 0, 2], [0, 1, 4]), shape=(2, 3))
    (block,) = as_source(matrix).conform(schema_of("1 1:1\n"), need_target=False).blocks()
    assert [part.tolist() for part in block.slice(1, 2).sparse] == [[0, 2], [1, 3], [4, 10]]
    assert matrix.nnz == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([[1, 2]], "Reshape"),
        ([[[1, 2], [3]]], "differ in length"),
        ([[[1j]]], "Complex"),
        ([[[1], [2]], [1]], "each of X's 2 rows"),
        ([{"a": [1, 2, "oops"]}], r"row 3, column 1 \('a'\): 'oops'"),
        ([{"a": [1, np.inf]}], "row 2, column 1 .* infinite"),
        ([{"a": [["x"], ["y"]]}], "cannot learn from"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(DataError, match=message):
        list(as_source(*arguments).blocks())


def test_the_fingerprint_follows_the_values():
    X = np.eye(2)
    prints = [as_source(*given).fingerprint() for given in ([X, ["a", "b"]], [X], [2 * X])]
    assert len(set(prints)) == 3
    assert as_source(X.copy()).fingerprint() == prints[1]
