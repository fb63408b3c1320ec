import csv
from pathlib import Path

import numpy as np
import pytest

import loclin as library


def test_the_text_shows_reasons_that_add_up_anchors_and_importance(loclin, shop):
    loclin("train shop.csv -o shop.loclin --ignore id --effort fast")
    Path("new.csv").write_text("city,age\nOslo,25\nLima,25\nLima,500\n")
    first, _, third, overall = loclin("explain shop.loclin new.csv").out.split("\n\n")
    title, header, *lines = first.splitlines()
    assert title.startswith("Row 1: predicted yes; probability of yes: ")
    assert header.split()[0] == "column"
    *terms, score = (float(line.split()[-1]) for line in lines if not line.startswith("anchor"))
    assert sum(terms) == pytest.approx(score, abs=0.03)
    assert "city = Oslo" in next(line for line in lines if line.startswith("anchor"))
    assert "FAR: beyond the training rows' range in age." in third
    assert overall.endswith("Rows far from the training rows: 1 (row 3)\n")
    assert "[local baseline]" in loclin("explain shop.loclin new.csv --local").out


def test_the_json_and_the_file_agree_with_python(loclin, trained):
    why = library.load("shop.loclin").explain(library.scan("shop.csv"), label="no")
    line = "explain shop.loclin shop.csv --label no --row 400 --row 7 --json -o all.csv --keep id"
    result = loclin(line).json
    assert (result["rows"], result["far_rows"]) == (400, 0)
    assert result["importance"] == pytest.approx(why.importance)
    assert [(each["row"], each["score"]) for each in result["explanations"]] == [
        (7, why.scores[6]),
        (400, why.scores[399]),
    ]
    header, *rows = csv.reader(Path("all.csv").read_text().splitlines())
    assert header[:6] == ["id", "prediction", "label", "far", "score", "baseline"]
    assert header[6:] == ["contribution_age", "contribution_city", "probability"]
    assert [float(row.pop()) for row in rows] == why.probabilities.tolist()
    assert np.array([row[6:] for row in rows], float) == pytest.approx(why.contributions)


def test_effects_are_written_as_python_gives_them(loclin, trained):
    Path("new.csv").write_text("\n".join(trained).replace("Lima", "=1+1"))
    tables = library.load("shop.loclin").effects(library.scan("new.csv"))
    assert loclin("explain shop.loclin new.csv --effects e.csv --json").json["effects"] == tables
    header, *rows = csv.reader(Path("e.csv").read_text().splitlines())
    assert header == ["column", "value", "prediction", "rows"]
    assert [float(row[2]) for row in rows if row[0] == "age"] == tables["age"]["prediction"]
    assert {row[1] for row in rows if row[0] == "city"} == {"Oslo", "'=1+1"}


def test_importance_from_a_sample_is_that_of_all_rows_even_if_they_are_sorted(loclin):
    a = np.sort(np.random.default_rng(0).exponential(size=30_000))
    b = np.tile([0, 1, 5], 10_000)
    np.savetxt("rows.csv", np.c_[a, b, a + b], "%.4f", ",")
    loclin("train rows.csv -o model --model linear")
    exact = library.load("model").explain(library.scan("rows.csv")).importance
    sampled = loclin("explain model rows.csv --json").json["importance"]
    assert sampled == pytest.approx(exact, rel=0.04)


def test_sparse_columns_are_named_by_their_indices(loclin):
    Path("rows.svm").write_text("1 1:1 2000000000:2\n0 1:1 7:1\n0 1:2\n" * 20)
    loclin("train rows.svm -o model --model linear")
    reason = loclin("explain model rows.svm --json").json["explanations"][0]["reasons"][0]
    assert (reason["column"], reason["value"], reason["typical"]) == ("2000000000", 2, 0)
    assert "sparse" in loclin("explain model rows.svm -o all.csv", status=1).err


def test_users_text_cannot_drive_the_terminal_or_a_spreadsheet(loclin):
    lines = [f'"\x1b[2J\n{n % 2}",{n},=1+{n % 2}' for n in range(40)]
    Path("rows.csv").write_text("\n".join(["[red]\x1b]0;x\x07,n,y", *lines]) + "\n")
    loclin("train rows.csv -o model --model svc --anchors 4 --neighbors 2")
    out = loclin("explain model rows.csv -o all.csv").out
    assert not {"\x1b", "\x07"} & set(out)
    assert r"[red]\x1b]0;x\x07" in out
    assert r"\x1b[2J\n" in out
    assert Path("all.csv").read_text().splitlines()[1].startswith("'=1+0,'=1+1,")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--row 401 -o all.csv", "no row 401"),
        ("--label maybe", "no class 'maybe'"),
        ("--keep id", "give both"),
        ("-o shop.csv", "is an input"),
        ("--effects shop.csv", "is an input"),
        ("-o all.csv --effects all.csv", "the same file"),
    ],
)
def test_mistakes_are_named_and_write_nothing(options, message, loclin, trained):
    assert message in loclin(f"explain shop.loclin shop.csv {options}", status=1).err
    assert not Path("all.csv").exists()
