import gzip
import json
import pickle
import sys

import pytest

from loclin.errors import DataError
from loclin.io.scan import scan


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


ROWS = [{"x": n / 4, "city": ["Oslo", "Lima"][n % 2], "y": n % 3} for n in range(400)]
VALUES = [list(row.values()) for row in ROWS]


@pytest.mark.usefixtures("small_chunks")
def test_plain_compressed_piped_or_in_parts(read, write, rows_of, monkeypatch):
    assert read(lines(ROWS), "rows") == VALUES
    assert read(gzip.compress(lines(ROWS).encode()), "rows.jsonl.gz") == VALUES
    path = write("\ufeff" + lines(ROWS).replace("\n", "\r\n\r\n"))
    parts = pickle.loads(pickle.dumps(scan(path).partitions()))
    assert len(parts) > 3
    assert [row for part in parts for row in rows_of(part)] == VALUES
    with path.open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert rows_of(scan("-")) == VALUES


@pytest.mark.usefixtures("small_chunks")
def test_a_late_key_is_a_column_and_not_the_target(read, monkeypatch):
    monkeypatch.setattr("loclin.io.streams._PEEK_BYTES", 1024)
    early = [row | {"note": None} for row in ROWS[:1]] + ROWS[1:]
    found = read(lines([*early, {"y": 1, "x": 2, "plan": "gold", "note": "new"}]))
    assert found[0] == [0, "Oslo", None, None, 0]
    assert found[-1] == [2, None, "new", "gold", 1]


@pytest.mark.usefixtures("small_chunks")
def test_types_may_change_and_a_fault_is_located(read):
    late = [{"x": "7.5", "city": 1234567890123456789, "y": "2"}, {"x": None, "city": True, "y": 1}]
    found = read(lines(ROWS + late))[-2:]
    assert found == [[7.5, "1234567890123456789", 2], [None, "true", 1]]
    with pytest.raises(DataError, match=r"line 402, column 1 \('x'\): 'oops'"):
        read(lines(ROWS) + "\n" + lines([{"x": "oops", "y": 1}]))
    with pytest.raises(DataError, match=r"line 401, column 8: .* not a row of JSON"):
        read(lines(ROWS) + '{"x": 1')


def test_nested_values_become_columns(write, rows_of):
    source = scan(write(lines([{"user": {"age": 30}, "at": ["1", 2], "y": 0}] * 2)))
    assert source.schema.features == ("user.age", "at.0", "at.1")
    assert rows_of(source) == [[30, 1, 2, 0]] * 2


def test_rows_for_a_model_are_matched_by_key(read, schema_of):
    model = schema_of(lines(ROWS))
    assert read(lines([{"more": 1, "City": "Lima", "x": 3}]), model=model) == [[3, "Lima"]]
    with pytest.raises(DataError, match="lacks the column 'x'"):
        read(lines([{"city": "Lima"}]), model=model)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("value", [ROWS, VALUES, {"n": 2, "data": ROWS}, {"x": {"0": 1}, "y": [2]}])
def test_other_json_is_refused_by_name(value, indent, read):
    with pytest.raises(DataError, match="is JSON, but not JSON Lines"):
        read(json.dumps(value, indent=indent))


def test_names_in_brackets_are_still_csv(read):
    assert read("[a],[b]\n1,2\n3,4\n") == [[1, 2], [3, 4]]
