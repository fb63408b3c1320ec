import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import loclin
from loclin.errors import DataError
from loclin.settings import Resources, Settings
from loclin.training.fit import fit


@pytest.fixture
def trained(tmp_path):
    def trained(labels, task=None):
        (tmp_path / "t.csv").write_text(
            "x;y\n" + "".join(map("{};{}\n".format, range(999), labels))
        )
        settings = Settings(kind="linear", task=task, max_iter=2)
        return fit(loclin.scan(tmp_path / "t.csv"), settings, Resources())

    return trained


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (["007", "7", "10"], None),
        (["1.1", "1.10", "2.1"], "classification"),
        (["1234567890123456701", "1234567890123456789"], None),
        (["Asia", "Europe", "NA"], None),
        (["Y", "y", "n"], None),
    ],
)
def test_labels_are_kept_as_typed(trained, labels, task):
    assert trained(labels * 9, task).encoder.classes == tuple(sorted(labels))


@pytest.mark.parametrize("labels", [["yes", "no", "NA"] * 9, ["cat", "dog"] * 20 + ["NA"] * 3])
def test_na_is_a_gap_among_answers_and_where_it_is_rare(trained, labels):
    assert len(trained(labels).encoder.classes) == 2


@pytest.mark.parametrize(
    ("labels", "task"), [(["007", "010"], "regression"), (["1.10", "2.5"], None)]
)
def test_padded_numbers_can_be_regressed(trained, labels, task):
    assert trained(labels * 9, task).encoder.task == "regression"


def test_spellings_of_a_label_join_the_commonest(trained):
    model = trained(["yes", "Yes", "Yes", "caf\u00e9", "caf\u00e9", "CAFE\u0301", "+1", "1", "1"])
    assert model.encoder.classes == ("1", "Yes", "caf\u00e9")
    assert any("commoner spelling" in note and "'yes'" in note for note in model.notes)


def test_spellings_join_online_too_but_not_in_memory(tmp_path):
    X, y = np.arange(8.0)[:, None], ["No", "yes", "Yes", "no", "Yes", "No", "Yes", "No"]
    pd.DataFrame({"x": X[:, 0], "y": y}).to_csv(tmp_path / "t.csv", index=False)
    model = loclin.LinearClassifier().partial_fit(loclin.scan(tmp_path / "t.csv"))
    assert model.partial_fit(X, ["YES", "NO"] * 4).classes_.tolist() == ["No", "Yes"]
    assert model.fit(X, y).classes_.tolist() == sorted(set(y))


@pytest.mark.parametrize("form", ["{} USD", "EUR {}", "{}kg", "{},0 m\u00b2"])
def test_amounts_with_one_unit_are_numbers(trained, form):
    encoder = trained([form.format(100 + row % 30) for row in range(300)]).encoder
    assert encoder.target.center == pytest.approx(114.5)


def test_another_unit_is_a_located_error_and_few_amounts_are_classes(trained):
    with pytest.raises(DataError, match=r"line 102.*'3 EUR'"):
        trained([*map("{} USD".format, range(100)), "3 EUR"])
    assert len(trained(["36 months", "60 months"] * 9).encoder.classes) == 2


def test_long_integers_in_parquet_stay_distinct(tmp_path):
    parquet.write_table(
        pa.table({"x": range(8), "y": [2**60, 2**60 + 1] * 4}), tmp_path / "t.parquet"
    )
    model = loclin.LinearClassifier().fit(loclin.scan(tmp_path / "t.parquet"))
    assert model.classes_.tolist() == [str(2**60), str(2**60 + 1)]


@pytest.mark.parametrize(
    "y", [pd.Series(pd.cut([1, 9] * 9, 2)), pd.Series(pd.to_datetime(["2020", "2021"] * 9))]
)
def test_intervals_and_dates_can_be_scored(y):
    X = [[1], [9]] * 9
    assert loclin.LinearClassifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("late", "task"), [("007", None), ("1234567890123456701", None), ("1.10", "classification")]
)
@pytest.mark.parametrize("in_next_file", [False, True])
def test_a_label_after_the_head_is_not_taken_for_a_number(tmp_path, late, task, in_next_file):
    head = "".join(f"{row:.60f},{row % 2 * 7}\n" for row in range(10 if in_next_file else 40_000))
    tail = f"1,7\n1,7\n1,7\n2,{late}\n"
    (tmp_path / "a.csv").write_text("x,y\n" + head + tail * (not in_next_file))
    (tmp_path / "b.csv").write_text("x,y\n" + tail * in_next_file)

    def encoder(task, **options):
        settings = Settings(kind="linear", task=task, max_iter=1)
        return fit(loclin.scan(tmp_path, **options), settings, Resources()).encoder

    place = "b.csv, line 5" if in_next_file else "a.csv, line 40,?005"
    with pytest.raises(DataError, match=f"{place}, column 2.*{late}.*categorical"):
        encoder(task)
    assert set(encoder(task, categorical="y").classes) == {"0", "7", late}
    assert encoder("regression").task == "regression"
