import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import loclin
from loclin.errors import SettingsError

matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    matplotlib.pyplot.close("all")


@pytest.fixture(scope="module")
def flats():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "id": [f"flat{n}" for n in range(1500)],
            "city": rng.choice(["Lima", "Oslo", "$\\frac{$"], 1500),
            "size": np.where(rng.random(1500) < 0.1, np.nan, rng.uniform(-3, 3, 1500)),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, 1500), "D"),
        }
    )
    y = X["size"].fillna(1) ** 2 + 3 * (X["city"] == "Oslo") + (X["seen"].dt.day_of_week == 6)
    return loclin.LocallyLinearRegressor(effort="fast").fit(X, y), X


def test_curves_are_the_mean_predictions_with_one_column_set(flats):
    model, X = flats
    figure = loclin.plot.effects(model, X)
    size, city, seen = figure.axes
    assert (size.get_xlabel(), city.get_ylabel()) == ("size", "city")
    values, heights = size.lines[0].get_data()
    expected = [model.predict(X.assign(size=value)).mean() for value in (*values, np.nan)]
    assert [*heights, size.lines[1].get_ydata()[0]] == pytest.approx(expected)
    assert city.get_yticklabels()[-1].get_text() == "Oslo"
    assert city.lines[0].get_xdata()[-1] == pytest.approx(
        model.predict(X.assign(city="Oslo")).mean()
    )
    assert seen.get_xlabel() == "seen (weekday)"
    assert seen.get_xticklabels()[seen.lines[0].get_ydata().argmax()].get_text() == "Sun"
    assert all(ax.get_xlabel() and ax.get_ylabel() for ax in figure.axes)
    figure.savefig(io.BytesIO())  # a category's name is not taken for a formula


def test_a_placeholder_and_blanks_stand_apart_from_the_curve():
    x = np.random.default_rng(0).uniform(0, 10, 600)
    x[:100], x[100:150] = -999, np.nan
    y = np.select([x == -999, np.isnan(x)], [30, -20], x)
    model = loclin.LinearRegressor().fit({"x": x}, y)
    (ax,) = loclin.plot.effects(model, {"x": x}).axes
    assert ax.get_xlim()[0] > -1
    assert [text.get_text() for text in ax.texts] == ["-999", "missing"]
    assert ax.lines[1].get_ydata() == pytest.approx([30, -20], abs=1)
    table = model.effects({"x": x})["x"]
    assert (table["value"][-2:], table["rows"][-2:]) == ([-999, None], [100, 50])
    assert table["prediction"] == [*ax.lines[0].get_ydata(), *ax.lines[1].get_ydata()]


def test_columns_can_be_named(flats):
    model, X = flats
    assert len(loclin.plot.effects(model, X, ["id", "city", 2]).axes) == 2
    with pytest.raises(SettingsError, match="no column 'floor'"):
        loclin.plot.effects(model, X, "floor")


def test_a_classifier_shows_probabilities():
    X = np.random.default_rng(0).normal(size=(500, 2))
    model = loclin.LinearClassifier().fit(X, np.digitize(X[:, 1], [-1, 1]))
    (ax,) = loclin.plot.effects(model, X, top=1).axes
    assert ax.get_xlabel() == "column 2"
    np.testing.assert_allclose(sum(line.get_ydata() for line in ax.lines), 1)
    (ax,) = loclin.plot.effects(model, X, top=1, label=0).axes
    assert ax.lines[0].get_ydata()[[0, -1]] == pytest.approx([1, 0], abs=0.01)


def test_sparse_rows_give_the_models_slope():
    X = sparse.random(600, 2000, 0.02, "csr", random_state=0)
    model = loclin.LinearRegressor().fit(X, 5 * X[:, [40]].toarray()[:, 0])
    values, heights = loclin.plot.effects(model, X, top=1).axes[0].lines[0].get_data()
    assert np.polyfit(values, heights, 1)[0] == pytest.approx(model.coef_[40], rel=1e-3)


def test_an_uncommon_category_that_stands_out_is_shown():
    rng = np.random.default_rng(0)
    shops = np.minimum(rng.geometric(0.2, 3000), 20)
    X = pd.DataFrame({"shop": [f"shop{n}" for n in shops]})
    model = loclin.LinearClassifier().fit(X, rng.random(3000) < np.where(shops == 14, 0.8, 0.005))
    (ax,) = loclin.plot.effects(model, X).axes
    names = [text.get_text() for text in ax.get_yticklabels()]
    assert (names[-1], "shop1" in names, ax.get_xscale()) == ("shop14", True, "log")
