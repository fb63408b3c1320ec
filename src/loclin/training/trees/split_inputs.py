"""Choosing what trees may split on, from a sample, and binning the sample."""

from collections.abc import Collection
from dataclasses import replace
from itertools import combinations

import numpy as np

from loclin.columns.keys import is_category
from loclin.kernels.records import Rows
from loclin.kernels.trees.binning import MOST_BINS, choose_edges, running_means, to_bins
from loclin.kernels.trees.leaves import FACTOR, FEATURE, STATISTIC
from loclin.model.terms.trees.inputs import SplitInputs
from loclin.pool import ordered_map
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.factors import Factors, factors_of
from loclin.training.trees.random_slopes import random_slopes
from loclin.training.trees.word_scores import fit_word_scores

_FEW_LEVELS = 8  # so few are each common, and a row's own target hardly moves their means
_MANY_LEVELS = 16  # columns with so many are crossed, as splits alone cannot single out a pair
_FEWEST_ROWS = 3  # of a level or pair; the mean of fewer would give a row's target away
_MOST_CROSSED = 8
_PRIOR_ROWS = 5.0  # of the average target, that every level's mean includes
_MOST_MEANS = 3  # of a level: with more classes, the shares of the commonest
_FEWEST_MEAN_BINS, _ROWS_A_MEAN_BIN = 24, 2500  # finer bins would only tell rare levels apart
_EDGE_ROWS = 16_000
_MOST_SPARSE_INPUTS, _MOST_SPARSE_CELLS = 2048, 2**23
_CELLS_AT_ONCE = 2**20


class BinnedSample:
    """`residuals` (scores, rows) are the targets less what the prior predicts."""

    def __init__(
        self,
        encoder: Encoder,
        rows: Rows,
        residuals: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None = None,
        constrained: Collection[int] = (),
        threads: int = 1,
    ) -> None:
        self._targets = residuals[np.argsort(-residuals.var(axis=1), kind="stable")[:_MOST_MEANS]]
        factors = _crossed(factors_of(encoder), rows)
        self._levels = factors.levels(rows)
        self._n_levels = len(factors.factor_of) + len(factors.pairs)
        words = fit_word_scores(encoder, rows, self._targets, weights, groups)
        n_means, is_large = len(self._targets), _sizes(factors) >= _MANY_LEVELS
        products, pairs = random_slopes(
            rows.dense,
            self._levels,
            np.flatnonzero(is_large),
            self._targets[0],
            weights,
            constrained,
        )
        self._targets = np.vstack([self._targets, *products])
        slopes = [(factor, n_means + product) for factor, product in pairs]
        origins, input_of, self._is_fine = _origins(encoder, factors, rows, n_means, slopes)
        first = len(origins)
        origins = np.vstack([origins, words.features[:, None] * [1, 0, 0] + [0, -1, 0]])
        self._is_fine = np.pad(self._is_fine, (0, len(words.features)))
        sums = np.where(words.score_of < 0, -1, first + words.score_of), words.weights
        others = factors, origins, self._statistics(weights), input_of
        self.inputs = SplitInputs(*others, *sums)
        # The sample's own rows take their left-out scores, so need not add up their words.
        self._without_words = SplitInputs(*others, *(each[:0] for each in sums))
        self._left_out = words.left_out
        self.edges, self.n_bins = self._edges(rows)
        self._bins = np.empty((len(origins), len(weights)), np.uint8)
        step = max(_CELLS_AT_ONCE // max(len(origins), 1), 64)

        def fill_bins(start: int) -> None:
            for j, values in enumerate(self._values(rows, start, start + step)):
                to_bins(values, self.edges[j], self.n_bins[j], self._bins[j, start : start + step])

        list(ordered_map(fill_bins, range(0, len(weights), step), threads))
        self._leave_out_own_rows(weights)

    def _leave_out_own_rows(self, weights: np.ndarray) -> None:
        """As a new row would, each row neither counts in its level nor makes it recur."""
        origins, levels = self.inputs.origins, self._levels
        for own in levels:  # one factor at a time, since counting takes four times the memory
            own[np.bincount(own + 1)[own + 1] <= 2] = -1
        totals = np.append(self.inputs.statistics[:, -1], 0)
        is_count = (origins[:, FEATURE] < 0) & (origins[:, STATISTIC] == len(self._targets))
        for j in np.flatnonzero(is_count).tolist():
            own = levels[origins[j, FACTOR]]
            others = ((totals[own] - weights) * (own >= 0)).astype(np.float32)
            to_bins(others, self.edges[j], self.n_bins[j], self._bins[j])

    def bins(self, weights: np.ndarray, rng: np.random.Generator, *, last: bool) -> np.ndarray:
        """uint8 (inputs, rows), where the mean of a level with few rows omits the row's own target.

        Each row gets the mean of those before it in a random order. The rows of weight 0 are held
        out, and come last. The last call may overwrite what earlier ones copy.
        """
        origins, bins = self.inputs.origins, self._bins
        is_mean = (origins[:, FEATURE] < 0) & (origins[:, STATISTIC] < len(self._targets))
        if not len(chosen := np.flatnonzero(is_mean & self._is_fine)):
            return bins
        bins, means = bins if last else bins.copy(), np.empty(len(weights), np.float32)
        order = np.roll(np.arange(len(weights)), rng.integers(len(weights)))[:: rng.choice([-1, 1])]
        order = np.append(order[weights[order] > 0], np.flatnonzero(weights == 0))
        sums = np.zeros((len(self._targets), self._n_levels + 1, 2))
        for j in chosen.tolist():
            _, factor, statistic = origins[j]
            arguments = order, self._targets[statistic], weights, _PRIOR_ROWS, sums[statistic]
            running_means(self._levels[factor], *arguments, means)
            to_bins(means, self.edges[j], self.n_bins[j], bins[j])
        return bins

    def _values(self, rows: Rows, start: int, stop: int) -> np.ndarray:
        values = self._without_words.values(rows.slice(start, stop))
        values[len(values) - len(self._left_out) :] = self._left_out[:, start:stop]
        return values

    def _statistics(self, weights: np.ndarray) -> np.ndarray:
        """Each level's mean targets, and last its weight: rare levels often behave alike."""
        sums = np.zeros((len(self._targets) + 1, self._n_levels + 1))
        for total, values in zip(sums, (*self._targets * weights, weights), strict=True):
            for levels in self._levels:
                total += np.bincount(levels + 1, values, len(total))
        sums[:-1] /= sums[-1] + _PRIOR_ROWS
        sums[:, np.bincount(self._levels.ravel() + 1, minlength=sums.shape[1]) < _FEWEST_ROWS] = 0
        return np.ascontiguousarray(sums[:, 1:].T, np.float32)

    def _edges(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        is_number = self.inputs.origins[:, FEATURE] >= 0
        mean_bins = max(len(rows.dense) // _ROWS_A_MEAN_BIN, _FEWEST_MEAN_BINS)
        most_bins = np.where(is_number, MOST_BINS - 1, min(mean_bins, MOST_BINS - 1))
        n_rows = min(_EDGE_ROWS, max(4 * _CELLS_AT_ONCE // max(len(is_number), 1), 500))
        ordered = self._values(rows, 0, n_rows)
        ordered.sort()
        edges, n_bins = np.empty((len(ordered), MOST_BINS), np.float32), np.empty_like(most_bins)
        choose_edges(ordered, most_bins, edges, n_bins)
        return edges, n_bins


def _sizes(factors: Factors) -> np.ndarray:
    return np.bincount(factors.factor_of[factors.factor_of >= 0])


def _crossed(factors: Factors, rows: Rows) -> Factors:
    """With the crosses of the columns that have most levels, and their pairs that recur."""
    sizes, levels = _sizes(factors), factors.levels(rows)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_CROSSED]
    crosses, pairs = list(combinations(largest[sizes[largest] >= _MANY_LEVELS], 2)), [factors.pairs]
    for first, second in crosses:
        keys = levels[first].astype(np.int64) * 2**32 + levels[second]
        keys, counts = np.unique(keys[(levels[first] | levels[second]) >= 0], return_counts=True)
        pairs.append(keys[counts >= _FEWEST_ROWS])
    return Factors(
        factors.factor_of, np.array(crosses, np.int64).reshape(-1, 2), np.concatenate(pairs)
    )


def _origins(
    encoder: Encoder, factors: Factors, rows: Rows, n_means: int, slopes: list[tuple[int, int]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the inputs' origins and input_of, and which are of a factor with many levels."""
    n_dense, keys = encoder.n_dense, encoder.keys
    n_sparse = min(_MOST_SPARSE_INPUTS, _MOST_SPARSE_CELLS // len(rows.dense))
    sparse = np.flatnonzero(keys[n_dense:] >= 0)[:n_sparse]  # the commonest come first
    input_of = np.full(sparse.max(initial=-1) + 1, -1)
    input_of[sparse] = n_dense + np.arange(len(sparse))
    sparse_keys = keys[n_dense : n_dense + len(factors.factor_of)]
    is_flag = (factors.factor_of >= 0) & ~is_category(sparse_keys)
    flags = dict(
        zip((~sparse_keys[is_flag]).tolist(), factors.factor_of[is_flag].tolist(), strict=True)
    )
    features = [*range(n_dense), *(n_dense + sparse).tolist()]
    origins = [
        (j, flags.pop(key, -1), 0) for j, key in zip(features, keys[features].tolist(), strict=True)
    ]
    sizes = np.append(_sizes(factors), np.full(len(factors.crosses), _MANY_LEVELS))
    count = max([n_means - 1, *(statistic for _, statistic in slopes)]) + 1  # the last statistic
    taken = {factor for _, factor, _ in origins}
    for factor, size in enumerate(sizes.tolist()):
        if factor not in taken:
            n_used = n_means if size >= _FEW_LEVELS else min(n_means, max(size - 1, 1))
            statistics = [*range(n_used), *[count] * (size >= _FEW_LEVELS)]
            origins += [(-1, factor, statistic) for statistic in statistics]
    origins += [(-1, factor, statistic) for factor, statistic in slopes]
    array = np.array(origins, np.int64).reshape(-1, 3)
    return array, input_of, np.append(sizes, 0)[array[:, FACTOR]] >= _FEW_LEVELS


def only(inputs: SplitInputs, used: np.ndarray) -> SplitInputs:
    """The listed inputs, without the crosses that none of them needs."""
    factors, origins = inputs.factors, inputs.origins[used]
    n_known, n_plain = len(factors.factor_of), factors.count - len(factors.crosses)
    is_cross = origins[:, FACTOR] >= n_plain
    kept, places = np.unique(origins[is_cross, FACTOR] - n_plain, return_inverse=True)
    origins[is_cross, FACTOR] = n_plain + places
    crosses, (first, second) = (
        factors.crosses[kept],
        factors.factor_of[np.array(np.divmod(factors.pairs, 2**32))],
    )
    is_kept = np.isin(first * n_plain + second, crosses @ [n_plain, 1])
    renumbered = np.full(len(inputs.origins) + 1, -1)
    renumbered[used] = np.arange(len(used))
    return SplitInputs(
        replace(factors, crosses=crosses, pairs=factors.pairs[is_kept]),
        origins,
        inputs.statistics[np.append(np.ones(n_known, bool), is_kept)],
        renumbered[inputs.input_of],
        renumbered[inputs.word_inputs],
        inputs.word_weights,
    )
