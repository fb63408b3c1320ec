"""Low-rank products of a row's levels, each of which has an embedding v of 16 numbers.

score_c = Σ_{f<g} Σ_k pair_weights[c, f, g, k] × v_fk × v_gk

The weights are symmetric in f and g, and zero where f = g. A factor with no level has v = 0.
"""

from typing import Any, NamedTuple

import numpy as np

from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.random import next_random
from loclin.kernels.runtime.simd import LANES, load, rough_inverse_root, splat, store, total

SQUARES, DEVIATION = range(2)  # in Products.level_state
NOISE_STARTS = 4096
_SIZE = np.float32(0.1)  # of an embedding's first numbers
_MEAN = np.float32(1 / LANES)
EMBEDDING_START, _PAIR_START = np.float32(0.01), np.float32(0.001)  # of AdaGrad's sums


class Products(NamedTuple):
    embeddings: np.ndarray  # float32 (levels, 16)
    pair_weights: np.ndarray  # float32 (scores, factors, factors, 16)
    level_state: np.ndarray  # float32 (levels, 2): AdaGrad's sum, and the embedding's uncertainty
    pair_squares: np.ndarray  # float32 (factors, factors): AdaGrad's sums
    vectors: np.ndarray  # scratch (1 + scores, factors, 16): a row's v, then each ∂score/∂v
    noise: np.ndarray  # float32 (NOISE_STARTS + 16,), standard normal


@helper
def random_vector(noise: np.ndarray, random: np.uint64) -> Any:
    return load(noise, np.int64(random >> np.uint64(52)))


@helper
def start_levels(
    products: Products, levels: np.ndarray, i: int, random: np.uint64, squares: np.float32
) -> None:
    """An embedding is zero until its first row, and then random, as zeros have no gradient."""
    for f in range(len(levels)):
        level, random = levels[f, i], next_random(random)
        if level >= 0 and not products.level_state[level, SQUARES]:
            store(products.embeddings, (level, 0), random_vector(products.noise, random) * _SIZE)
            products.level_state[level, SQUARES] = squares


@helper
def gather(levels: np.ndarray, i: int, embeddings: np.ndarray, vectors: np.ndarray) -> None:
    for f in range(len(levels)):
        level = levels[f, i]
        store(vectors, (0, f, 0), load(embeddings, (level, 0)) if level >= 0 else splat(0))


@helper
def add_products(pair_weights: np.ndarray, vectors: np.ndarray, scores: np.ndarray) -> None:
    """Add the gathered row's scores, and leave their gradients in `vectors`."""
    n_factors = vectors.shape[1]
    for c in range(len(pair_weights)):
        doubled = splat(0)
        for f in range(n_factors):
            gradient = splat(0)
            for g in range(n_factors):
                gradient += load(pair_weights, (c, f, g, 0)) * load(vectors, (0, g, 0))
            store(vectors, (1 + c, f, 0), gradient)
            doubled += gradient * load(vectors, (0, f, 0))
        scores[c] += np.float32(0.5) * total(doubled)


@helper
def step_embeddings(
    products: Products, levels: np.ndarray, i: int, gradients: np.ndarray, rate: np.float32
) -> None:
    """Take an AdaGrad step, given the loss's gradient by each score."""
    embeddings, state, vectors = products.embeddings, products.level_state, products.vectors
    for f in range(len(levels)):
        level = levels[f, i]
        if level >= 0:
            gradient = splat(0)
            for c in range(len(vectors) - 1):
                gradient += load(vectors, (1 + c, f, 0)) * gradients[c]
            state[level, SQUARES] += total(gradient * gradient) * _MEAN
            step = rate * rough_inverse_root(state[level, SQUARES])
            store(embeddings, (level, 0), load(embeddings, (level, 0)) - gradient * step)


@helper
def step_pairs(products: Products, gradients: np.ndarray, rate: np.float32) -> None:
    weights, squares, vectors = products.pair_weights, products.pair_squares, products.vectors
    size = np.float32(0)
    for c in range(len(weights)):
        size += gradients[c] * gradients[c] * _MEAN
    for f in range(len(squares)):
        for g in range(f):
            product = load(vectors, (0, f, 0)) * load(vectors, (0, g, 0))
            squares[f, g] += total(product * product) * size
            product = product * (rate * rough_inverse_root(squares[f, g] + _PAIR_START))
            for c in range(len(weights)):
                stepped = load(weights, (c, f, g, 0)) - product * gradients[c]
                store(weights, (c, f, g, 0), stepped)
                store(weights, (c, g, f, 0), stepped)


@kernel
def add_product_scores(
    levels: np.ndarray,
    embeddings: np.ndarray,
    pair_weights: np.ndarray,
    vectors: np.ndarray,
    scores: np.ndarray,
) -> None:
    for i in range(levels.shape[1]):
        gather(levels, i, embeddings, vectors)
        add_products(pair_weights, vectors, scores[i])
