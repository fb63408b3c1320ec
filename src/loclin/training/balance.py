"""Setting the level of a model under a log link, so that it predicts the training total.

Noise in a score raises the mean of its exponential, and shrinking lowers it. Held-out rows are too
few to measure the net effect where most targets are zero, so all rows do.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from loclin.backends.base import RemotePartitions
from loclin.backends.threads import partitions
from loclin.dataset.dataset import Dataset
from loclin.kernels.runtime.alignment import aligned
from loclin.losses.losses import Loss
from loclin.model.model import Terms
from loclin.model.terms.base import score
from loclin.model.terms.linear import Linear
from loclin.pool import ordered_map
from loclin.rows.encoded import Block
from loclin.training.deadline import Deadline

_LARGE = 4.0  # times the mean target: larger predictions count less, as far as they are noisier


def balanced(terms: Terms, dataset: Dataset, loss: Loss, deadline: Deadline) -> Terms:
    if not loss.target_scaling.is_relative:
        return terms
    blocks = partitions(dataset)
    if deadline.is_set and dataset.starts is None and not isinstance(blocks, RemotePartitions):
        # Shuffled blocks are random samples, so those that there is time for stand for all.
        timely = (index for index in range(len(blocks)) if not index or deadline.left)
        parts = ordered_map(lambda at: _totals(blocks[at], (terms, loss)), timely, dataset.threads)
        actual, predicted = np.array(list(parts), np.float64).sum(axis=0)
    else:
        actual, predicted = blocks.sum(_totals, (terms, loss))
    if not actual:
        return terms
    linear = cast(Linear, terms[0])
    intercept = aligned(linear.intercept + np.log(actual / predicted))
    return replace(linear, intercept=intercept), *terms[1:]


def _totals(block: Block, shared: tuple[Terms, Loss]) -> tuple[float, float]:
    terms, loss = shared
    scores = score(terms, block.rows)
    means = loss.link.inverse(scores[:, 0].astype(float))
    power = loss.target_scaling.variance_power or 1
    weights = block.weights * np.maximum(means / _LARGE, 1) ** (1 - power)
    if block.exposure is not None:  # the total is of rates times exposures, whatever the power
        weights = weights * block.exposure ** (power - 1)
    return weights @ block.targets, weights @ means
