import pytest

from tests.io.conftest import read, rows_of, schema_of, write  # noqa: F401


def column(*cells, delimiter=","):
    return "".join(f'"{cell}"{delimiter}1\n' for cell in ("x", *cells)).replace("1\n", "y\n", 1)


@pytest.fixture
def values(read):  # noqa: F811
    def values(*cells, delimiter=",", **options):
        return [row[0] for row in read(column(*cells, delimiter=delimiter), **options)]

    return values


@pytest.fixture
def trained_on(schema_of):  # noqa: F811
    return lambda *cells, **options: schema_of(column(*cells, **options))
