"""Accuracy or R² with each row counting by its weight, as scikit-learn's `sample_weight` has it."""

from functools import partial
from typing import Any

import numpy as np

from loclin.errors import DataError
from loclin.io.source import Source
from loclin.model.model import Model
from loclin.preprocessing.labels import UNSEEN
from loclin.rows.raw import RawBlock
from loclin.scoring.predict import map_scores


def weighted_score(model: Model, source: Source, threads: int, cluster: Any = None) -> float:
    """For a source with a weight column."""
    source = source.conform(model.encoder.schema, need_target=True)
    pieces = map_scores(model, source, partial(_sums, model), threads, cluster=cluster)
    weights, misses, means, spreads = np.reshape(list(pieces), (-1, 4)).T
    if not weights.any():
        raise DataError("there are no rows with a target and a weight to measure the model against")
    if model.is_classifier:
        return float(1 - misses.sum() / weights.sum())
    spread = spreads.sum() + weights @ np.square(means - np.average(means, weights=weights))
    return float(1 - misses.sum() / spread) if spread else np.nan


def _sums(model: Model, raw: RawBlock, scores: np.ndarray) -> tuple[float, float, float, float]:
    """Of weights and of misses; then the target's mean, and its sum of squares about that."""
    assert raw.target is not None
    assert raw.weights is not None
    predictions = model.readout.predictions(scores)
    if model.is_classifier:
        truth = model.encoder.target.class_numbers(raw.target)
        weights = raw.weights * ((truth >= 0) | (truth == UNSEEN))
        return weights.sum(), weights @ (truth != predictions), 0, 0
    if not isinstance(raw.target, np.ndarray):
        raise DataError("the model predicts numbers, but the target holds text")
    known = ~np.isnan(model.encoder.target.values(raw.target))
    truth, weights = raw.target[known].astype(np.float64), raw.weights[known]
    mean = weights @ truth / (weights.sum() or 1)
    errors = truth - predictions[known]
    return weights.sum(), weights @ np.square(errors), mean, weights @ np.square(truth - mean)
