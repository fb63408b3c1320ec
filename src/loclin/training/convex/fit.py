"""Fitting any model whose anchors are fixed: pose its convex problem, and run the solver."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from loclin.backends.base import Partitions, RemotePartitions
from loclin.backends.threads import partitions
from loclin.dataset.constraints import NO_SIGNS
from loclin.dataset.dataset import Dataset
from loclin.kernels.convex.gradients import ObjectiveConstants
from loclin.losses.losses import loss_of
from loclin.model.history import History
from loclin.model.terms.linear import Linear
from loclin.model_selection.holdout import hold_out_for_stopping
from loclin.model_selection.validation import ValidationSet
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows
from loclin.settings import Settings
from loclin.training.convex import stopping
from loclin.training.convex.batch import gd_step, run_batch
from loclin.training.convex.defaults import BATCH_SIZE, default_alpha, default_solver
from loclin.training.convex.fixed_anchors import FixedAnchors, no_anchors, place_anchors
from loclin.training.convex.lbfgs import lbfgs_step, pairs_kept
from loclin.training.convex.pacing import timely_solver
from loclin.training.convex.preconditioner import Preconditioner
from loclin.training.convex.problem import MOST_TASKS, Objective, Problem, WeightLayout
from loclin.training.convex.rates import damp_intercept
from loclin.training.convex.steps import AdaGrad, Descent
from loclin.training.convex.stochastic import run_stochastic
from loclin.training.solver import Monitor, Solution, State

_SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 2_000_000
# Rows that were trained on look surer than new ones will, so they cannot vouch for a lower one.
_LEAST_TEMPERATURE = 0.2


def fit_convex(dataset: Dataset, settings: Settings, monitor: Monitor) -> Solution:
    dataset, held_out = hold_out_for_stopping(dataset, settings)
    fixed_anchors = place_anchors(dataset, settings)
    blocks, sample = partitions(dataset), dataset.sample(_SAMPLE_ROWS)
    mean_weight = dataset.total_weight / dataset.n_rows
    rows = blocks, sample, dataset.n_rows, mean_weight
    problem = pose(
        fixed_anchors, *rows, settings, held_out, dataset.signs, dataset.encoder.vector_features
    )
    problem = _on_threads(problem, dataset.threads)
    if monitor.deadline.is_set and settings.solver == "auto":
        design = partial(fixed_anchors.design, slice_rows(sample, 0, len(problem.sample.targets)))
        settings = replace(settings, solver=timely_solver(settings, problem, design, monitor))
    return _solve(fixed_anchors, problem, settings, monitor, dataset.require)


def fit_linear(
    layout: WeightLayout,
    blocks: Partitions[Block],
    sample: Block,
    n_rows: int,
    mean_weight: float,
    settings: Settings,
    monitor: Monitor,
    threads: int,
    signs: np.ndarray,
    vectors: Sequence[np.ndarray],
) -> Linear:
    """Fit a linear model from blocks alone, as a part of another model."""
    rows = blocks, sample, n_rows, mean_weight
    problem = pose(no_anchors(layout), *rows, settings, None, signs, vectors)
    (linear,) = _solve(no_anchors(layout), _on_threads(problem, threads), settings, monitor).terms
    assert isinstance(linear, Linear)
    return linear


def _on_threads(problem: Problem, threads: int) -> Problem:
    is_remote = isinstance(problem.partitions, RemotePartitions)
    return problem if is_remote else replace(problem, threads=threads)


def pose(
    fixed_anchors: FixedAnchors,
    blocks: Partitions[Block],
    sample: Block,
    n_rows: int,
    mean_weight: float,
    settings: Settings,
    held_out: Block | None = None,
    signs: np.ndarray = NO_SIGNS,
    vectors: Sequence[np.ndarray] = (),
) -> Problem:
    """The sample holds random rows in random order. Settings name the loss or the task."""
    layout = fixed_anchors.layout
    widest = max(sample.rows.dense.shape[1], layout.width, layout.n_scores)
    n_sampled = min(len(sample.targets), _SAMPLE_ROWS, _SAMPLE_CELLS // widest + 100)
    sample = slice_rows(sample, 0, n_sampled)
    loss, alpha = loss_of(settings), settings.alpha
    if alpha is None:
        alpha = default_alpha(settings, loss, n_rows, fixed_anchors.n_features, sample, vectors)
    constants = ObjectiveConstants(
        loss=loss.code,
        alpha=float(alpha),
        mean_weight=float(mean_weight),
        intercept_feature=float(settings.fit_intercept and settings.kind != "svc"),
        bias_feature=float(settings.fit_intercept),
        origins=fixed_anchors.origins,
        signs=signs,
    )
    return Problem(
        loss,
        Objective(layout, constants),
        blocks.map(fixed_anchors.design),
        n_rows,
        fixed_anchors.design(sample),
        None if held_out is None else fixed_anchors.design(held_out),
    )


def _solve(
    fixed_anchors: FixedAnchors,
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
    weights, constants = stopping.best_weights(state, problem), problem.objective.constants
    return Solution(
        fixed_anchors.terms(weights, constants.bias_feature),
        history,
        temperature=_temperature(problem, weights),
        alpha=constants.alpha,
        first_rate=next(map(float, np.ravel(state.get("rate", ()))), None),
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
    objective = damp_intercept(problem) if settings.learning_rate == "auto" else problem.objective
    stepper = Descent(objective, min(size, problem.n_rows))
    return run_stochastic(problem, stepper, settings, monitor)


def _bytes_needed(problem: Problem, settings: Settings) -> int:
    """For the copies of the weights that a solver has at once, a checkpoint's included."""
    size = problem.objective.layout.size
    if settings.solver not in ("gd", "lbfgs"):
        return 8 * size * (3 + 2 * (settings.solver == "minibatch") + 2 * bool(problem.held_out))
    vectors = 7 + len(problem.partitions).bit_length()  # the sum holds one a level of its tree
    vectors += MOST_TASKS * (problem.n_slices > 1)
    if settings.solver == "gd":
        return 8 * size * vectors
    return 8 * size * (vectors + 2 * pairs_kept(size) + 2) + Preconditioner.bytes_needed(problem)


def _temperature(problem: Problem, weights: np.ndarray) -> float:
    """The divisor that makes a hinge's scores the best log-odds."""
    if not problem.loss.has_margin:
        return 1.0
    design = problem.held_out or problem.sample
    scores = problem.objective.evaluate(design, weights)[0]
    validation = ValidationSet(design.targets, design.weights, np.zeros(1), problem.loss)
    return max(1 / validation.calibrated(scores).share, _LEAST_TEMPERATURE)
