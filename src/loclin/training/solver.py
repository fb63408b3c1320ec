"""What every solver is given and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from loclin.model.history import History
from loclin.model.model import Terms
from loclin.progress import Progress, silent
from loclin.rows.encoded import Block
from loclin.training.deadline import Deadline

State = dict[str, np.ndarray]


class HeldOut(NamedTuple):
    """Rows with scores from a model that had not learned them."""

    block: Block
    scores: np.ndarray
    folds: np.ndarray | None = None  # rows that belong together have the same
    sample: Block | None = None  # of other rows, which it had learned
    optimism: float = 1.0  # if it had learned these too: how many times larger new residuals are


@dataclass(frozen=True)
class Solution:
    terms: Terms
    history: History
    temperature: float = 1.0  # probabilities are those of scores / temperature
    held_out: HeldOut | None = None
    alpha: float | None = None  # the L2 strength and the first learning rate of a convex solver
    first_rate: float | None = None
    weighs_subjects: bool = False  # validation counted near-duplicate rows as one


@dataclass
class Monitor:
    """Shows a fit's progress, and offers its state to be checkpointed."""

    progress: Progress = silent
    offer: Callable[[Callable[[], State]], None] | None = None
    resumed: State | None = None  # a snapshot to carry on from
    deadline: Deadline = field(default_factory=Deadline)

    def advanced(self, fraction: float, snapshot: Callable[[], State]) -> None:
        """Called after each block or iteration with the share of the work that is done.

        A run resumed from snapshot() ends with the same bits as this one. It can be taken only
        before this returns.
        """
        if self.offer:
            self.offer(snapshot)
        self.progress("Training", fraction)
