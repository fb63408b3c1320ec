import numpy as np
import pytest

import loclin
from loclin.columns.amount import AmountColumn
from loclin.columns.arrow import as_column, strings
from loclin.columns.cells import Spelling
from loclin.columns.kinds import infer_column
from loclin.errors import DataError
from tests.export.agreement import run

rng = np.random.default_rng(0)
SIZES, WHOLES = rng.uniform(40, 140, 600).round(1), rng.integers(1, 31, 600)
CELLS = {
    "71.5 kg": (71.5, "kg"),
    "-3°C": (-3, "°C"),
    "$1,200.50": (1200.5, "$"),
    "($5)": (-5, "$"),
    "EUR -7": (-7, "EUR"),
    "1 200 sq ft": (1200, "sq ft"),
    " .5 m2": (0.5, "m2"),
    "$9/month": (9, "$/month"),
    "45%": (45, "%"),
    "7": (7, "kg"),
    "1/2": (np.nan, "1/2"),
    "5 Main St": (np.nan, "5 Main St"),
    "NA": (np.nan, "NA"),
    "": (np.nan, None),
}


def column_of(cells):
    return infer_column(strings(cells), Spelling())


def test_a_cell_gives_its_number_and_its_unit():
    column = AmountColumn(unit="kg")
    numbers, units = column.parse(as_column([*CELLS]), Spelling())
    np.testing.assert_equal([*zip(numbers, units.to_pylist(), strict=True)], [*CELLS.values()])
    alone = [tuple(column.parse_one(cell, Spelling())) for cell in (*CELLS, 1e-7, None)]
    np.testing.assert_equal(alone, [*CELLS.values(), (1e-7, "kg"), (np.nan, None)])


def test_the_graph_reads_amounts_as_the_model_does():
    cells = [*map("{} kg".format, SIZES), *[*CELLS] * 3]
    model = loclin.LinearRegressor().fit({"x": cells}, np.append(SIZES, np.arange(3 * len(CELLS))))
    assert model.model_.encoder.schema.kinds == ("amount",)
    later = {"x": [*CELLS, "80 KG", "80 tons", "heavy"]}
    found = run(model.to_onnx(), later)["prediction"]
    np.testing.assert_allclose(found, model.predict(later), rtol=1e-4)


def test_a_new_amount_is_read_as_a_number(tmp_path):
    lines = [f"{size} kg;{size}\n".replace(".", ",") for size in SIZES]
    (tmp_path / "t.csv").write_text("x;y\n" + "".join(lines))
    model = loclin.LinearRegressor().fit(loclin.scan(tmp_path / "t.csv"))
    assert model.predict({"x": ["100,25 kg", "100,25"]}) == pytest.approx(100.25, abs=0.2)
    assert model.predict_one({"x": 100.25}) == pytest.approx(100.25, abs=0.2)


def test_two_currencies_stay_apart():
    signs = rng.choice(["$", "¥"], 600)
    X, y = {"price": [*map("{}{}".format, signs, SIZES)]}, np.where(signs == "$", SIZES, 1)
    model = loclin.LocallyLinearRegressor(effort="fast").fit(X, y)
    assert model.predict({"price": ["$99.95", "¥99.95"]}) == pytest.approx([100, 1], abs=5)


def test_a_second_currency_that_the_column_did_not_show_is_refused(tmp_path):
    model = loclin.LinearRegressor().fit({"price": [*map("${}".format, SIZES)]}, SIZES)
    assert model.predict({"price": ["$50", "50"]}) == pytest.approx(50, abs=1)
    with pytest.raises(DataError, match=r"'¥50' is not in \$"):
        model.predict_one({"price": "¥50"})
    (tmp_path / "t.csv").write_text("x,y\n1,$5\n2,$6\n3,¥500\n", "utf-8")
    with pytest.raises(DataError, match=r"line 4.*is not in \$"):
        list(loclin.scan(tmp_path / "t.csv"))


@pytest.mark.parametrize(
    "cells",
    [
        [*map("{}{}".format, WHOLES, rng.choice([*"ABCDEF"], 600))],
        [*map("{}{}".format, WHOLES, rng.choice(["ab", "cd"], 600))],
        [*map("{} {} St".format, WHOLES, rng.choice(["Main", "Elm"], 600))],
        [*map("Room {}".format, WHOLES)],
        [*map("{}-{}".format, WHOLES, WHOLES + 9)],
        ["36 months", "60 months"] * 9,
    ],
    ids=lambda cells: cells[0],
)
def test_codes_and_addresses_are_no_amounts(cells):
    assert column_of(cells).kind in ("text", "words")


@pytest.mark.parametrize(
    "codes",
    [
        ["0389", "389", "57"],
        ["1.1", "1.10", "1.2"],
        ["1,1", "1,10", "1,2"],
        ["None", "", "1"],
        ["NA", None, "1"],
        ["-", "?"],
        ["1234567890123456789", "1234567890123456788", "5"],
        [f"{number}B" for number in range(30)],
    ],
    ids=lambda codes: codes[0],
)
def test_numbers_that_may_be_codes_are_read_both_ways(codes):
    y = np.arange(len(codes)) % 2 * 10
    model = loclin.LinearRegressor().fit({"x": codes * 50}, np.tile(y, 50))
    assert model.model_.encoder.schema.kinds == ("amount",)
    assert model.predict({"x": codes}) == pytest.approx(y, abs=1)


@pytest.mark.parametrize(
    "cells", [["007", "012"], ["2.50", "3.10"], ["1", "1.0"], ["5%", "0.05"], ["1", "NA"]]
)
def test_numbers_in_one_format_or_as_programs_write_them_stay_numbers(cells):
    assert column_of(cells * 9).kind == "number"
