"""What each `effort` spends on the default model."""

from typing import NamedTuple

from loclin.columns.keys import is_category
from loclin.losses.losses import loss_of
from loclin.preprocessing.encoder import Encoder
from loclin.settings import Settings


class Spending(NamedTuple):
    most_folded: int  # up to so many subjects, all rows validate, in folds
    n_sets: int  # at first
    most_sets: int
    n_neighbors: int
    max_width: int
    anchor_factor: float  # times the number of rows to the power 2/3
    most_anchors: int
    work_factor: float  # times the root of the number of rows: the rows to see in all passes
    most_passes: int
    least_gain: float  # of the held-out error, for which a longer cycle or more sets are worth it
    first_gain: float  # over the other terms, that the first cycle must show; 0 asks for none
    n_boosters: int
    tree_rate: float
    most_trees: int  # of each booster


EFFORTS = {
    "fast": Spending(500, 2, 2, 8, 32, 0.3, 512, 3000, 12, 0.05, 0.0125, 1, 0.3, 150),
    "balanced": Spending(4000, 2, 8, 10, 48, 0.42, 1536, 9000, 27, 0.01, 0.004, 1, 0.15, 800),
    "best": Spending(60_000, 8, 16, 16, 64, 0.6, 4096, 30_000, 80, 0.003, 0, 8, 0.08, 1500),
}
_MANY_CATEGORIES, _BOOSTERS_FOR_MANY = 1000, 3
_BOOSTERS_FOR_WILD = 4


def spending_of(settings: Settings, encoder: Encoder) -> Spending:
    spending, fast = EFFORTS[settings.effort], EFFORTS["fast"]
    if settings.effort != "balanced":
        return spending
    if encoder.wide:  # the linear part leads, so sets get no more than under `fast`
        return spending._replace(most_folded=fast.most_folded, most_sets=fast.most_sets)
    if loss_of(settings).has_wild_gradients:  # a few rows choose each split, so averaging pays
        return spending._replace(n_boosters=_BOOSTERS_FOR_WILD)
    # The means of rare categories depend on the order of the rows, and each booster has its own.
    if is_category(encoder.keys).sum() >= _MANY_CATEGORIES:
        return spending._replace(n_boosters=_BOOSTERS_FOR_MANY)
    return spending
