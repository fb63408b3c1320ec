from itertools import product

import numpy as np
import pytest
from scipy.optimize import nnls

from loclin.kernels.trees.leaves import DEPTH, LEAVES
from loclin.kernels.trees.splits import find_splits, sample_rows, step_leaves
from loclin.training.trees.boosting import search_scratch
from loclin.training.trees.order import leaf_order

ONE = np.float32(1)


@pytest.mark.parametrize("seed", range(6))
def test_a_step_is_the_isotonic_regression_of_the_newton_step(seed):
    rng = np.random.default_rng(seed)
    signs, rows = rng.integers(-1, 2, DEPTH), np.exp(rng.normal(2, 2, (1, LEAVES))).astype("f4")
    gradients = (rng.normal(size=LEAVES) * rows).astype("f4")
    values, scores = np.zeros((2, 1, LEAVES), np.float32)
    scratch = np.empty((4, LEAVES, 2), np.float32), np.empty((LEAVES, LEAVES))
    order, leaves = tuple(leaf_order(signs).tolist()), np.arange(LEAVES, dtype=np.uint8)
    step_leaves(leaves, gradients, rows, ONE, ONE, order, *scratch, values, scores)

    unit, roots = np.eye(LEAVES), np.sqrt(rows[0] + 1.0)
    pairs = product(range(LEAVES), range(DEPTH))
    rises = np.array([signs[d] * (unit[leaf | 1 << d] - unit[leaf]) for leaf, d in pairs])
    free = -gradients[0] / roots
    best = free + (rises / roots).T @ nnls((rises / roots).T, -free)[0]  # by its dual
    assert (rises @ values[0] >= 0).all()
    assert np.linalg.norm(values[0] * roots - best) < 0.03 * np.linalg.norm(free)
    assert np.array_equal(scores, values)


@pytest.mark.parametrize(("sign", "last"), [(0, 0), (1, 1), (-1, 0)])
def test_a_split_against_its_sign_gains_nothing(sign, last):
    bins = np.tile(np.arange(3, dtype=np.uint8), (1, 100))
    gradients, ones = -np.array([2, -3, 1], np.float32)[bins], np.ones(300, np.float32)
    count = sample_rows(gradients, ones, ones, 0, search := search_scratch(300, 1, 4, 3))
    splits, gains = np.zeros((DEPTH, 2), np.int64), np.zeros(DEPTH, np.float32)
    inputs = bins, np.array([3]), np.full((1, 3), sign, np.int8), np.zeros(4, np.int64)
    find_splits(*inputs, count, ONE, search, splits, gains)
    assert splits[0, 1] == last
