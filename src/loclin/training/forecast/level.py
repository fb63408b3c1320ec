"""The level of series of means, and how it goes on: a structural time-series model.

Each series is a Gaussian process, the sum of a random walk, a trend that may bend, transients,
a yearly cycle and noise. Their variances maximise the likelihood, so the cycle does not absorb a
trend, nor the level a cycle. A backtest then chooses how far the trend is followed.

Times are in spans of the training rows, from 0 to 1.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

TRANSIENT = 0.03  # the time in which a transient fades by 1 / e
HORIZONS = np.append(0, np.geomspace(0.004, 16, 13))
UNDAMPED = 1000.0
_DAMPINGS = np.array([0, 0.1, 0.3, 1, 4, UNDAMPED])  # the times in which a slope may fade by 1 / e
_TESTED_AHEAD = 1 / 3
_TOLERANCE = 1.15  # of the least error in the backtest, within which dampings count as equal
_HARMONICS = 3, 26  # of a smooth yearly cycle, and of one with peaks of a week
_STEPS = 12
_FITTED_SERIES = 64
_LEAST_WEIGHT, _UNKNOWN = 1e-3, 1e6  # a mean with less of the usual weight has this variance

Changes = dict[float, np.ndarray]  # what is to come, by the time in which it sets in


class Means(NamedTuple):
    """Means of rows in bins of time. The largest series come first."""

    times: np.ndarray  # (bins,), rising
    widths: np.ndarray  # (bins,)
    values: np.ndarray  # (series, bins, scores)
    weights: np.ndarray  # (series, bins): 0 where there are no rows


class Level(NamedTuple):
    past: np.ndarray  # (series, bins, scores): the level in each bin, less the latest
    latest: np.ndarray  # (series, scores)
    changes: Changes
    damping: float  # of the trend; 0 if none is followed
    variances: np.ndarray  # of a forecast's error, at each of the HORIZONS
    moves: bool  # by more than it is uncertain

    def scaled(self, sizes: np.ndarray, weights: np.ndarray) -> "Level":
        """Multiply each series by its size, (series, 1). The variances are averaged by weight."""
        return self._replace(
            past=self.past * sizes[:, None],
            latest=self.latest * sizes,
            changes={time: change * sizes for time, change in self.changes.items()},
            variances=self.variances * np.average(np.square(sizes[:, 0]), 0, weights),
        )


def fit_level(
    means: Means, year: float, extrapolates: bool, columns: Sequence[np.ndarray] = ()
) -> Level:
    """Of equal dampings the shortest is chosen, or the longest if the user `extrapolates`.

    Each of `columns`, (bins, columns), may explain a part of the means that is then no level.
    """
    n, some = len(means.times), slice(_FITTED_SERIES)
    weights = means.weights / means.weights[means.weights > 0].mean()
    is_known = weights > _LEAST_WEIGHT
    kernels = _kernels(np.append(means.times, 1 + HORIZONS), means.widths, year)
    for at, each in enumerate(columns):
        centered = np.pad(each - each.mean(axis=0), [(0, len(HORIZONS)), (0, 0)])
        kernels[f"columns {at}"] = centered @ centered.T / max(each.shape[1], 1)
    unit = float(np.average(np.square(means.values).mean(axis=2), None, weights)) ** 0.5 or 1.0
    values, gaps = means.values * is_known[..., None] / unit, 1e-7 + _UNKNOWN * ~is_known
    noise = 1 / np.where(is_known, weights, np.inf)

    stack = np.stack([each[:n, :n] for each in kernels.values()])
    *sizes, noise_size = _likeliest(stack, noise[some], gaps[some], values[some])
    parts = {name: size * kernels[name] for name, size in zip(kernels, sizes, strict=True)}
    total, trend = np.sum([*parts.values()], axis=0), parts["line"] + parts["bend"]
    covariance = total[:n, :n] + (noise_size * noise + gaps)[..., None] * np.eye(n)
    errors = _backtest(covariance[some], total, trend, means.times, values[some], weights[some])
    equals = _DAMPINGS[errors <= _TOLERANCE * errors.min()]
    damping = float(equals[-1] if extrapolates else min(equals[0], _DAMPINGS[-2]))
    # A kernel's row for a time, times the duals, is that component's expected value there.
    duals = unit * np.linalg.solve(covariance, values)
    level = (parts["walk"] + parts["transient"] + trend)[: n + 1, :n] @ duals
    slope = (trend[n + 1, :n] - trend[n, :n]) @ duals / HORIZONS[1]
    changes = {TRANSIENT: -parts["transient"][n, :n] @ duals}
    signal = total - parts["white"]
    known = signal[n:, :n] @ np.linalg.solve(covariance[some], signal[None, :n, n:])
    unsure = unit**2 * np.diag(signal[n:, n:] - known.mean(axis=0)).clip(0)
    unfollowed = np.mean(np.square(slope[some])) * np.square(HORIZONS - _reach(HORIZONS, damping))
    return Level(
        past=level[:, :n] - level[:, n:],
        latest=level[:, n] + parts["constant"][n, :n] @ duals,
        changes=changes | ({damping: slope * damping} if damping else {}),
        damping=damping,
        variances=np.maximum.accumulate(unsure + unfollowed),
        moves=bool(np.var(level[some], axis=1).mean() > unsure[0]),
    )


def _reach(ahead: np.ndarray, damping: float) -> np.ndarray:
    """Return how far a damped slope of 1 has led."""
    return -damping * np.expm1(-ahead / (damping or 1))


def _kernels(times: np.ndarray, widths: np.ndarray, year: float) -> dict[str, np.ndarray]:
    first, second = np.minimum.outer(times, times), np.maximum.outer(times, times)
    kernels = {
        "constant": np.ones_like(first),
        "white": np.eye(len(times)),
        "transient": np.exp((first - second) / TRANSIENT),
        "walk": first,
        "line": np.outer(times - 0.5, times - 0.5),
        "bend": first**2 * (3 * second - first) / 2,
    }
    widths = np.pad(widths, (0, len(times) - len(widths)))
    for count in _HARMONICS if year < 1 else ():
        cycles = np.arange(1, count + 1) / year
        waves = np.exp(2j * np.pi * np.outer(times, cycles)) * np.sinc(np.outer(widths, cycles))
        kernels[f"year of {count}"] = (waves @ waves.conj().T).real / count
    return kernels


def _likeliest(
    kernels: np.ndarray, noise: np.ndarray, gaps: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Return each kernel's variance and then the noise's, by MacKay's fixed point."""
    sizes, eye = np.full(len(kernels) + 1, 0.2), np.eye(kernels.shape[1])
    flat = kernels.reshape(len(kernels), -1)
    for _ in range(_STEPS):
        shared = (sizes[:-1] @ flat).reshape(eye.shape)
        inverse = np.linalg.inv(shared + (sizes[-1] * noise + gaps)[..., None] * eye)
        duals = inverse @ values
        seen, expected = (
            np.append(flat @ each.sum(axis=0).ravel(), np.einsum("sii,si", each, noise))
            for each in (duals @ duals.swapaxes(1, 2) / values.shape[2], inverse)
        )
        sizes = np.clip(sizes * (seen + 1e-12) / (expected + 1e-12), 1e-9, 1e3)
    return sizes


def _backtest(
    covariance: np.ndarray,
    total: np.ndarray,
    trend: np.ndarray,
    times: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Return each damping's squared error in forecasts from each of the latest half of the bins.

    The Cholesky factor turns the means into surprises, each of which depends only on earlier bins.
    So a running sum over them gives the forecasts from every origin, with no further fit.
    """
    n = len(times)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    surprises = (whiten @ values)[:, :, None]
    followed, trends = (
        np.cumsum((whiten @ kernel[:n, :n])[..., None] * surprises, axis=1)
        for kernel in (total, trend)
    )
    ahead, is_late = times - times[:, None], np.arange(n)[:, None] >= n / 2 - 1
    horizon = max(_TESTED_AHEAD, np.diff(times).max())
    origin, end = np.nonzero((ahead > 0) & (ahead <= horizon) & is_late)
    rises, ahead = trends[:, origin, end] - trends[:, origin, origin], ahead[origin, end, None]
    held = values[:, end] - followed[:, origin, end] + rises
    errors = (np.square(held - rises * _reach(ahead, each) / ahead) for each in _DAMPINGS)
    return np.array([np.sum(each * weights[:, end, None]) for each in errors])
