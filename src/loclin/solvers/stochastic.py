"""The loop of the stochastic solvers: passes over the blocks, in an order that the seed fixes."""

import numpy as np

from loclin.kernels.convex import Rate
from loclin.model.history import History, Recorder, Verdict
from loclin.settings import Settings
from loclin.solvers import stopping
from loclin.solvers.base import Monitor, State
from loclin.solvers.problem import Problem, squared_lengths
from loclin.solvers.rates import auto_rate, given_rate, has_diverged
from loclin.solvers.steps import Descent, Stepper, current_rate, row_order

_PATIENCE = 3
_TOLERANCE = 1e-4
_MAX_RESTARTS = 30
_EXPLODED, _WORSE_THAN_NONE = 1e12, 10.0  # times the untrained loss: at any time, and at the end
_TOLERABLE_NOISE = 0.02  # of the objective


def default_passes(n_rows: int) -> int:
    """About two million rows' worth for small inputs, and fewer passes the larger they are."""
    return min(max(round(2e6 / n_rows), min(round(5e7 / n_rows), 5), 1), 30)


def run_stochastic(
    problem: Problem, stepper: Stepper, settings: Settings, monitor: Monitor
) -> tuple[State, History]:
    """Train; with the auto rate, start again at a lower one for as long as that diverges."""
    passes = settings.max_iter or default_passes(problem.n_rows)
    wanted = settings.learning_rate
    if monitor.resumed:
        state = {name: np.array(array) for name, array in monitor.resumed.items()}
    else:
        updates = passes * -(-problem.n_rows // stepper.batch_size)
        rate = (
            auto_rate(problem, stepper, updates) if isinstance(wanted, str) else given_rate(wanted)
        )
        state = _start(stepper, rate, passes)

    for _ in range(_MAX_RESTARTS):
        recorder = Recorder(settings.window, state)
        if _run_passes(problem, stepper, settings, monitor, state, recorder):
            return state, recorder.history(settings.solver, _finding(problem, stepper, state))
        if wanted != "auto":
            break
        start, decay, _ = state["rate"].tolist()
        updates = passes * -(-problem.n_rows // stepper.batch_size)
        state = _start(stepper, Rate(start / 4, decay / 4, 1 / updates), passes)
    raise stopping.divergence(wanted)


def _start(stepper: Stepper, rate: Rate, passes: int) -> State:
    place = {"passes": np.array(passes), "blocks_done": np.array(0)}
    return stepper.start(rate) | stopping.start_watching() | place


def _run_passes(
    problem: Problem,
    stepper: Stepper,
    settings: Settings,
    monitor: Monitor,
    state: State,
    recorder: Recorder,
) -> bool:
    """False if the weights ran away."""
    n_blocks, weights = len(problem.partitions), state["weights"]

    def shuffler(*place: int) -> np.random.Generator | None:
        seed = [settings.seed, recorder.passes, *place]
        return np.random.default_rng(seed) if settings.shuffle else None

    while recorder.passes < state["passes"]:
        blocks = row_order(n_blocks, shuffler(0))[int(state["blocks_done"]) :].tolist()
        for design in problem.partitions.stream(blocks):
            state["blocks_done"] += 1
            order = row_order(len(design.targets), shuffler(int(state["blocks_done"])))
            losses = stepper(state, design, order)
            if len(losses) and has_diverged(problem, losses.mean(), _EXPLODED):
                return False
            recorder.add(losses, design.weights[order])
            fraction = (recorder.passes + state["blocks_done"] / n_blocks) / state["passes"]
            monitor.advanced(float(fraction), lambda: _copied(state) | recorder.state())
        stepper.end_pass(state)
        state["blocks_done"][...] = 0
        objective = recorder.end_pass() + problem.objective.penalty(weights)
        if stopping.end_pass(state, problem, recorder, objective, _tol(settings)) == _PATIENCE:
            _stop_early(state, recorder.passes)
    final_loss = problem.objective.mean_loss(problem.sample, weights)
    return not has_diverged(problem, final_loss, _WORSE_THAN_NONE)


def _copied(state: State) -> State:
    return {name: array.copy() for name, array in state.items()}


def _tol(settings: Settings) -> float | None:
    if not isinstance(settings.tol, str):
        return settings.tol
    # The auto rate makes much of its gain as it fades, after what may look like a stall.
    return None if settings.learning_rate == "auto" else _TOLERANCE


def _stop_early(state: State, passes_done: int) -> None:
    """A fading rate gets one more pass in which to reach zero, which takes out its noise."""
    fades = bool(state["rate"][2])
    if passes_done < state["passes"]:
        state["rate"][2] *= state["passes"] / (passes_done + 1)
        state["passes"][...] = passes_done + fades
    state["stopped"] = np.array(1)


def _finding(problem: Problem, stepper: Stepper, state: State) -> Verdict | None:
    """Steps of rate r hold the objective r E‖gradient‖² / (4 batch_size) above its minimum.

    The curve is flat there as it is at the minimum, so only the solver can tell the two apart.
    """
    if isinstance(stepper, Descent):
        sample, (_, form), weights = problem.sample, problem.objective, state["weights"]
        _, slopes, losses = problem.objective.evaluate(sample, weights)
        shares = sample.weights / form.mean_weight
        spread = np.mean(shares**2 * squared_lengths(slopes) * problem.squared_norms)
        noise = current_rate(state) * spread / (4 * stepper.batch_size)
        level = np.mean(shares * losses) + problem.objective.penalty(weights)
        if noise > _TOLERABLE_NOISE * max(level, 0.01 * problem.untrained_loss):
            return "oscillating"
    return "converged" if "stopped" in state else None
