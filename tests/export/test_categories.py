"""The graph finds a category under any spelling, also one that the model knows only as a hash."""

import unicodedata
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import loclin
from loclin.columns.category import CategoryColumn, to_categories
from loclin.columns.keys import category_keys

NAMES = [
    *("Oslo", "New York", "A", "a", "7", "-7", "0", "-0", "120", "1.5", "true", "x" * 150),
    *("M\u00fcnchen", "Stra\u00dfe", "\u00c9", "\u00e9", "\u041c\u043e\u0441\u043a\u0432\u0430"),
    *("\u6771\u4eac", "\uc11c\uc6b8", "ok \U0001f600", "a.b", "+x", ""),
]
OTHERS = [
    *(
        "007",
        "+7",
        "-007.00",
        "7.",
        "7.01",
        "000",
        "+0.0",
        "-00",
        "False",
        "0120",
        "12",
        "1",
        "0.0",
        "1.50",
    ),
    *(
        "NA",
        " n/a ",
        "na",
        "?",
        "\\N",
        "#DIV/0!",
        " ",
        "\t",
        "-99",
        "-099.0",
        "no  data",
        "NO DATA",
    ),
    *(
        "New\u00a0York",
        "New  \u2009York",
        "New\tYork",
        "NewYork",
        "Osl",
        "Oslo2",
        "Oslo\0",
        "x" * 100,
    ),
    *("STRASSE", "Oslo\U00020000", "\U00020000", "\U0010ffff", "\u0100slo", "\u212a", "y" * 1200),
]


def respellings(names):
    ways = str, str.upper, str.lower, " {}\n".format, "\u3000{}".format
    return [way(name) for name in names for way in ways]


def fitted(names, n_rows, tmp_path):
    """Each category has its own prediction. With fewer than three rows it has no name."""
    lines = [f'"{name}",{y * 10}\n' for y, name in enumerate(names)] * n_rows
    (path := tmp_path / "rows.csv").write_text("city,y\n" + "".join(lines), "utf-8")
    source = loclin.scan(path, categorical=["city"], missing=["-99", "no data"])
    return loclin.LinearRegressor().fit(source)


@pytest.mark.parametrize("n_rows", [2, 3])
def test_spellings(assert_agrees, tmp_path, n_rows):
    names = [name for name in NAMES if n_rows == 2 or len(name) < 100]
    model = fitted(names, n_rows, tmp_path)
    assert len(np.unique(model.predict({"city": names}).round(1))) == len(names)
    cells = respellings(names) + OTHERS
    if n_rows == 3:
        decomposed = [unicodedata.normalize("NFD", name) for name in names]
        cells += decomposed + respellings(name for name in decomposed if len(name) > 2)
    assert_agrees(model, {"city": cells})
    assert (b"Oslo" in model.to_onnx().SerializeToString()) == (n_rows == 3)


@pytest.mark.parametrize(("name", "read_as"), [("Lima", ""), ("None", "None")])
def test_pythons_none_is_a_gap_unless_it_names_a_category(run, tmp_path, name, read_as):
    model = fitted(["Oslo", name, ""], 3, tmp_path)
    found = run(model.to_onnx(), {"city": [None, "new"]})["prediction"]
    np.testing.assert_allclose(found, model.predict({"city": [read_as, "new"]}), atol=1e-4)


@pytest.mark.parametrize("n_rows", [2, 3])
def test_spellings_that_recur(assert_agrees, tmp_path, n_rows):
    names = ["mW", "MW", "007", "7", "7.0", "NA", "?", "", "True", "1", "\u00c4b", "\u00e4b"]
    model = fitted(names, n_rows, tmp_path)
    assert len(np.unique(model.predict({"city": names}).round(1))) == len(names)
    assert_agrees(model, {"city": respellings(names) + OTHERS})


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_column_may_tell_letter_cases_apart(assert_agrees, tmp_path, form):
    model = fitted(NAMES[:-1], 2, tmp_path)
    encoder = model.model_.encoder
    names = to_categories(pa.array(NAMES[:-1]), encoder.schema.spelling)
    names = pa.array([unicodedata.normalize(form, name) for name in names.to_pylist()])
    keys = category_keys(names, 0, ignore_case=False)
    column = CategoryColumn(keeps_spelling=False, folds_case=False, known_hashes=keys % 2**44)
    encoder = replace(encoder, keys=keys, schema=replace(encoder.schema, columns=(column,)))
    model._adopt(replace(model.model_, encoder=encoder))
    assert_agrees(model, {"city": respellings(NAMES) + OTHERS})


def test_random_strings_in_several_columns(assert_agrees):
    rng = np.random.default_rng(0)
    letters = [*"0019+-. aAzZ", "\u00a0", "\u00c4", "\u00e4", "\u03a3", "\u4e2d"]

    def column():
        return ["".join(rng.choice(letters, rng.integers(5))) for _ in range(800)]

    X = {"p": column() * 3, "q": column() * 3}
    model = loclin.LinearRegressor().fit(X, np.tile(rng.normal(size=800), 3))
    assert model.model_.encoder.schema.kinds == ("text", "text")
    assert_agrees(model, {"p": column(), "q": column()})
