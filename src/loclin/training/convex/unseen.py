"""Rows that show how a convex fit will err on new ones. Such a fit holds none out unless asked."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.errors import DataError
from loclin.model.model import term_of
from loclin.model.terms.base import score
from loclin.model.terms.local.term import LocalModels
from loclin.model_selection.holdout import hold_out_for_stopping, is_ruled
from loclin.rows.select import slice_rows
from loclin.settings import Settings
from loclin.training.convex.fit import fit_convex
from loclin.training.deadline import Deadline
from loclin.training.solver import HeldOut, Monitor, Solution

_ROWS_A_WEIGHT = 10
_FEW_WEIGHTS = 32  # are fitted nearly as by least squares, so two rows for each are enough
_ENOUGH_ROWS = 3000  # to calibrate on
_MOST_REFITTED = 20_000  # rows


def unseen_rows(
    solution: Solution, dataset: Dataset, settings: Settings, n_sampled: int, deadline: Deadline
) -> HeldOut | None:
    """Return None if only a long second fit could tell."""
    training, held_out = hold_out_for_stopping(dataset, settings)
    if held_out is not None:
        return HeldOut(held_out, score(solution.terms, held_out.rows))
    sample, local = dataset.sample(n_sampled), term_of(solution.terms, LocalModels)
    arrays = [term.arrays["weights"] for term in solution.terms] + ([local.biases] if local else [])
    n_weights = 1 + sum(map(np.count_nonzero, arrays))
    is_roomy = dataset.n_rows >= n_weights * (2 if n_weights <= _FEW_WEIGHTS else _ROWS_A_WEIGHT)
    # The rows that were learned say little of new groups or of later times.
    if (is_ruled(sample) or not is_roomy) and _ROWS_A_WEIGHT <= dataset.n_rows <= _MOST_REFITTED:
        with suppress(DataError):  # one group or one date cannot be parted, and need not be
            stopping = replace(settings, early_stopping=True)
            training, held_out = hold_out_for_stopping(dataset, stopping)
    if held_out is not None:
        solution = fit_convex(training, settings, Monitor(deadline=deadline.share(0.5)))
        return HeldOut(held_out, score(solution.terms, held_out.rows))
    if not is_roomy:
        return None
    # As in generalised cross-validation: a row's own pull on the fit is weights over rows.
    optimism = 1 / (1 - n_weights / dataset.n_rows)
    count, others = len(sample.targets), None
    if count >= 2 * _ENOUGH_ROWS:
        others = slice_rows(sample, _ENOUGH_ROWS, count)
        sample = slice_rows(sample, 0, _ENOUGH_ROWS)
    return HeldOut(sample, score(solution.terms, sample.rows), None, others, optimism)
