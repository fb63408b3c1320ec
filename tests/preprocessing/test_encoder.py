from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.preprocessing import StandardScaler

import loclin
from loclin.dataset.dataset import prepare
from loclin.errors import DataError
from loclin.io.memory.in_memory import as_source
from loclin.io.scan import scan
from loclin.settings import Resources, Settings


def fitted(X, y=None, **settings):
    if y is None:
        y = np.arange(len(next(iter(X.values()))) if isinstance(X, dict) else X.shape[0]) % 2
    return prepare(as_source(X, y), Settings(**settings), Resources()).encoder


def from_text(path, text):
    path.write_text(text)
    return prepare(scan(path), Settings(), Resources()).encoder


def encoded(encoder, X, counts=None):
    """All features, as one dense matrix."""
    (raw,) = as_source(X).conform(encoder.schema, need_target=False).blocks()
    dense, indptr, indices, values = encoder.encode(raw, counts)
    rest = sparse.csr_array((values, indices, indptr), (len(raw), encoder.n_sparse))
    return np.hstack([dense, rest.toarray()])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_columns_are_standardised_whatever_their_scale_and_offset(rng):
    plain = rng.normal(size=(300, 4))
    X = plain * [1, 1e-9, 1e12, 1] + [0, 0, 0, 1e9]
    expected = StandardScaler().fit_transform(plain)
    np.testing.assert_allclose(encoded(fitted(X), X), expected, atol=1e-5)


@pytest.mark.parametrize("scale", [1e-200, 1e200, 1e307])
def test_scales_whose_squares_do_not_exist_still_work(rng, scale):
    X = rng.uniform(-1, 1, size=(300, 1)) * scale
    assert 0.3 < encoded(fitted(X), X).std() < 3


def test_flags_are_left_alone_and_constants_never_move_a_row(rng):
    X = np.column_stack([rng.random(50) < 0.2, np.full(50, 7), np.zeros(50), rng.random(50)])
    encoder = fitted(X)
    assert list(encoder.feature_columns) == [0, 1, 3]
    assert np.array_equal(encoded(encoder, X)[:, 0], X[:, 0])
    assert not encoded(encoder, X + 100)[:, 1].any()


def test_nothing_but_zeros_still_gives_a_feature():
    for X in (np.zeros((4, 2)), sparse.csr_array((4, 2))):
        assert np.array_equal(encoded(fitted(X), X), np.zeros((4, 1)))


def test_without_standardising_values_are_untouched(rng):
    X = np.column_stack([rng.normal(50, 9, 30), np.full(30, 3)])
    encoder = fitted(X, X[:, 0], standardize=False, kind="linear")
    assert np.array_equal(encoded(encoder, X), X.astype(np.float32))
    assert (encoder.target.center, encoder.target.scale) == (0, 1)


def test_without_an_intercept_nothing_is_centred(rng):
    X = rng.normal(50, 9, (30, 2))
    encoder = fitted(X, X[:, 0], fit_intercept=False)
    np.testing.assert_allclose(encoded(encoder, X), X / X.std(0), rtol=1e-6)
    assert encoder.target.center == 0


def test_pixels_share_one_scale_but_a_column_in_other_units_does_not(rng):
    X = load_digits().data
    encoder = fitted(np.column_stack([X, rng.normal(0, 1e4, len(X))]))
    assert encoder.common_scale
    assert len(set(encoder.scales[:-1])) == 1
    assert encoder.scales[-1] == pytest.approx(1e4, rel=0.1)
    assert not fitted(rng.normal(size=(500, 64))).common_scale


@pytest.mark.parametrize("background", [0, 100])
def test_a_faint_column_is_no_pixel_but_a_seldom_lit_one_is(rng, background):
    X = rng.uniform(0, 100, (2000, 45))
    X[:, 0], X[:, 1] = rng.uniform(0, 0.05, 2000), rng.normal(50, 0.1, 2000)
    X[:, 2], X[:, 3] = rng.random(2000) < 0.02, X[:, 0] * (X[:, 5] < 10)
    X[20:, 4] = background
    scales = fitted(X).scales
    assert scales[:4] == pytest.approx([X[:, 0].std(), X[:, 1].std(), 1, X[:, 3].std()])
    assert len(set(scales[4:])) == 1


def test_a_tiny_column_of_wide_input_has_its_own_scale(rng):
    X = (rng.random((1000, 200)) < 0.02) * np.append(1e-4, np.ones(199))
    scales = np.sort(fitted(X).scales)
    assert scales[0] == pytest.approx(1e-4 * scales[1])


@pytest.mark.parametrize("tells", [False, True], ids=["stop word", "rate"])
def test_a_tiny_column_in_every_row_is_learned_but_drowns_no_others(rng, tells):
    X = (rng.random((3000, 2000)) < 0.05) * 1.0
    X[:, 0] = rng.uniform(0, 1e-3, len(X))
    y = X[:, 0] > 5e-4 if tells else X[:, 1:31].sum(axis=1) > X[:, 31:61].sum(axis=1)
    X = sparse.csr_array(X)
    model = loclin.LocallyLinearClassifier().fit(X[:2500], y[:2500])
    assert model.score(X[2500:], y[2500:]) > 0.85
    assert model.model_.encoder.n_dense == 0


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [30, 20_000])
@pytest.mark.parametrize("outlier", [-1e6, 1e300])
@pytest.mark.parametrize("shuffle", [True, False])
def test_an_extreme_outlier_does_not_squash_its_column(rng, form, n_rows, outlier, shuffle):
    X = rng.normal(5, 1, (n_rows, 2))
    X[0, 1] = outlier
    column = encoded(fitted(form(X), shuffle=shuffle), X)[:, 1]
    assert column[1:].std() > 0.2
    assert 4 < abs(column[0]) < 50


def test_real_long_tails_are_not_cut(rng):
    X = np.column_stack([rng.lognormal(0, 1.5, 9000), rng.lognormal(8, 1, 9000)])
    X[rng.random(9000) > 0.011, 1] = 0
    np.testing.assert_allclose(encoded(fitted(X), X), StandardScaler().fit_transform(X), atol=1e-4)


def test_a_linear_model_keeps_a_far_point_that_the_target_follows(rng):
    X = np.append(rng.normal(size=500), 1e6)[:, None]
    encoder = fitted(X, 2 * X[:, 0], kind="linear")
    np.testing.assert_allclose(encoded(encoder, X), (X - X.mean()) / X.std(), rtol=1e-5)


def test_missing_cells_and_categories_become_flags():
    table = {"age": [1.0, np.nan, 3.0, 2.0], "city": ["a", "b", None, "a"], "x": [1, 2, 3, 4]}
    table = {name: cells * 3 for name, cells in table.items()}
    encoder, counts = fitted(table), Counter()
    names = [encoder.feature_name(feature) for feature in range(len(encoder.keys))]
    later = {"age": [np.nan, 2.0, 2.0], "city": ["b", "new", None], "x": [np.nan, 2.5, 2.5]}
    rows = encoded(encoder, later, counts)
    assert [{names[j] for j in np.flatnonzero(row)} for row in rows] == [
        {"age is missing", "city=b"},
        set(),
        {"city is missing"},
    ]
    assert counts == {"missing cells": 3}
    assert sorted(encoder.feature_columns) == [0, 0, 1, 1, 1, 2]


def test_ids_get_no_features():
    table = {"id": [f"user{row}" for row in range(500)], "x": np.arange(500.0)}
    dataset = prepare(as_source(table, np.arange(500) % 2), Settings(), Resources())
    assert dataset.encoder.n_sparse == 0
    assert "no value recurs: 'id'" in " ".join(dataset.notes)


def test_wide_input_stays_sparse_in_any_form(rng):
    X = sparse.random_array((400, 3000), density=0.01, rng=rng).toarray()
    X[:, 5] = rng.normal(1e6, 1e4, 400)
    X[3, 9] = np.nan
    from_dense, from_sparse = fitted(X), fitted(sparse.csr_array(X))
    assert from_dense.wide
    assert list(from_dense.feature_columns[:2]) == [5, 9]  # other units, then the missing flag
    rows = encoded(from_dense, X)
    assert np.mean(np.sum(rows[:, 2:] ** 2, 1)) == pytest.approx(1, rel=0.01)
    assert np.all(np.diff((rows[:, 2:] != 0).sum(0)) <= 0)
    np.testing.assert_allclose(encoded(from_sparse, sparse.csr_array(X)), rows, atol=1e-6)
    np.testing.assert_allclose(encoded(from_sparse, X), rows, atol=1e-6)


def test_libsvm_indices_may_be_huge_absent_or_unseen(tmp_path):
    lines = "1 1:1 2000000000:1\n-1 4294967297:1\n"
    encoder, counts = from_text(tmp_path / "a.libsvm", lines), Counter()
    assert list(encoder.feature_columns) == [0, 1_999_999_999, 2**32]
    (tmp_path / "b.libsvm").write_text("1 1:1\n1 4:1 4294967297:1\n")
    rows = encoded(encoder, scan(tmp_path / "b.libsvm"), counts)
    assert rows.tolist() == [[1, 0, 0], [0, 0, 1]]
    assert counts == {"unseen indices": 1}


def test_a_model_of_a_one_based_file_takes_arrays(tmp_path):
    encoder = from_text(tmp_path / "a.libsvm", "+1 1:1 3:1\n1.0 2:1\n-1 3:1\n")
    assert encoder.classes == (-1, 1)
    for form in (np.asarray, sparse.csr_array):
        assert np.array_equal(encoded(encoder, form(np.eye(3))), np.eye(3))
    with pytest.raises(DataError, match="2 numeric columns"):
        encoded(encoder, np.eye(2))


def test_missing_and_unseen_labels_have_numbers_of_their_own(tmp_path):
    encoder = from_text(tmp_path / "a.csv", "x,y\n0,no\n1,yes\n")
    (tmp_path / "b.csv").write_text("x,y\n1,yes\n1,\n1,maybe\n0,no\n")
    (raw,) = scan(tmp_path / "b.csv").conform(encoder.schema, need_target=True).blocks()
    assert list(encoder.target.class_numbers(raw.target)) == [1, -1, -2, 0]


def test_infinity_is_refused_and_huge_values_stay_finite(rng):
    X = rng.normal(size=(9, 3))
    encoder = fitted(X)
    assert np.isfinite(encoded(encoder, X * 1e300)).all()
    X[4, 1] = np.inf
    for attempt in (fitted, lambda X: encoded(encoder, X)):
        with pytest.raises(DataError, match="infinit"):
            attempt(X)


def test_an_encoder_whose_arrays_disagree_is_refused(rng):
    encoder = fitted(rng.normal(size=(9, 3)))
    for damage in (
        {"keys": np.array([-1, 0, 1])},
        {"keys": np.array([0, 5, 1])},
        {"scales": np.zeros(3)},
        {"centers": np.zeros(2)},
        {"limits": np.zeros((2, 4))},
    ):
        with pytest.raises(ValueError, match="do not fit"):
            replace(encoder, **damage)
