import numpy as np

from loclin.model_selection.folds import deal_folds


def test_a_key_has_one_fold_and_a_seed_balances_the_rows():
    rng = np.random.default_rng(0)
    keys = rng.permutation(np.repeat(7 * np.arange(40), np.arange(1, 41)))
    folds = deal_folds(keys, 4, seed=0)
    assert len({*zip(keys, folds, strict=True)}) == 40
    assert np.bincount(folds).tolist() == [205] * 4
    distinct, at, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    np.testing.assert_array_equal(deal_folds(distinct, 4, 0, sizes)[at], folds)


def test_the_seed_breaks_ties_and_without_one_keys_are_dealt_in_order():
    keys = np.arange(100)
    assert (deal_folds(keys, 4, seed=0) != deal_folds(keys, 4, seed=1)).mean() > 0.5
    assert deal_folds(np.array([30, 10, 20, 10, 40]), 3).tolist() == [2, 0, 1, 0, 0]
