"""Scoring and stepping the low-rank term, for one row.

Where ids only add up, products learn noise. So they learn as if they counted in full, but a score
takes only the share that would have served recent rows best before they were learned.
"""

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

# In OnlineLowRank.gate: the share, and the sums of the loss's gradient and Hessian by it.
SHARE, GRADIENT, HESSIAN = range(3)
LEAST_SHARE = 1 / 16  # shares are powers of two, so that a saved term is scaled without rounding
_GATE_MEMORY = 0.9998
_FIRST_SQUARES = np.float32(0.1)  # of AdaGrad's sum, so that no id's first row moves it far


class OnlineLowRank(NamedTuple):
    products: Products
    factor_of: np.ndarray  # int64 (sparse features,)
    levels: np.ndarray  # scratch, int32 (factors, 1)
    scores: np.ndarray  # scratch, float32 (scores,)
    rest: np.ndarray  # the same
    gate: np.ndarray  # float64 (3,)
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
def weigh_low_rank(gate: np.ndarray, gradient_without: float, gradient_with: float) -> None:
    """Find the best share by a secant, from the loss's gradients at the shares 0 and 1."""
    gate[GRADIENT] = gate[GRADIENT] * _GATE_MEMORY + gradient_without
    gate[HESSIAN] = gate[HESSIAN] * _GATE_MEMORY + gradient_with - gradient_without
    gate[SHARE] = 1
    while gate[SHARE] > LEAST_SHARE and 0.75 * gate[SHARE] * gate[HESSIAN] >= -gate[GRADIENT]:
        gate[SHARE] /= 2


@kernel
def step_low_rank(term: OnlineLowRank, gradients: np.ndarray, rate_multiplier: float) -> None:
    rate = np.float32(term.embedding_rate * rate_multiplier)
    step_embeddings(term.products, term.levels, 0, gradients, rate)
    step_pairs(term.products, gradients, np.float32(term.pair_rate * rate_multiplier))
