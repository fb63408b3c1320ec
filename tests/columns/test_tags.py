import numpy as np
import pytest

import loclin
from loclin.columns.arrow import strings
from loclin.columns.cells import Spelling
from loclin.columns.kinds import infer_column
from tests.export.agreement import run

rng = np.random.default_rng(0)
TAGS = ["C", "C++", "C#", "Visual Basic", "sci-fi", "Go", "17", "Rust"]


@pytest.mark.parametrize("separator", ["|", "; ", ","])
def test_each_tag_has_its_own_effect(separator):
    rows = [rng.choice(len(TAGS), rng.integers(1, 4), replace=False) for _ in range(900)]
    cells = [separator.join(np.take(TAGS, row)) for row in rows]
    model = loclin.LinearRegressor().fit({"x": cells}, [row.sum() for row in rows])
    later = [separator.join(tags) for tags in (TAGS, ["c++", "RUST", "Rust", "Zig", "", "C#"])]
    expected = model.predict({"x": later})
    assert expected == pytest.approx([28, 10], rel=0.2)
    assert [model.predict_one([cell]) for cell in later] == pytest.approx(expected, rel=1e-5)
    later = {"x": [*later, "", "NA", separator, "Go"]}
    found = run(model.to_onnx(), later)["prediction"]
    np.testing.assert_allclose(found, model.predict(later), atol=1e-4)


def test_a_pair_whose_order_matters_keeps_its_own_effect():
    routes = [f"{start}|{end}" for start in "ABCDEF" for end in "ABCDEF" if start != end]
    y = [10 * (route[0] < route[-1]) for route in routes]
    model = loclin.LinearRegressor().fit({"x": routes * 30}, y * 30)
    assert model.predict({"x": routes}) == pytest.approx(y, abs=1.5)


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["A|B", "B|A", "A"] * 20, "text"),
        ([f"id{n}|x{n}" for n in range(99)], "text"),
        ([f"Town{n}, State{n % 9}" for n in range(99)], "text"),
        ([f"It was good, and we came back {n} more times" for n in range(99)], "words"),
    ],
)
def test_a_separator_alone_makes_no_tags(cells, kind):
    assert infer_column(strings(cells), Spelling()).kind == kind
