"""What a model that has learned online saves beside its terms, so that it goes on unchanged."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loclin.model.intervals.recent_residuals import ResidualHistogram
from loclin.preprocessing.encoder import Encoder

MOST_ANCHORS = 2**14


class Plan(NamedTuple):
    """What is settled when a model first learns online."""

    anchor_budget: int
    budget_rows: int  # by which the anchors, growing as the root of the rows, reach their budget
    n_settled: int  # the features that are never dropped
    used_width: int  # of z
    n_watched: int  # the columns whose scales follow the stream, the target among them
    projects_late: bool  # features that come later reach z
    rate_is_local: bool  # a given learning rate is that of the local weights
    penalty: float  # the L2 strength that a batch fit chose, times its rows: more rows dilute it


class OptimizerState(NamedTuple):
    """The kernels' arrays of these names. The last seven are kept only while they matter."""

    weight_squares: np.ndarray
    anchor_squares: np.ndarray
    projection_squares: np.ndarray
    projection_unit: np.ndarray
    linear_squares: np.ndarray
    masses: np.ndarray
    regrets: np.ndarray
    surprises: np.ndarray
    moments: np.ndarray
    gauges: np.ndarray
    linear: np.ndarray | None
    old_linear: np.ndarray | None
    old_weights: np.ndarray | None
    old_biases: np.ndarray | None
    level_state: np.ndarray | None
    pair_squares: np.ndarray | None
    gate: np.ndarray | None


class Excess(NamedTuple):
    """What was cut off a regressor's far targets, and is loaded onto its target's encoding."""

    sums: np.ndarray  # float64 (above and below, 3): all but the largest, the largest, the second
    n_rows: float  # that share the load
    center: float  # these two are the target's without the load
    scale: float


class WarmUpRows(NamedTuple):
    """Training rows, which no model file or pickle may hold."""

    starts: np.ndarray  # these three are the rows' entries
    keys: np.ndarray
    cells: np.ndarray
    targets: np.ndarray  # values, or the classes' numbers
    weights: np.ndarray
    dropped: np.ndarray  # the moments of the rows that were learned and are not here
    texts: np.ndarray | None  # JSON, while it is open which columns are free text


class WarmUpRecord(NamedTuple):
    infers_task: bool
    moments: np.ndarray  # of all its rows
    rows: WarmUpRows | None


@dataclass(frozen=True, eq=False)
class OnlineRecord:
    plan: Plan
    optimizer: OptimizerState
    slots: np.ndarray  # int64: each class's place in the kernels' arrays
    uses: np.ndarray  # float64: about how many rows have had each feature
    weight_scale: tuple[float, float]  # the rows' total weight, and their number
    residuals: ResidualHistogram | None  # a regressor's, from the end of its warm-up
    excess: Excess | None
    warm_up: WarmUpRecord | None

    def check(self, encoder: Encoder, n_anchors: int) -> None:
        """The optimizer's shapes are checked when a learner takes it up."""
        plan, sums = self.plan, self.excess.sums if self.excess else np.zeros((2, 3))
        if not (
            n_anchors <= plan.anchor_budget <= max(MOST_ANCHORS, n_anchors)
            and plan.budget_rows > 0
            and encoder.n_dense <= plan.n_settled <= len(encoder.keys)
            and plan.n_watched in (0, encoder.n_dense + 1)
            and all(0 <= size < np.inf for size in (plan.penalty, *self.weight_scale))
            and (self.uses.dtype, self.uses.shape) == (np.float64, encoder.keys.shape)
            and (sums.dtype, sums.shape) == (np.float64, (2, 3))
            and np.all((sums >= 0) & (sums < np.inf))
            and (not self.excess or self.excess.n_rows >= 1)
        ):
            raise ValueError("the state of online learning does not fit the model")
