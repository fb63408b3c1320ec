import pytest

from loclin.errors import DataError


@pytest.mark.parametrize("marker", ["", " ", "NA", "n/a", " ?", "nan", "#DIV/0!", "None", "-"])
def test_missing_markers(marker, values):
    assert values("1", marker, "2.5") == [1, None, 2.5]


def test_a_marker_of_the_users(values):
    assert values("1", "-999", "Unknown", missing=["-999", "unknown"]) == [1, None, None]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1 234,5", "1\N{NO-BREAK SPACE}000"], [1234.5, 1000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["(1.5)", "2-", "\N{MINUS SIGN}3", "+4", "1E3"], [-1.5, -2, -3, 4, 1000]),
        (["$1,200.50", "-$3", "4 $"], [1200.5, -3, 4]),
        (["50%", "4 %"], [0.5, 0.04]),
        (["TRUE", "false"], [1, 0]),
    ],
)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_numbers_as_spreadsheets_show_them(cells, expected, delimiter, values):
    assert values(*cells, delimiter=delimiter) == expected


def test_a_mark_that_could_be_either_is_not_guessed(values):
    with pytest.raises(DataError, match=r"line 3, column 1.*'1\.234'.*decimal="):
        values("7", "1.234", delimiter=";")
    assert values("7", "1.234", delimiter=";", decimal=",") == [7, 1234]
    assert values("7", "1.234", delimiter=";", decimal=".") == [7, 1.234]


def test_a_row_alone_is_read_as_the_training_rows_were(values, trained_on):
    model = trained_on("0,5", delimiter=";")
    assert values("1,234", delimiter=";", model=model) == values("1.234", model=model) == [1.234]
    with pytest.raises(DataError, match="decimal="):
        values("1,234", model=model)


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999", "oops", "1,5", "0x10"])
def test_a_bad_number_is_located(cell, values):
    with pytest.raises(DataError, match=r"rows\.csv, line 4, column 1 \('x'\)"):
        values("1.5", "2.5", cell, "4")


def test_labels_that_are_one_number(read):
    assert [row[-1] for row in read("5,+1\n6,1\n7,1.0\n")] == [1, 1, 1]
