"""Choosing the factors that may interact."""

import numpy as np

from loclin.columns.keys import is_category
from loclin.kernels.records import Rows
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.factors import Factors, factors_of

MOST_SCORES = 8
MOST_FIELDS = 24  # the cost of a row grows with their square
_MOST_ONE_HOT = 100
_MANY_LEVELS, _MANY_PAIRS = 16, 400
_SCANNED_ROWS = 100_000


def plain_factors(factor_of: np.ndarray) -> Factors:
    return Factors(factor_of, np.zeros((0, 2), np.int64), np.zeros(0, np.int64))


NO_FIELDS = plain_factors(np.zeros(0, np.int64))


def fields_of(encoder: Encoder, sample: Rows) -> Factors | None:
    """Choose among the columns of categories, or the runs of one-hot columns."""
    sample = sample.slice(0, _SCANNED_ROWS)
    used = np.flatnonzero(np.bincount(sample.indices[sample.indptr[0] : sample.indptr[-1]]))
    return largest_factors(_one_hot(encoder, sample) if encoder.wide else categories(encoder), used)


def categories(encoder: Encoder) -> np.ndarray:
    """Return each sparse feature's factor if it is a category, and otherwise -1."""
    factor_of = factors_of(encoder).factor_of
    return np.where(is_category(encoder.keys[encoder.n_dense :][: len(factor_of)]), factor_of, -1)


def largest_factors(factor_of: np.ndarray, used: np.ndarray) -> Factors | None:
    """Return those with most used levels, largest first. None if trees can tell their pairs."""
    used = factor_of[used[used < len(factor_of)]]
    sizes = np.bincount(used[used >= 0], minlength=factor_of.max(initial=0) + 2)
    order = np.argsort(-sizes, kind="stable")[: min(MOST_FIELDS, np.sum(sizes > 1))]
    if len(order) < 2 or sizes[order[0]] < _MANY_LEVELS or sizes[order[:2]].prod() < _MANY_PAIRS:
        return None
    renumbered = np.full(len(sizes), -1)
    renumbered[order] = np.arange(len(order))
    return plain_factors(renumbered[factor_of])


def _one_hot(encoder: Encoder, sample: Rows) -> np.ndarray:
    """Cut the 0/1 columns into the fewest runs in which no row has two, if those are few."""
    keys, entries = encoder.keys[encoder.n_dense :], slice(sample.indptr[0], sample.indptr[-1])
    indices, values = sample.indices[entries], sample.values[entries]
    is_flag = keys >= 0
    is_flag[indices[np.abs(values * encoder.scales[encoder.n_dense + indices] - 1) > 1e-5]] = False
    flags = np.flatnonzero(is_flag)[np.argsort(keys[is_flag])]
    ranks = np.full(len(keys), -1)
    ranks[flags] = np.arange(len(flags))
    owners = np.repeat(np.arange(len(sample.dense)), np.diff(sample.indptr))[is_flag[indices]]
    owners, present = np.divmod(
        np.sort(owners * len(keys) + ranks[indices[is_flag[indices]]]), len(keys)
    )
    # For each column, the last one before it that shares a row with it.
    before, shares_row = np.full(len(flags), -1), np.diff(owners) == 0
    np.maximum.at(before, present[1:][shares_row], present[:-1][shares_row])
    starts = [0]
    while len(starts) <= _MOST_ONE_HOT and (clashes := before >= starts[-1]).any():
        starts.append(int(clashes.argmax()))
    if len(starts) > _MOST_ONE_HOT:
        return np.zeros(0, np.int64)
    return np.searchsorted(starts, ranks, "right") - 1
