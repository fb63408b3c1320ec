"""Choosing the recent time that is imputed for later dates: see preprocessing/later_times.py."""

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.losses.losses import Loss
from loclin.model.model import Terms
from loclin.model.terms.base import score
from loclin.preprocessing.later_times import LaterTimes
from loclin.rows.encoded import Block
from loclin.rows.select import take_rows

_SAMPLED_ROWS = 12_000
_RECENT_SHARE = 0.08
_CANDIDATES = 20


def later_times_of(terms: Terms, dataset: Dataset, loss: Loss) -> LaterTimes | None:
    encoder = dataset.encoder
    if not (encoder.holds_ranges and len(features := encoder.time_features)):
        return None
    assert encoder.ranges is not None
    sample = dataset.sample(_SAMPLED_ROWS)
    imputed = [_most_typical(terms, loss, sample, feature) for feature in features.tolist()]
    return LaterTimes(features, encoder.ranges[1, features], np.array(imputed, np.float32))


def _most_typical(terms: Terms, loss: Loss, sample: Block, feature: int) -> float:
    """Return the time at which the model best predicts all of the latest rows."""
    order = np.argsort(-sample.rows.dense[:, feature], kind="stable")
    rows, targets, weights = take_rows(sample, order[: int(_RECENT_SHARE * len(order)) + 1])[:3]
    times = rows.dense[:, feature]
    candidates = np.unique(times[:: -(-len(times) // _CANDIDATES)])[::-1]
    errors = []
    for candidate in candidates:
        times[:] = candidate
        errors.append(weights @ loss.errors(score(terms, rows), targets))
    return float(candidates[np.argmin(errors)])
