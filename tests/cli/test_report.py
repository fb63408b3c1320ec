import base64
import os
import re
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


def assert_headed_and_labelled(path):
    html, svg = Path(path).read_text("utf-8"), "{http://www.w3.org/2000/svg}"
    assert html.count("<table") == html.count("<thead") > 2
    for image in Page(path).images:
        for axis in ("matplotlib.axis_1", "matplotlib.axis_2"):
            assert image.find(f".//*[@id='{axis}']/{svg}g/{svg}text").text


def test_a_rare_class_leads_the_summary_at_the_given_threshold(loclin):
    rng = np.random.default_rng(0)
    x = rng.normal(size=8000)
    is_fraud = rng.random(len(x)) < np.exp(1.5 * x - 6)
    lines = (f"{a:.3f},{'fraud' if b else 'ok'}\n" for a, b in zip(x, is_fraud, strict=True))
    Path("rows.csv").write_text("amount,state\n" + "".join(lines))
    loclin("train rows.csv -o model --model linear")
    result = loclin("evaluate model rows.csv --threshold 0.03 --report r.html --json").json
    page, flagged = Page("r.html"), sum(line[0] for line in result["confusion"])
    top = is_fraud[np.argsort(x)[-80:]].sum() / is_fraud.sum()
    for expected in (
        "the chance that “state” is “fraud”",
        f"The 1% of rows that it rates highest hold {top:.0%} of them",
        f"At a threshold of 3% it flags {flagged} rows",
        "so accuracy says little here",
        f"Only {is_fraud.sum()} rows are “fraud”",
    ):
        assert expected in page.text
    texts = [{each.text for each in image.iter()} for image in page.images]
    (calibration,) = (each for each in texts if "actual share of “fraud”" in each)
    assert {"0.1%", "1%"} <= calibration  # on logarithmic axes


@pytest.mark.parametrize("rows", ["1,Oslo,no", "1,,yes\n2,,yes", "5,Oslo,no\n5,Oslo,yes"])
def test_a_few_odd_rows_still_give_a_page(rows, loclin, trained):
    Path("few.csv").write_text(f"age,city,bought\n{rows}\n")
    loclin("evaluate shop.loclin few.csv --report r.html")
    assert "all figures are rough" in Page("r.html").text


def test_a_classifiers_page_has_the_figures_that_are_printed(loclin, shop):
    line = (
        "train shop.csv -o model --effort fast --ignore id --test shop.csv --report r.html --json"
    )
    result, page = loclin(line).json, Page("r.html")
    assert f"accuracy {result['accuracy']:.2%} {result['baseline']['accuracy']:.2%}" in page.text
    (right, wrong), _ = result["test"]["confusion"]
    assert f"no {right or '·'} {wrong or '·'} " in page.text
    for expected in (result["verdict"], "Ignored: 'id'", "effort fast", "Column importance"):
        assert expected in page.text
    assert f"n_anchors {result['anchors']} chosen in training" in page.text
    assert " auto " not in page.text
    assert page.texts.index("Summary") < page.texts.index("Scores")
    assert_headed_and_labelled("r.html")
    assert len(page.images) == 6
    assert "flatter" not in page.text


def test_a_regressors_page_has_residuals_and_owns_up_to_training_rows(loclin):
    X = np.random.default_rng(0).normal(size=(300, 2))
    np.savetxt("rows.csv", np.c_[X, X @ [1, 4]], "%.3f", ",")
    assert loclin("train rows.csv -o model --model linear --report r.html").out == ""
    page = Page("r.html")
    assert len(page.images) == 7
    assert_headed_and_labelled("r.html")
    assert "flatter" in page.text
    assert page.text.index("column 2 ") < page.text.index("column 1 ")


def test_counts_and_quantiles_are_told_in_their_own_terms(loclin):
    rng = np.random.default_rng(0)
    x, years = rng.normal(size=2000), rng.uniform(0.1, 0.5, 2000)
    claims = rng.poisson(years * np.exp(2 + x / 2))
    header = {"header": "x,years,claims", "comments": ""}
    np.savetxt("rows.csv", np.c_[x, years, claims], "%.3f", ",", **header)
    train = "train rows.csv -o model --model linear --report r.html --test rows.csv"
    assert "unit of exposure" in loclin(f"{train} --loss poisson --exposure years").err
    assert f"add up to {claims.sum():,}, which is 0.0%" in Page("r.html").text
    loclin(f"{train} --loss quantile --quantile 0.9")
    predictions = np.array(loclin("predict model rows.csv").rows[1:], float)[:, 0]
    text = Page("r.html").text
    assert "stays below in 90% of cases" in text
    assert f"It does so in {np.mean(claims <= predictions):.1%} of these rows" in text
    assert_headed_and_labelled("r.html")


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
    drawn = [each for image in page.images for each in image.iter()]
    assert not any(each.tag.endswith(("script", "iframe")) for each in drawn)
    assert names[0] in {each.text for each in drawn}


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


def test_a_leak_is_told_and_stays_in_the_summary_of_a_loaded_model(loclin):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 600))
    left = a + rng.logistic(size=600) > 1
    rows = np.c_[a, b, left * rng.uniform(5, 50, 600), left]
    np.savetxt("rows.csv", rows, "%.3g", ",", header="a,b,<i>refund,left", comments="")
    warning = "Column '<i>refund' alone gives the target"
    assert warning in loclin("train rows.csv -o model --model linear").err
    loclin("evaluate model rows.csv --report r.html")
    assert warning in Page("r.html").text.partition("Scores")[0]


def test_totals_are_weighted_and_the_training_rows_rare_cells_stay_out(loclin):
    rng = np.random.default_rng(0)
    x, w = rng.uniform(1, 2, 300), rng.uniform(0.1, 0.2, 300)
    mails = [f"{'info' if row % 2 else row}@example.com" for row in range(300)]
    lines = (f"{a},{mail},{b},{3 * a}\n" for a, mail, b in zip(x, mails, w, strict=True))
    Path("rows.csv").write_text("x,mail,w,y\n" + "".join(lines))
    told = loclin("train rows.csv -o model --model linear --weight w --report r.html").err
    assert f"add up to {3 * x @ w:.0f}," in Page("r.html").text
    assert not re.search(r"Unseen|\d@example", Page("r.html").text + told)
