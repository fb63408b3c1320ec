import pytest

from loclin.errors import DataError
from loclin.io.scan import scan

NAMED = "Unit Price,city,label\n1,Oslo,a\n2,Rome,b\n"
TARGET_FIRST = "a,1,20\nb,2,30\n"


@pytest.mark.parametrize(
    "text",
    [
        "city,Unit Price\nOslo,5\n",
        "CITY,extra,unit_price ,label\nOslo,oops,5,a\n",
        "5,Oslo\n",
        "5,Oslo,a\n",
        "5,Oslo,\n",
    ],
)
def test_a_model_finds_its_columns(text, read, schema_of):
    assert read(text, model=schema_of(NAMED)) == [[5, "Oslo"]]


@pytest.mark.parametrize("text", ["a,5,60\n", "5,60\n", "y,p,q\na,5,60\n", ",p,q\n0,5,60\n"])
def test_positions_with_or_without_a_first_target(text, read, schema_of):
    assert read(text, model=schema_of(TARGET_FIRST, target=1)) == [[5, 60]]


def test_a_blank_last_column_that_could_shift_the_others(read, schema_of):
    model = schema_of(TARGET_FIRST, target=1)
    with pytest.raises(DataError, match="ignore=3"):
        read("5,60,\n", model=model)
    assert read("5,60,\n", model=model, ignore=3) == [[5, 60]]
    assert read("5,60,\n", model=model, target=1) == [[60, None]]


def test_an_ignored_column_may_be_there_or_not(read, schema_of):
    model = schema_of("7,1,20,a\n8,2,30,b\n", ignore=1)
    for text in ("9,5,60,a\n", "9,5,60\n", "5,60\n"):
        assert read(text, model=model) == [[5, 60]]
    assert read("5,60,a\n", model=model, need_target=True) == [[5, 60, "a"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Unit Price,town,label\n1,Oslo,a\n", "lacks the column 'city'"),
        ("Unit Price,city\n1,Oslo\n", "no target column 'label'"),
        ("1,Oslo,a,3\n", "has 4 columns"),
    ],
)
def test_what_is_absent_is_named(text, message, read, schema_of):
    with pytest.raises(DataError, match=message):
        read(text, model=schema_of(NAMED), need_target=True)


def test_options_name_columns(schema_of):
    schema = schema_of("id,y,zip,x\n1,2,3,4\n", target="Y", ignore=1, categorical="zip")
    assert (schema.features, schema.kinds, schema.target) == (("zip", "x"), ("text", "number"), "y")
    with pytest.raises(DataError, match=r"'z'.*'id', 'y'"):
        schema_of("id,y\n1,2\n", target="z")


def test_repeated_names_stay_apart(schema_of):
    assert schema_of("a,a,A,y\n1,2,3,4\n").features == ("a", "a.1", "A")


def test_a_row_of_words_alone_is_a_row(read, schema_of):
    model = schema_of("red,round,a\nred,flat,b\nblue,flat,a\n")
    assert read("blue,round\n", model=model) == [["blue", "round"]]


def test_a_lone_column_with_a_decimal_comma(read, schema_of):
    assert read("x\n1,5\n2,5\n", model=schema_of("x;y\n0,5;1\n")) == [[1.5], [2.5]]


def test_kept_cells_are_as_typed(write, schema_of):
    source = scan(write("id,Unit Price,city\n007,1.50,Oslo\n"))
    (block,) = source.conform(schema_of(NAMED), need_target=False, keep=["id", 2]).blocks()
    assert block.kept.to_pylist() == [{"id": "007", "Unit Price": "1.50"}]
    assert block.numbers.tolist() == [[1.5]]
