"""Boosting in stages of growing length, for as long as held-out rows gain by it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from loclin.model_selection.validation import Calibrated, ValidationSet
from loclin.training.deadline import Deadline
from loclin.training.trees.boosting import Boosting

_PATIENCE = 2  # stages in a row that do no better


@dataclass
class Stages:
    boosting: Boosting
    validation: ValidationSet
    most_rounds: int
    best: Calibrated | None = None  # the held-out scores after `best_rounds`
    best_rounds: int = 0
    stalls: int = 0

    def grow(
        self,
        limit: float,
        errors_of: Callable[[Calibrated], np.ndarray],
        least_gain: float,
        deadline: Deadline,
    ) -> None:
        """Add trees up to the limit, while the errors fall by more than least_gain a stage."""
        boosting, validation, limit = self.boosting, self.validation, min(limit, self.most_rounds)
        if self.stalls >= _PATIENCE:
            return
        least = errors_of(self.best) if self.best else None
        while boosting.n_rounds < limit and self.stalls < _PATIENCE:
            n_rounds = int(np.ceil(min(boosting.n_rounds * 1.4 + 10, limit)))
            if (timely := boosting.rounds_within(deadline.left)) < n_rounds:
                deadline.cut_stages.add("the trees")
                limit = n_rounds = max(int(timely), boosting.n_rounds + (least is None))
                if n_rounds == boosting.n_rounds:
                    break
            stage = validation.calibrated(boosting.grow(n_rounds))
            errors = errors_of(stage)
            gain = np.inf if least is None else validation.gain(least, errors)[0]
            self.stalls = 0 if gain > least_gain else self.stalls + 1 + (least_gain > 0)
            if gain > 0:
                self.best, self.best_rounds, least = stage, boosting.n_rounds, errors
