"""One pass of AdaGrad over a block, for a linear model plus low-rank products.

Embeddings are learned with noise of their own uncertainty. Without it, the weights of pairs would
grow to escape the embeddings' prior, and rare levels would be overfitted.
"""

from typing import Any, NamedTuple

import numpy as np

from loclin.kernels.interactions.products import (
    DEVIATION,
    EMBEDDING_START,
    Products,
    add_products,
    gather,
    random_vector,
    start_levels,
    step_embeddings,
    step_pairs,
)
from loclin.kernels.losses import LossCode, loss_and_gradients
from loclin.kernels.monotone import keep_signs
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.random import next_random
from loclin.kernels.runtime.simd import load, prefetch, rough_inverse_root, store

WEIGHT, SQUARES = range(2)  # in the last axis of `linear`
LINEAR_START = np.float32(1)  # of AdaGrad's sums
_AHEAD = 4  # rows, whose embeddings are fetched early
_PAIR_PERIOD = 4  # every row has every pair, so a few rows teach their weights enough


class Rates(NamedTuple):
    """All are float32."""

    dense: Any
    sparse: Any
    embeddings: Any
    pairs: Any
    precision: Any  # multiplies each gradient, as a likelihood's would be


@helper
def _step(linear: np.ndarray, j: int, x: Any, gradients: np.ndarray, rate: Any) -> None:
    for c in range(len(gradients)):
        gradient = gradients[c] * x
        linear[j, c, SQUARES] += gradient * gradient
        step = rate * rough_inverse_root(linear[j, c, SQUARES] + LINEAR_START)
        linear[j, c, WEIGHT] -= step * gradient


@kernel
def learn_interactions(
    linear: np.ndarray,
    products: Products,
    rows: Rows,
    levels: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    loss: LossCode,
    rates: Rates,
    seed: int,
    scores: np.ndarray,
    signs: np.ndarray,
) -> None:
    """linear is (1 + features, scores, 2), the intercept first. `scores` is one row's scratch."""
    (dense, indptr, indices, values), vectors = rows, products.vectors
    first_sparse, random = 1 + dense.shape[1], np.uint64(seed)
    for i in range(len(targets)):
        ahead = min(i + _AHEAD, len(targets) - 1)
        for entry in range(indptr[ahead], indptr[ahead + 1]):
            prefetch(linear, (first_sparse + indices[entry], 0, 0))
        for f in range(len(levels)):
            prefetch(products.embeddings, (max(levels[f, ahead], 0), 0))
            prefetch(products.level_state, (max(levels[f, ahead], 0), 0))
        if not weights[i]:
            continue
        for c in range(len(scores)):
            score = linear[0, c, WEIGHT]
            for j in range(dense.shape[1]):
                score += linear[1 + j, c, WEIGHT] * dense[i, j]
            for entry in range(indptr[i], indptr[i + 1]):
                score += linear[first_sparse + indices[entry], c, WEIGHT] * values[entry]
            scores[c] = score
        start_levels(products, levels, i, random, EMBEDDING_START)
        gather(levels, i, products.embeddings, vectors)
        for f in range(len(levels)):
            random = next_random(random)
            if levels[f, i] >= 0:
                draw = random_vector(products.noise, random)
                shift = draw * products.level_state[levels[f, i], DEVIATION]
                store(vectors, (0, f, 0), load(vectors, (0, f, 0)) + shift)
        add_products(products.pair_weights, vectors, scores)

        loss_and_gradients(loss, scores, targets[i], scores)
        for c in range(len(scores)):
            scores[c] *= weights[i] * rates.precision
        _step(linear, 0, np.float32(1), scores, rates.dense)
        for j in range(dense.shape[1]):
            _step(linear, 1 + j, dense[i, j], scores, rates.dense)
        keep_signs(linear[1:, 0, WEIGHT], signs, 1.0)
        for entry in range(indptr[i], indptr[i + 1]):
            _step(linear, first_sparse + indices[entry], values[entry], scores, rates.sparse)
        step_embeddings(products, levels, i, scores, rates.embeddings)
        if i % _PAIR_PERIOD == 0:
            step_pairs(products, scores, rates.pairs)
