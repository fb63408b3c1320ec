"""From rows to the means in bins of time that `fit_level` takes."""

from typing import NamedTuple, Self

import numpy as np

from loclin.kernels.records import Rows
from loclin.model.terms.changes import Coordinates
from loclin.training.forecast.level import Means

_KNOTS = np.linspace(0.005, 0.995, 7)  # quantiles, between which a number's effect is straight
_MOST_NUMBERS, _MOST_SPARSE = 12, 48
_PRIOR_VARIANCE = 0.25  # of each effect, as a share of the target's
_BINS_A_SPIKE = 50  # a spike lasts for at most one in so many bins,
_SPIKE = 3.0  # and stands out by so many times the large steps between bins


class Bins(NamedTuple):
    """Bins of about as many rows each. Rows of one time stay together."""

    row_times: np.ndarray
    of_row: np.ndarray
    times: np.ndarray
    widths: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, most: int) -> Self:
        distinct, of_row, counts = np.unique(times, return_inverse=True, return_counts=True)
        if len(distinct) > most:
            cuts = (np.cumsum(counts) - counts) * most // len(times)
            of_row = np.unique(cuts, return_inverse=True)[1][of_row]
        sizes = np.bincount(of_row)
        centers = np.bincount(of_row, times) / sizes
        variances = np.bincount(of_row, np.square(times - centers[of_row])) / sizes
        return cls(times, of_row, centers, np.sqrt(12 * variances))

    def means(self, values: np.ndarray, weights: np.ndarray, series: np.ndarray | int = 0) -> Means:
        """Average `values`, (rows, columns), by each row's series and bin."""
        shape = int(np.max(series)) + 1, len(self.times)
        cells = series * shape[1] + self.of_row
        means = group_means(values, weights, cells, shape[0] * shape[1]).reshape(*shape, -1)
        totals = np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)
        return Means(self.times, self.widths, means, totals)

    def at(self, times: np.ndarray, curves: np.ndarray, series: np.ndarray | int = 0) -> np.ndarray:
        """Interpolate curves, (series, bins, scores), which reach 0 at the last time."""
        knots, curves = np.append(self.times, 1 + 1e-9), np.pad(curves, [(0, 0), (0, 1), (0, 0)])
        shares, places = np.modf(np.interp(times, knots, np.arange(len(knots))))
        below, above = (curves[series, places.astype(int) + step] for step in (0, 1))
        return below + shares[:, None] * (above - below)


def group_means(
    values: np.ndarray, weights: np.ndarray, groups: np.ndarray, count: int = 0
) -> np.ndarray:
    """Return (groups, columns), with 0 for a group of no rows."""
    totals = np.bincount(groups, weights, count)
    sums = [np.bincount(groups, weights * each, count) for each in values.T]
    return np.reshape(sums, (-1, len(totals))).T / np.where(totals, totals, 1)[:, None]


def without_spikes(means: Means) -> Means:
    """Replace one series' far means with a running median, so that odd last days do not last."""
    values, count = means.values[0], len(means.times)
    if not (side := count // _BINS_A_SPIKE):
        return means
    medians = np.median(np.lib.stride_tricks.sliding_window_view(values, 2 * side + 1, 0), axis=2)
    medians = np.pad(medians, [(side, side), (0, 0)], "edge")
    steps = np.quantile(np.abs(np.diff(values, axis=0)), 0.9, axis=0)
    is_far = np.abs(values - medians) > _SPIKE * steps
    return means._replace(values=np.where(is_far, medians, values)[None])


def confounders(rows: Rows, numbers: np.ndarray, bins: Bins) -> np.ndarray:
    """Return, as (rows, effects), the `numbers` and sparse features that differ most by bin."""
    n_rows, sizes, dense = len(rows.dense), np.bincount(bins.of_row), rows.dense[:, numbers]
    dense -= dense.mean(axis=0)
    between = sizes @ np.square(group_means(dense, np.ones(n_rows), bins.of_row))
    shares, effects = between / (np.square(dense).sum(axis=0) + 1e-30), []
    for column in dense.T[np.argsort(-shares, kind="stable")[:_MOST_NUMBERS]]:
        knots = np.unique(np.quantile(column, _KNOTS).astype(np.float32))
        effects.append(np.clip((column[:, None] - knots[:-1]) / np.diff(knots), 0, 1))

    at, features, _ = Coordinates.of_sparse(rows)
    cells, counts = np.unique(features * len(sizes) + bins.of_row[at], return_counts=True)
    owners, places = np.divmod(cells, len(sizes))
    totals = np.bincount(owners, counts)
    between = np.bincount(owners, counts**2 / sizes[places]) - totals**2 / n_rows
    chosen = np.argsort(-between, kind="stable")[: min(_MOST_SPARSE, np.count_nonzero(totals))]
    column_of = np.full(len(totals), -1)
    column_of[chosen] = np.arange(len(chosen))
    flags = np.zeros((n_rows, len(chosen) + 1), np.float32)
    flags[at, column_of[features]] = 1
    return np.hstack([*effects, flags[:, :-1]])


def adjusted(
    bins: Bins, effects: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> tuple[Means, np.ndarray]:
    """Return the bins' means less the effects of other columns, and the covariance of those.

    A ridge regression finds the effects within the bins, where the level cannot pass for one.
    What it leaves open, as for a column that is constant in each bin, is in the covariance.
    """
    both, count = np.hstack([effects, values], dtype=float), effects.shape[1]
    both -= weights @ both / weights.sum()
    prior = _PRIOR_VARIANCE * np.average(np.square(both[:, count:]).mean(1), 0, weights) + 1e-30
    means = bins.means(both, weights)
    both -= means.values[0][bins.of_row]
    both *= np.sqrt(weights)[:, None]
    gram, freedom = both.T @ both, len(weights) - len(bins.times)
    left = np.diag(gram)[count:]
    for _ in range(2):  # the noise is first taken to be all that varies within the bins
        ratio = max(left.mean() / prior, 1e-3) / (max(freedom - count, freedom / 2) + 1)
        inverse = np.linalg.inv(gram[:count, :count] + max(ratio, 1e-6) * np.eye(count))
        slopes = inverse @ gram[:count, count:]
        left = np.diag(gram[count:, count:] - gram[count:, :count] @ slopes)
    columns, targets = np.split(means.values[0], [count], axis=1)
    covariance = columns @ inverse @ columns.T * max(ratio, 1e-6)
    return means._replace(values=(targets - columns @ slopes)[None]), covariance
