from pathlib import Path

import pandas as pd
import pyarrow.dataset
import pytest

from loclin import LinearRegressor, scan
from loclin.errors import DataError, DataWarning
from loclin.io.listing import expand

WAYS = ["{}", "{}/**", "{}/**/*.parquet", "{}/*", "file://{}", "file://{}/**/*.parquet"]
LOGS = {
    "Delta": "_delta_log/0.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/00001-a.metadata.json",
}


def write(root, *names):
    for name in names:
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"x": [1.0, 2.0], "y": [2.0, 4.0]}).to_parquet(path)


def listed(pattern):
    return [path.removeprefix("file://") for path in expand(str(pattern))]


@pytest.mark.parametrize("way", WAYS)
def test_a_folder_gives_the_files_that_arrow_lists(way, tmp_path):
    root = tmp_path / "_work" / ".rows"  # hidden names that the user spells are no obstacle
    write(root, "a.parquet", "2024/01/b.parquet", "k=1/late/c.parquet", "metadata/d.parquet")
    write(
        root, "_temporary/0/e.parquet", "2024/.staging/f.parquet", "2024/_g.parquet", ".h.parquet"
    )
    expected = sorted(pyarrow.dataset.dataset(root).files)
    assert len(expected) == 4
    assert listed(way.format(root)) == expected


def test_names_that_only_look_hidden_are_read(tmp_path):
    write(tmp_path, "_year=2024/a.parquet", "_b.parquet", "_old/c.parquet")
    for pattern, name in (("", "a"), ("_b.parquet", "_b"), ("_*.parquet", "_b"), ("_o*/*", "c")):
        assert [Path(path).stem for path in listed(tmp_path / pattern)] == [name]


def test_a_link_to_a_folder_gives_its_rows_once(tmp_path):
    write(tmp_path, "rows/year=2025/a.parquet", "elsewhere/b.parquet")
    (tmp_path / "rows/latest").symlink_to(tmp_path / "rows/year=2025")
    (tmp_path / "rows/more").symlink_to(tmp_path / "elsewhere")
    assert [Path(path).parent.name for path in listed(tmp_path / "rows")] == ["more", "year=2025"]


@pytest.mark.parametrize("way", [*WAYS, "{}/data/k=1", "{}/.."])
@pytest.mark.parametrize("format", LOGS)
def test_a_table_with_a_log_is_refused_by_name(format, way, tmp_path):
    write(root := tmp_path / "sales", "data/k=1/a.parquet", LOGS[format])
    with pytest.raises(DataError, match=f"{format} .*table, which"):
        expand(way.format(root))


def test_a_tables_files_are_read_if_named_one_by_one_and_its_neighbors_as_ever(tmp_path):
    write(tmp_path, "sales/a.parquet", "sales/" + LOGS["Delta"], "export/a.parquet")
    with pytest.warns(DataWarning, match="Delta"):
        LinearRegressor().fit(scan([tmp_path / "sales/a.parquet"]))
    assert "Delta" not in " ".join(scan(tmp_path / "export").notes)


def test_a_key_above_a_plain_folder_is_a_column(tmp_path, rows_of):
    write(tmp_path, "city=Lima/monday/a.parquet", "city=Oslo/monday/a.parquet")
    assert [row[0] for row in rows_of(scan(tmp_path))] == ["Lima", "Lima", "Oslo", "Oslo"]
