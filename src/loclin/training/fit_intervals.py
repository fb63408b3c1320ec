"""Learning where a regressor's residuals are large, at the end of its fit."""

from typing import NamedTuple

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.losses.links import LOG_LINK
from loclin.losses.losses import TWEEDIE
from loclin.model.intervals.conformal import Residuals, calibrated, curve_of, sign_of
from loclin.model.intervals.residual_model import ResidualModel, Scale
from loclin.model.model import Terms
from loclin.model.readout import Readout
from loclin.model.terms.base import score
from loclin.model.terms.trees.term import ObliviousTrees
from loclin.model_selection.holdout import Split
from loclin.model_selection.validation import ValidationSet
from loclin.preprocessing.target_encoder import TargetEncoder
from loclin.rows.encoded import Block
from loclin.rows.exposure import with_exposure
from loclin.rows.select import slice_rows, take_rows
from loclin.training.effort import EFFORTS
from loclin.training.solver import HeldOut
from loclin.training.trees.boosting import Boosting

_MOST_ROWS, _MOST_BYTES = 12_000, 2 * 10**6  # of the training rows, and again of the held-out ones
_FEWEST_FOR_TREES = 200
_STAGES = 6, 16, 32
_EFFORT = EFFORTS["fast"]._replace(tree_rate=0.3)
_SMALLEST, _LARGEST = (
    0.02,
    10.0,
)  # residuals, over the curve's size: no single one is to rule a leaf
_ROUNDING = 1e-6


class _Judged(NamedTuple):
    block: Block
    residuals: Residuals
    folds: np.ndarray


def rows_for_residuals(dataset: Dataset) -> int:
    return min(_MOST_ROWS, max(int(_MOST_BYTES / dataset.row_bytes), 1000))


def fit_residual_model(
    terms: Terms, readout: Readout, dataset: Dataset, held_out: HeldOut
) -> ResidualModel | None:
    """The many training rows show where residuals are large, and held-out ones how large."""
    most, target = rows_for_residuals(dataset), dataset.encoder.target
    if not (
        held := _judged(readout, target, held_out.block, held_out.scores, held_out.folds, most)
    ):
        return None
    seen = held
    if (sample := held_out.sample) is not None:
        sample = slice_rows(sample, 0, most)
        seen = _judged(readout, target, sample, score(terms, sample.rows), None, most) or held
    curve = curve_of(held.residuals)
    scale, scales = Scale(curve), curve(held.residuals.predictions)
    if len(held.folds) >= _FEWEST_FOR_TREES and (found := _trees(dataset, seen, held)):
        trees, factors = found
        scale, scales = Scale(curve, trees), scales * factors
    sign = sign_of(np.append(seen.residuals.targets, held.residuals.targets))
    return calibrated(scale, scales / held_out.optimism, held.residuals, sign)


def _judged(
    readout: Readout,
    target: TargetEncoder,
    block: Block,
    scores: np.ndarray,
    folds: np.ndarray | None,
    most: int,
) -> _Judged | None:
    """Take up to `most` of the rows that have a weight, evenly spaced. `target` encoded them."""
    if not len(rows := np.flatnonzero(block.weights > 0)):
        return None
    rows = rows[:: -(-len(rows) // most)]
    block = take_rows(block, rows)
    targets = block.targets.astype(np.float64) * target.scale + target.center
    targets[np.abs(targets) < _ROUNDING * abs(target.center)] = 0
    weights = block.weights.astype(np.float64)
    if block.exposure is not None:  # intervals are of totals, where learners see rates
        targets *= block.exposure
        weights /= block.exposure ** (2 - (readout.loss.target_scaling.variance_power or 0))
    predictions = readout.predictions(with_exposure(scores[rows], block.exposure))
    residuals = Residuals(predictions, targets, weights / weights.mean())
    return _Judged(block, residuals, (rows if folds is None else folds[rows]) % 2)


def _trees(
    dataset: Dataset, seen: _Judged, held: _Judged
) -> tuple[ObliviousTrees, np.ndarray] | None:
    """Return trees and their factors on the held-out rows, or None if they do not help."""
    block = _relative_sizes(held)
    if seen is held:
        parts = block, block, block.weights, held.folds, 2
    else:
        parts = _relative_sizes(seen), block, block.weights, 0 * held.folds, 1
    if len(np.unique(parts[3])) < parts[4]:
        return None
    split = Split(dataset, dataset, *parts, len(block.targets))
    validation = ValidationSet(block.targets, block.weights, np.zeros(1, np.float32), TWEEDIE)
    boosting = Boosting(dataset.encoder, split, validation, _EFFORT, dataset.settings.seed)
    before, best = validation.errors(np.zeros((len(block.targets), 1))), None
    for n_rounds in _STAGES * bool(boosting.count):
        stage = validation.calibrated(boosting.grow(n_rounds))
        errors = validation.errors(stage.scores)
        gain, standard_error = validation.gain(before, errors)
        if gain <= standard_error:
            break
        before, best = errors, (n_rounds, stage)
    if best is None:
        return None
    n_rounds, stage = best
    return boosting.refit(n_rounds, stage.share), LOG_LINK.inverse(
        (stage.scores - stage.offset)[:, 0]
    )


def _relative_sizes(judged: _Judged) -> Block:
    """Return the rows, with their residuals' sizes over the curve as targets."""
    residuals = judged.residuals
    sizes = np.clip(
        residuals.sizes / curve_of(residuals)(residuals.predictions), _SMALLEST, _LARGEST
    )
    return Block(judged.block.rows, sizes.astype(np.float32), residuals.weights.astype(np.float32))
