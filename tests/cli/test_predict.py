import gzip
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import loclin as library


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def test_rows_come_in_order_with_kept_cells_and_probabilities(loclin, trained):
    write("many.csv", trained + trained[1:] * 99)
    header, *rows = loclin("predict shop.loclin many.csv --keep id --keep age --proba").rows
    model, source = library.load("shop.loclin"), library.scan("many.csv")
    assert header == ["id", "age", "prediction", "proba_no", "proba_yes"]
    assert [row[:2] for row in rows] == [line.split(",")[:2] for line in trained[1:]] * 100
    assert [row[2] for row in rows] == model.predict(source).tolist()
    probabilities = np.array([row[3:] for row in rows], float)
    np.testing.assert_allclose(probabilities, model.predict_proba(source), rtol=1e-6)


def test_columns_are_matched_by_name(loclin, trained):
    cells = [line.split(",") for line in trained[1:]]
    write("other.csv", ["CITY;extra;Age"] + [f"{c[2]};1;{c[1].replace('.', ',')}" for c in cells])
    expected = loclin("predict shop.loclin shop.csv --proba").out
    assert loclin("predict shop.loclin other.csv --proba").out == expected
    write("less.csv", ["age,extra", "30,1"])
    assert "'city'" in loclin("predict shop.loclin less.csv", status=1).err


def test_unseen_categories_and_gaps_are_scored_and_counted(loclin, trained):
    write("new.csv", ["age,city", "30,Pune", "?,Oslo"])
    run = loclin("predict shop.loclin new.csv --proba")
    assert np.isfinite(np.array(run.rows)[1:, 1:].astype(float)).all()
    assert "Unseen categories: 'city' (rows: 1, such as 'Pune')." in run.err
    assert "Missing cells: 1." in run.err


@pytest.mark.parametrize("base", [0, 1])
def test_libsvm_indices_mean_what_they_did_in_training(loclin, base):
    a, b, c, unseen = range(base, base + 4)
    write("train.libsvm", [f"+1 {a}:1 {c}:1", f"-1 {b}:1", f"1.0 {c}:2", f"-1 {a}:1 {b}:3"] * 5)
    write("new.libsvm", [f"1 {c}:1", f"1 {c}:1 {unseen}:9", f"-1 {b}:1 5000000000:1"])
    loclin("train train.libsvm -o model --model linear")
    run = loclin("predict model new.libsvm --proba")
    expected = library.load("model").predict_proba([[0, 0, 1], [0, 0, 1], [0, 1, 0]])
    assert [row[0] for row in run.rows] == ["prediction", "1", "1", "-1"]
    np.testing.assert_allclose(np.array(run.rows)[1:, 1:].astype(float), expected, rtol=1e-5)
    assert "Unseen indices: 2." in run.err


def test_formulas_are_guarded_and_plain_text_is_not(loclin):
    plain = ["-1", "+", "<=50K", "-1.5e3", "-2,5", "a=b", 'say "hi"', "two\nlines", "a;=1", "007"]
    formulas = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =1", '=A("b",1)']
    quoted = ['"' + cell.replace('"', '""') + '"' for cell in plain + formulas]
    write("odd.csv", ["=note,x,y", *(f"{cell},1,=evil()" for cell in quoted), *["a,0,ok"] * 16])
    loclin("train odd.csv -o model --model linear --ignore =note")
    header, *rows = loclin("predict model odd.csv --keep =note").rows
    assert header == ["'=note", "prediction"]
    assert rows[:16] == [[c, "'=evil()"] for c in plain + [f"'{cell}" for cell in formulas]]
    loclin("predict model odd.csv --keep =note -o out.parquet")
    assert pq.read_table("out.parquet").to_pylist()[10] == {
        "=note": "=1+1",
        "prediction": "=evil()",
    }


def test_the_name_chooses_the_format(loclin, trained):
    text = loclin("predict shop.loclin shop.csv --keep id").out
    for name in ("out.csv", "out.tsv.gz", "out.parquet"):
        assert loclin(f"predict shop.loclin shop.csv --keep id -o {name}").out == ""
    assert Path("out.csv").read_text() == text
    assert gzip.decompress(Path("out.tsv.gz").read_bytes()).decode() == text.replace(",", "\t")
    rows = [",".join(row.values()) for row in pq.read_table("out.parquet").to_pylist()]
    assert rows == text.splitlines()[1:]


def test_no_rows_give_only_a_header(loclin, trained):
    write("none.csv", trained[:1])
    assert loclin("predict shop.loclin none.csv --keep id").out == "id,prediction\n"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_late_error_leaves_the_old_output(loclin, trained, name):
    write("late.csv", trained + trained[1:] * 600 + ["1x,oops,Oslo,no"])
    Path(name).write_text("precious")
    before = sorted(os.listdir())
    assert "oops" in loclin(f"predict shop.loclin late.csv -o {name}", status=1).err
    assert (Path(name).read_text(), sorted(os.listdir())) == ("precious", before)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("shop.loclin shop.csv -o ./shop.csv", "is an input"),
        ("shop.loclin shop.csv -o shop.loclin", "is an input"),
        ("shop.csv shop.loclin", "not a loclin model"),
        ("shop.loclin shop.csv --keep price", "price"),
        ("shop.loclin shop.csv --keep id --keep id", "two columns"),
    ],
)
def test_mistakes_are_named(loclin, trained, line, cause):
    run = loclin(f"predict {line}", status=1)
    assert (cause in run.err, run.out) == (True, "")


def test_a_regressor_has_no_probabilities(loclin, shop):
    loclin("train shop.csv -o model --model linear --target age")
    assert "classifier" in loclin("predict model shop.csv --proba", status=1).err


@pytest.mark.parametrize("command", ["predict --proba", "predict", "explain"])
def test_a_row_of_only_delimiters_keeps_its_place(command, loclin, trained):
    Path("new.csv").write_text("age,city\n,\n30,Oslo\n,\n\n,Lima\n,\n,\n")
    loclin(f"{command} shop.loclin new.csv -o out.csv")
    written = pd.read_csv("out.csv")
    assert written.notna().all(axis=1).tolist() == [False, True, False, True]
    assert written.iloc[[0, 2]].isna().all(axis=None)
    Path("new.csv").write_text("age,city\n30,Oslo\n,\nold,Lima\n")
    assert "line 4," in loclin(f"{command} shop.loclin new.csv", status=1).err


@pytest.mark.parametrize("command", ["predict", "explain"])
def test_no_output_replaces_a_model(command, loclin, trained):
    Path("other").write_bytes(model := Path("shop.loclin").read_bytes())
    assert "is a model" in loclin(f"{command} shop.loclin shop.csv -o other", status=1).err
    assert Path("other").read_bytes() == model


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (250_000, 80_000), (1.7e9, 10), (0, 1e50)])
def test_text_has_no_noise_digits_and_loses_none_that_matter(loclin, offset, unit):
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    pd.DataFrame({"x": x, "y": offset + unit * (x + noise)}).to_csv("rows.csv", index=False)
    loclin("train rows.csv -o model --model linear")
    model, X = library.load("model"), library.scan("rows.csv")
    expected = np.c_[model.predict(X), model.predict_interval(X, 0.9)]
    cells = np.array(loclin("predict model rows.csv --interval 0.9").rows[1:])
    np.testing.assert_allclose(cells.astype(float), expected, rtol=0, atol=1e-6 * unit)
    if offset + unit < 1e6:
        assert max(len(cell.replace(".", "").lstrip("-0")) for cell in cells.ravel()) <= 9
    loclin("predict model rows.csv --interval 0.9 -o out.parquet")
    np.testing.assert_allclose(pd.read_parquet("out.parquet"), expected, rtol=1e-12)
