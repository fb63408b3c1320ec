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


@pytest.fixture
def with_a_new_kind():
    """The new kind comes first, since any strings fit the last."""
    usual = dict(KINDS)
    KINDS.clear()
    KINDS.update({"size": Size} | usual)
    yield
    del KINDS["size"]


def test_a_new_kind_may_give_several_features(with_a_new_kind):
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
