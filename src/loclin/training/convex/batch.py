"""The loop of the batch solvers, and gradient descent. Every step sees all rows.

Their state holds the weights, with the mean loss and the objective's gradient there.
"""

from collections.abc import Callable

import numpy as np

from loclin.model.history import History, Recorder, verdict_of
from loclin.settings import Settings
from loclin.training.convex import stopping
from loclin.training.convex.pacing import STAGE
from loclin.training.convex.problem import Problem, copy_of, zeros
from loclin.training.convex.rates import given_rate
from loclin.training.divergence import check_divergence
from loclin.training.solver import Monitor, State

BatchStep = Callable[[State], bool]  # moves the state on; False when no step lowers the objective

_PASSES = 1000
_TOLERANCE = 1e-6
_PATIENCE = 10
_GROWTH = 1.2


def run_batch(
    problem: Problem, step: BatchStep, settings: Settings, monitor: Monitor
) -> tuple[State, History]:
    passes = settings.max_iter or _PASSES
    tol = _TOLERANCE if isinstance(settings.tol, str) else settings.tol
    state = dict(monitor.resumed or _start(problem))
    recorder = Recorder(settings.window, state)
    deadline, seconds = monitor.deadline, 0.0
    while recorder.passes < passes and state["stalls"] < _PATIENCE:
        if not deadline.affords(seconds, STAGE):
            break
        began = deadline.now()
        recorder.add_batch(float(state["loss"]), problem.n_rows)
        if step(state):
            stopping.end_pass(state, problem, recorder, float(state["objective"]), tol)
        else:
            state["stalls"] = np.array(_PATIENCE)
        monitor.advanced(recorder.passes / passes, lambda: state | recorder.state())
        seconds = deadline.now() - began

    rising = bool(state["objective"] > state["best"] * 1.001) and problem.held_out is None
    rate, has_settled = settings.learning_rate, state["stalls"] >= _PATIENCE
    if rising:
        check_divergence(float(state["loss"]), stopping.loss_limit(problem, margin=1.0), rate)
    creeps = rate != "auto" and stopping.is_creeping(recorder.pass_losses)
    was_cut_short = not has_settled and (tol is not None or recorder.passes < max(4, passes))
    finding = verdict_of(
        oscillates=rising, improves=creeps or was_cut_short, has_settled=bool(has_settled)
    )
    return state, recorder.history(settings.solver, finding)


def point(problem: Problem, weights: np.ndarray) -> State:
    """The part of the state that one map-reduce at these weights gives."""
    problem.objective.keep_signs(weights := copy_of(weights))
    loss, gradient = problem.loss_and_gradient(weights)
    objective = np.array(loss + problem.objective.penalty(weights))
    return {
        "weights": weights,
        "loss": np.array(loss),
        "objective": objective,
        "gradient": gradient,
    }


def _start(problem: Problem) -> State:
    origin = point(problem, zeros(problem.objective.layout.size))
    best = np.inf if problem.held_out else float(origin["objective"])
    return origin | stopping.start_watching(best) | {"updates": np.array(0)}


def gd_step(problem: Problem, settings: Settings, state: State) -> bool:
    """θ ← θ − rate × gradient. The auto rate grows after each step, and halves until one helps."""
    weights, gradient = state["weights"], state["gradient"]
    if not isinstance(settings.learning_rate, str):
        start, decay, _ = given_rate(settings.learning_rate)
        state |= point(problem, weights - start / (1 + decay * state["updates"]) * gradient)
        state["updates"] = np.array(state["updates"] + 1)
        check_divergence(float(state["objective"]), 1e30, settings.learning_rate)
        return True

    hessian = problem.squared_norms.mean() + problem.objective.constants.alpha
    rate = float(state.get("step_length", 1 / (hessian or 1.0)))
    for _ in range(40):
        trial = point(problem, weights - rate * gradient)
        if trial["objective"] < state["objective"]:
            state |= trial | {"step_length": np.array(rate * _GROWTH)}
            return True
        rate /= 2
    return False
