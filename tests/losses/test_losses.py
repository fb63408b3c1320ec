"""One battery for every loss. A new one is tested by being listed, and needs a line in TWINS."""

from typing import get_args

import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import huber, kl_div, log_softmax, softmax

import loclin
from loclin.losses.losses import LOSSES
from loclin.rows.encoded import Block
from loclin.settings import ClassLossName, ValueLossName

N_ROWS = 2000


def logits(scores):
    return np.c_[np.zeros(len(scores)), scores] if scores.shape[1] == 1 else scores


def brier(scores, y):
    chances = softmax(logits(scores), axis=1)
    return np.square(chances - np.eye(chances.shape[1])[y.astype(int)]).sum(axis=1)


def cross_entropy(scores, y):
    return -log_softmax(logits(scores), axis=1)[np.arange(len(y)), y.astype(int)]


# Each row's validation error. For a regression, the prior and the blend minimise it too.
TWINS = {
    "log": brier,
    "squared_hinge": brier,
    "hinge": brier,
    "squared": lambda scores, y: np.square(scores[:, 0] - y),
    "huber": lambda scores, y: 2 * huber(1, scores[:, 0] - y),
    "poisson": lambda scores, y: 2 * kl_div(y, np.exp(scores[:, 0].astype(float))),
    "gamma": lambda scores, y: 2 * kl_div(1, y / np.exp(scores[:, 0].astype(float))),
    "tweedie": lambda scores, y: (  # at the power 1.5
        4 * np.square(np.sqrt(y) - np.exp(scores[:, 0] / 2.0)) / np.exp(scores[:, 0] / 2.0)
    ),
    "quantile": lambda scores, y: 2 * np.abs(scores[:, 0] - y),  # at the median
}
CLASS_LOSSES = [name for name, loss in LOSSES.items() if loss.task == "classification"]
CASES = [(name, 1) for name in LOSSES] + [(name, 3) for name in CLASS_LOSSES]
every_case = pytest.mark.parametrize(("name", "n_scores"), CASES)


def noisy_rows(name, n_scores):
    """Two models' scores, with targets and weights. Values are positive, with a few outliers."""
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(N_ROWS, n_scores))
    if name in CLASS_LOSSES:
        truth += np.linspace(0.5, 1.5, n_scores)
        y = (logits(truth) + rng.gumbel(size=logits(truth).shape)).argmax(axis=1)
    else:
        truth = 2 + 0.4 * truth
        y = np.abs(truth[:, 0] + rng.normal(0, 0.2, N_ROWS)) + 20 * (rng.random(N_ROWS) < 0.02)
        truth = np.log(truth) if LOSSES[name].link.name == "log" else truth
    stack = truth + rng.normal(size=(2, *truth.shape)) * np.reshape([0.3, 0.6], (2, 1, 1))
    return stack.astype(np.float32), y.astype(np.float32), rng.uniform(0.5, 1.5, N_ROWS)


def objective(name):
    """Class scores are blended and calibrated by their likelihood, whatever loss trained them."""
    return cross_entropy if name in CLASS_LOSSES else TWINS[name]


def test_the_settings_name_each_loss_under_its_task():
    assert set(get_args(ClassLossName)) == set(CLASS_LOSSES)
    assert set(get_args(ValueLossName)) == set(LOSSES) - set(CLASS_LOSSES)
    assert len({loss.code for loss in LOSSES.values()}) == len(LOSSES)


@every_case
def test_errors_are_the_twins(name, n_scores):
    stack, y, _ = noisy_rows(name, n_scores)
    found = LOSSES[name].errors(stack[0], y)
    np.testing.assert_allclose(found, TWINS[name](stack[0], y), rtol=1e-4, atol=1e-5)


@every_case
def test_the_prior_is_the_best_constant(name, n_scores):
    _, y, _ = noisy_rows(name, n_scores)
    totals = np.bincount(y.astype(int)) if name in CLASS_LOSSES else np.zeros(0)
    prior = LOSSES[name].prior(Block(None, y, np.ones_like(y)), totals, N_ROWS)
    assert (prior.shape, prior.dtype) == ((n_scores,), np.float32)

    def cost(constant):
        return objective(name)(np.tile(constant, (N_ROWS, 1)), y).mean()

    best = minimize(cost, np.zeros(n_scores)) if n_scores > 1 else minimize_scalar(cost)
    assert cost(prior) == pytest.approx(best.fun, rel=2e-3)


@every_case
def test_best_shares_reach_scipys_minimum(name, n_scores):
    (stack, y, weights), start = noisy_rows(name, n_scores), np.full(2, 0.5)

    def cost(shares):
        return weights @ objective(name)(np.tensordot(shares, stack, 1), y) / N_ROWS

    best, shares = minimize(cost, start), LOSSES[name].best_shares(stack, y, weights, start, 1)
    assert cost(shares) - best.fun < 0.02 * (cost(start) - best.fun)


@every_case
def test_newton_terms_point_down_the_objective(name, n_scores):
    stack, y, weights = noisy_rows(name, n_scores)
    gradients, hessians = LOSSES[name].derivatives(stack[0].T.copy(), y, weights.astype(np.float32))
    for gradient, nudge in zip(gradients, 1e-5 * np.eye(n_scores), strict=True):
        above, below = (objective(name)(stack[0] + side, y) for side in (nudge, -nudge))
        halved = 1 if name in CLASS_LOSSES else 0.5
        np.testing.assert_allclose(gradient, weights * halved * (above - below) / 2e-5, 1e-3, 1e-4)
    assert hessians.shape == gradients.shape
    assert (hessians > 0).all()


def estimators():
    for name in LOSSES:
        if name not in CLASS_LOSSES:
            kinds = [loclin.LinearRegressor, loclin.LocallyLinearRegressor]
        else:
            kinds = [loclin.LinearClassifier, loclin.LocallyLinearClassifier]
            kinds += [loclin.LocallyLinearSVC] * LOSSES[name].has_margin
        for kind in kinds:
            for method in ["fit"] + ["partial_fit"] * hasattr(kind, "partial_fit"):
                yield pytest.param(kind, name, method, id=f"{kind.__name__}-{name}-{method}")


@pytest.mark.parametrize(("kind", "name", "method"), list(estimators()))
def test_every_model_learns_under_it(kind, name, method):
    X = np.random.default_rng(0).normal(size=(N_ROWS, 3))
    signal = X @ [1, -1, 0.5]
    y = signal > 0.5 if name in CLASS_LOSSES else 20 + signal
    model = getattr(kind(loss=name), method)(X[500:], y[500:])
    assert model.model_.settings.loss == name
    assert model.score(X[:500], y[:500]) > 0.9
