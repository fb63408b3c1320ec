"""A random effect for each known subject, such as a shop, on what the other terms leave.

Those terms never see a subject's id, and are validated on subjects that they have not learned. So
a new subject, which has no effect, gets a calibrated prediction, and a known one its own level.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from loclin.backends.threads import partitions
from loclin.dataset.dataset import Dataset
from loclin.kernels.runtime.alignment import aligned
from loclin.losses.losses import Loss
from loclin.model.model import Terms
from loclin.model.terms.base import score
from loclin.model.terms.crosses import Crosses
from loclin.model_selection.subjects import Subjects
from loclin.rows.encoded import Block
from loclin.training.interactions.crosses import with_keys

_MOST_STEPS, _SETTLED = 12, 0.01
_LONGEST_MOVE = 2.0  # times a loss's own
_MOST_WEIGHTS = 2**22
_VARIANCES = 1e-4, 25.0  # the least and greatest, of the effects and of the noise


class _Scored(NamedTuple):
    subjects: np.ndarray  # each row's key number, or after the last if it has none
    scores: np.ndarray  # (scores, rows)
    targets: np.ndarray
    weights: np.ndarray


def fit_subject_effects(terms: Terms, dataset: Dataset, subjects: Subjects, loss: Loss) -> Terms:
    """Return the term, if there are subjects to key it on. Its prior is by empirical Bayes."""
    if not (members := subjects.key(dataset.encoder.n_dense, dataset.signs[:, 0])):
        return ()
    blocks, n_scores = partitions(dataset), dataset.encoder.n_scores
    term = Crosses.of(subjects.factors, [members], n_scores)
    term, _ = with_keys(term, blocks.stream(range(len(blocks))), _MOST_WEIGHTS // n_scores)
    if not len(term.keys):
        return ()
    scored = blocks.map(partial(_scored, terms, term, dataset.total_weight / dataset.n_rows))
    effects, variance, dispersion, freedom = np.zeros((n_scores, len(term.keys))), 1.0, 1.0, 0.0
    for _ in range(_MOST_STEPS):
        gradients, hessians, squares, total = scored.sum(_sums, (effects, loss))
        if not dataset.encoder.classes:
            dispersion = max(float(squares / total) / (1 - freedom / dataset.n_rows), _VARIANCES[0])
        prior = dispersion / variance
        step = -(gradients + prior * effects) / (hessians + prior)
        effects += np.clip(step, *np.multiply([-1, 1], _LONGEST_MOVE * loss.longest_move))
        # MacKay's update, by the number of effects that the rows have determined.
        freedom = float(np.sum(hessians / (hessians + prior)))
        variance = float(np.clip(np.square(effects).sum() / (freedom + 1e-9), *_VARIANCES))
        if np.abs(step).max() < _SETTLED:
            break
    return (replace(term, weights=aligned(effects.T)),)


def _scored(terms: Terms, term: Crosses, mean_weight: float, block: Block) -> _Scored:
    (found,), *_ = term.look_up(block.rows)
    scores, weights = score(terms, block.rows).T, block.weights / np.float32(mean_weight)
    return _Scored(found % (len(term.keys) + 1), scores, block.targets, weights)


def _sums(rows: _Scored, shared: tuple[np.ndarray, Loss]) -> tuple[Any, ...]:
    effects, loss = shared
    scores = rows.scores + np.pad(effects, [(0, 0), (0, 1)]).astype(np.float32)[:, rows.subjects]
    gradients, hessians = loss.derivatives(scores, rows.targets, rows.weights)
    by_subject = (
        np.array([np.bincount(rows.subjects, row, effects.shape[1] + 1)[:-1] for row in each])
        for each in (gradients, hessians)
    )
    return *by_subject, np.vdot(gradients, gradients), hessians.sum()
