"""From a data set to a solution: choose the solver, pose its problem, and run it."""

import os
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from loclin.backends.threads import partitions
from loclin.data.blocks import Block
from loclin.data.dataset import Dataset
from loclin.kernels.convex import Form
from loclin.kernels.losses import LOSS_CODES
from loclin.model.history import History
from loclin.settings import LossName, Resources, Settings, SolverName
from loclin.solvers.base import Monitor, Solution, State
from loclin.solvers.batch import gd_step, run_batch
from loclin.solvers.frame import Frame, place_frame
from loclin.solvers.lbfgs import lbfgs_step, pairs_kept
from loclin.solvers.pairings import check_pairings, chosen_loss
from loclin.solvers.preconditioner import Preconditioner
from loclin.solvers.problem import Objective, Problem
from loclin.solvers.steps import AdaGrad, Descent
from loclin.solvers.stochastic import run_stochastic

_BATCH_SIZE = 32
_SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 4_000_000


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
    encoder, held_out = dataset.encoder, None
    if settings.early_stopping:
        dataset, held_out = dataset.hold_out(min(max(dataset.n_rows // 10, 1), 20_000))
    frame = place_frame(dataset, settings)
    loss = chosen_loss(settings, encoder.task)
    settings = replace(settings, solver=_solver(settings, loss, dataset.n_rows, frame.layout.size))
    sample = dataset.sample(min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(encoder.n_dense, 1) + 100))
    form = Form(
        LOSS_CODES[loss],
        _alpha(settings, loss, dataset.n_rows, sample)
        if settings.alpha is None
        else settings.alpha,
        float(dataset.total_weight / dataset.n_rows),
        float(settings.fit_intercept and settings.kind != "svc"),
        float(settings.fit_intercept),
        frame.origins,
    )
    problem = Problem(
        Objective(frame.layout, form),
        partitions(dataset, resources).map(frame.design),
        dataset.n_rows,
        frame.design(sample),
        held_out and frame.design(held_out),
    )
    state, history = run_solver(problem, settings, monitor)
    weights = state.get("best_weights", state["weights"])
    parameters = frame.fill(weights, encoder.n_dense + encoder.n_sparse, form.bias_feature)
    return Solution(parameters, {}, history, frame.n_neighbors)


def run_solver(problem: Problem, settings: Settings, monitor: Monitor) -> tuple[State, History]:
    objective = problem.objective
    match settings.solver:
        case "gd":
            return run_batch(problem, partial(gd_step, problem, settings), settings, monitor)
        case "lbfgs":
            step = partial(lbfgs_step, problem, Preconditioner(problem))
            return run_batch(problem, step, settings, monitor)
        case "adagrad":
            return run_stochastic(problem, AdaGrad(objective), settings, monitor)
    size = 1 if settings.solver == "sgd" else settings.batch_size or _BATCH_SIZE
    return run_stochastic(problem, Descent(objective, size), settings, monitor)


def _solver(settings: Settings, loss: LossName, n_rows: int, n_weights: int) -> SolverName:
    if settings.solver != "auto":
        return settings.solver
    if settings.batch_size is not None:
        return "minibatch"
    if settings.learning_rate != "auto":
        return "sgd"
    enough_passes = settings.max_iter is None or settings.max_iter >= 50
    small = n_rows <= 2_000_000 and n_weights <= 1_000_000
    return "lbfgs" if loss != "hinge" and enough_passes and small else "adagrad"


def _alpha(settings: Settings, loss: LossName, n_rows: int, sample: Block) -> float:
    return float(os.environ.get("C", 1)) * spread(sample) / n_rows


def spread(sample: Block) -> float:
    dense, indptr, _, values = sample.rows
    cells = values[indptr[0] : indptr[-1]].astype(np.float64)
    return float(dense.var(axis=0, dtype=np.float64).sum() + cells @ cells / len(dense)) or 1.0
