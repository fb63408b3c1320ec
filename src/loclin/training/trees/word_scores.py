"""Scores of each column of free text, for trees to split on: ridge regressions on the words.

A row's own target would make its score look better than any later row's. So the sample's rows
are scored by fits that left them out, and the model keeps the mean of those fits. A column whose
scores show no tie to the target gets none, as its words would only be noise.
"""

from typing import Any, NamedTuple

import numpy as np

from loclin.columns.keys import column_of, is_word
from loclin.columns.text import TEXT_LENGTH
from loclin.kernels.records import Rows
from loclin.model_selection.folds import deal_folds
from loclin.preprocessing.encoder import Encoder

_FOLDS = 5
_L2 = 2 * TEXT_LENGTH**2  # as much as two rows
_STEPS = 8
_CLEAR = 3.0  # standard errors of the covariance of a score and its target


class WordScores(NamedTuple):
    features: np.ndarray  # for each score, an encoded feature of its column
    score_of: np.ndarray  # int64 (sparse features, targets): the score that each adds to, or -1
    weights: np.ndarray  # float32, likewise
    left_out: np.ndarray  # float32 (scores, rows)


def fit_word_scores(
    encoder: Encoder,
    rows: Rows,
    targets: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None = None,
) -> WordScores:
    """`targets` is (targets, rows), with means of 0."""
    keys, (n_targets, n_rows) = encoder.keys[encoder.n_dense :], targets.shape
    words = np.flatnonzero(is_word(keys))
    shape = words.max(initial=-1) + 1, n_targets
    score_of, word_weights = np.full(shape, -1), np.zeros(shape, np.float32)
    if not len(words):
        return WordScores(words, score_of, word_weights, np.zeros((0, n_rows), np.float32))
    from scipy.sparse import csr_array

    _, firsts, columns = np.unique(column_of(keys[words]), return_index=True, return_inverse=True)
    matrix = csr_array((rows.values, rows.indices, rows.indptr), (n_rows, len(keys)))[:, words]
    # Rows with the same words share a fold, or copies would give each other's targets away.
    folds = (matrix @ np.random.default_rng(0).uniform(0, 1e6, len(words))).astype(int) % _FOLDS
    if groups is not None:
        folds = deal_folds(groups, _FOLDS)
    seen = weights[:, None] * (folds[:, None] != np.arange(_FOLDS))
    fits = _ridge(matrix, np.tile(targets.T, _FOLDS), np.repeat(seen, n_targets, axis=1))
    features: list[int] = []
    every, scores = np.arange(n_rows), [np.zeros((0, n_rows))]
    for column, first in enumerate(words[firsts].tolist()):
        own = columns == column
        left_out = (matrix[:, own] @ fits[own]).reshape(n_rows, _FOLDS, -1)[every, folds].T
        products = left_out * targets * weights
        if np.any(products.sum(axis=1) > _CLEAR * np.linalg.norm(products, axis=1)):
            score_of[words[own]] = len(features) + np.arange(n_targets)
            word_weights[words[own]] = fits[own].reshape(-1, _FOLDS, n_targets).mean(axis=1)
            features += [encoder.n_dense + first] * n_targets
            scores.append(left_out)
    return WordScores(
        np.array(features, np.int64), score_of, word_weights, np.vstack(scores, dtype="f4")
    )


def _ridge(matrix: Any, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each column of targets and of weights, by preconditioned conjugate gradients."""
    diagonal = matrix.power(2).T @ weights + _L2
    residual = matrix.T @ (weights * targets)
    solution, direction, before = np.zeros_like(residual), np.zeros_like(residual), 1.0
    for _ in range(_STEPS):
        size = np.einsum("ij,ij->j", residual, scaled := residual / diagonal) + 1e-30
        direction, before = scaled + size / before * direction, size
        change = matrix.T @ (weights * (matrix @ direction)) + _L2 * direction
        step = size / (np.einsum("ij,ij->j", direction, change) + 1e-30)
        solution += step * direction
        residual -= step * change
    return solution
