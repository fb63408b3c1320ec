"""Gradient boosting of oblivious trees on a sample.

Each tree takes a short Newton step on what the others leave. All its leaves share their splits,
which keeps trees from chasing noise, and makes them quick to apply.
"""

import time
from collections.abc import Callable

import numpy as np

from loclin.dataset.constraints import NO_SIGNS
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.kernels.runtime.simd import LANES
from loclin.kernels.trees.leaves import DEPTH, FEATURE, LEAVES
from loclin.kernels.trees.splits import (
    Search,
    find_splits,
    leaves_of_bins,
    sample_rows,
    step_leaves,
)
from loclin.losses.losses import Derivatives
from loclin.model.terms.trees.term import ObliviousTrees
from loclin.model_selection.holdout import Split
from loclin.model_selection.validation import ValidationSet
from loclin.pool import ordered_map
from loclin.preprocessing.encoder import Encoder
from loclin.rows.select import join_rows
from loclin.training.effort import Spending
from loclin.training.trees.order import leaf_order, split_signs
from loclin.training.trees.split_inputs import BinnedSample, only

# With many sampled rows, several trees seek their splits side by side. With few, it costs accuracy.
_MOST_AT_ONCE, _SAMPLED_FOR_EACH = 4, 5000
_L2 = 4  # on each leaf's value, in rows' Hessians
_SAMPLED_SHARE = 0.4  # of the rows, that choose a tree's splits; all rows give its values
_MOST_SAMPLED = 60_000  # of those rows, so that a larger pool costs little more
_SAMPLING_FLOOR = 0.5  # added to each row's absolute gradient, as a fraction of the mean
_CANDIDATE_SHARE = 0.7  # of the inputs, at most, that a tree chooses among
_SHARE_FOR_WILD = 0.3  # where a few rows choose each split, trees that differ average better
_EXPLORATION = 0.1  # of the mean input's odds, that an idle one keeps
_FEW_HELD_OUT = 0.045  # of the weight: so little is not worth fitting the leaves again for
_RELEARNING = 0.4  # of the time that a tree took to find
_EVIDENCE_TREES = 200  # the first trees, whose gains say which features matter
_FREEDOM = 2.0 ** np.arange(DEPTH)
_BY_CHANCE = _FREEDOM + 5 * np.sqrt(_FREEDOM) + 9  # about one split in 5,000 gains so much


class Boosting:
    """Boosters that grow in step, at least one a fold. Their trees are averaged."""

    def __init__(
        self,
        encoder: Encoder,
        split: Split,
        validation: ValidationSet,
        effort: Spending,
        seed: int,
        now: Callable[[], float] = time.monotonic,
        inflation: float = 1.0,
        signs: np.ndarray = NO_SIGNS,
        offsets: np.ndarray | None = None,
    ) -> None:
        """Each of the sample's rows stands for `inflation` rows, on average.

        The trees keep the monotone constraints that `signs` lists. They add to `offsets`, which are
        (rows, scores) for the sample and then the held-out rows, or else to the prior.
        """
        self._split, self._threads = split, split.training.threads
        self._now, self._round_seconds = now, 0.0
        block = split.sample if split.n_folds > 1 else join_rows([split.sample, split.held_out])
        self._weights = block.weights / np.float32(split.sample.weights.mean() / inflation or 1)
        if split.finish_with == "nothing":
            self._weights[len(split.sample.targets) :] = 0
        prior = np.repeat(validation.prior[:, None], len(block.targets), axis=1)
        if offsets is not None:
            prior[:] = offsets.T
        gradients, _ = validation.loss.derivatives(
            prior, block.targets, np.ones_like(block.targets)
        )
        self._sample = BinnedSample(
            encoder, block.rows, -gradients, self._weights, block.groups, signs[:, 0], self._threads
        )
        signs = split_signs(signs, self._sample.inputs.origins[:, [FEATURE]], self._sample.edges)
        self.telling_words = np.flatnonzero((self._sample.inputs.word_inputs >= 0).any(axis=1))
        self._boosters: list[_Booster] = []
        self.n_rounds, first = 0, len(block.targets) - len(split.held_out.targets)
        self.count = max(split.n_folds, effort.n_boosters) * bool((self._sample.n_bins > 1).any())
        l2 = np.float32(_L2 * inflation**0.5)  # sums over thinned rows are noisier
        for fold in range(self.count):
            rng, weights = np.random.default_rng([seed, fold]), self._weights.copy()
            held_out = first + np.flatnonzero(split.folds == fold % split.n_folds)
            weights[held_out] = 0
            bins = self._sample.bins(weights, rng, last=fold + 1 == self.count)
            rows = bins, self._sample.n_bins, signs, block.targets, weights, held_out
            self._boosters.append(_Booster(*rows, validation, prior, effort.tree_rate, l2, rng))

    def grow(self, n_rounds: int) -> np.ndarray:
        """Go on to so many trees each. Returns the held-out rows' scores."""

        def grown(booster: _Booster) -> np.ndarray:
            for n in range(self.n_rounds, n_rounds, booster.at_once):
                booster.add_trees(min(booster.at_once, n_rounds - n), self._threads)
            return booster.scores[:, booster.held_out].T

        began = self._now()
        parts = list(ordered_map(grown, self._boosters, self._threads))
        self._round_seconds = (self._now() - began) / (n_rounds - self.n_rounds)
        self.n_rounds = n_rounds
        return self._split.joined(parts)

    def rounds_within(self, seconds: float) -> float:
        """Return the most trees each that could be grown and then refitted in that time."""
        anew = _RELEARNING + self._split.is_timed
        return (self.n_rounds + seconds / max(self._round_seconds, 1e-9)) / (1 + anew)

    def evidence(self, n_dense: int) -> np.ndarray:
        """Return how much more than chance each dense feature's splits have gained."""
        return sum(
            (each.evidence[:n_dense] / self.count for each in self._boosters), np.zeros(n_dense)
        )

    def refit(self, n_rounds: int, share: float) -> ObliviousTrees:
        """Fit the first trees' leaves again, held-out rows included, and scale them by share."""

        def relearned(booster: _Booster) -> np.ndarray:
            if self._weights[booster.held_out].sum() <= _FEW_HELD_OUT * self._weights.sum():
                return np.stack(booster.values[:n_rounds])
            return booster.relearn(n_rounds, self._weights)

        values = np.concatenate(list(ordered_map(relearned, self._boosters, self._threads)))
        splits = np.concatenate([booster.splits[:n_rounds] for booster in self._boosters])
        used, places = np.unique(splits[..., 0], return_inverse=True)
        thresholds = self._sample.edges[splits[..., 0], splits[..., 1]]
        weights = values.swapaxes(1, 2).reshape(len(splits) * LEAVES, -1) / len(self._boosters)
        weights *= share / np.float32(len(splits) ** -0.5)
        inputs = only(self._sample.inputs, used)
        return ObliviousTrees(inputs, places.reshape(-1, DEPTH), thresholds, weights)


class _Booster:
    def __init__(
        self,
        bins: np.ndarray,
        n_bins: np.ndarray,
        signs: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        held_out: np.ndarray,
        validation: ValidationSet,
        prior: np.ndarray,
        rate: float,
        l2: np.float32,
        rng: np.random.Generator,
    ) -> None:
        self._bins, self._n_bins, self._targets, self._weights = bins, n_bins, targets, weights
        self._loss, self._prior, self._rate, self._rng = validation.loss, prior, rate, rng
        self.held_out, self.scores, self._least_l2 = held_out, prior.copy(), l2
        self.splits: list[np.ndarray] = []
        self.values: list[np.ndarray] = []
        self._usable = np.flatnonzero(n_bins > 1)
        self.evidence, self._gains, self._tries = np.zeros((3, len(n_bins)))
        share = _SHARE_FOR_WILD if self._loss.has_wild_gradients else _CANDIDATE_SHARE
        count = min(12 + 1.5 * len(self._usable) ** 0.5, share * len(self._usable))
        self._n_candidates = 4 * int(np.ceil(count / 4))
        self._places = np.arange(self._n_candidates) % len(self._usable)
        self._n_sampled = min(_SAMPLED_SHARE * np.count_nonzero(weights), _MOST_SAMPLED)
        self._floor = weights * np.float32(_SAMPLING_FLOOR / max(weights.sum(), len(weights)))
        sizes = len(targets), len(self._prior), self._n_candidates, n_bins.max()
        self.at_once = int(np.clip(self._n_sampled // _SAMPLED_FOR_EACH, 1, _MOST_AT_ONCE))
        self._searches = [search_scratch(*sizes) for _ in range(self.at_once)]
        self._sums = aligned_zeros(4, LEAVES, 2)
        self._signs, self._has_signs, self._multipliers = (
            signs,
            signs.any(),
            np.empty((LEAVES, LEAVES)),
        )

    def add_trees(self, count: int, threads: int) -> None:
        """Search for their splits side by side, from the same gradients. Then fit each in turn."""
        rng = self._rng
        gradients, hessians = self._derivatives(self._weights)
        # Rows are sampled by their gradients' size, so rare classes and mistakes are all seen.
        sizes = np.abs(gradients[0]) if len(gradients) == 1 else np.abs(gradients).sum(axis=0)
        level = float(sizes.sum()) or 1.0
        sizes += self._floor * np.float32(level)
        sizes *= np.float32(self._n_sampled / (level * (1 + _SAMPLING_FLOOR)))
        shared = hessians[0] if len(gradients) == 1 else hessians.mean(axis=0)
        l2, jobs = self._l2(gradients, hessians), []
        for search in self._searches[:count]:
            # The search compares three mixtures of the scores at most, whatever the classes.
            mixtures = (
                rng.standard_normal((3, len(gradients)), np.float32) if len(gradients) > 3 else None
            )
            jobs.append((search, mixtures, int(rng.integers(2**62)), self._candidates()))

        def found(job: tuple[Search, np.ndarray | None, int, np.ndarray]) -> tuple[np.ndarray, ...]:
            search, mixtures, seed, candidates = job
            sketch = gradients if mixtures is None else mixtures @ gradients
            n_rows = sample_rows(sketch, shared, sizes, seed, search)
            splits, gains = np.zeros((DEPTH, 2), np.int64), np.zeros(DEPTH, np.float32)
            rest = n_rows, l2, search, splits, gains
            find_splits(self._bins, self._n_bins, self._signs, candidates, *rest)
            return splits, gains, search.terms[: min(n_rows, 2000)], self._leaves(splits)

        for n, (splits, gains, terms, leaves) in enumerate(ordered_map(found, jobs, threads)):
            np.add.at(self._gains, splits[:, 0], gains)
            if len(self.splits) < _EVIDENCE_TREES:
                self._weigh_evidence(splits[:, 0], gains, terms)
            self.splits.append(splits)
            fresh = self._derivatives(self._weights) if n else (gradients, hessians)
            self.values.append(self._step(splits, leaves, *fresh))

    def relearn(self, count: int, weights: np.ndarray) -> np.ndarray:
        """Return the first trees' values (trees, scores, leaves) under other weights."""
        self.scores[:] = self._prior
        return np.stack(
            [
                self._step(splits, self._leaves(splits), *self._derivatives(weights))
                for splits in self.splits[:count]
            ]
        )

    def _derivatives(self, weights: np.ndarray) -> Derivatives:
        return self._loss.derivatives(self.scores, self._targets, weights)

    def _leaves(self, splits: np.ndarray) -> np.ndarray:
        leaves_of_bins(self._bins, splits, leaves := np.empty(len(self._targets), np.uint8))
        return leaves

    def _l2(self, gradients: np.ndarray, hessians: np.ndarray) -> np.float32:
        return self._least_l2 * np.float32(self._loss.dispersion(gradients, hessians))

    def _weigh_evidence(self, inputs: np.ndarray, gains: np.ndarray, terms: np.ndarray) -> None:
        """On noise a gain is chi-square, with a degree of freedom for each leaf that it splits."""
        dispersion = np.square(terms[:, :-1]).sum() / (terms[:, -1].sum() + 1e-30) + 1e-30
        np.add.at(self.evidence, inputs, np.maximum(gains / dispersion / _BY_CHANCE - 1, 0))

    def _candidates(self) -> np.ndarray:
        """Every input gets a try. Then those that gain are tried more, and idle ones drop out."""
        tries = self._tries[self._usable]
        odds = self._gains[self._usable] / (tries + 1)
        odds = odds / (odds.mean() or 1.0) + np.where(tries, _EXPLORATION, 100)
        order = np.argsort(self._rng.exponential(size=len(odds)) / odds)
        candidates = self._usable.take(order.take(self._places))
        self._tries[candidates] += 1
        return candidates

    def _step(
        self, splits: np.ndarray, leaves: np.ndarray, gradients: np.ndarray, hessians: np.ndarray
    ) -> np.ndarray:
        values = np.empty((len(gradients), LEAVES), np.float32)
        sizes = np.float32(self._rate), self._l2(gradients, hessians)
        order = (0, 0)
        if self._has_signs:
            order = tuple(leaf_order(self._signs[splits[:, 0], splits[:, 1]]).tolist())
        rest = self._sums, self._multipliers, values, self.scores
        step_leaves(leaves, gradients, hessians, *sizes, order, *rest)
        return values


def search_scratch(n_rows: int, n_scores: int, n_candidates: int, n_bins: int) -> Search:
    n_terms = 2 if n_scores == 1 else 4
    rows, side_rows, side_places = np.zeros((3, n_rows + 1), np.uint32)
    terms, side_terms = np.zeros((2, n_rows + 1, n_terms), np.float32)
    return Search(
        rows=rows,
        terms=terms,
        leaves=np.zeros(n_rows + 1, np.uint8),
        side_rows=side_rows,
        side_terms=side_terms,
        side_places=side_places,
        # An odd number of bins keeps the vectors from sharing lines of the cache.
        histograms=aligned_zeros(n_candidates, n_terms * LEAVES // 2 // LANES, n_bins | 1, LANES),
        gains=aligned_zeros(n_bins, LANES),
        is_gradient=(np.arange(LANES) % n_terms < n_terms - 1).astype(np.float32),
    )
