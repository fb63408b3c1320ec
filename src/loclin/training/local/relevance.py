"""Quieting columns that show no tie to the target, so that they do not swamp the distance."""

import numpy as np

_BINS = 8
_MOST_CLASSES = 32  # more are pooled, to keep the table's cells filled
_CLEAR = 4.0  # standard deviations of the statistic above what chance gives
_CLEAR_EVIDENCE = 0.3
_MOSTLY_IDLE = 0.75
_QUIET = 0.15  # not zero, as a column may matter only together with others


def target_groups(targets: np.ndarray, is_regression: bool) -> np.ndarray:
    return _binned(targets) if is_regression else targets.astype(np.intp) % _MOST_CLASSES


def column_relevance(dense: np.ndarray, groups: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """A factor of up to 1 for each column. Where none stands out, nothing is known, and all get 1.

    A chi-square test of its bins against the groups finds a column that matters alone. The trees'
    evidence finds those that matter only together.
    """
    alone = np.array([_chi_square(_binned(column), groups) for column in dense.T.copy()])
    together = np.minimum(evidence / _CLEAR_EVIDENCE, 1)
    if not ((alone > _CLEAR + 1) | (together == 1)).any():
        return np.ones(len(alone), np.float32)
    relevance = np.maximum(np.clip(alone / _CLEAR, 0, 1) ** 2, together)
    if np.mean(relevance < 0.5) <= _MOSTLY_IDLE:
        return np.maximum(relevance, _QUIET).astype(np.float32)
    # So many idle columns would swamp the distance however quiet, and some pass by chance.
    relevance = np.maximum(np.clip(alone / _CLEAR - 1, 0, 1), together)
    return (relevance * (relevance >= 2 * _QUIET * relevance.max())).astype(np.float32)


def _binned(values: np.ndarray) -> np.ndarray:
    edges = np.sort(values)[np.arange(1, _BINS) * len(values) // _BINS]
    # Values equal to an edge get a bin of their own, so that a column of mostly zeros has two.
    return (values > edges[:, None]).sum(axis=0) + (values >= edges[:, None]).sum(axis=0)


def _chi_square(bins: np.ndarray, groups: np.ndarray) -> float:
    cells = np.bincount(bins * _MOST_CLASSES + groups, minlength=2 * _BINS * _MOST_CLASSES)
    table = cells.reshape(-1, _MOST_CLASSES)
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(bins)
    freedom = max((len(table) - 1) * (table.shape[1] - 1), 1)
    return float((np.sum((table - expected) ** 2 / expected) - freedom) / np.sqrt(2 * freedom))
