import contextlib
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import loclin
from loclin import LinearClassifier, LinearRegressor, LocallyLinearRegressor, LocallyLinearSVC
from loclin.cli.main import run
from loclin.errors import DataWarning


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=400), "city": rng.choice(["Oslo", "Lima"], 400)})
    return rows.assign(y=rows.x + rng.normal(size=400))


@pytest.mark.filterwarnings("error::loclin.errors.DataWarning")
@pytest.mark.parametrize("kind", [LinearRegressor, LocallyLinearRegressor, LocallyLinearSVC])
def test_an_ordinary_table_has_notes_and_no_warning(kind, rows, tmp_path):
    y = rows.pop("y")
    weights = np.arange(400) % 3
    model = kind().fit(rows, y > 0 if kind is LocallyLinearSVC else y, weights)
    assert any("'city'" in note for note in model.notes_)
    model.save(tmp_path / "model")
    assert loclin.load(tmp_path / "model").notes_ == model.notes_
    assert not hasattr(kind(), "notes_")


def test_a_column_that_is_left_out_is_a_warning_at_the_callers_line(rows):
    rows["serial"] = [f"q{k}z{k}" for k in range(400)]
    with pytest.warns(DataWarning, match="'serial'") as caught:
        model = LinearRegressor().fit(rows, "y")
    assert [each.filename for each in caught] == [__file__]
    assert str(caught[0].message) in pickle.loads(pickle.dumps(model)).notes_
    with warnings.catch_warnings(action="error"):
        model.partial_fit(rows, "y")
        LinearRegressor(ignore="serial").fit(rows, "y")
    assert str(caught[0].message) in model.notes_


def test_skipped_rows_are_a_warning(rows):
    rows.loc[:2, "y"] = None
    with pytest.warns(DataWarning, match="Rows without a target: 3"):
        LinearRegressor().fit(rows, "y")


def test_a_warning_that_is_raised_leaves_the_earlier_fit(rows):
    model = LinearRegressor().fit(rows, "y")
    with warnings.catch_warnings(action="error"), pytest.raises(DataWarning):
        model.fit(rows.assign(y=rows.y.mask(rows.x > 1)), "y")
    assert model.model_.n_rows == 400


def test_a_stream_is_told_once(rows):
    rows.loc[::7, "y"] = None
    model = LinearRegressor()
    with pytest.warns(DataWarning, match="without a target") as caught:
        model.partial_fit(rows[:50], "y").partial_fit(rows[50:80], "y").partial_fit(rows[80:], "y")
    assert [each.filename for each in caught] == [__file__]
    assert any("'city'" in note for note in model.notes_)
    assert str(caught[0].message) in model.notes_


def test_single_rows_are_told_once():
    model = LinearClassifier(missing="unknown")
    with pytest.warns(DataWarning, match="without a target") as caught:
        list(map(model.learn_one, [{"x": 1.0}] * 15, ["a", "b", "unknown"] * 5))
    assert [each.filename for each in caught] == [__file__]
    assert model.classes_.tolist() == ["a", "b"]


def test_a_saved_note_advises_whoever_reads_it(tmp_path, capsys):
    rows, model = tmp_path / "rows.csv", str(tmp_path / "model")
    pd.DataFrame({"x": range(90), "y": [1, 2, 3] * 30}).to_csv(rows, index=False)
    for command in (["train", str(rows), "-o", model, "--model", "linear"], ["info", model]):
        capsys.readouterr()
        with contextlib.suppress(SystemExit):
            run(command)
        assert "--task regression" in "".join(capsys.readouterr())
    notes = " ".join(loclin.load(model).notes_)
    assert "use a regressor" in notes
    assert "--" not in notes
