"""Dealing rows into folds, so that rows with the same key share one."""

import numpy as np


def deal_folds(
    keys: np.ndarray, n_folds: int, seed: int | None = None, sizes: np.ndarray | None = None
) -> np.ndarray:
    """Return a fold for each key. `sizes` gives the rows that each stands for, by default one.

    With a seed, the folds get about equally many rows: the largest groups are dealt first, in
    snake order, and the seed breaks ties. Without one, the distinct keys are dealt in rising order.
    """
    distinct, groups = np.unique(keys, return_inverse=True)
    if seed is None:
        return groups % n_folds
    turns = np.empty(len(distinct), np.int64)
    turns[random_argsort(-np.bincount(groups, sizes), seed)] = np.arange(len(distinct))
    turns %= 2 * n_folds
    return np.minimum(turns, 2 * n_folds - 1 - turns)[groups]


def random_argsort(values: np.ndarray, seed: int) -> np.ndarray:
    """Return the order that sorts the values, with ties in random order."""
    order = np.random.default_rng([seed, 2]).permutation(len(values))
    return order[np.argsort(values[order], kind="stable")]
