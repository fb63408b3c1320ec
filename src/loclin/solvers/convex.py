"""Fitting any model whose anchors are fixed: pose its convex problem, and run the solver."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from loclin.backends.base import Partitions
from loclin.data.blocks import Block
from loclin.data.ragged import slice_block
from loclin.kernels.convex import Form
from loclin.kernels.losses import HINGE, LOSS_CODES, SQUARED_HINGE
from loclin.model.history import History
from loclin.settings import Settings
from loclin.solvers.base import Monitor, Solution, State
from loclin.solvers.batch import gd_step, run_batch
from loclin.solvers.blend import Judge
from loclin.solvers.defaults import BATCH_SIZE, default_alpha, default_solver
from loclin.solvers.frame import Frame
from loclin.solvers.lbfgs import lbfgs_step, pairs_kept
from loclin.solvers.pairings import chosen_loss
from loclin.solvers.preconditioner import Preconditioner
from loclin.solvers.problem import Objective, Problem
from loclin.solvers.rates import calm_intercept
from loclin.solvers.steps import AdaGrad, Descent
from loclin.solvers.stochastic import run_stochastic

SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 2_000_000
# Rows that were trained on look surer than new ones will, so they cannot vouch for a lower one.
_LEAST_TEMPERATURE = 0.2


def pose(
    frame: Frame,
    blocks: Partitions[Block],
    sample: Block,
    n_rows: int,
    mean_weight: float,
    settings: Settings,
    held_out: Block | None = None,
) -> Problem:
    """The sample holds random rows in random order. Settings name the loss or the task."""
    widest = max(sample.rows.dense.shape[1], frame.layout.width, frame.layout.n_scores)
    n_sampled = min(len(sample.targets), SAMPLE_ROWS, _SAMPLE_CELLS // widest + 100)
    sample = slice_block(sample, 0, n_sampled)
    loss, alpha = chosen_loss(settings, settings.task or "classification"), settings.alpha
    if alpha is None:
        alpha = default_alpha(settings, loss, n_rows, frame.n_features, sample.rows)
    form = Form(
        loss=LOSS_CODES[loss],
        alpha=float(alpha),
        mean_weight=float(mean_weight),
        intercept_feature=float(settings.fit_intercept and settings.kind != "svc"),
        bias_feature=float(settings.fit_intercept),
        origins=frame.origins,
    )
    return Problem(
        Objective(frame.layout, form),
        blocks.map(frame.design),
        n_rows,
        frame.design(sample),
        None if held_out is None else frame.design(held_out),
    )


def fit_convex(
    frame: Frame,
    problem: Problem,
    settings: Settings,
    monitor: Monitor,
    require: Callable[[int], None] = lambda size: None,
) -> Solution:
    """`require` is told the bytes that the solver needs before it takes them."""
    if settings.solver == "auto":
        settings = replace(settings, solver=default_solver(settings, problem))
    require(_bytes_needed(problem, settings))
    with np.errstate(all="ignore"):  # overflow is reported as divergence
        state, history = run_solver(problem, settings, monitor)
    weights, form = state.get("best_weights", state["weights"]), problem.objective.form
    kept = {name: state[name] for name in ("updates", "rate", "squares") if name in state}
    return Solution(
        frame.fill(weights, form.bias_feature),
        kept | {"alpha": np.array(form.alpha)},
        history,
        frame.n_neighbors,
        temperature=_temperature(problem, weights),
    )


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
    objective = calm_intercept(problem) if settings.learning_rate == "auto" else problem.objective
    stepper = Descent(objective, min(size, problem.n_rows))
    return run_stochastic(problem, stepper, settings, monitor)


def _bytes_needed(problem: Problem, settings: Settings) -> int:
    """For the copies of the weights that a solver has at once, a checkpoint's included."""
    size = problem.objective.layout.size
    if settings.solver not in ("gd", "lbfgs"):
        return 8 * size * (3 + 2 * (settings.solver == "minibatch") + 2 * settings.early_stopping)
    vectors = 7 + len(problem.partitions).bit_length()  # the sum holds one a level of its tree
    if settings.solver == "gd":
        return 8 * size * vectors
    return 8 * size * (vectors + 2 * pairs_kept(size) + 2) + Preconditioner.bytes_needed(problem)


def _temperature(problem: Problem, weights: np.ndarray) -> float:
    """The divisor that makes a hinge's scores the best log-odds."""
    if problem.objective.form.loss not in (HINGE, SQUARED_HINGE):
        return 1.0
    design = problem.held_out or problem.sample
    scores = problem.objective.evaluate(design, weights)[0]
    judge = Judge(design.targets, design.weights, np.zeros(1), is_regression=False)
    share = float(judge.blend([scores])[0][0])
    return max(1 / max(share, 0.01), _LEAST_TEMPERATURE)
