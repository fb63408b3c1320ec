"""From rows to the means in bins of time that `fit_level` takes."""

from typing import NamedTuple, Self

import numpy as np

from loclin.training.forecast.level import Means

_BINS_A_SPIKE = 50  # a spike lasts for at most one in so many bins,
_SPIKE = 4.0  # and stands out by so many times the large steps between bins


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
    medians, steps = _running_median(values, side), np.abs(np.diff(values, axis=0, prepend=0))
    # Growth that speeds up has its largest steps at the end, and is no spike.
    usual = np.maximum(np.quantile(steps, 0.9, axis=0), _running_median(steps, 2 * side))
    is_far = np.abs(values - medians) > _SPIKE * usual
    return means._replace(values=np.where(is_far, medians, values)[None])


def _running_median(values: np.ndarray, side: int) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(values, 2 * side + 1, axis=0)
    return np.pad(np.median(windows, axis=2), [(side, side), (0, 0)], "edge")
