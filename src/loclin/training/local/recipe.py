"""Sizes and rates, as rules of the data's shape and the effort."""

from dataclasses import dataclass

import numpy as np

from loclin.kernels.local.records import Rates
from loclin.kernels.runtime.simd import LANES, padded
from loclin.losses.losses import Loss, loss_of
from loclin.preprocessing.encoder import Encoder
from loclin.settings import Settings
from loclin.training.effort import spending_of

_FOR_CLASSES = Rates(
    weights=4.0,
    biases=0.75,
    trunk=0.12,
    anchors=0.7,
    metric=0.55,
    dense_projection=0.18,
    sparse_projection=0.1,
    weight_start=0.1,
    anchor_start=0.5,
    projection_start=50.0,
    memory=0.998,
    projection_memory=0.99987,
    damping=0.3,
    steepest_code=1.3,
    decay=0.0007,
    dropout=0.07,
    jitter=0.35,
    margin=0.9,
    negligible=0.003,
    faint=0.001,
)
_FOR_VALUES = _FOR_CLASSES._replace(
    weights=0.8,
    biases=0.13,
    metric=0.4,
    sparse_projection=0.12,
    anchor_start=0.2,
    jitter=0.06,
    decay=0.0007,
    memory=0.996,
    dropout=0.03,
)
RATES = {"classification": _FOR_CLASSES, "regression": _FOR_VALUES}
# Many labels pin the projection down, and need little noise. The rates move to these gradually.
_FOR_MANY_LABELS = {"dense_projection": 0.3, "sparse_projection": 0.3, "jitter": 0.09}
_MANY_ROWS = 25_000, 200_000
_HINGE_SHARE = 0.25  # hinges want scores near 1, where the log loss wants them several times that
_FEWEST_ANCHORS = 4  # or a toy such as exclusive or would get a linear model
_MOST_WEIGHTS = 3_000_000  # in a set, which bounds the anchors when classes are many
_CHEAP_ROWS = 50_000  # with more, fewer sets are affordable, and they leave less variance
_FEW_ROWS = 12_000  # at so many, half of what scarce rows need is left
_ROWS_FOR_REGIONS = {16: 200_000, 32: 50_000_000, 64: 500_000_000}


@dataclass(frozen=True)
class Recipe:
    loss: Loss
    rates: Rates
    n_sets: int  # at first
    most_sets: int
    n_regions: int
    n_anchors: int  # at most, in each set
    n_neighbors: int
    passes: float  # at most
    first_gain: float  # the least, over the other terms alone, for a second cycle
    cycle_gain: float  # the least, for a cycle that is longer than all before it
    doubling_gain: float  # the least, for twice the sets


def _count_regions(n_rows: int) -> int:
    return max((count for count, least in _ROWS_FOR_REGIONS.items() if n_rows > least), default=1)


def choose_recipe(
    settings: Settings, encoder: Encoder, n_rows: int, n_folds: int, width: int, are_alike: bool
) -> Recipe:
    effort, loss = spending_of(settings, encoder), loss_of(settings)
    # A wider local model costs more, and covers more.
    size = n_rows**0.5 * (LANES / padded(width)) ** 0.7
    most_anchors = min(effort.most_anchors, _MOST_WEIGHTS // (encoder.n_scores * padded(width)))
    n_anchors = round(effort.anchor_factor * size ** (4 / 3))
    passes = float(np.clip(effort.work_factor * size / n_rows, 1, effort.most_passes))
    # Few rows are cheap, and held-out rows stop what they cannot support.
    n_anchors = max(n_anchors, min(n_rows // 8, effort.most_anchors // 10), _FEWEST_ANCHORS)
    cheap_passes = 25 * effort.work_factor / n_rows / max(1, encoder.n_scores / 50)
    passes = max(passes, min(cheap_passes, 3 * effort.most_passes))
    n_anchors = settings.n_anchors or min(n_anchors, most_anchors)
    # A few labels cannot pin one projection down, so the sets move it slowly.
    scarcity = 1 / (1 + (n_rows / _FEW_ROWS) ** 4) if encoder.classes and not encoder.wide else 0.0
    rates, share = RATES[encoder.task], _HINGE_SHARE if loss.has_margin else 1.0
    rates = rates._replace(
        weights=rates.weights * share,
        biases=rates.biases * share,
        dense_projection=rates.dense_projection * 0.45**scarcity,
        sparse_projection=rates.sparse_projection * 0.3**scarcity,
        # An anchor takes part in one row in n_anchors, and pays the penalty of them all.
        decay=rates.decay if settings.alpha is None else settings.alpha * n_anchors,
    )
    n_regions = _count_regions(n_rows) if settings.shuffle else 1
    if encoder.classes:
        plenty = float(np.interp(np.log(n_rows), np.log(_MANY_ROWS), [0, 1]))
        moved = {
            name: getattr(rates, name) ** (1 - plenty) * last**plenty
            for name, last in _FOR_MANY_LABELS.items()
        }
        rates = rates._replace(**moved)
    n_sets = max(effort.n_sets, n_folds)
    affordable = 2 ** int(np.log2(effort.most_sets * min(_CHEAP_ROWS / n_rows, 1)))
    most_sets = max(int(affordable), n_sets)
    return Recipe(
        loss=loss,
        rates=rates,
        # On measurements of one kind the sets lead, and those that start apart differ more.
        n_sets=most_sets if are_alike else n_sets,
        most_sets=most_sets,
        n_regions=n_regions,
        n_anchors=max(1, min(n_anchors, n_rows)),
        n_neighbors=settings.n_neighbors or effort.n_neighbors,
        passes=settings.max_iter or passes,
        first_gain=0 if isinstance(settings.tol, float) else effort.first_gain,
        cycle_gain=settings.tol if isinstance(settings.tol, float) else effort.least_gain,
        doubling_gain=effort.least_gain,
    )
