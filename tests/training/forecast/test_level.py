import numpy as np
import pytest

from loclin.training.forecast import level
from loclin.training.forecast.level import HORIZONS, UNDAMPED, Means, fit_level

TIMES = np.linspace(0, 1, 60)


def fitted(values, year=np.inf, extrapolates=False):
    means = Means(TIMES, 0 * TIMES, values[None, :, None], np.ones((1, len(TIMES))))
    return fit_level(means, year, extrapolates)


def test_the_backtest_equals_a_fit_at_each_origin():
    rng, times = np.random.default_rng(0), np.linspace(0, 1, 12)
    values, weights = rng.normal(size=12).cumsum(), rng.uniform(0.5, 2, 12)
    trend = np.outer(times, times)
    total = trend + np.minimum.outer(times, times) + 1
    covariance, expected = total + np.diag(0.1 / weights), np.zeros(len(level._DAMPINGS))
    for origin in range(5, 11):
        known = slice(origin + 1)
        pulls = np.linalg.solve(covariance[known, known], values[known])
        slope = times[known] @ pulls
        for end in range(origin + 1, min(origin + 4, 12)):
            ahead, dampings = times[end] - times[origin], level._DAMPINGS + 1e-12
            forecasts = total[origin, known] @ pulls + slope * dampings * -np.expm1(
                -ahead / dampings
            )
            expected += weights[end] * (values[end] - forecasts) ** 2
    given = covariance[None], total, trend, times, values[None, :, None], weights[None]
    np.testing.assert_allclose(level._backtest(*given), expected, rtol=1e-6)


def test_a_trend_is_told_from_a_yearly_cycle():
    noise = np.random.default_rng(0).normal(0, 0.05, len(TIMES))
    values = 3 * TIMES + np.sin(2 * np.pi * TIMES / 0.4) + noise
    found = fitted(values - values.mean(), year=0.4)
    np.testing.assert_allclose(found.past[0, :, 0], 3 * (TIMES - 1), atol=0.1)
    assert found.changes[found.damping].item() / found.damping == pytest.approx(3, 0.05)
    assert found.damping < fitted(values, 0.4, extrapolates=True).damping == UNDAMPED


def test_noise_has_no_level_and_a_walk_has_its_own_variance():
    steps = np.random.default_rng(0).normal(size=(20, len(TIMES)))
    assert np.mean([fitted(each).moves or fitted(each).damping > 0 for each in steps]) <= 0.2
    walks = [fitted(each - each.mean()) for each in steps.cumsum(axis=1)]
    assert np.mean([each.damping <= 0.1 for each in walks]) >= 0.6
    variance = np.median([np.interp(0.25, HORIZONS, each.variances) for each in walks])
    assert variance == pytest.approx(0.25 * len(TIMES), 0.4)
