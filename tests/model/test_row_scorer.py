"""`predict_one` on a fitted model gives what `predict` gives, and does without the learner."""

import gc
import json
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

import loclin
from loclin.model.model import Model
from tests.export.rows import X, Y
from tests.fixtures.make import as_input

RELEASED = sorted(Path(__file__).parents[1].glob("fixtures/format-*/[lo]*.loclin"))


def assert_agrees(model, rows, batch):
    if hasattr(model, "classes_"):
        found = [[*model.predict_proba_one(row).values()] for row in rows]
        np.testing.assert_allclose(found, model.predict_proba(batch), atol=1e-5)
        assert [*map(model.predict_one, rows)] == model.predict(batch).tolist()
    else:
        found = [*map(model.predict_one, rows)]
        np.testing.assert_allclose(found, model.predict(batch), rtol=1e-5, atol=1e-5)
    assert isinstance(model._fitted, Model)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_file(path):
    rows = json.loads(path.with_suffix(".json").read_text())["rows"]
    ((form, cells),) = rows.items()
    singly = zip(*cells.values(), strict=True) if form == "table" else np.array(cells)
    assert_agrees(loclin.load(path), [*singly], as_input(rows))


def test_sparse_rows_may_grow():
    cells = np.tril(np.random.default_rng(0).normal(size=(40, 40)), -1)
    model = loclin.LinearRegressor().fit(csr_array(cells), cells.sum(axis=1))
    rows = [{at: cell for at, cell in enumerate(row) if cell} for row in cells]
    assert_agrees(model, rows, csr_array(cells))


def test_it_leaves_the_row_and_the_estimator_as_they_were():
    cells = X[["a", "b", "c"]].to_numpy()
    model = loclin.LinearRegressor().fit(cells, Y)
    before, row, record = pickle.dumps(model), np.array([0, 1, -999.0]), weakref.ref(model.model_)
    assert model.predict_one(row) == pytest.approx(model.predict([row])[0], rel=1e-5)
    assert (row[2], pickle.dumps(model)) == (-999, before)
    assert model.fit(cells, Y + 50).predict_one(row) > 40
    gc.collect()
    assert record() is None
