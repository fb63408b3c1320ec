import base64
import os
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(Path(path).read_text("utf-8"))
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts += [" ".join(data.split())] if data.strip() else []

    @property
    def images(self):
        sources = [value for name, value in self.attributes if name in ("src", "href")]
        encoded = (source.removeprefix("data:image/svg+xml;base64,") for source in sources)
        return [ElementTree.fromstring(base64.b64decode(each, validate=True)) for each in encoded]


def test_a_classifiers_page_has_the_figures_that_are_printed(loclin, shop):
    line = (
        "train shop.csv -o model --effort fast --ignore id --test shop.csv --report r.html --json"
    )
    result, page = loclin(line).json, Page("r.html")
    assert f"accuracy {result['accuracy']:.2%}" in page.text
    (right, wrong), _ = result["test"]["confusion"]
    assert f"no {right or '·'} {wrong or '·'} " in page.text
    for expected in (result["verdict"], "Ignored: 'id'", "effort fast", "Column importance"):
        assert expected in page.text
    assert f"n_anchors {result['anchors']} (chosen)" in page.text
    assert len(page.images) == 2
    assert "flatter" not in page.text


def test_a_regressors_page_has_residuals_and_owns_up_to_training_rows(loclin):
    X = np.random.default_rng(0).normal(size=(300, 2))
    np.savetxt("rows.csv", np.c_[X, X @ [1, 4]], "%.3f", ",")
    assert loclin("train rows.csv -o model --model linear --report r.html").out == ""
    page = Page("r.html")
    assert len(page.images) == 4
    assert "flatter" in page.text
    assert page.text.index("column 2 ") < page.text.index("column 1 ")


def test_with_many_classes_the_commonest_mistakes_are_listed(loclin):
    Path("rows.csv").write_text("x,y\n" + "".join(f"{n % 2},c{n % 40}\n" for n in range(400)))
    loclin("train rows.csv -o model --model linear")
    loclin("evaluate model rows.csv --report r.html")
    assert "The commonest mistakes among 40 classes" in Page("r.html").text


def test_users_text_stays_text(loclin):
    names = [
        "<script>alert(1)</script>",
        "' onmouseover='x\"><iframe>",
        "$\\frac{$ {{ 7*7 }}\u202e",
    ]
    quoted = ['"' + name.replace('"', '""') + '"' for name in names]
    lines = [",".join(quoted), *(f"{n},{quoted[n % 3]},{quoted[n % 3]}" for n in range(60))]
    Path("<u>.csv").write_text("\n".join(lines) + "\n", "utf-8")
    Path("test.csv").write_text("\n".join([*lines, "1,a,<svg onload=x>"]) + "\n", "utf-8")
    loclin("train <u>.csv -o <s> --model linear --header --test test.csv --report r.html")
    page = Page("r.html")
    assert not page.tags & {"script", "iframe", "svg", "u", "s"}
    assert not any(name.startswith("on") for name, _ in page.attributes)
    assert {*names[:2], "$\\frac{$ {{ 7*7 }}\\u202e", "<s>", "<svg onload=x>"} <= set(page.texts)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("shop.csv -o model --report shop.csv", "must name an .html file"),
        ("shop.csv -o m.html --report m.html", "is the model"),
        ("shop.csv -o model --report absent/r.html", "no folder"),
        ("pipe -o model --report r.html", "needs --test"),
    ],
)
def test_a_report_that_cannot_be_made_is_refused_before_training(line, message, loclin, shop):
    os.mkfifo("pipe")
    assert message in loclin(f"train {line}", status=1).err
    assert sorted(os.listdir()) == ["pipe", "shop.csv"]
