import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs

import loclin
from loclin.errors import DataError

X, y = make_blobs(300, centers=[[0, 0], [8, 0], [4, 8]], random_state=0)
X = X * [1, 100] + [0, 5000]


def test_regions_dots_and_anchors_are_where_the_model_has_them():
    model = loclin.LocallyLinearSVC(n_anchors=3, n_neighbors=2, standardize=True).fit(X, y)
    ax = loclin.plot.boundary(model, X, y, Figure().add_subplot())
    regions = [each.get_paths()[0] for each in ax.collections if getattr(each, "filled", False)]
    inside = np.array([region.contains_points(X) for region in regions])
    assert np.mean(inside.argmax(axis=0) == model.predict(X)) > 0.99
    dots, anchors = (np.array(each.get_offsets()) for each in ax.collections[-2:])
    assert sorted(dots.tolist()) == sorted(X.tolist())
    means = np.array([X[y == label].mean(axis=0) for label in (0, 2, 1)])
    assert anchors[anchors[:, 0].argsort()] == pytest.approx(means, abs=0.5)


def test_a_regressor_gets_contours_of_its_prediction():
    model = loclin.LinearRegressor().fit(X, 10 * X[:, 0])
    ax = loclin.plot.boundary(model, X, ax=Figure().add_subplot())
    filled = ax.collections[0]
    assert [filled.zmin, filled.zmax] == pytest.approx(10 * np.array(ax.get_xlim()), abs=1)


def test_users_text_is_drawn_as_it_is():
    labels = ["$\\frac{$", "_hidden", "a\x1b"]
    table = {"$x^$": X[:, 0], "in $ or $": X[:, 1]}
    model = loclin.LinearClassifier().fit(table, np.array(labels)[y])
    ax = loclin.plot.boundary(model, table, ax=Figure().add_subplot())
    ax.figure.savefig(io.BytesIO())  # which would fail on these as formulas
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(table)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [*labels[:2], "a\\x1b"]


def test_other_shapes_of_input_are_refused():
    wider = np.c_[X, X]
    with pytest.raises(DataError, match="two numeric columns"):
        loclin.plot.boundary(loclin.LinearClassifier().fit(wider, y), wider)
