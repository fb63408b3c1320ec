"""Values that training did not show: held, counted, and learned online."""

import pickle
import warnings
from collections import Counter

import numpy as np
import pytest
from scipy.sparse import csr_array

from loclin import LinearRegressor, LocallyLinearRegressor
from loclin.errors import RangeWarning
from loclin.io.memory.in_memory import as_source
from loclin.io.memory.row_reader import RowReader
from loclin.progress import by_column, notes_on_counts
from loclin.training.online.learner import Learner

X = np.linspace(10, 20, 300)[:, None]
Y = 3 * X[:, 0]


def regressor(**settings):
    return LocallyLinearRegressor(effort="fast", **settings)


@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_default_model_holds_values_at_the_ends_of_their_range(method, form):
    model = getattr(regressor(), method)(form(X), Y)
    with pytest.warns(RangeWarning):
        beyond = model.predict(form([[5.0], [500.0]]))
    assert beyond.tolist() == model.predict(form([[10.0], [20.0]])).tolist()
    assert model.predict_one([500.0]) == pytest.approx(beyond[1], rel=1e-4)


@pytest.mark.parametrize("model", [regressor(extrapolate=True), LinearRegressor()])
def test_other_models_follow_the_trend_and_warn_only_if_that_is_common(model):
    model.fit(X, Y)
    with pytest.warns(RangeWarning):
        assert model.predict([[25.0]]) > 70
    with warnings.catch_warnings(action="error"):
        model.predict([[25.0], *X])


def test_learning_widens_the_range_however_the_rows_are_cut():
    whole = regressor().fit(X, Y)
    single = pickle.loads(pickle.dumps(whole))
    whole.partial_fit(X + 10, Y + 30)
    for row, target in zip(X + 10, Y + 30, strict=True):
        single.learn_one(row, target)
    assert whole.predict_one([30]) == single.predict_one([30]) == single.predict_one([99]) > 80


def test_predictions_are_not_negative_until_a_target_is():
    rows = np.random.default_rng(0).normal(size=(600, 2))
    y = np.maximum(rows.sum(axis=1), 0)
    model = regressor().fit(rows, y)
    why = model.explain(rows)
    assert model.predict(rows).min() == 0
    np.testing.assert_allclose(why.scores, model.predict(rows), atol=1e-9)
    np.testing.assert_allclose(why.baselines, why.baselines[0], atol=1e-4)
    assert model.partial_fit(rows, rows.sum(axis=1)).predict(rows).min() < 0


def test_blocks_and_single_rows_are_counted_alike():
    ids = [f"c{i}" for i in range(300)]
    table = {"id": ids, "age": X[:, 0], "city": ["Oslo", "Lima"] * 150}
    model = LinearRegressor().fit(table, Y).model_
    rows = [
        {"id": "x", "age": 350.0, "city": "Pune"},
        {"id": "y", "age": 20.1, "city": None},
        {"id": "z", "age": None, "city": "Rome"},
    ]
    counts, schema = [Counter(), Counter(), Counter()], model.encoder.schema
    model.scores(next(as_source(rows).conform(schema, need_target=False).blocks()), counts[0])
    model.count_novel(RowReader(schema).many(rows), counts[1])
    Learner.of(model).count_novel(RowReader(schema).many(rows), counts[2])
    for found in counts:
        assert by_column(found) == {
            "beyond_range": {"age": {"rows": 1, "example": 350}},
            "unseen_categories": {"city": {"rows": 2, "example": "Pune"}},
        }
    assert "Unseen categories: 'city' (rows: 2, such as 'Pune')." in notes_on_counts(counts[0])


def test_the_target_is_standardised_even_if_the_columns_are_not():
    encoder = regressor(standardize=False).fit(X, Y).model_.encoder
    assert encoder.scales.tolist() == [1]
    assert (encoder.target.center, encoder.target.scale) == pytest.approx((Y.mean(), Y.std()))
