"""The default model's trees: begun on a sample, and grown anew from all rows if they matter."""

from collections.abc import Callable

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.kernels.trees.leaves import LEAVES
from loclin.model.model import Terms
from loclin.model.terms.linear import Linear
from loclin.model.terms.trees.term import ObliviousTrees
from loclin.model_selection.holdout import Split
from loclin.model_selection.validation import Calibrated, ValidationSet
from loclin.settings import Settings
from loclin.training.deadline import Deadline
from loclin.training.effort import spending_of
from loclin.training.trees.boosting import Boosting
from loclin.training.trees.pool import Pool, draw_pool
from loclin.training.trees.stages import Stages

_MOST_LEAF_WEIGHTS = 3_000_000
_ROUGH_ROUNDS = 6
_BOOSTERS_PAST_FOLDS = 2  # folds bring four, and with more rows the number falls in proportion
_FIRST_STEPS = 15  # trees times their rate, before the local models learn
_FIRST_TIME, _LAST_TIME = 0.3, 0.85  # shares of the time left
_MORE_ROWS = 1.2  # times the sample's, for which a pool is worth drawing
_SMALL_SHARE = 0.25
_POOL_MEMORY = 0.25  # of the budget
_BOOSTERS_FOR_POOL = 4  # so many fewer, since many rows leave less variance to average away


class TreePart:
    def __init__(self, split: Split, settings: Settings, deadline: Deadline) -> None:
        self._split, self._settings, self._deadline = split, settings, deadline
        effort = spending_of(settings, split.whole.encoder)
        tapered = round(_BOOSTERS_PAST_FOLDS * min(effort.most_folded / split.whole.n_rows, 1))
        self._effort = effort._replace(n_boosters=max(effort.n_boosters, tapered))
        self._has_more_rows = split.training.n_rows > _MORE_ROWS * len(split.sample.targets)
        if self._has_more_rows:
            self._effort = effort._replace(n_boosters=boosters_for_pool(effort.n_boosters))
        self._pilot: Terms = ()
        self._pool: Pool | None = None

    def start(self, validation: ValidationSet) -> ValidationSet:
        """Grow a few rough trees, which show which held-out rows should weigh less."""
        split, effort, n_scores = self._split, self._effort, len(validation.prior)
        boosting, most_rounds = self._boosting(split, validation), 0
        if boosting.count:
            validation = validation.tempered(boosting.grow(_ROUGH_ROUNDS))
            # Trees are flat beyond the rows, and need rows that they have not seen to judge them.
            if split.n_held_out and not self._settings.extrapolate:
                affordable = _MOST_LEAF_WEIGHTS // (LEAVES * boosting.count * n_scores)
                most_rounds = min(affordable, effort.most_trees)
        self.stages = Stages(boosting, validation, most_rounds)
        return validation

    def grow_first(self) -> None:
        """Grow as many trees as tell what they can add."""
        validation, deadline = self.stages.validation, self._deadline.share(_FIRST_TIME)
        # A round costs more with many classes, where trees seldom matter.
        limit = _FIRST_STEPS / self._effort.tree_rate * min(1, 4 / len(validation.prior))
        self.stages.grow(limit, lambda trees: validation.errors(trees.scores), 0, deadline)

    def grow(self, share: float, errors_of: Callable[[Calibrated], np.ndarray]) -> None:
        """Add trees while the blend gains. `share` is what it gives the first ones."""
        stages, split, deadline = self.stages, self._split, self._deadline
        matters = stages.best and share > _SMALL_SHARE * stages.best.share
        has_time = stages.boosting.rounds_within(deadline.left) > 4 * stages.most_rounds
        if self._has_more_rows and matters and has_time:
            validation, first = stages.validation, stages.boosting.refit(stages.best_rounds, 1)
            self._pilot = Linear.constant(validation.prior), first
            boosting = self._boosting(split, validation)
            self.stages = stages = Stages(boosting, validation, stages.most_rounds)
            self.grow_first()
        stages.grow(np.inf, errors_of, self._effort.least_gain / 3, deadline.share(_LAST_TIME))

    def term(self, share: float) -> ObliviousTrees:
        boosting, n_rounds = self.stages.boosting, self.stages.best_rounds
        if self._split.is_timed:  # the earlier rows' splits miss what is new in the latest
            boosting = self._boosting(self._split.undivided(), self.stages.validation)
            boosting.grow(n_rounds)
        return boosting.refit(n_rounds, share)

    def lacks_rows(self, share: float) -> bool:
        """Whether the rows that the trees did without would have lowered the error.

        Fitting k weights to n rows adds about k / n to it, and a leaf counts as its learning rate.
        """
        if not self._has_more_rows or (self._pool and self._pool.is_enough):
            return False
        n_rows = len((self._pool.rows if self._pool else self._split.sample).targets)
        n_weights = self.stages.best_rounds * self._effort.tree_rate * LEAVES
        excess = n_weights * (1 / n_rows - 1 / self._split.training.n_rows)
        return excess * min(share, 1) ** 2 > self._effort.least_gain / 2

    def _boosting(self, split: Split, validation: ValidationSet) -> Boosting:
        """Set it up on the sample or, once there is a pilot, on a pool."""
        dataset, settings, inflation = split.training, self._settings, 1.0
        if self._pilot:
            budget, a_row = dataset.budget, bytes_a_row(dataset, self._effort.n_boosters)
            fewest = len(split.sample.targets)
            most = max(int(_POOL_MEMORY * budget.total / a_row), fewest)
            most = fewest if settings.effort == "fast" else most
            dataset.require(
                min(int(min(most, dataset.n_rows) * a_row), budget.spare), is_last=False
            )
            self._pool = draw_pool(dataset, split.sample, self._pilot, validation, fewest, most)
            split, inflation = split._replace(sample=self._pool.rows), self._pool.inflation
        now = self._deadline.now
        return Boosting(
            dataset.encoder,
            split,
            validation,
            self._effort,
            settings.seed,
            now,
            inflation,
            dataset.signs,
        )


def boosters_for_pool(n_boosters: int) -> int:
    return -(-n_boosters // _BOOSTERS_FOR_POOL)


def bytes_a_row(dataset: Dataset, n_boosters: int) -> float:
    """Count a sampled row, its bins, and each booster's scores and scratch for it."""
    a_booster = 0.25 * dataset.row_bytes + 60 + 20 * dataset.encoder.n_scores
    return 2 * dataset.row_bytes + n_boosters * a_booster
