from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import distance
from sklearn.datasets import make_circles

import loclin

rng = np.random.default_rng(0)
KINDS = [
    loclin.LinearClassifier(),
    loclin.LocallyLinearClassifier(effort="fast"),
    loclin.LocallyLinearSVC(n_anchors=32, standardize=True, max_iter=10),
]


@pytest.mark.parametrize("model", KINDS)
def test_a_wild_value_is_far_even_where_the_model_clamps_it_and_ordinary_rows_are_not(model):
    X = np.c_[rng.uniform(18, 90, 4000), rng.lognormal(0, 1.2, 4000), rng.random(4000) < 0.001]
    X = np.c_[X, rng.normal(size=4000)]
    X[0, 3] = 1e12  # so that the encoder clips this column
    model.fit(X[:2000], X[:2000, 0] * np.log(X[:2000, 1]) > 20)
    assert model.explain(X[2000:], local=True).far.mean() < 0.02
    wild = model.explain([[150, 1, 0, 0], [50, 1e4, 0, 0], [50, 1, 0, -1e9], [-30, 1, 0, 1e30]])
    assert wild.far.all()
    assert [row.out_of_range for row in wild] == [["1"], ["2"], ["4"], ["1", "4"]]


@pytest.mark.parametrize(
    "model",
    [
        loclin.LocallyLinearClassifier(),
        # With its own 32 anchors, the gaps along the ring can be as wide as the way to the centre.
        loclin.LocallyLinearClassifier(effort="fast", n_anchors=64),
        KINDS[2],
    ],
)
def test_ordinary_values_in_a_new_combination_are_far(model):
    X, _ = make_circles(2000, noise=0.02, factor=0.9, random_state=0)
    center, ring = model.fit(X, X[:, 0] * X[:, 1] > 0).explain([[0, 0], [0, 0.95]])
    assert (center.far, center.out_of_range, ring.far) == (True, [], False)


def test_noise_is_far_though_its_principal_components_are_ordinary():
    X = rng.normal(size=(1500, 3)) @ rng.normal(size=(3, 300))
    model = loclin.LocallyLinearClassifier(effort="fast").fit(X[:1200], X[:1200, 0] > 0)
    assert model.explain(X[1200:], local=True).far.mean() < 0.03
    noise = model.explain(rng.permuted(X[1200:], axis=0)[:20] / 2, local=True)
    assert [(row.far, row.out_of_range) for row in noise] == [(True, [])] * 20


def test_a_column_that_is_mostly_missing_is_typically_missing():
    X = [[np.nan], [np.nan], [5], [np.nan], [9]] * 10
    why = loclin.LinearRegressor().fit(X, [0, 0, 5, 0, 9] * 10).explain(X[:3])
    assert why.typical == {"1": None}
    assert why.contributions[:, 0] == pytest.approx([0, 0, 5], abs=0.05)


def test_wide_input_has_a_small_summary_and_wild_values_too():
    X = sparse.random_array((600, 3000), density=0.01, rng=rng, format="csr")
    model = loclin.LocallyLinearClassifier(effort="fast").fit(X, X[:, :1500].sum(axis=1) > 7)
    training_summary = model.model_.training_summary
    assert training_summary.traits.shape[2] == 12
    assert training_summary.typical.size == 0
    odd = X[:2].copy()
    odd.data[0] = 100
    assert [row.out_of_range for row in model.explain(odd)] == [[str(odd.indices[0])], []]


def test_an_anchor_is_a_mean_of_rows_and_never_one_row():
    X = rng.normal(size=(40, 5))
    model = loclin.LocallyLinearRegressor(n_anchors=40, effort="fast").fit(X, X[:, 0] ** 2)
    places = [
        [anchor.place[column] for column in "12345"]
        for row in model.explain(X)
        for anchor in row.anchors
    ]
    assert distance.cdist(places, X).min() > 0.1


def test_a_summary_that_does_not_fit_the_columns_is_refused():
    model = loclin.LocallyLinearSVC(n_anchors=2).fit(rng.normal(size=(20, 2)), [0, 1] * 10).model_
    good = model.training_summary
    for change in (
        {"typical": good.typical[:1]},
        {"commonest": np.array([0], np.int32)},
        {"traits": good.traits + 2},
        {"reach": good.reach * 0},
    ):
        with pytest.raises(ValueError, match="does not fit the columns"):
            replace(model, training_summary=replace(good, **change))
