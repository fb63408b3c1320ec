import numpy as np
import pytest

from loclin.kernels.trees.binning import MOST_BINS, choose_edges, running_means, to_bins
from loclin.kernels.trees.leaves import DEPTH, LEAVES
from loclin.kernels.trees.splits import find_splits, leaves_of_bins, sample_rows, step_leaves
from loclin.training.trees.boosting import search_scratch

L2 = np.float32(3)


def problem(n_scores, n_rows=900):
    rng = np.random.default_rng(n_scores)
    n_bins = np.array([2, 5, 17, 40, 255, 9, 3, 64])
    bins = (rng.random((8, n_rows)) ** 2 * n_bins[:, None]).astype(np.uint8)
    gradients = rng.normal(size=(n_scores, n_rows)) + (bins[2] > 4) * (bins[4] < 90)
    return (
        bins,
        n_bins,
        gradients.astype(np.float32),
        rng.uniform(0.1, 1, n_rows).astype(np.float32),
    )


def worth(leaves, gradients, hessians):
    totals = np.bincount(leaves, hessians)
    return sum(np.sum(np.bincount(leaves, each) ** 2 / (totals + L2)) for each in gradients)


@pytest.mark.parametrize("n_scores", [1, 3])
def test_each_split_is_the_best_that_brute_force_finds(n_scores):
    bins, n_bins, gradients, hessians = problem(n_scores)
    search = search_scratch(900, n_scores, 8, 255)
    splits, gains = np.zeros((DEPTH, 2), np.int64), np.zeros(DEPTH, np.float32)
    for _ in range(2):  # the second search meets the first one's histograms
        count = sample_rows(gradients, hessians, np.ones(900, np.float32), 0, search)
        signs = np.zeros((8, MOST_BINS), np.int8)
        find_splits(bins, n_bins, signs, np.arange(8), count, L2, search, splits, gains)
    leaves = np.zeros(900, int)
    for depth, (j, last) in enumerate(splits):
        best = max(
            worth(leaves + (column > b) * 2**depth, gradients, hessians)
            for column, size in zip(bins, n_bins, strict=True)
            for b in range(size - 1)
        )
        before, leaves = worth(leaves, gradients, hessians), leaves + (bins[j] > last) * 2**depth
        assert worth(leaves, gradients, hessians) == pytest.approx(best, rel=1e-5)
        assert gains[depth] == pytest.approx(best - before, rel=1e-2)
    found = np.empty(900, np.uint8)
    leaves_of_bins(bins, splits, found)
    assert np.array_equal(found, leaves)


def test_sampled_rows_keep_the_sums():
    _, _, gradients, hessians = problem(1, 200_000)
    chances, search = (
        np.minimum(np.abs(gradients[0]) / 3 + 0.1, 2),
        search_scratch(200_000, 1, 4, 2),
    )
    count = sample_rows(gradients, hessians, chances, 1, search)
    assert count == pytest.approx(np.minimum(chances, 1).sum(), rel=0.01)
    np.testing.assert_allclose(search.terms[:count].sum(0), [gradients.sum(), hessians.sum()], 0.03)


def test_a_step_is_a_short_newton_step():
    _, _, gradients, hessians = problem(3)
    leaves = np.random.default_rng(0).integers(50, size=900).astype(np.uint8)
    values, scores = np.empty((3, LEAVES), np.float32), np.zeros_like(gradients)
    scratch, rate = np.empty((4, LEAVES, 2), np.float32), np.float32(0.1)
    rest = (0, 0), scratch, np.empty((LEAVES, LEAVES)), values, scores
    step_leaves(leaves, gradients, np.tile(hessians, (3, 1)), rate, L2, *rest)
    sums = np.array([np.bincount(leaves, each, LEAVES) for each in gradients])
    wanted = -0.1 * sums / (np.bincount(leaves, hessians, LEAVES) + L2)
    np.testing.assert_allclose(values, wanted, atol=1e-6)
    np.testing.assert_allclose(scores, wanted[:, leaves], atol=1e-6)


def test_bins_part_few_values_and_share_out_many():
    rng = np.random.default_rng(0)
    mostly_zero = rng.random(5000) * (rng.random(5000) < 0.05)
    values = np.array([rng.integers(7, size=5000), rng.normal(size=5000), mostly_zero], np.float32)
    edges, n_bins = np.empty((3, MOST_BINS), np.float32), np.empty(3, np.int64)
    choose_edges(np.sort(values), np.full(3, 40), edges, n_bins)
    bins = np.empty(values.shape, np.uint8)
    for j in range(3):
        to_bins(values[j], edges[j], n_bins[j], bins[j])
        assert np.array_equal(bins[j], np.searchsorted(edges[j], values[j]))
    assert np.array_equal(bins[0], values[0])
    assert np.ptp(np.bincount(bins[1])) <= 2
    assert n_bins[2] > 10


def test_a_running_mean_leaves_out_the_row_and_those_after_it():
    rng = np.random.default_rng(0)
    levels, order = rng.integers(-1, 6, 80).astype(np.int32), rng.permutation(80)
    targets, weights, means = rng.random((3, 80), np.float32)
    running_means(levels, order, targets, weights, 5.0, np.zeros((7, 2)), means)
    for place, i in enumerate(order):
        before = order[:place][(levels[order[:place]] == levels[i]) & (levels[i] >= 0)]
        wanted = weights[before] @ targets[before] / (weights[before].sum() + 5)
        assert means[i] == pytest.approx(wanted, abs=1e-6)
