import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from loclin.errors import DataError
from loclin.io.memory.in_memory import as_source
from loclin.io.scan import scan


def cells(source):
    (block,) = source.blocks()
    return dict(zip(block.sparse.columns.tolist(), block.sparse.values.tolist(), strict=True))


@pytest.mark.parametrize("name", ["rows.libsvm", "rows.txt", "rows.csv"])
def test_everything_the_format_allows(name, read):
    text = "\ufeff# note\r\n+1 qid:3 3:1e-2\t1:-.5 # 9:9\r\n\r\n-1\r\n 2:nan\r\n1.0 2:7."
    assert read(text, name) == [[-0.5, 0, 0.01, 1], [0, 0, 0, -1], [0, None, 0, None], [0, 7, 0, 1]]


@pytest.mark.parametrize(
    "text", ["1,2,01.02.2024 12:30\n", "01.02.2024 12:30;1;2\n", "01.02.2024 12:30\t1\t2\n"]
)
def test_a_time_of_day_is_no_pair(text, schema_of):
    assert len(schema_of(text * 3).header) == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:1 1:1 2:3", "column 11: index 2 is repeated"),
        ("1 1:1 3:", "column 7: '3:' has no value"),
        ("1,2 1:1", "column 1: '1,2' is several labels"),
        ("cat 1:1", "column 1: the label 'cat'"),
        ("1 1:inf", "column 3: the value in '1:inf'"),
        ("1 1:1e999", "column 3: the value"),
        ("1 -1:1", "column 3: '-1:1' is not index:value"),
        (f"1 {2**64 + 1}:1", "column 3: .* 18 digits"),
    ],
)
@pytest.mark.usefixtures("small_chunks")
def test_a_fault_is_located(line, message, read):
    with pytest.raises(DataError, match=f"rows, line 401, {message}"):
        read("1 qid:1 2:1 1:1 # 1:1\n\n" * 200 + line + "\n", "rows")


def test_huge_indices_do_not_wrap(write):
    source = scan(write(f"1 2000000000:1 {2**32 + 1}:2\n"))
    assert cells(source) == {2_000_000_000: 1, 2**32 + 1: 2}


def test_the_base_is_the_models(write, schema_of):
    zero_based, one_based = schema_of("1 0:1 2:1\n"), schema_of("1 1:1 3:1\n")
    dense = as_source(np.ones((1, 3))).schema
    path = write("1 2:5\n")
    for model, base, column in [(zero_based, None, 2), (dense, None, 1), (one_based, 0, 3)]:
        assert cells(scan(path, index_base=base).conform(model, need_target=True)) == {column: 5}


@pytest.mark.usefixtures("small_chunks")
def test_an_index_0_that_comes_late(read):
    text = "1 1:1\n" * 200 + "1 0:5\n"
    assert read(text)[-2:] == [[0, 1, 1], [5, 0, 1]]
    with pytest.raises(DataError, match=r"line 201, column 3.*index_base=0"):
        read(text, model=as_source(np.ones((1, 2))).schema)


@pytest.mark.parametrize("name", ["heart_scale", "svmlight_classification.txt"])
def test_format_files_agree_with_scikit_learn(name, public_data, rows_of):
    path = public_data / "formats" / "svmlight" / name
    X, y = load_svmlight_file(path)
    assert rows_of(scan(path)) == np.column_stack([X.toarray(), y]).tolist()


def test_invalid_format_files(public_data, rows_of):
    folder = public_data / "formats" / "svmlight"
    for name, line in (("invalid", 1), ("multilabel", 2)):
        with pytest.raises(DataError, match=f"line {line}, column 1"):
            rows_of(scan(folder / f"svmlight_{name}.txt"))
    assert cells(scan(folder / "svmlight_invalid_order.txt")) == {2: -5.2, 5: 2.5, 15: 1.5}
