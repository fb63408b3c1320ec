"""One row shows too little of a column, so the warm-up's later rows have a say in its kind."""

import datetime

import numpy as np
import pandas as pd
import pytest

import loclin

DAYS = [datetime.datetime(2024, 1, 1), datetime.datetime(2024, 3, 1, 12)]


def streamed(cells, targets, model=None):
    model = model or loclin.LinearRegressor()
    for cell, target in zip(cells, targets, strict=True):
        row = {"before": "same", "x": cell, "after": 1.5}
        model.predict_one(row)
        model.learn_one(row, target)
    return model


def predictions(model, cells):
    return [model.predict_one({"before": "same", "x": cell, "after": 1.5}) for cell in cells]


@pytest.mark.parametrize("blank", [None, "", np.nan, pd.NaT, np.datetime64("NaT", "s")], ids=repr)
@pytest.mark.parametrize(
    ("pair", "kind"),
    [([0.5, 7], "number"), (["Oslo", "Lima"], "text"), (DAYS, "date")],
    ids=["number", "text", "date"],
)
def test_a_blank_settles_nothing(blank, pair, kind):
    model = streamed([blank] * 5 + pair * 60, [5] * 5 + [0, 10] * 60)
    assert model.model_.encoder.schema.kinds == ("text", kind, "number")
    assert predictions(model, pair) == pytest.approx([0, 10], abs=2.5)


@pytest.mark.parametrize("n_blank", [1, 40, 1100])
@pytest.mark.parametrize(
    ("pair", "kind"), [([0.5, 7], "number"), (["Oslo", "Lima"], "text"), (DAYS, "date")]
)
def test_a_blank_batch_settles_nothing(pair, kind, n_blank):
    model = loclin.LinearRegressor()
    for cells, y in [
        ([np.nan] * n_blank, [5] * n_blank),
        ([None], [5]),
        (pair * 900, [0, 10] * 900),
    ]:
        model.partial_fit(pd.DataFrame({"before": "same", "x": cells, "after": 1.5}), y)
    assert model.model_.encoder.schema.kinds[1] == (kind if n_blank < 1024 else "amount")
    assert predictions(model, pair) == pytest.approx([0, 10], abs=2.5)


def test_a_column_with_one_number_or_in_an_array_is_numeric_from_the_first_batch():
    for X in ({"x": [None] * 39 + [1], "z": range(40)}, np.c_[[np.nan] * 40, range(40)]):
        model = loclin.LinearRegressor().partial_fit(X, range(40))
        assert model.model_.encoder.schema.kinds == ("number", "number")


def test_an_open_column_survives_a_save(tmp_path):
    cells, targets = [None] * 3 + ["25/03/2024", "01/04/2024"] * 40, [5] * 3 + [0, 10] * 40
    streamed(cells[:3], targets[:3]).save(tmp_path / "m")
    resumed = streamed(cells[3:], targets[3:], loclin.load(tmp_path / "m"))
    assert resumed.model_.encoder.schema.date_order == "dmy"
    assert predictions(resumed, cells[3:5]) == predictions(streamed(cells, targets), cells[3:5])


def test_a_column_that_is_blank_throughout_the_warm_up_takes_numbers_and_text():
    cells = [None] * 1024 + [1, 3, "Oslo"] * 400
    model = streamed(cells, [4, 6] * 512 + [0, 10, 20] * 400)
    low, middle, high, city = predictions(model, [1, 2, 3, "Oslo"])
    assert low < middle < high < city


def test_the_first_rows_currency_is_not_the_only_one():
    model = streamed(["$5"] * 10 + ["$5", "¥5"] * 60, [10] * 10 + [10, 0] * 60)
    assert predictions(model, ["$5", "¥5"]) == pytest.approx([10, 0], abs=2.5)


def test_a_column_that_began_with_text_never_refuses_text():
    model = streamed(["V57", *map(str, range(99)), "E878"], range(101))
    assert model.model_.encoder.schema.kinds[1] == "text"
