"""Scores of each column of free text, for trees to split on: ridge regressions on the words.

A row's own target would make its score look better than any later row's. So the sample's rows
are scored by fits that left them out, and the model keeps the mean of those fits. A column whose
scores show no tie to the target gets none, as its words would only be noise.
"""

from typing import NamedTuple

import numpy as np

from loclin.columns.keys import column_of, is_word
from loclin.columns.text import TEXT_LENGTH
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.kernels.runtime.simd import LANES
from loclin.kernels.trees.word_products import sum_by_row, sum_by_word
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


class _Words(NamedTuple):
    """The matrix of rows by words. It multiplies float32 arrays of `LANES` columns."""

    rows: Rows
    first: int
    n_words: int

    def times(self, by_word: np.ndarray, power: int = 1) -> np.ndarray:
        by_row = aligned_zeros(len(self.rows.dense), LANES)
        sum_by_row(self.rows, self.first, power, by_word, by_row)
        return by_row

    def transposed_times(self, by_row: np.ndarray, power: int = 1) -> np.ndarray:
        by_word = aligned_zeros(self.n_words, LANES)
        sum_by_word(self.rows, self.first, power, by_row, by_word)
        return by_word


def fit_word_scores(
    encoder: Encoder,
    rows: Rows,
    targets: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None = None,
) -> WordScores:
    """`targets` is (targets, rows), with means of 0. There may be up to three targets."""
    keys, (n_targets, n_rows) = encoder.keys[encoder.n_dense :], targets.shape
    words = np.flatnonzero(is_word(keys))
    shape = words.max(initial=-1) + 1, n_targets
    score_of, word_weights = np.full(shape, -1), np.zeros(shape, np.float32)
    if not len(words):
        return WordScores(words, score_of, word_weights, np.zeros((0, n_rows), np.float32))
    _, firsts, columns = np.unique(column_of(keys[words]), return_index=True, return_inverse=True)
    matrix = _Words(rows, int(words[0]), len(words))  # they are the last features
    folds = _folds_by_words(matrix) if groups is None else deal_folds(groups, _FOLDS)
    n_fits, seen = _FOLDS * n_targets, weights[:, None] * (folds[:, None] != np.arange(_FOLDS))
    tiled = np.tile(targets.T, _FOLDS), np.repeat(seen, n_targets, axis=1)
    fits = _ridge(matrix, *map(_in_lanes, tiled))
    features: list[int] = []
    every, scores = np.arange(n_rows), [np.zeros((0, n_rows))]
    for column, first in enumerate(words[firsts].tolist()):
        own = columns == column
        by_fit = matrix.times(fits * own[:, None])[:, :n_fits]
        left_out = by_fit.reshape(n_rows, _FOLDS, -1)[every, folds].T
        products = left_out * targets * weights
        if np.any(products.sum(axis=1) > _CLEAR * np.linalg.norm(products, axis=1)):
            score_of[words[own]] = len(features) + np.arange(n_targets)
            word_weights[words[own]] = (
                fits[own, :n_fits].reshape(-1, _FOLDS, n_targets).mean(axis=1)
            )
            features += [encoder.n_dense + first] * n_targets
            scores.append(left_out)
    return WordScores(
        np.array(features, np.int64), score_of, word_weights, np.vstack(scores, dtype="f4")
    )


def _in_lanes(columns: np.ndarray) -> np.ndarray:
    padded = aligned_zeros(len(columns), LANES)
    padded[:, : columns.shape[1]] = columns
    return padded


def _folds_by_words(matrix: _Words) -> np.ndarray:
    """Rows with the same words share a fold, or copies would give each other's targets away."""
    marks = np.random.default_rng(0).integers(_FOLDS, size=(matrix.n_words, 1))
    return matrix.times(_in_lanes(marks), power=0)[:, 0].astype(int) % _FOLDS


def _ridge(matrix: _Words, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each column of targets and of weights, by preconditioned conjugate gradients."""
    diagonal = matrix.transposed_times(weights, power=2) + _L2
    residual = matrix.transposed_times(weights * targets)
    solution, direction, before = np.zeros_like(residual), aligned_zeros(*residual.shape), 1.0
    for _ in range(_STEPS):
        size = np.einsum("ij,ij->j", residual, scaled := residual / diagonal) + 1e-30
        direction *= size / before
        direction += scaled
        change = matrix.transposed_times(weights * matrix.times(direction)) + _L2 * direction
        step, before = size / (np.einsum("ij,ij->j", direction, change) + 1e-30), size
        solution += step * direction
        residual -= step * change
    return solution
