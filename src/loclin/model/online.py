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
    """The kernels' arrays of these names. The last six are kept only while they matter."""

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
    warm_up: WarmUpRecord | None

    def check(self, encoder: Encoder, n_anchors: int) -> None:
        """The optimizer's shapes are checked when a learner takes it up."""
        plan = self.plan
        if not (
            n_anchors <= plan.anchor_budget <= max(MOST_ANCHORS, n_anchors)
            and plan.budget_rows > 0
            and encoder.n_dense <= plan.n_settled <= len(encoder.keys)
            and plan.n_watched in (0, encoder.n_dense + 1)
            and all(0 <= size < np.inf for size in (plan.penalty, *self.weight_scale))
            and (self.uses.dtype, self.uses.shape) == (np.float64, encoder.keys.shape)
        ):
            raise ValueError("the state of online learning does not fit the model")
