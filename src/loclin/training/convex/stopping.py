"""When to stop: on a loss that no longer falls, or on one that has run away."""

from functools import partial

import numpy as np

from loclin.model.history import Recorder
from loclin.rows.encoded import Block
from loclin.training.convex.problem import Problem, zeros
from loclin.training.solver import State


def start_watching(best: float = np.inf) -> State:
    return {"best": np.array(best), "stalls": np.array(0)}


def end_pass(
    state: State, problem: Problem, recorder: Recorder, objective: float, tol: float | None
) -> int:
    """Count the passes in a row that have not lowered the watched value by tol of itself.

    That value is the loss on held-out rows if there are any, and then the best weights are kept.
    """
    value = objective
    if problem.held_out is not None:
        value = problem.objective.mean_loss(problem.held_out, state["weights"])
        recorder.held_out.append(value)
    if value < state["best"] * (1 - (tol or 0)):
        state["best"], state["stalls"] = np.array(value), np.array(0)
        if problem.held_out is not None:
            state["best_weights"] = state["weights"].copy()
    elif tol is not None or problem.held_out is not None:
        state["stalls"] = np.array(state["stalls"] + 1)
    return int(state["stalls"])


def best_weights(state: State, problem: Problem) -> np.ndarray:
    """Return the weights to keep. Held-out rows may favour a constant over those of every pass."""
    weights, objective = state.get("best_weights", state["weights"]), problem.objective
    if problem.held_out is None:
        return weights
    sample, constant = problem.sample, zeros(objective.layout.size)
    if objective.constants.intercept_feature:
        n_scores, labels = objective.layout.n_scores, sample.targets.astype(np.intp)
        labels *= problem.loss.task == "classification"  # a regression's prior ignores the totals
        totals = np.bincount(labels, sample.weights + 1e-30, max(n_scores, 2))
        rows = Block(sample.rows, sample.targets, sample.weights)
        constant[-n_scores:] = problem.loss.prior(rows, totals, problem.n_rows)
    return min(weights, constant, key=partial(objective.mean_loss, problem.held_out))


def is_creeping(pass_losses: list[float]) -> bool:
    """Whether the loss falls so evenly that much must be left, as it does at too low a rate."""
    drops = -np.diff(pass_losses[-4:])
    if len(drops) < 3 or not 0 < drops.max() < 1.05 * drops.min():
        return False
    slowing = (drops[0] - drops[2]) / 2
    return bool(drops[2] ** 2 > 0.01 * pass_losses[-1] * slowing)  # the rest of a geometric series


def loss_limit(problem: Problem, margin: float) -> float:
    """The mean loss of weights that have run away: margin times worse than none at all.

    A loss with bounded gradients cannot explode, and may be large while the model still works.
    """
    if problem.loss.has_bounded_gradient:
        margin *= 100
    # A standardised target starts at 1/2, though a sample that lacks its outliers shows less.
    return margin * max(problem.untrained_loss, 0.5)
