from dataclasses import replace

import numpy as np
import pytest

from loclin.model.terms.basis import Basis
from loclin.training.local.bases import local_basis
from tests.twins import matrix_of, random_rows


@pytest.fixture
def table():
    """Columns: normal, heavy-tailed, 0/1, constant, and three values."""
    rng = np.random.default_rng(0)
    rows = random_rows(rng, 900, 5, 3)
    rows.dense[:, 1] = np.exp(2 * rows.dense[:, 1])
    rows.dense[:, 2:] = np.c_[rng.integers(2, size=900), np.full(900, 7), rng.integers(3, size=900)]
    return rows


def basis_for(dense):
    one_group = np.zeros(len(dense), int)
    return local_basis(dense, one_group, np.zeros(dense.shape[1]), False, np.random.default_rng(0))[
        0
    ]


def twin(basis, rows):
    dense, hats = rows.dense[:, basis.kept] - basis.centers, []
    for b, (column, slot) in enumerate(zip(basis.columns, basis.slots, strict=True)):
        x, own = rows.dense[:, column], slice(*basis.starts[b : b + 2])
        knots = basis.knots[own]
        hats += (
            [np.interp(x, knots, peak) for peak in np.eye(len(knots))] if knots[1:].size else [x]
        )
        if slot >= 0:
            dense[:, slot] = np.interp(x, knots, basis.heights[own])
    return np.column_stack([dense, *hats, matrix_of(rows, 3)[:, 5:]])


def fine_curve(dense):
    """Models of format 1 have curves of more knots than a vector has lanes."""
    knots = np.unique(dense[:200, 0])
    arrays = np.arange(5), np.zeros(5, np.float32), np.array([0]), np.array([0, len(knots)])
    return Basis(*arrays, knots, 0 * knots, np.array([-1]))


@pytest.mark.parametrize("choose", [basis_for, fine_curve])
def test_features_are_those_that_numpy_interpolates(table, choose):
    seen = table.dense[:600]  # so that the other rows fall outside the knots too
    basis = choose(seen)
    basis.check(5)
    rows = table.slice(500, 900)
    found = matrix_of(basis.apply(rows), basis.n_knots + 3)
    np.testing.assert_allclose(found, twin(basis, rows), atol=1e-5)


def test_only_heavy_tails_are_tamed(table):
    dense = basis_for(table.dense).apply(table).dense
    np.testing.assert_allclose(dense[:, 0], table.dense[:, 0] - table.dense[:, 0].mean(), atol=1e-5)
    assert np.corrcoef(dense[:, 1], np.log(table.dense[:, 1]))[0, 1] > 0.97


def test_wide_rows_are_reduced_only_if_little_is_lost():
    rng = np.random.default_rng(0)
    rows = random_rows(rng, 2000, 300, 1)
    assert basis_for(rows.dense).n_dense == 300
    rows.dense[:] = rows.dense[:, :20] @ rng.standard_normal((20, 300)) + 5
    reduced = basis_for(rows.dense).apply(rows).dense
    assert reduced.shape[1] < 100
    gaps = [np.linalg.norm(x[1:] - x[:-1], axis=1) for x in (rows.dense, reduced)]
    np.testing.assert_allclose(gaps[0] / gaps[1], gaps[0][0] / gaps[1][0], rtol=1e-3)


@pytest.mark.parametrize("name", ["kept", "columns", "starts", "slots"])
def test_a_basis_that_points_outside_is_refused(table, name):
    basis = basis_for(table.dense)
    with pytest.raises(ValueError, match="do not fit"):
        replace(basis, **{name: getattr(basis, name) + 5}).check(5)
