"""The loop of the stochastic solvers: passes over the blocks, in an order that the seed fixes."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np

from loclin.kernels.convex.descent import Rate
from loclin.model.history import FLAT, History, Recorder, Verdict, level_of, verdict_of
from loclin.settings import Settings
from loclin.training.convex import stopping
from loclin.training.convex.defaults import default_passes
from loclin.training.convex.merging import merged_rounds, replicas_for
from loclin.training.convex.pacing import Fading
from loclin.training.convex.problem import Problem, copy_of
from loclin.training.convex.rates import auto_rate, given_rate
from loclin.training.convex.steps import Stepper, rate_at, row_order
from loclin.training.divergence import divergence
from loclin.training.solver import Monitor, State

_PATIENCE = 3
_TOLERANCE = 1e-4
_MAX_RESTARTS = 30
_EXPLODED, _WORSE_THAN_NONE = 1e12, 10.0  # times the untrained loss: at any time, and at the end


def run_stochastic(
    problem: Problem, stepper: Stepper, settings: Settings, monitor: Monitor
) -> tuple[State, History]:
    """Train; with the auto rate, start again at a lower one for as long as that diverges."""
    passes = settings.max_iter or default_passes(problem)
    updates, wanted = passes * -(-problem.n_rows // stepper.batch_size), settings.learning_rate
    if monitor.resumed:
        state = deepcopy(monitor.resumed)
        state["weights"] = copy_of(state["weights"])
    elif isinstance(wanted, str):
        state = _start(stepper, auto_rate(problem, stepper, updates), passes)
    else:
        state = _start(stepper, given_rate(wanted), passes)

    for _ in range(_MAX_RESTARTS if wanted == "auto" else 1):
        recorder = Recorder(settings.window, state)
        if _run_passes(problem, stepper, settings, monitor, state, recorder):
            finding = _finding(problem, stepper, state, recorder)
            return state, recorder.history(settings.solver, finding)
        start, decay, _ = state["rate"].tolist()
        state = _start(stepper, Rate(start / 4, decay / 4, 1 / updates), passes)
    raise divergence(wanted)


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
    fading = Fading(monitor.deadline, state, -(-problem.n_rows // stepper.batch_size))

    def shuffler(*place: int) -> np.random.Generator | None:
        seed = [settings.seed, recorder.passes, *place]
        return np.random.default_rng(seed) if settings.shuffle else None

    def rest_of_pass(n_replicas: int | None) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Learn, and give the rows' losses and weights."""
        if n_replicas:
            seed = [settings.seed, recorder.passes] if settings.shuffle else None
            yield from merged_rounds(problem, stepper, state, n_replicas, seed)
            return
        blocks = row_order(n_blocks, shuffler(0))[int(state["blocks_done"]) :].tolist()
        for design in problem.partitions.stream(blocks):
            state["blocks_done"] += 1
            order = row_order(len(design.targets), shuffler(int(state["blocks_done"])))
            fading.before_block(1 + len(order) // stepper.batch_size)
            losses = stepper(state, design, order)
            yield losses, None if (design.weights == 1).all() else design.weights[order]

    while recorder.passes < state["passes"]:
        n_replicas = replicas_for(problem, settings, int(state["passes"]))
        for losses, row_weights in rest_of_pass(n_replicas):
            if len(losses) and not losses.mean() < stopping.loss_limit(problem, _EXPLODED):
                return False
            recorder.add(losses, row_weights)
            fraction = (recorder.passes + state["blocks_done"] / n_blocks) / state["passes"]
            monitor.advanced(float(fraction), lambda: deepcopy(state) | recorder.state())
            if fading.is_over(is_averaged=(n_replicas or 1) > 1):
                state["passes"][...], state["is_cut_short"] = recorder.passes + 1, np.array(1)
                break
        stepper.end_pass(state)
        state["blocks_done"][...] = 0
        objective = recorder.end_pass() + problem.objective.penalty(weights)
        if stopping.end_pass(state, problem, recorder, objective, _tol(settings)) == _PATIENCE:
            _stop_early(state, recorder.passes)
    final_loss = problem.objective.mean_loss(problem.sample, weights)
    return final_loss < stopping.loss_limit(problem, _WORSE_THAN_NONE)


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


def _finding(
    problem: Problem, stepper: Stepper, state: State, recorder: Recorder
) -> Verdict | None:
    """What the curve alone would get wrong, since it cannot tell the steps' noise from the rest."""
    stopped, fades, updates = "stopped" in state, bool(state["rate"][2]), int(state["updates"])
    if not fades and not problem.held_out and stopping.is_creeping(recorder.pass_losses):
        return verdict_of(improves=True)
    if "is_cut_short" in state:
        return verdict_of(improves=True)
    history = recorder.history()
    improving = not stopped and history.verdict == "still improving"
    quarters = history.curve(max(history.rows // 4 - history.bin_rows, 1))[1]
    negligible = FLAT * level_of(quarters)
    if improving and fades:
        fall = rate_at(state, updates * 5 / 8) - rate_at(state, updates * 7 / 8)
        # Twice the estimate, which falls short near the largest rates. A steep fall is not settled,
        # whatever its cause.
        calming = min(2 * fall * stepper.noise(state, problem), 5 * negligible)
        learned = quarters[-2] - quarters[-1] - calming
        return verdict_of(has_settled=not 4 * learned > negligible)
    noisy = not improving and rate_at(state, updates) * stepper.noise(state, problem) > negligible
    return verdict_of(oscillates=noisy, has_settled=stopped)
