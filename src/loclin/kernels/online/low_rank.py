"""Scoring and stepping the low-rank term, for one row."""

from typing import NamedTuple

import numpy as np

from loclin.kernels.interactions.products import (
    Products,
    add_products,
    gather,
    start_levels,
    step_embeddings,
    step_pairs,
)
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import kernel

_FIRST_SQUARES = np.float32(0.1)  # of AdaGrad's sum, so that no id's first row moves it far


class OnlineLowRank(NamedTuple):
    products: Products
    factor_of: np.ndarray  # int64 (sparse features,)
    levels: np.ndarray  # scratch, int32 (factors, 1); without the term there are no factors
    scores: np.ndarray  # scratch, float32 (scores,)
    embedding_rate: float
    pair_rate: float


@kernel
def score_low_rank(term: OnlineLowRank, rows: Rows, i: int, is_learned: bool, seed: int) -> None:
    products, levels = term.products, term.levels
    for f in range(len(levels)):
        levels[f, 0] = -1
    for entry in range(rows.indptr[i], rows.indptr[i + 1]):
        feature = rows.indices[entry]
        factor = term.factor_of[feature]
        if factor >= 0:
            levels[factor, 0] = max(levels[factor, 0], feature)
    for c in range(len(term.scores)):
        term.scores[c] = 0
    gather(levels, 0, products.embeddings, products.vectors)
    add_products(products.pair_weights, products.vectors, term.scores)
    if is_learned:  # new levels start only now, so that a score never depends on being learned
        start_levels(products, levels, 0, np.uint64(seed), _FIRST_SQUARES)


@kernel
def step_low_rank(term: OnlineLowRank, gradients: np.ndarray, rate_multiplier: float) -> None:
    rate = np.float32(term.embedding_rate * rate_multiplier)
    step_embeddings(term.products, term.levels, 0, gradients, rate)
    step_pairs(term.products, gradients, np.float32(term.pair_rate * rate_multiplier))
