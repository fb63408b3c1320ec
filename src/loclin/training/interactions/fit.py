"""Fitting the interactions of categories on all rows, in rounds at a falling rate.

After a third of the rounds, the low-rank products are kept only if they beat a rival without them.
The crosses that the residuals then call for join the other rounds. With neither, the fit ends.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from loclin.backends.base import Partitions
from loclin.backends.threads import ThreadPartitions, partitions
from loclin.losses.losses import LOG, Derivatives
from loclin.model.model import Terms
from loclin.model.terms.base import score
from loclin.model.terms.crosses import Crosses
from loclin.model.terms.linear import Linear
from loclin.model_selection.holdout import Split
from loclin.model_selection.validation import ValidationSet
from loclin.pool import ordered_map
from loclin.preprocessing.factors import Factors
from loclin.rows.encoded import Block
from loclin.training.deadline import Deadline
from loclin.training.interactions.crosses import KEY_BYTES, choose_crosses, with_keys
from loclin.training.interactions.fields import MOST_SCORES, fields_of
from loclin.training.interactions.learner import InteractionLearner

_FEWEST_ROWS = 4000
_ROUNDS, _TRIAL_ROUNDS = 12, 4
_MULTIPLIERS = np.linspace(1, 0, _ROUNDS, endpoint=False).tolist()
_FINISH_MULTIPLIERS = 0.4, 0.27, 0.13
_ROUND_ROWS, _FEWEST_PASSES = 2_000_000, 1.5
_CROSS_VALUES, _FEWEST_CROSSES, _MOST_CROSSES = 8_000_000, 4, 48  # rows of a round × crosses
_FEATURE_BYTES = 170  # for each of the two rivals
_STAGE = "the interactions"


class Interactions(NamedTuple):
    linear_scores: np.ndarray  # of the held-out rows, from the interactions' own linear term
    scores: np.ndarray  # and from the interactions
    finish: Callable[[], tuple[Linear, Terms]]


class _Trainer:
    """Trains one learner on the rows outside a fold."""

    def __init__(
        self,
        learner: InteractionLearner,
        split: Split,
        fold: int,
        validation: ValidationSet,
        deadline: Deadline,
    ) -> None:
        self.learner, self.sample = learner, split.without_fold(split.sample, fold)
        self._split, self._loss, self._deadline = split, validation.loss, deadline
        self._rows = split.of_fold(split.held_out, fold)
        self._in_fold = split.folds == fold
        self._blocks: Partitions[Block] = ThreadPartitions([self.sample], 1)
        if split.n_folds == 1:
            self._blocks = partitions(split.training)
        self._n_seen, self._seconds = 0, 0.0

    def run(self, multipliers: Sequence[float]) -> "_Trainer":
        dataset, now = self._split.whole, self._deadline.now
        blocks = self._blocks.map(self.learner.prepare)
        passes = np.clip(_ROUND_ROWS / dataset.n_rows, _FEWEST_PASSES / _ROUNDS, 1)
        count, code = (
            round(passes * len(blocks)),
            (LOG if dataset.encoder.classes else self._loss).code,
        )
        for multiplier in multipliers:
            if not self._deadline.affords(self._seconds, _STAGE):
                break
            began, order = now(), (self._n_seen + np.arange(count)) % len(blocks)
            precision = dataset.n_rows / dataset.total_weight / self.dispersion()
            self.learner.learn(
                blocks.stream(order.tolist()), code, precision, multiplier, count / len(blocks)
            )
            self._n_seen, self._seconds = self._n_seen + count, now() - began
        return self

    def finish(self, deadline: Deadline) -> tuple[Linear, Terms]:
        """Learn the held-out rows too, if they are a share that matters."""
        split, self._deadline = self._split, deadline
        if split.finish_with != "nothing" and split.n_held_out > split.training.n_rows / 20:
            self._blocks = partitions(split.whole)
            self.run(_FINISH_MULTIPLIERS)
        return self.learner.terms()

    def held_out_scores(self) -> np.ndarray:
        """Return (2, rows, scores): the linear term's, and the interactions'."""
        linear, others = self.learner.terms()
        scores = score([linear], self._rows)
        return np.stack([scores, score(others, self._rows) if others else 0 * scores])

    def derivatives(
        self, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> Derivatives:
        weights = weights / np.float32(self._split.whole.total_weight / self._split.whole.n_rows)
        return self._loss.derivatives(np.ascontiguousarray(scores.T), targets, weights)

    def dispersion(self) -> float:
        """Return the noise's variance, by which a loss is divided to be a likelihood."""
        if self._split.whole.encoder.classes:
            return 1.0
        targets, weights = (each[self._in_fold] for each in self._split.held_out[1:3])
        gradients, hessians = self.derivatives(self.held_out_scores().sum(axis=0), targets, weights)
        return max(float(np.vdot(gradients, gradients) / (hessians.sum() + 1e-30)), 1e-4)


def fit_interactions(
    split: Split, validation: ValidationSet, deadline: Deadline, share: float
) -> Interactions | None:
    """Take at most a share of the time left. Returns None as soon as the rows show no gain."""
    whole, encoder = split.whole, split.whole.encoder
    if whole.n_rows <= _FEWEST_ROWS or encoder.n_scores > MOST_SCORES:
        return None
    if not (fields := fields_of(encoder, split.sample.rows)):
        return None
    whole.require(2 * (size := _FEATURE_BYTES * len(encoder.keys)), is_last=False)
    found = _fit(split, validation, fields, deadline, deadline.share(share))
    whole.release(size if found else 2 * size)
    return found


def _fit(
    split: Split,
    validation: ValidationSet,
    fields: Factors,
    deadline: Deadline,
    own_time: Deadline,
) -> Interactions | None:
    whole, encoder = split.whole, split.whole.encoder

    def tried(job: tuple[bool, int]) -> _Trainer:
        has_products, fold = job
        learner = InteractionLearner(
            encoder, fields, validation.prior, whole.settings.seed, has_products, whole.signs
        )
        return _Trainer(learner, split, fold, validation, own_time).run(
            _MULTIPLIERS[:_TRIAL_ROUNDS]
        )

    def scores_of(trainers: list[_Trainer]) -> list[np.ndarray]:
        by_fold = [trainer.held_out_scores() for trainer in trainers]
        return [split.joined(list(part)) for part in zip(*by_fold, strict=True)]

    both = list(ordered_map(tried, product((False, True), range(split.n_folds)), whole.threads))
    rivals = both[: split.n_folds], both[split.n_folds :]
    gain, standard_error = validation.gain(
        *(validation.errors(np.add(*scores_of(each))) for each in rivals)
    )
    trainers = rivals[gain > standard_error]
    if chosen := _choose_crosses(trainers[0], fields, whole.n_rows):
        blocks = partitions(whole)
        crosses, owners = with_keys(
            Crosses.of(fields, chosen, encoder.n_scores), blocks.stream(range(len(blocks)))
        )
        whole.require(min(KEY_BYTES * len(owners), whole.budget.spare), is_last=False)
        for trainer in trainers:
            trainer.learner.add_crosses(crosses, owners)
    elif gain <= standard_error:
        return None
    trainers = list(
        ordered_map(lambda each: each.run(_MULTIPLIERS[_TRIAL_ROUNDS:]), trainers, whole.threads)
    )
    linear_scores, scores = scores_of(trainers)
    return Interactions(linear_scores, scores, partial(trainers[0].finish, deadline))


def _choose_crosses(trainer: _Trainer, fields: Factors, n_rows: int) -> list[tuple[int, ...]]:
    (linear, others), (rows, targets, weights) = trainer.learner.terms(), trainer.sample[:3]
    derivatives = trainer.derivatives(score([linear, *others], rows), targets, weights)
    gradients, hessians = (each / np.float32(trainer.dispersion()) for each in derivatives)
    most = np.clip(_CROSS_VALUES // min(n_rows, _ROUND_ROWS), _FEWEST_CROSSES, _MOST_CROSSES)
    return choose_crosses(fields, rows, gradients, hessians, most)
