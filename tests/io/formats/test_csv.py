import csv
import io
import json
import random

import pytest

from loclin.errors import DataError
from loclin.io.scan import scan

pytestmark = pytest.mark.usefixtures("small_chunks")


def kept_cells(source):
    source = source.conform(source.schema, need_target=False, keep=source.schema.header)
    return [row for block in source.blocks(2) for row in block.kept.to_pylist()]


@pytest.mark.parametrize("seed", range(8))
def test_quoted_cells_survive_any_cut(seed, write):
    rng = random.Random(seed)
    delimiter = rng.choice(",;\t")
    rows = [
        {name: "w" + "".join(rng.choices('ab ,;"\n\té', k=rng.randrange(30))) for name in "pqy"}
        for _ in range(100)
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, "pqy", delimiter=delimiter, lineterminator="\r\n")
    writer.writeheader()
    writer.writerows(rows)
    assert kept_cells(scan(write(text.getvalue()), header=True)) == rows


def test_the_csv_spectrum(public_data):
    folder = public_data / "formats" / "csv-spectrum"
    paths = set((folder / "csvs").iterdir()) - {folder / "csvs" / "location_coordinates.csv"}
    assert len(paths) == 11  # the one left out disagrees with its own expected cells
    for path in paths:
        expected = (folder / "json" / f"{path.stem}.json").read_text(encoding="utf-8")
        assert kept_cells(scan(path, categorical=1)) == json.loads(expected.replace("\\r", ""))


def test_a_quote_inside_a_cell_is_text(read):
    assert read("size,y\n" + "5'10\",1\n" * 201) == [["5'10\"", 1]] * 201


@pytest.mark.parametrize(
    ("delimiter", "early", "late", "expected"),
    [
        (",", "1", "2.5", 2.5),
        (";", "1", "2,5", 2.5),
        (";", "1", "2.5", 2.5),
        (",", "1", '"1,234"', 1234),
        (",", "", "2.5", 2.5),
        (",", "", "word", "word"),
        (",", "", "1970-01-02", 86400),
        (",", "word", "12", "12"),
    ],
)
def test_a_column_whose_look_changes_late(delimiter, early, late, expected, read):
    rows = read(f"x{delimiter}y\n" + f"{early}{delimiter}0\n" * 1000 + f"{late}{delimiter}1\n")
    assert (len(rows), rows[-1]) == (1001, [expected, 1])


def test_the_order_of_dates_may_show_late(read):
    rows = read("day,y\n" + "02/01/1970,0\n" * 500 + "13/01/1970,1\n")
    assert (rows[0][0], rows[-1][0]) == (86400, 12 * 86400)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,a\n", "column 3: the row has 2 cells"),
        ("1,a,2,3\n", "column 4: the row has 4 cells"),
        ("1,a,two\n", r"column 3 \('y'\): 'two' is not a number"),
        ('1,"a,2\n', "column 2: a quote"),
        ('1,"a,2\n1,b,2\n1,"c,2\n', "column 2: a quote"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_late_fault_is_located(row, message, line_end, read):
    text = "Title\n\nx,t,y\n" + '1,"two\nlines",2\n\n,,\n' * 100 + row + "1,b,2\n"
    with pytest.raises(DataError, match=rf"rows\.csv, line 404, {message}"):
        read(text.replace("\n", line_end))


SHOPS = "shop,x,y\n" + "".join(f"shop {n % 7},{n},{2 * n}\n" for n in range(500))


@pytest.mark.parametrize(
    ("ending", "column"),
    [
        ("Total,9,9\n", 1),
        ('"Grand total",9,9', 1),
        (" SUM: ,9,\r\n,,\r\n\r\n", 1),
        (",Mean,9\n", 2),
    ],
)
def test_a_closing_total_is_not_learned_from(ending, column, write):
    source = scan(write(SHOPS + ending), missing="Mean")
    *earlier, last = source.partitions()
    assert sum(len(block) for part in earlier for block in part.blocks()) > 300
    for each in (source, last):
        with pytest.raises(DataError, match=f"line 502, column {column}: a last row that starts"):
            list(each.blocks())


def test_a_total_is_data_if_it_recurs_or_is_not_last_or_is_only_scored(read, schema_of):
    assert len(read(SHOPS + "Total,1,2\nShell,3,4\nTotal,5,6\n")) == 503
    assert len(read(SHOPS + "Total,1,2\nShell,3,4\n")) == 502
    assert len(read(SHOPS + "Total,1,2\n", model=schema_of(SHOPS))) == 501


def test_adult(public_data):
    train = scan(public_data / "adult" / "train.csv.xz")
    assert train.schema.kinds.count("text") == 8
    test = scan(public_data / "adult" / "test.csv.xz").conform(train.schema, need_target=True)
    X, y = next(iter(test))
    assert (X[0, :3].tolist(), y[0]) == ([25, "Private", 226802], "<=50K.")


def test_a_lone_unit_makes_a_row_of_units(read):
    assert read("x,city,price\n-,-,$\n1,Oslo,2\n3,Lima,4\n") == [[1, "Oslo", 2], [3, "Lima", 4]]


@pytest.mark.usefixtures("small_chunks")
def test_blank_rows_count_only_between_rows_to_predict(read, schema_of):
    model, gap = schema_of("a,b,y\n1,2,3\n"), ",\n" * 700
    assert read(f"a,b\n1,2\n{gap}3,4\n{gap}", model=model) == [[1, 2], *[[None] * 2] * 700, [3, 4]]
    assert read(f"a,b\n1,2\n{gap}3,4\n") == [[1, 2], [3, 4]]
    assert read("a\n1\n\n2\n\n", model=schema_of("a,y\n1,2\n")) == [[1], [None], [2]]
    assert read("a;b\n1;2\n;;;\n3;4\n", model=model) == [[1, 2], [None, None], [3, 4]]
    assert read("a,b\n1,2\n" + "\n" * 2000 + "3,4\n", model=model) == [[1, 2], [3, 4]]
