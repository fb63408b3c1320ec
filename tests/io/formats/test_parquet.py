import gzip
import shutil
import uuid
from datetime import UTC, datetime

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from loclin import LinearRegressor
from loclin.io.scan import scan


@pytest.fixture
def folder(tmp_path):
    cities, zones = ["A/b c", "Oslo", None, "Oslo"], ["10", "1A", "2B", "2B"]
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "city": cities, "zone": zones, "y": [5, 6, 7, 8]})
    frame.to_parquet(root := tmp_path / "rate=1" / "rows", partition_cols=["city", "zone"])
    for name in ("_SUCCESS", "city=Oslo/zone=1A/.part.crc", "_temporary/part"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("a,b\n1,2\n")
    return root


@pytest.mark.parametrize(
    "way", ["folder", "glob", "files", "file://", "memory://", "url glob", "zip"]
)
def test_folders_give_their_keys_as_columns(way, folder, rows_of, tmp_path):
    given = {
        "folder": folder,
        "glob": folder / "city=*",
        "files": list(folder.rglob("*.parquet")),
        "file://": f"file://{folder}/",
        "memory://": f"memory://{tmp_path.name}",
        "url glob": f"file://{folder}/**/*.parquet",
        "zip": f"zip://rows::file://{tmp_path}/all.zip",
    }
    fsspec.filesystem("memory").put(str(folder), f"/{tmp_path.name}", recursive=True)
    shutil.make_archive(tmp_path / "all", "zip", folder.parent)
    assert sorted(rows_of(scan(given[way])), key=lambda row: row[-1]) == [
        ["A/b c", "10", 1, 5],
        ["Oslo", "1A", 2, 6],
        [None, "2B", 3, 7],
        ["Oslo", "2B", 4, 8],
    ]


def test_a_key_that_all_files_share_is_read_only_for_a_model(folder, rows_of):
    one = scan(folder / "city=Oslo" / "zone=1A")
    assert rows_of(one) == [[2, 6]]
    assert rows_of(one.conform(scan(folder).schema, need_target=False)) == [["Oslo", "1A", 2]]


def test_types_that_arrow_does_not_restore(tmp_path, rows_of):
    frame = pd.DataFrame({"zip": [10, 20], "y": [0, 1]}, dtype="category")
    frame.to_parquet(path := tmp_path / "rows.parquet")
    assert rows_of(scan(path)) == [["10", 0], ["20", 1]]

    ids, ends = [uuid.UUID(int=2**127 + n) for n in (1, 2)], ["1990-01-01", "9999-12-31"]
    columns = {
        "id": pa.array([each.bytes for each in ids], pa.uuid()),
        "key": [b"\xff\x00", b"word"],
        "ends": np.array(ends, "datetime64[us]"),
        "y": [0, 1],
    }
    pq.write_table(pa.table(columns), path, use_deprecated_int96_timestamps=True)
    last = datetime(9999, 12, 31, tzinfo=UTC).timestamp()
    assert rows_of(scan(path))[1] == [str(ids[1]), "word", last, 1]
    assert rows_of(scan(path))[0][1] == "0xff00"


def test_gzip_inside_or_around(read):
    stored = pd.DataFrame({"x": [1, 2], "y": [3, 4]}).to_parquet(compression="gzip")
    for content in (stored, gzip.compress(stored)):
        assert read(content, "rows.parquet.gz") == [[1, 3], [2, 4]]


def test_a_text_column_may_be_blank_in_the_first_file(tmp_path, rows_of):
    frame = pd.DataFrame({"year": [1, 2], "plan": [None, "gold"], "y": [0, 1]})
    frame.to_parquet(tmp_path, partition_cols=["year"])
    assert rows_of(scan(tmp_path)) == [[1, None, 0], [2, "gold", 1]]


@pytest.mark.parametrize(
    ("index", "is_kept"),
    [
        (pd.Index(np.arange(40)[::-1] ** 2), False),  # what sorting and filtering leave
        (pd.Index(np.arange(40) % 4 + 2020, name="year"), True),
        (pd.Index(["Oslo", "Lima"] * 20), True),
        (pd.date_range("2024-01-01", periods=40), True),
        (pd.MultiIndex.from_product([["a", "b"], range(20)], names=["shop", None]), True),
    ],
)
def test_only_an_index_that_counts_rows_is_dropped(index, is_kept, tmp_path):
    frame = pd.DataFrame({"x": np.arange(40.0) % 7, "y": np.arange(40.0)}, index)
    frame.to_parquet(path := tmp_path / "rows.parquet")
    source = scan(path)
    assert (source.schema.target, len(source.schema.features)) == ("y", 1 + is_kept)
    model = LinearRegressor().fit(source)
    np.testing.assert_allclose(model.predict(frame), model.predict(source), atol=1e-5)
    assert model.score(frame, "y") == pytest.approx(model.score(source))
    assert any("index" in note for note in LinearRegressor().fit(frame, "y").notes_) == is_kept


def test_a_key_is_the_target_only_if_named_and_its_spellings_stay_apart(tmp_path, rows_of):
    frame = pd.DataFrame({"code": ["7", "007"], "x": [1, 2], "y": [3, 4]})
    frame.to_parquet(tmp_path, partition_cols=["code"])
    assert rows_of(scan(tmp_path)) == [["007", 2, 4], ["7", 1, 3]]
    assert rows_of(scan(tmp_path, target="code")) == [[2, 4, "007"], [1, 3, "7"]]
    frame.assign(code=["01", "12"]).to_parquet(months := tmp_path / "m", partition_cols=["code"])
    assert rows_of(scan(months)) == [[1, 1, 3], [12, 2, 4]]


def test_coded_categories_give_the_same_rows_and_model_as_plain_ones(tmp_path):
    rng = np.random.default_rng(0)
    cities = pd.Series(rng.choice(np.array(["Oslo", " Oslo", "Lima", "", None], object), 300))
    plain = pd.DataFrame({"city": cities, "y": cities.str.len().fillna(9) + rng.normal(size=300)})
    coded = plain.astype({"city": pd.CategoricalDtype([*cities.dropna().unique(), "unused"])})
    found = []
    for name, frame in {"plain": plain, "coded": coded}.items():
        frame.to_parquet(path := tmp_path / f"{name}.parquet")
        rows = scan(path, target="y")
        cells = (
            [block.texts[0].to_pylist() for block in rows.blocks()],
            next(iter(rows))[0].tolist(),
        )
        found.append((repr(cells), LinearRegressor().fit(rows).predict(rows).tolist()))
    assert found[0] == found[1]
