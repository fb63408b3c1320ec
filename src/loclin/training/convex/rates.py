"""Learning rates: the user's, and the one found by trying some on sampled rows."""

import functools

import numpy as np

from loclin.kernels.convex.descent import Rate
from loclin.kernels.convex.gradients import Design
from loclin.settings import InverseTime
from loclin.training.convex.problem import Objective, Problem
from loclin.training.convex.steps import AdaGrad, Stepper

_TRIAL_UPDATES = 2000
_TRIAL_ROWS_PER_ANCHOR = 100
_FACTOR = 3.0  # between one rate tried and the next
_HANDICAP = 1.003  # of each higher rate: between near equals the lower is calmer
_MAX_TRIALS = 15


def given_rate(rate: float | InverseTime) -> Rate:
    return Rate(rate.c1 / rate.c2, 1 / rate.c2) if isinstance(rate, InverseTime) else Rate(rate)


def damp_intercept(problem: Problem) -> Objective:
    """The objective with the intercept's steps slowed to suit sparse features of small values.

    Those need a high rate, at which the intercept, moved by every row, would only add noise.
    """
    layout, constants = problem.objective
    _, indptr, _, values = problem.sample.rows
    entries = np.abs(values[indptr[0] : indptr[-1]])
    multiplier = min(float(entries.mean()), 1.0) if len(entries) and not layout.n_dense else 1.0
    damped = multiplier * constants.intercept_feature
    return Objective(layout, constants._replace(intercept_feature=damped))


def auto_rate(problem: Problem, stepper: Stepper, updates: int) -> Rate:
    """A rate that falls to zero over the updates, from a start that did best in a short trial."""
    objective, size = problem.objective, stepper.batch_size
    wanted = _TRIAL_UPDATES * size + _TRIAL_ROWS_PER_ANCHOR * objective.layout.n_anchors
    n_rows = min(len(problem.sample.targets), wanted)
    rows, *by_row = problem.sample
    sample = Design(rows.slice(0, n_rows), *(part[:n_rows] for part in by_row))
    trial_updates = -(-n_rows // size)
    adaptive = isinstance(stepper, AdaGrad)
    norm = float(problem.squared_norms.mean()) or 1.0
    guess = norm**-0.5 if adaptive else size**0.5 / (norm + objective.constants.alpha)

    def schedule(start: float, length: int) -> Rate:
        # Once the penalty outweighs the noise, the best rate is 1 / (alpha t).
        return Rate(start, 0.0 if adaptive else start * objective.constants.alpha, 1 / length)

    @functools.cache
    def outcome(power: int) -> float:
        state = stepper.start(schedule(guess * _FACTOR**power, trial_updates))
        stepper(state, sample, np.arange(n_rows))
        stepper.end_pass(state)
        value = objective.mean_loss(sample, state["weights"]) + objective.penalty(state["weights"])
        return value * _HANDICAP**power if value < 1e100 else np.inf

    power = 0
    direction = 1 if outcome(1) < outcome(0) else -1
    while abs(power) < _MAX_TRIALS and (
        outcome(power + direction) < outcome(power) or outcome(power) == np.inf
    ):
        power += direction
    # In a longer run plain steps do better lower, with less noise; AdaGrad's shrink by themselves.
    longer = max(updates / trial_updates, 1.0) ** 0.125
    return schedule(guess * _FACTOR**power * (longer if adaptive else 1 / longer), updates)
