"""Sizes and rates, as rules of the data's shape and the effort."""

from dataclasses import dataclass

import numpy as np

from loclin.data.encoder import Encoder
from loclin.kernels.losses import LOSS_CODES
from loclin.kernels.tuned import Rates
from loclin.settings import Settings
from loclin.solvers.pairings import chosen_loss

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
    jitter=0.25,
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
_HINGE_SHARE = 0.25  # hinges want scores near 1, where the log loss wants them several times that


@dataclass(frozen=True)
class Recipe:
    loss: int
    is_regression: bool
    rates: Rates
    n_sets: int
    n_anchors: int  # at most, in each set
    n_neighbors: int
    max_width: int
    passes: float  # at most
    n_folds: int  # 1: some rows are held out of all sets. More: each set does without one fold
    n_held_out: int
    whitening: float = 0.6  # 0 starts z as the scaled columns, 1 as their whitened form
    sharpness: float = 0.85  # the starting metric
    category_distance: float = 2.0
    growth: float = 3.0
    anchor_growth: float = 0.45
    finish: float = 0.15
    finish_pace: float = 0.33
    finish_repeats: int = 2
    focus: float = 1.0


def choose_recipe(settings: Settings, encoder: Encoder, n_rows: int, n_blocks: int) -> Recipe:
    effort = ("fast", "balanced", "best").index(settings.effort)
    loss = chosen_loss(settings, encoder.task)
    n_folds = 4 if 8 <= n_rows <= 4000 and n_blocks == 1 and not encoder.wide and effort else 1
    n_sets = 2 if encoder.wide else (2, 4, 8)[effort] * (2 if n_folds > 1 else 1)
    if n_rows > 200_000:
        n_sets = max(2, n_sets // 2)
    n_anchors = settings.n_anchors or int(
        min((2, 4, 5)[effort] * n_rows**0.5, (512, 1536, 4096)[effort])
    )
    rows_to_see = (2e6, 7e6, 24e6)[effort] * (n_rows / 500_000) ** 0.5
    passes = settings.max_iter or float(np.clip(rows_to_see / n_rows, 1, (12, 30, 100)[effort]))
    rates = _FOR_VALUES if encoder.task == "regression" else _FOR_CLASSES
    if "hinge" in loss:
        rates = rates._replace(
            weights=rates.weights * _HINGE_SHARE, biases=rates.biases * _HINGE_SHARE
        )
    if settings.alpha is not None:
        # An anchor takes part in one row in n_anchors, and pays the penalty of them all.
        rates = rates._replace(decay=settings.alpha * n_anchors)
    return Recipe(
        loss=LOSS_CODES[loss],
        is_regression=encoder.task == "regression",
        rates=rates,
        n_sets=n_sets,
        n_anchors=min(n_anchors, n_rows),
        n_neighbors=settings.n_neighbors or (8, 10, 16)[effort],
        max_width=(32, 48, 64)[effort],
        passes=passes,
        n_folds=n_folds,
        whitening=0.9 if encoder.task == "regression" else 0.75,
        n_held_out=n_rows if n_folds > 1 else max(1, min(n_rows // 10, 10_000)),
    )
