import numpy as np
import pytest
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from loclin.kernels.losses import DEVIANCE, PINBALL, LossCode, loss_and_gradients
from loclin.kernels.runtime.jit import kernel
from loclin.losses.losses import LOSSES


@kernel
def call(loss, scores, target, gradients):
    return loss_and_gradients(loss, scores, target, gradients)


CASES = [(name, 1) for name in LOSSES]
CASES += [(name, 4) for name, loss in LOSSES.items() if loss.task == "classification"]


@pytest.mark.parametrize(("name", "n_scores"), CASES)
def test_slopes_are_the_numerical_derivatives(name, n_scores):
    rng, loss = np.random.default_rng(0), LOSSES[name].code
    gradients, unused = np.empty((2, n_scores))
    for _ in range(30):
        scores, target = 2 * rng.normal(size=n_scores), float(rng.integers(max(n_scores, 2)))
        if LOSSES[name].target_range == "positive":
            target += 0.5
        assert call(loss, scores, target, gradients) >= 0
        for gradient, nudge in zip(gradients, 1e-6 * np.eye(n_scores), strict=True):
            above, below = (call(loss, scores + side, target, unused) for side in (nudge, -nudge))
            assert gradient == pytest.approx((above - below) / 2e-6, abs=1e-6)


@pytest.mark.parametrize("power", [1, 1.2, 1.9, 2])
@pytest.mark.parametrize("target", [0, 0.3, 40])
def test_a_deviance_is_half_of_scikit_learns(power, target):
    target += 1e-3 * (power == 2)
    loss, scores = LossCode(DEVIANCE, float(power)), np.array([0.7])
    expected = mean_tweedie_deviance([target], np.exp(scores), power=power) / 2
    assert call(loss, scores, float(target), np.empty(1)) == pytest.approx(expected)
    for far in (-1e6, 1e6):
        gradients = np.empty(1)
        assert np.isfinite(
            [call(loss, np.array([far]), float(target), gradients), *gradients]
        ).all()


@pytest.mark.parametrize("quantile", [0.05, 0.9])
def test_the_pinball_loss_is_a_multiple_of_scikit_learns(quantile):
    loss, deviation = LossCode(PINBALL, quantile), np.sqrt(quantile * (1 - quantile))
    for score, side in ((-1.0, -quantile), (3.0, 1 - quantile)):
        gradients, expected = np.empty(1), mean_pinball_loss([2], [score], alpha=quantile)
        assert call(loss, np.array([score]), 2.0, gradients) * deviation == pytest.approx(expected)
        assert gradients[0] * deviation == pytest.approx(side)


@pytest.mark.parametrize(("scores", "gradients"), [([1e4], [1]), ([0, 1e4, -1e4], [-1, 1, 0])])
def test_the_log_loss_does_not_overflow(scores, gradients):
    scores = np.array(scores)
    assert call(LOSSES["log"].code, scores, 0.0, scores) == 1e4
    assert scores.tolist() == gradients


@pytest.mark.parametrize("n_scores", [1, 3])
def test_an_unknown_loss_gives_nan(n_scores):
    unknown, gradients = (
        LossCode(max(loss.kind for loss in LOSSES.values()) + 1),
        np.zeros(n_scores),
    )
    assert np.isnan(call(unknown, np.ones(n_scores), 0.0, gradients))
    assert np.isnan(gradients).all()
