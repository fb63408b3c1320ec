"""Whether a few rows have something in common that sets them apart from the others."""

import numpy as np

from loclin.kernels.records import Rows

_CHANCE = 0.01  # that random rows seem to be singled out


def are_singled_out(few: Rows, others: Rows) -> bool:
    """Tell whether a category or a range of a column holds more of the few than chance allows.

    Each category and range gets a binomial test, with Bonferroni's correction for their number.
    One of the few rows defines it, and so does not count.
    """
    from scipy.special import bdtrc

    n_few, n_others = len(few.dense), len(others.dense)
    features, counts = np.unique(few.indices[few.indptr[0] : few.indptr[-1]], return_counts=True)
    entries = np.sort(others.indices[others.indptr[0] : others.indptr[-1]])
    tests = [(counts, _count_within(entries, features, features))]
    sizes = np.unique(np.geomspace(min(2, n_few), n_few, n_few.bit_length()).round().astype(int))
    for ours, theirs in zip(np.sort(few.dense.T), np.sort(others.dense.T), strict=True):
        for size in sizes.tolist():  # ranges that span so many of the few, and overlap by half
            starts = np.arange(0, n_few - size + 1, max(size // 2, 1))
            within = _count_within(theirs, ours[starts], ours[starts + size - 1])
            tests.append((np.full(len(starts), size), within))
    counts, other_counts = map(np.concatenate, zip(*tests, strict=True))
    chances = bdtrc(counts - 2, n_few - 1, (other_counts + 1) / (n_others + 1))
    return bool(chances.min(initial=1) * len(chances) < _CHANCE)


def _count_within(ordered: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    return ordered.searchsorted(highs, "right") - ordered.searchsorted(lows)
