"""A linear model, crosses and low-rank products that learn together.

Each weight has a normal prior. Its precision is shared by a column or a cross, and is estimated
from the weights and their uncertainty (empirical Bayes), so nothing is left to tune.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from loclin.kernels.interactions.learn import (
    LINEAR_START,
    SQUARES,
    WEIGHT,
    Rates,
    learn_interactions,
)
from loclin.kernels.interactions.products import DEVIATION, EMBEDDING_START, NOISE_STARTS, Products
from loclin.kernels.losses import LossCode
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned, aligned_zeros
from loclin.kernels.runtime.simd import LANES
from loclin.model.model import Terms
from loclin.model.terms.crosses import Crosses
from loclin.model.terms.linear import Linear
from loclin.model.terms.low_rank import LowRank
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.factors import Factors
from loclin.rows.encoded import Block
from loclin.training.interactions.fields import NO_FIELDS

_RATES = Rates(dense=0.1, sparse=0.25, embeddings=0.3, pairs=0.04, precision=1)
_FIRST_PRECISION = 3.0
_EMBEDDING_PRECISION = 5.0
_NOISE = 0.6  # of an embedding's standard error


class Prepared(NamedTuple):
    rows: Rows  # with the crosses' keys as the first sparse features
    levels: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


class InteractionLearner:
    def __init__(
        self,
        encoder: Encoder,
        fields: Factors,
        prior: np.ndarray,
        seed: int,
        has_products: bool,
        signs: np.ndarray,
    ) -> None:
        rng = np.random.default_rng([seed, 4])
        self._n_dense, self._rng, self._signs = encoder.n_dense, rng, signs
        self._crosses: Crosses | None = None
        self._linear = aligned_zeros(1 + len(encoder.keys), len(prior), 2)
        self._linear[0, :, WEIGHT] = prior
        self._information = np.zeros(self._linear.shape[:2], np.float32)  # Fisher's, in one pass
        # Features are grouped by their factor. The other sparse ones and the dense ones share two.
        groups = np.pad(
            fields.factor_of, (0, encoder.n_sparse - len(fields.factor_of)), constant_values=-1
        )
        self._groups = np.concatenate([np.zeros(1 + encoder.n_dense, int), 2 + groups])
        self._precisions = np.full(2 + fields.count, _FIRST_PRECISION)
        noise, fields = (
            rng.standard_normal(NOISE_STARTS + LANES),
            fields if has_products else NO_FIELDS,
        )
        self._low_rank = term = LowRank.untrained(fields, self._linear.shape[1])
        n_levels = len(fields.factor_of)
        sums = aligned_zeros(n_levels, 2), aligned_zeros(fields.count, fields.count)
        self._products = Products(
            term.embeddings, term.pair_weights, *sums, term.scratch(), aligned(noise)
        )
        self._level_information = np.zeros(n_levels, np.float32)

    def add_crosses(self, crosses: Crosses, owners: np.ndarray) -> None:
        self._crosses, at = crosses, np.full(len(owners), 1 + self._n_dense)
        self._linear = aligned(np.insert(self._linear, at, 0, axis=0))
        self._information = np.insert(self._information, at, 0, axis=0)
        self._groups = np.insert(self._groups, at, len(self._precisions) + owners)
        self._precisions = np.append(self._precisions, [_FIRST_PRECISION] * len(crosses.members))

    @property
    def prepare(self) -> Callable[[Block], Prepared]:
        return partial(_prepared, self._low_rank.factors, self._crosses)

    def learn(
        self,
        blocks: Iterable[Prepared],
        loss: LossCode,
        precision: float,
        multiplier: float,
        passes: float,
    ) -> None:
        """Learn blocks that are at most one pass, and then apply that share of the prior."""
        rates = Rates(*np.multiply(_RATES, multiplier, dtype=np.float32))
        rates = rates._replace(precision=np.float32(precision))
        linear, products, state = self._linear, self._products, self._products.level_state
        self._information = (1 - passes) * self._information - linear[..., SQUARES]
        self._level_information = (1 - passes) * self._level_information - state[:, 0]
        for block in blocks:
            seed, scratch = int(self._rng.integers(2**62)), aligned_zeros(linear.shape[1])
            learn_interactions(linear, products, *block, loss, rates, seed, scratch, self._signs)
        self._information += linear[..., SQUARES]
        self._level_information += state[:, 0]

        weights, priors = linear[..., WEIGHT], self._precisions[self._groups, None]
        steps = rates.sparse / np.sqrt(linear[1:, :, SQUARES] + LINEAR_START)
        weights[1:] /= 1 + passes * steps * priors[1:]
        squares = np.square(weights) + 1 / (np.maximum(self._information, 0) + priors)
        sums = np.bincount(self._groups, squares.mean(axis=1), len(self._precisions))
        self._precisions[1:] = (np.bincount(self._groups, minlength=len(sums)) / (sums + 1e-9))[1:]
        steps = rates.embeddings / np.sqrt(state[:, :1] + EMBEDDING_START)
        products.embeddings[:] /= 1 + passes * steps * _EMBEDDING_PRECISION
        state[:, DEVIATION] = _NOISE / np.sqrt(
            np.maximum(self._level_information, 0) + _EMBEDDING_PRECISION
        )

    def terms(self) -> tuple[Linear, Terms]:
        """Return the linear term, and the interactions."""
        weights = self._linear[..., WEIGHT]
        terms: list[Crosses | LowRank] = []
        first = 1 + self._n_dense
        keys = slice(first, first + len(self._crosses.keys) if self._crosses else first)
        if self._crosses:
            terms.append(replace(self._crosses, weights=aligned(weights[keys])))
        if (term := self._low_rank).factors.count:
            terms.append(
                LowRank(term.factors, aligned(term.embeddings), aligned(term.pair_weights))
            )
        weights = np.delete(weights, keys, axis=0)
        return Linear(weights[1:], weights[0]), tuple(terms)


def _prepared(fields: Factors, crosses: Crosses | None, block: Block) -> Prepared:
    rows = crosses.prepend_to(block.rows, block.rows) if crosses else block.rows
    return Prepared(rows, fields.levels(block.rows), block.targets, block.weights)
