import pytest

from loclin.errors import DataError
from loclin.io.scan import scan

CLEAN = "size,city,label\n1.5,Oslo,yes\n-20,New York,no\n3000.25,Oslo,no\n"
HEADER, BODY = CLEAN.split("\n", 1)
ROWS = [[1.5, "Oslo", "yes"], [-20, "New York", "no"], [3000.25, "Oslo", "no"]]


def each_line(form, text=CLEAN):
    return "".join(form(line) + "\n" for line in text.splitlines())


def quote_all(line, delimiter=","):
    return delimiter.join(f'"{cell}"' for cell in line.split(","))


SAVED_FORMS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": each_line(lambda line: "  " + quote_all(line, " \t ") + " "),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "quoted": each_line(quote_all),
    "spaces before quotes": each_line(lambda line: quote_all(line, ", ")),
    "padded": CLEAN.replace(",", " , "),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,\n"),
    "closing delimiter": each_line(lambda line: line + ","),
    "closing delimiter on rows": HEADER + "\n" + each_line(lambda line: line + ",", BODY),
    "closing delimiter on header": HEADER + ",\n" + BODY,
    "titles": 'Sales of 24" screens\nExported, today\n\n' + CLEAN,
    "padded titles": "Sales,,\nYear,2024,\n,,\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# made by a, b, and c\n" + CLEAN + "# the end\n",
    "commented header": "# " + CLEAN,
    "pandas index": ",size,city,label\n0,1.5,Oslo,yes\n1,-20,New York,no\n2,3000.25,Oslo,no\n",
    "row names": HEADER + '\n"1",1.5,Oslo,yes\n"2",-20,New York,no\n"3",3000.25,Oslo,no\n',
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_saved_form_reads_as_the_clean_file(form, write, rows_of, schema_of):
    source = scan(write(SAVED_FORMS[form]))
    assert (source.schema.features, source.schema.target) == (("size", "city"), "label")
    assert rows_of(source) == ROWS
    assert rows_of(source.conform(schema_of(CLEAN), need_target=True)) == ROWS


@pytest.mark.parametrize("text", [BODY, "Sales\n\n" + BODY, BODY.replace("\n", ",\n")])
def test_without_a_header_no_row_is_lost(text, write, rows_of):
    source = scan(write(text))
    assert (source.schema.features, source.schema.target) == (("1", "2"), "3")
    assert rows_of(source) == ROWS


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("0,1,2\n0.5,7,1\n1.5,8,0\n", True),
        ("land,2019,2020,2021\nNO,0.5,7,1\nSE,1.5,8,0\n", True),
        ("1,2,3\n4,5,6\n", False),
        ("colour,shape\nred,round\nred,flat\n", True),
        ("red,round\nred,flat\nblue,round\n", False),
        ("3+,a\n" + "1,b\n2,a\n1,a\n3+,b\n" * 5, False),
        ("?,Oslo,yes\n2,Oslo,no\n", False),
    ],
)
def test_a_header_is_told_from_a_row(text, named, schema_of):
    assert schema_of(text).named == named


@pytest.mark.parametrize(
    ("index", "kinds"),
    [
        ([*range(300)] * 3, ()),
        ([f"row {n}" for n in range(900)], ()),
        ([f"shop{n}" for n in range(300)] * 3, ("text",)),
        ([n // 9 for n in range(900)], ("number",)),
        ([n / 8 for n in range(900)], ("number",)),
        ([f"{year}-01-31" for year in range(1900, 2000)], ("date",)),
    ],
    ids=["joined counters", "names", "shops", "groups", "decimals", "dates"],
)
def test_an_unnamed_first_column_is_kept_unless_it_only_labels_the_rows(index, kinds, schema_of):
    schema = schema_of(",x,y\n" + "".join(f"{label},1.5,2\n" for label in index))
    assert schema.kinds == (*kinds, "number")


@pytest.mark.parametrize("tags", ["red|wool", "red;wool"])
def test_a_list_in_every_row_does_not_set_the_delimiter(tags, read):
    assert read("tags,y\n" + f"{tags},1\n" * 300)[0] == [tags, 1]


def test_options_overrule_the_guess(read):
    assert read("1,2,3\n4,5,6\n", header=True) == [[4, 5, 6]]
    assert read("a,b\nc,d\n", header=False) == [["a", "b"], ["c", "d"]]
    assert read("1:5:0\n2:6:1\n", delimiter=":") == [[1, 5, 0], [2, 6, 1]]


@pytest.mark.parametrize("units", ["kg,m/s,", "-,-,"])
def test_a_row_of_units_is_skipped_and_reported(units, write, rows_of):
    source = scan(write(f"mass,speed,y\n{units}\n1,2,3\n4,5,6\n"))
    assert rows_of(source) == [[1, 2, 3], [4, 5, 6]]
    assert "skipped 1 " in source.notes[0]


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("1,2\n3,4,5\n6,7,8\n", "line 1, column 3"),
        ("x,2,3\n3,4,5\n6,7,8\n", "line 1, column 1.*header="),
        ("tag,x,y\n#a,1,2\n#b,3\n#c,5,6\n", "line 3, column 3"),
        ("a,b\n0.5,4,5\n6.5,7,8\n", "line 1, column 3"),
    ],
)
def test_a_damaged_row_does_not_pass_for_a_title(text, place, read):
    with pytest.raises(DataError, match=place):
        read(text)


@pytest.mark.parametrize("text", ["", "\n\n", "a,b,c\n", "# nothing\n"])
def test_no_rows(text, read):
    with pytest.raises(DataError, match="no rows"):
        read(text)


@pytest.mark.parametrize("cell", ["1,", '"1",'])
def test_too_many_columns(cell, read):
    with pytest.raises(DataError, match="limit of 100,000"):
        read(cell * 150_000)
