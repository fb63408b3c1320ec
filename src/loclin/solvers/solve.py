"""From a data set to a solution: choose the solver, pose its problem, and run it."""

from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from loclin.backends.threads import partitions
from loclin.data.dataset import Dataset
from loclin.kernels.convex import Form
from loclin.kernels.losses import HINGE, LOSS_CODES, SQUARED_HINGE
from loclin.model.history import History
from loclin.settings import Resources, Settings
from loclin.solvers.base import Monitor, Solution, State
from loclin.solvers.batch import gd_step, run_batch
from loclin.solvers.calibration import fit_temperature
from loclin.solvers.defaults import BATCH_SIZE, default_alpha, default_solver
from loclin.solvers.frame import Frame, place_frame
from loclin.solvers.lbfgs import lbfgs_step, pairs_kept
from loclin.solvers.pairings import check_pairings, chosen_loss
from loclin.solvers.preconditioner import Preconditioner
from loclin.solvers.problem import Objective, Problem
from loclin.solvers.steps import AdaGrad, Descent
from loclin.solvers.stochastic import run_stochastic

_SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 2_000_000
_MAX_HELD_OUT = 20_000
# Rows that were trained on look surer than new ones will, so they cannot vouch for a lower one.
_LEAST_TEMPERATURE = 0.2


def solve(dataset: Dataset, settings: Settings, resources: Resources, monitor: Monitor) -> Solution:
    check_pairings(settings, dataset.encoder.task)
    if settings.kind == "local" and settings.solver in ("auto", "adagrad"):
        from loclin.solvers.tuned.fit import fit_tuned

        return fit_tuned(dataset, settings, resources, monitor)
    # BLAS would round differently on more threads, and overflow is reported as divergence.
    with threadpool_limits(1, "blas"), np.errstate(all="ignore"):
        return _solve_convex(dataset, settings, resources, monitor)


def _solve_convex(
    dataset: Dataset, settings: Settings, resources: Resources, monitor: Monitor
) -> Solution:
    frame = place_frame(dataset, settings)
    encoder, n_weights = dataset.encoder, frame.layout.size
    if settings.solver == "auto":
        loss = chosen_loss(settings, encoder.task)
        solver = default_solver(settings, loss, dataset.n_rows, n_weights)
        settings = replace(settings, solver=solver)
    dataset.require(8 * n_weights * _vectors_held(settings, n_weights, len(dataset.blocks)))

    problem = pose(dataset, frame, settings, resources)
    state, history = run_solver(problem, settings, monitor)
    weights, form = state.get("best_weights", state["weights"]), problem.objective.form
    kept = {name: state[name] for name in ("updates", "rate", "squares") if name in state}
    return Solution(
        frame.fill(weights, encoder.n_dense + encoder.n_sparse, form.bias_feature),
        kept | {"alpha": np.array(form.alpha)},
        history,
        frame.n_neighbors,
        temperature=_temperature(problem, weights),
    )


def pose(dataset: Dataset, frame: Frame, settings: Settings, resources: Resources) -> Problem:
    encoder, held_out = dataset.encoder, None
    if settings.early_stopping and dataset.n_rows > 1:
        dataset, block = dataset.hold_out(min(max(dataset.n_rows // 10, 1), _MAX_HELD_OUT))
        held_out = frame.design(block)
    widest = max(encoder.n_dense, frame.layout.width, encoder.n_scores)
    sample = dataset.sample(min(_SAMPLE_ROWS, _SAMPLE_CELLS // widest + 100))
    loss, alpha = chosen_loss(settings, encoder.task), settings.alpha
    if alpha is None:
        n_features = encoder.n_dense + encoder.n_sparse
        alpha = default_alpha(settings, loss, dataset.n_rows, n_features, sample.rows)
    form = Form(
        loss=LOSS_CODES[loss],
        alpha=alpha,
        mean_weight=float(dataset.total_weight / dataset.n_rows),
        intercept_feature=float(settings.fit_intercept and settings.kind != "svc"),
        bias_feature=float(settings.fit_intercept),
        origins=frame.origins,
    )
    designs = partitions(dataset, resources).map(frame.design)
    objective = Objective(frame.layout, form)
    return Problem(objective, designs, dataset.n_rows, frame.design(sample), held_out)


def run_solver(problem: Problem, settings: Settings, monitor: Monitor) -> tuple[State, History]:
    match settings.solver:
        case "gd":
            return run_batch(problem, partial(gd_step, problem, settings), settings, monitor)
        case "lbfgs":
            step = partial(lbfgs_step, problem, Preconditioner(problem))
            return run_batch(problem, step, settings, monitor)
        case "adagrad":
            return run_stochastic(problem, AdaGrad(problem.objective), settings, monitor)
    size = 1 if settings.solver == "sgd" else settings.batch_size or BATCH_SIZE
    stepper = Descent(problem.objective, min(size, problem.n_rows))
    return run_stochastic(problem, stepper, settings, monitor)


def _vectors_held(settings: Settings, n_weights: int, n_partitions: int) -> int:
    """How many copies of the weights a solver has at once, a checkpoint's included."""
    if settings.solver not in ("gd", "lbfgs"):
        return 3 + 2 * (settings.solver == "minibatch") + 2 * settings.early_stopping
    partial_sums = n_partitions.bit_length() + 1
    return 6 + partial_sums + (2 * pairs_kept(n_weights) + 2) * (settings.solver == "lbfgs")


def _temperature(problem: Problem, weights: np.ndarray) -> float:
    """The divisor that makes a hinge's scores the best log-odds."""
    if problem.objective.form.loss not in (HINGE, SQUARED_HINGE):
        return 1.0
    design = problem.held_out or problem.sample
    scores = problem.objective.evaluate(design, weights)[0]
    return max(fit_temperature(scores, design.targets, design.weights), _LEAST_TEMPERATURE)
