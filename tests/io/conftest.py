import pytest

from loclin.io import streams as inputs
from loclin.io.scan import scan


@pytest.fixture
def write(tmp_path):
    def write(content, name="rows.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def rows_of():
    """Every row as a list that ends in its target, with None for what is missing."""

    def rows_of(source):
        rows = []
        for X, y in source:
            X = X.toarray() if hasattr(X, "toarray") else X
            for number, row in enumerate(X.tolist()):
                row += [] if y is None else [y[number]]
                rows.append([None if cell != cell else cell for cell in row])
        return rows

    return rows_of


@pytest.fixture
def read(write, rows_of):
    def read(content, name="rows.csv", *, model=None, need_target=False, **options):
        source = scan(write(content, name), **options)
        if model is not None:
            source = source.conform(model, need_target=need_target)
        return rows_of(source)

    return read


@pytest.fixture
def schema_of(write):
    return lambda content, **options: scan(write(content, "train"), **options).schema


@pytest.fixture
def small_chunks(monkeypatch):
    """Make a file of a few kilobytes stand for a large one."""
    monkeypatch.setattr(inputs, "CHUNK_BYTES", 512)
    monkeypatch.setattr("loclin.io.formats.csv._BYTES_A_COLUMN", 0)
    monkeypatch.setattr("loclin.io.scan.PARTITION_BYTES", 2000)
