"""Learning where a regressor's misses are large, at the end of its fit."""

from typing import NamedTuple

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.losses.links import LOG_LINK
from loclin.losses.losses import TWEEDIE
from loclin.model.intervals.conformal import Misses, calibrated, curve_of, sign_of
from loclin.model.intervals.residual_model import Noise, Scale
from loclin.model.model import Model
from loclin.model.scores import score
from loclin.model.tables import Tables
from loclin.model_selection.holdout import Split
from loclin.model_selection.validation import ValidationSet
from loclin.rows.encoded import Block
from loclin.rows.exposure import with_exposure
from loclin.rows.select import slice_rows, take_rows
from loclin.training.effort import EFFORTS
from loclin.training.solver import HeldOut
from loclin.training.trees.boosting import Boosting

_MOST_ROWS, _MOST_BYTES = 12_000, 2 * 10**6  # of the training rows, and again of the held-out ones
_FEWEST_FOR_TABLES = 200
_STAGES = 6, 16, 32
_EFFORT = EFFORTS["fast"]._replace(table_rate=0.3)
_SMALLEST, _LARGEST = 0.02, 10.0  # misses, over the curve's size: no single one is to rule a cell
_ROUNDING = 1e-6


class _Judged(NamedTuple):
    block: Block
    misses: Misses
    folds: np.ndarray


def rows_for_noise(dataset: Dataset) -> int:
    return min(_MOST_ROWS, max(int(_MOST_BYTES / dataset.row_bytes), 1000))


def fit_noise(model: Model, dataset: Dataset, held_out: HeldOut) -> Noise | None:
    """Training rows, which are many, show where misses are large. Held-out ones show how large."""
    most = rows_for_noise(dataset)
    if not (held := _judged(model, held_out.block, held_out.scores, held_out.folds, most)):
        return None
    seen = held
    if (sample := held_out.sample) is not None:
        sample = slice_rows(sample, 0, most)
        seen = _judged(model, sample, scores_of(model, sample), None, most) or held
    curve = curve_of(held.misses)
    scale, scales = Scale(curve), curve(held.misses.predictions)
    if len(held.folds) >= _FEWEST_FOR_TABLES and (found := _tables(model, dataset, seen, held)):
        tables, logs, factors = found
        scale, scales = Scale(curve, tables, logs), scales * factors
    sign = sign_of(np.append(seen.misses.targets, held.misses.targets))
    return calibrated(scale, scales / held_out.optimism, held.misses, sign)


def scores_of(model: Model, block: Block) -> np.ndarray:
    coding = model.settings.coding
    return score(model.parameters, block.rows, model.n_neighbors, coding, model.expansion)


def _judged(
    model: Model, block: Block, scores: np.ndarray, folds: np.ndarray | None, most: int
) -> _Judged | None:
    """Up to `most` of the rows that have a weight, evenly spaced."""
    if not len(rows := np.flatnonzero(block.weights > 0)):
        return None
    rows = rows[:: -(-len(rows) // most)]
    block, readout, encoder = take_rows(block, rows), model.readout, model.encoder
    targets = block.targets.astype(np.float64) * encoder.target.scale + encoder.target.center
    targets[np.abs(targets) < _ROUNDING * abs(encoder.target.center)] = 0
    weights = block.weights.astype(np.float64)
    if block.exposure is not None:  # intervals are of totals, where learners see rates
        targets *= block.exposure
        weights /= block.exposure ** (2 - (readout.loss.target_scaling.variance_power or 0))
    predictions = readout.predictions(with_exposure(scores[rows], block.exposure))
    misses = Misses(predictions, targets, weights / weights.mean())
    return _Judged(block, misses, (rows if folds is None else folds[rows]) % 2)


def _tables(
    model: Model, dataset: Dataset, seen: _Judged, held: _Judged
) -> tuple[Tables, np.ndarray, np.ndarray] | None:
    """With their weights and their factors on the held-out rows. None if they do not help."""
    block = _relative_sizes(held)
    if seen is held:
        parts = block, block, block.weights, held.folds, 2
    else:
        parts = _relative_sizes(seen), block, block.weights, 0 * held.folds, 1
    if len(np.unique(parts[3])) < parts[4]:
        return None
    split = Split(dataset, dataset, *parts, len(block.targets))
    validation = ValidationSet(block.targets, block.weights, np.zeros(1, np.float32), TWEEDIE)
    boosting = Boosting(model.encoder, split, validation, _EFFORT, model.settings.seed)
    before, best = validation.errors(np.zeros((len(block.targets), 1))), None
    for n_rounds in _STAGES * bool(boosting.count):
        term = validation.calibrated(boosting.grow(n_rounds))
        errors = validation.errors(term.scores)
        gain, doubt = validation.gain(before, errors)
        if gain <= doubt:
            break
        before, best = errors, (n_rounds, term)
    if best is None:
        return None
    n_rounds, term = best
    tables, logs = boosting.tables(n_rounds)
    logs = (logs * (term.share / tables.cell_value)).astype(np.float32)
    return tables, logs, LOG_LINK.inverse((term.scores - term.offset)[:, 0])


def _relative_sizes(judged: _Judged) -> Block:
    """The rows, with what their predictions leave unexplained of their misses' sizes as targets."""
    misses = judged.misses
    sizes = np.clip(misses.sizes / curve_of(misses)(misses.predictions), _SMALLEST, _LARGEST)
    return Block(judged.block.rows, sizes.astype(np.float32), misses.weights.astype(np.float32))
