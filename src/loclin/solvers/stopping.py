"""When to stop: on a loss that no longer falls, or on one that has run away."""

import numpy as np

from loclin.errors import DivergenceError
from loclin.model.history import Recorder
from loclin.settings import InverseTime
from loclin.solvers.base import State
from loclin.solvers.problem import Problem


def start_watching() -> State:
    return {"best": np.array(np.inf), "stalls": np.array(0)}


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


def divergence(rate: float | InverseTime | str) -> DivergenceError:
    if isinstance(rate, str):
        return DivergenceError("Training diverged at every learning rate: standardise the columns.")
    smaller = (
        InverseTime(rate.c1 / 10, rate.c2) if isinstance(rate, InverseTime) else f"{rate / 10:g}"
    )
    return DivergenceError(
        f"Training diverged at the learning rate {rate}. "
        f"Try a smaller one, such as {smaller}, or auto."
    )
