"""Choosing the recent time that stands in for later dates: see preprocessing/later_times.py."""

from dataclasses import replace

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.losses.losses import loss_of
from loclin.model.model import Model
from loclin.model.scores import score
from loclin.preprocessing.later_times import LaterTimes
from loclin.rows.encoded import Block
from loclin.rows.select import take_rows

_SAMPLED_ROWS = 12_000
_RECENT_SHARE = 0.08
_CANDIDATES = 20


def with_stand_ins(model: Model, dataset: Dataset) -> Model:
    encoder = model.encoder
    if not (encoder.holds_ranges and len(features := encoder.time_features)):
        return model
    assert encoder.ranges is not None
    sample = dataset.sample(_SAMPLED_ROWS)
    stand_ins = np.array([_most_typical(model, sample, j) for j in features.tolist()], np.float32)
    later = LaterTimes(features, encoder.ranges[1, features], stand_ins)
    return replace(model, encoder=replace(encoder, later_times=later))


def _most_typical(model: Model, sample: Block, feature: int) -> float:
    """The time at which the model best predicts all of the latest rows."""
    order = np.argsort(-sample.rows.dense[:, feature], kind="stable")
    rows, targets, weights = take_rows(sample, order[: int(_RECENT_SHARE * len(order)) + 1])[:3]
    times = rows.dense[:, feature]
    candidates = np.unique(times[:: -(-len(times) // _CANDIDATES)])[::-1]
    settings, errors = model.settings, []
    for candidate in candidates:
        times[:] = candidate
        scores = score(model.parameters, rows, model.n_neighbors, settings.coding, model.expansion)
        errors.append(weights @ loss_of(settings).errors(scores, targets))
    return float(candidates[np.argmin(errors)])
