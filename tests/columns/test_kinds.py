from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import loclin
from loclin.columns.arrow import to_floats
from loclin.columns.base import Column
from loclin.columns.category import CATEGORY
from loclin.columns.cells import Spelling, full_matches
from loclin.columns.kinds import KINDS
from loclin.columns.number import are_numbers
from loclin.errors import DataError, ExportError
from tests.export.agreement import run


@dataclass(frozen=True)
class Size(Column):
    """Such as "3x4 oak": two numbers and a category in one cell."""

    kind: str = "size"
    heading, example, n_numbers, texts = "Sizes", "1x1 oak", 2, (CATEGORY,)
    pattern = r"(?P<width>\d)x(?P<height>\d) (?P<wood>\w+)"

    @classmethod
    def infer_from_strings(cls, distinct, counts):
        return cls() if full_matches(distinct, cls.pattern).all() else None

    def parse(self, cells, spelling):
        width, height, wood = pc.extract_regex(cells, self.pattern).flatten()
        return [to_floats(width), to_floats(height), wood]


@dataclass(frozen=True)
class Point(Column):
    """A list of numbers, whose length is a parameter of the column."""

    kind: str = "point"
    width: int = 0
    input_type = np.float64
    n_numbers = input_width = property(lambda self: self.width)

    @classmethod
    def infer_from_type(cls, cells):
        return cls(width=len(cells[0])) if pa.types.is_list(cells.type) else None

    def parse(self, cells, spelling):
        return [*to_floats(cells.flatten()).reshape(-1, self.width).T]

    def parse_one(self, value, spelling):
        return [*value]

    def number_name(self, name, number):
        return f"{name}[{number}]"


@pytest.fixture
def with_new_kinds():
    """The new kinds come first, since any strings fit the last."""
    usual = dict(KINDS)
    KINDS.clear()
    KINDS.update({"size": Size, "point": Point} | usual)
    yield
    del KINDS["size"], KINDS["point"]


def test_a_new_kind_may_have_a_width_of_its_own(with_new_kinds):
    rng = np.random.default_rng(0)
    a, b, age = rng.normal(size=(200, 3)), rng.normal(size=(200, 2)), rng.normal(size=200)
    X, y = {"a": a.tolist(), "age": age, "b": b.tolist()}, a @ [1, 2, 3] + age - b[:, 1]
    model = loclin.LinearRegressor().fit(X, y)
    names = list(map(model.model_.encoder.feature_name, range(6)))
    assert names == ["a[0]", "a[1]", "a[2]", "age", "b[0]", "b[1]"]
    np.testing.assert_allclose(model.predict(X), y, atol=0.1)
    row = {name: cells[0] for name, cells in X.items()}
    assert model.predict_one(row) == pytest.approx(y[0], abs=0.1)
    assert {reason.column for reason in model.explain([row])[0].reasons} == {*X}
    np.testing.assert_allclose(run(model.to_onnx(), X)["prediction"], model.predict(X), atol=1e-4)


def test_a_new_kind_may_give_several_features(with_new_kinds):
    width, height, is_oak, age = np.random.default_rng(0).integers([9, 9, 2, 9], size=(500, 4)).T
    woods = np.where(is_oak, "oak", "fir")
    X = {"size": list(map("{}x{} {}".format, width, height, woods)), "age": age}
    model = loclin.LinearRegressor().fit(X, 2 * width - height + 5 * is_oak + age)
    assert model.model_.encoder.schema.kinds == ("size", "number")
    assert "Sizes: 'size'" in model.model_.notes
    row = {"size": "4x1 oak", "age": 3}
    assert model.predict([row])[0] == pytest.approx(15, abs=0.2)
    assert model.predict_one(row) == pytest.approx(15, abs=0.2)
    reasons = {reason.column: reason for reason in model.explain([row])[0].reasons}
    assert reasons.keys() == {"size", "age"}
    assert reasons["age"].value == 3
    with pytest.raises(ExportError, match="Sizes cannot be exported"):
        model.to_onnx()


def test_codes_that_mostly_look_like_numbers_are_categories(trained_on, values):
    numbers = [*map(str, range(400, 460)), "250.83"] * 5
    assert trained_on(*numbers, "V57", "V57", "E878").kinds == ("text",)
    for strays in (["V57"], ["oops"] * 3, ["12K", "3M", "4B"]):
        with pytest.raises(DataError, match=f"line 307.*{strays[0]}"):
            values(*numbers, *strays)
    with pytest.raises(DataError, match="line 202"):
        values(*np.linspace(0, 1, 200), "E1", "E1", "E1")


def test_a_few_strings_are_read_as_they_would_be_among_many():
    parts = ["", " ", "\t", "\u00a0", "-", "\u2212", "+", "(", ")", "$", "%", "0", "7", ".0", "e"]
    parts += ["TRUE", "inf", "\u221e", "NA", "gap", "x", "e\u0301"]
    cells = ["".join(each) for each in np.random.default_rng(0).choice(parts, (1500, 3))]
    cells += [first + second for first in parts for second in parts]
    spelling = Spelling(missing=("gap",))
    assert are_numbers(pa.array(cells)).tolist() == [
        are_numbers(pa.array([cell]))[0] for cell in cells
    ]
    assert CATEGORY.parse(pa.array(cells), spelling)[0].to_pylist() == [
        CATEGORY.parse_one(cell, spelling)[0] for cell in cells
    ]
