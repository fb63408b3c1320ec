"""Groups of rows whose levels drift apart: series, such as shops, and the ranges of a number."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from loclin.kernels.records import Rows
from loclin.model.terms.crosses import Crosses
from loclin.preprocessing.factors import Factors
from loclin.training.forecast.bins import Bins, group_means
from loclin.training.interactions.crosses import FEWEST_ROWS

_MOST_SERIES, _MOST_TESTED, _MOST_COLUMNS = 4000, 40, 3
_HEAD_ROWS, _ROWS_A_CODE = 4000, 10  # a number whose values recur so often may be a code
_CUTS = np.array([0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97])  # between a number's ranges
_CLEAR = 2.0  # standard errors
_LEAST_DRIFT = 0.005  # of the residuals' variance


class Series(NamedTuple):
    of_row: np.ndarray
    # It has a key for each series but the last, which has all other rows. Ranges have no term:
    # once their past is taken out of the rows, the trees learn the number's latest effect.
    term: Crosses | None = None

    @classmethod
    def of(cls, factors: Factors, members: Iterable[int], rows: Rows) -> "Series":
        term = Crosses.of(factors, [tuple(members)], 1)
        found = term.keys_of(rows)[0]
        keys, of_row, counts = np.unique(found, return_inverse=True, return_counts=True)
        order = np.argsort(-counts, kind="stable")
        count = min(int(np.sum(counts >= FEWEST_ROWS)), _MOST_SERIES)
        return cls(
            np.argsort(order)[of_row].clip(0, count), replace(term, keys=keys[order[:count]])
        )

    @classmethod
    def of_ranges(cls, column: np.ndarray) -> "Series":
        return cls(np.unique(np.quantile(column[:_HEAD_ROWS], _CUTS)).searchsorted(column))

    @property
    def members(self) -> list[int]:
        return self.term.members[0].tolist() if self.term else []

    def excess_drift(self, bins: Bins, residuals: np.ndarray, weights: np.ndarray) -> float:
        """Measure the share of the residuals' variance that clearly lasts from a bin to the next.

        It is positive if that is worth a level for each series.
        """
        for groups in bins.of_row, self.of_row:
            residuals = residuals - group_means(residuals, weights, groups)[groups]
        means = bins.means(residuals, weights, self.of_row)
        sums = means.values * np.sqrt(means.weights)[..., None]
        products = sums[:, 1:] * sums[:, :-1]
        clear = products.sum() - _CLEAR * np.linalg.norm(products)
        return float(clear / (np.sum(weights @ np.square(residuals)) + 1e-30)) - _LEAST_DRIFT

    def sizes(self, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return each series' standard deviation, (series, 1), shrunk where its rows are few."""
        residuals = residuals - group_means(residuals, weights, self.of_row)[self.of_row]
        variances = group_means(np.square(residuals), weights, self.of_row).mean(axis=1)
        counts, prior = np.bincount(self.of_row), FEWEST_ROWS * np.median(variances) + 1e-12
        return np.sqrt((variances * counts + prior) / (counts + FEWEST_ROWS))[:, None]


def drifting_series(
    factors: Factors,
    numbers: np.ndarray,
    rows: Rows,
    bins: Bins,
    residuals: np.ndarray,
    weights: np.ndarray,
) -> Iterator[Series]:
    """Yield single columns, then a pair of those, then the ranges of `numbers`, as they drift.

    The caller takes each one's levels out of `residuals`, in place, before the next is tested.
    """

    def drift(series: Series) -> float:
        return series.excess_drift(bins, residuals, weights)

    def best(candidates: Iterable[Series], count: int) -> Iterator[Series]:
        return (each for each in heapq.nlargest(count, candidates, drift) if drift(each) > 0)

    head = np.sort(rows.dense[:_HEAD_ROWS, numbers], axis=0)
    is_code = np.count_nonzero(np.diff(head, axis=0), axis=0) * _ROWS_A_CODE < len(head)
    members = [*range(factors.count), *(factors.count + numbers[is_code]).tolist()][:_MOST_TESTED]
    found = []
    for series in best((Series.of(factors, [each], rows) for each in members), _MOST_COLUMNS):
        found += series.members
        yield series
    yield from best((Series.of(factors, pair, rows) for pair in combinations(found, 2)), 1)
    columns = (rows.dense[:, number] for number in numbers[~is_code][:_MOST_TESTED])
    yield from best(map(Series.of_ranges, columns), _MOST_COLUMNS)
