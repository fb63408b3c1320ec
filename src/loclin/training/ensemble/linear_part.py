"""The default model's linear term: tried quickly on the sample, and refitted if it matters."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loclin.backends.base import Partitions
from loclin.backends.threads import ThreadPartitions, partitions
from loclin.losses.losses import SQUARED_HINGE
from loclin.model.terms.base import score
from loclin.model.terms.linear import Linear
from loclin.model_selection.holdout import Split
from loclin.pool import ordered_map
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows
from loclin.settings import Settings
from loclin.training.convex.fit import fit_linear
from loclin.training.convex.pacing import STAGE
from loclin.training.convex.problem import WeightLayout
from loclin.training.solver import Monitor

_TRIAL_CELLS = 3_000_000  # rows × columns × scores of the sample that it is tried on
_FEWEST_TRIAL_ROWS = 4000
_TRIAL_UPDATES, _FEWEST_PASSES, _MOST_PASSES = 20_000, 2, 6
# Each class has weights of its own to learn, so many classes need more rows and more updates.
_TRIAL_ROWS_A_CLASS, _TRIAL_UPDATES_A_CLASS = 100, 300
_UPDATES_A_CLASS, _MOST_FINAL_PASSES = 1000, 20  # of a leading part
_EXACT_CELLS = 1_000_000  # up to this size a leading part is solved to its optimum
_TIMES_THE_TRIAL = 3
_ONE_PASS_ROWS = 2_000_000  # so many teach a linear model all in one pass


class LinearTrial(NamedTuple):
    settings: Settings
    sample: Block
    n_rows: int  # that it learned from
    terms: list[Linear]  # one a fold
    seconds: float
    held_out_scores: np.ndarray


def try_linear(split: Split, settings: Settings, now: Callable[[], float]) -> LinearTrial:
    encoder, n_rows = split.whole.encoder, len(split.sample.targets)
    fewest = max(_FEWEST_TRIAL_ROWS, _TRIAL_ROWS_A_CLASS * encoder.n_scores)
    if not encoder.wide and split.n_folds == 1:
        n_rows = min(n_rows, max(_TRIAL_CELLS // _row_cells(split), fewest))
    sample = slice_rows(split.sample, 0, n_rows)
    # The sample holds a bounded number of scores, and so few rows of each of many classes.
    is_short = n_rows < _TRIAL_ROWS_A_CLASS * encoder.n_scores
    if uses_all := is_short and split.n_folds == 1 and not settings.time_limit:
        n_rows = split.training.n_rows
    # A support vector machine does better on text, and the blend calibrates it.
    loss = SQUARED_HINGE.name if encoder.wide and encoder.classes else settings.loss
    updates = max(_TRIAL_UPDATES, _TRIAL_UPDATES_A_CLASS * encoder.n_scores)
    passes = np.clip(updates // n_rows, _FEWEST_PASSES + encoder.wide, _MOST_PASSES)
    settings = Settings(
        "linear",
        encoder.task,
        loss,
        power=settings.power,
        quantile=settings.quantile,
        solver="adagrad",
        alpha=settings.alpha,
        max_iter=int(passes),
        tol=None,
        seed=settings.seed,
    )
    began = now()

    def tried(fold: int) -> Linear:
        sampled = ThreadPartitions([split.without_fold(sample, fold)], 1)
        seen = partitions(split.training) if uses_all else sampled
        return _fit(split, sample, settings, seen, n_rows, Monitor())

    terms = list(ordered_map(tried, range(split.n_folds), split.whole.threads))
    seconds = now() - began
    parts = [score([term], split.of_fold(split.held_out, fold)) for fold, term in enumerate(terms)]
    return LinearTrial(settings, sample, n_rows, terms, seconds, split.joined(parts))


def refit_linear(trial: LinearTrial, split: Split, leads: bool, monitor: Monitor) -> Linear:
    """Learn it from all rows. A minor term that has seen most of them stays as it was tried."""
    whole, settings, terms = split.whole, trial.settings, trial.terms
    is_small = whole.n_rows * _row_cells(split) <= _EXACT_CELLS
    if whole.n_rows > _ONE_PASS_ROWS:
        settings = replace(settings, max_iter=1)
    elif leads and (is_small or whole.encoder.n_scores == 1):
        settings = replace(settings, solver="auto", max_iter=None, tol=1e-4)
    elif leads:
        passes = min(_UPDATES_A_CLASS * whole.encoder.n_scores // whole.n_rows, _MOST_FINAL_PASSES)
        settings = replace(settings, max_iter=max(passes, settings.max_iter or 1))
    is_wanted = leads or whole.n_rows > 2 * trial.n_rows
    # With little more time than the trial took, a new fit would be no better.
    if is_wanted and monitor.deadline.affords(_TIMES_THE_TRIAL * trial.seconds, STAGE):
        return _fit(split, trial.sample, settings, partitions(whole), whole.n_rows, monitor)
    weights = np.mean([term.weights for term in terms], axis=0)
    return Linear(weights, np.mean([term.intercept for term in terms], axis=0))


def _row_cells(split: Split) -> int:
    return (split.whole.encoder.n_dense + 8) * split.whole.encoder.n_scores


def _fit(
    split: Split,
    sample: Block,
    settings: Settings,
    blocks: Partitions[Block],
    n_rows: int,
    monitor: Monitor,
) -> Linear:
    encoder, threads = split.whole.encoder, split.whole.threads
    layout = WeightLayout(encoder.n_scores, encoder.n_dense, encoder.n_sparse)
    head, mean_weight = slice_rows(sample, 0, _FEWEST_TRIAL_ROWS), float(sample.weights.mean())
    rows = blocks, head, n_rows, mean_weight or 1.0
    return fit_linear(
        layout, *rows, settings, monitor, threads, split.whole.signs, encoder.vector_features
    )
