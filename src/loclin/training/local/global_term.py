"""The global term: a linear model and tables, blended in where held-out rows favour them.

So the default model is as good as a linear one where the truth is linear, and follows sharp steps
and interactions of a few columns as trees do. Local models and tables make different mistakes,
so their blend mostly beats both.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from loclin.kernels.trees.leaves import CELLS
from loclin.model.expansion import Basis
from loclin.model_selection.holdout import Split
from loclin.model_selection.validation import Blend, Term, ValidationSet
from loclin.settings import Settings
from loclin.training.deadline import Deadline
from loclin.training.effort import spending_of
from loclin.training.local.linear_part import LinearPart
from loclin.training.trees.boosting import Boosting

SETS, TABLES, LINEAR = range(3)
_USUAL_SHARES = 0.45, 0.45, 0.1
_LEAST_GAIN = 0.002  # of the held-out error, for which a small share is worth its time
_SMALL_SHARE, _LEADING_SHARE = 0.15, 0.4
_MOST_CELL_WEIGHTS = 3_000_000
_FIRST_STEPS = 15  # tables times their rate, before the sets learn
_FIRST_TIME, _LAST_TIME, _LINEAR_TIME = 0.3, 0.85, 0.3  # shares of the time left
_ROUGH_ROUNDS = 6
_PATIENCE = 2  # stages of boosting in a row that do no better


class Weights(NamedTuple):
    basis: Basis | None
    linear: np.ndarray  # (features, scores), or empty
    intercept: np.ndarray
    sets_share: float


class GlobalTerm:
    """Making it starts both parts, which then help to choose and to stop the sets."""

    def __init__(
        self, split: Split, validation: ValidationSet, settings: Settings, deadline: Deadline
    ) -> None:
        self._deadline = deadline
        self._encoder, self._is_timed = split.whole.encoder, split.is_timed
        self._linear = LinearPart(split, settings, deadline.now)
        self._effort = effort = spending_of(settings, self._encoder)
        # Tables are flat beyond the rows, and need rows that they have not seen to judge them.
        if settings.extrapolate or not split.n_held_out:
            self._effort = effort._replace(most_tables=0)
        self._boosting = Boosting(
            self._encoder, split, validation, effort, settings.seed, deadline.now
        )
        self.telling_words = self._boosting.telling_words
        self._n_rounds, self._stalls = 0, 0
        if self._boosting.count:
            validation = validation.tempered(self._boosting.grow(_ROUGH_ROUNDS))
        self.validation = validation
        self._terms = {LINEAR: validation.calibrated(self._linear.held_out_scores)}
        # A round costs more with many classes, where tables seldom matter.
        first = _FIRST_STEPS / effort.table_rate * min(1, 4 / self._encoder.n_scores)
        self._boost(first, lambda tables: validation.errors(tables.scores), 0.0, _FIRST_TIME)

    @property
    def evidence(self) -> np.ndarray:
        """The tables' evidence that each dense feature matters, alone or with others."""
        return self._boosting.evidence(self._encoder.n_dense)

    @property
    def scores_alone(self) -> np.ndarray:
        """The held-out rows', from the better part."""
        return min(self._terms.values(), key=lambda term: term.error).scores

    def blend(self, set_scores: np.ndarray) -> Blend:
        """The best one on the held-out rows, with these scores of the sets."""
        return self._blend({SETS: self.validation.calibrated(set_scores)} | self._terms)

    def finish(self, set_scores: np.ndarray, pause: Callable[[], None]) -> Weights:
        """Add tables while the blend gains, settle it, and learn its parts from all rows."""
        sets = {SETS: self.validation.calibrated(set_scores)}

        def errors(tables: Term) -> np.ndarray:
            pause()
            return self._blend(sets | self._terms | {TABLES: tables}).errors

        self._boost(np.inf, errors, self._effort.least_gain / 3, _LAST_TIME)
        blend = self._pruned(sets | self._terms)
        if self._is_timed and not (self.validation.loss.has_margin or self._encoder.wide):
            # The parts now learn the latest rows' level themselves, so it must not count twice.
            blend = blend._replace(offset=(1 - blend.shares.sum()) * self.validation.prior)
        self.held_out_scores = blend.offset + sum(
            blend.shares[part] / term.share * (term.scores - term.offset)
            for part, term in (sets | self._terms).items()
        )
        weights = self._weights(blend, pause)
        pause()  # a signal that is still waiting would stop the run with nothing saved
        return weights

    def _blend(self, terms: dict[int, Term]) -> Blend:
        usual = [share * (part in terms) for part, share in enumerate(_USUAL_SHARES)]
        return self.validation.blend([terms.get(part, terms[SETS]) for part in range(3)], usual)

    def _pruned(self, terms: dict[int, Term]) -> Blend:
        """The blend without the parts that would only cost time."""
        blend = self._blend(terms)
        for part in (LINEAR, TABLES):
            if part in terms and blend.shares[part] < _SMALL_SHARE * terms[part].share:
                others = {other: term for other, term in terms.items() if other != part}
                without = self._blend(others)
                if self.validation.gain(without.errors, blend.errors)[0] < _LEAST_GAIN:
                    terms, blend = others, without
        return blend

    def _boost(
        self, limit: float, errors_of: Callable[[Term], np.ndarray], least_gain: float, share: float
    ) -> None:
        """Add tables in growing stages, for a share of the time left. Keep the best number."""
        boosting, validation = self._boosting, self.validation
        if not boosting.count or self._stalls >= _PATIENCE:
            return
        affordable = _MOST_CELL_WEIGHTS // (CELLS * boosting.count * self._encoder.n_scores)
        limit = min(limit, affordable, self._effort.most_tables)
        best = errors_of(self._terms[TABLES]) if TABLES in self._terms else None
        deadline = self._deadline.share(share)
        while boosting.n_rounds < limit and self._stalls < _PATIENCE:
            n_rounds = int(np.ceil(min(boosting.n_rounds * 1.4 + 10, limit)))
            if (timely := boosting.rounds_within(deadline.left)) < n_rounds:
                deadline.cut_stages.add("the tables")
                limit = n_rounds = max(int(timely), boosting.n_rounds + (best is None))
                if n_rounds == boosting.n_rounds:
                    break
            tables = validation.calibrated(boosting.grow(n_rounds))
            errors = errors_of(tables)
            gain = np.inf if best is None else validation.gain(best, errors)[0]
            self._stalls = 0 if gain > least_gain else self._stalls + 1 + (least_gain > 0)
            if gain > 0:
                self._terms[TABLES], self._n_rounds, best = tables, boosting.n_rounds, errors

    def _weights(self, blend: Blend, pause: Callable[[], None]) -> Weights:
        encoder, (sets, tables, linear) = self._encoder, blend.shares.tolist()
        weights = np.zeros((len(encoder.keys) * bool(tables or linear), encoder.n_scores))
        intercept, basis = blend.offset + tables * self.validation.prior, None
        if linear:
            leads = linear > _LEADING_SHARE * self._terms[LINEAR].share
            slopes, own_intercept = self._linear.final(
                leads, pause, self._deadline.share(_LINEAR_TIME)
            )
            weights, intercept = linear * slopes, intercept + linear * own_intercept
        if tables:
            found, values = self._boosting.tables(self._n_rounds)
            kept = np.arange(encoder.n_dense), np.zeros(encoder.n_dense, np.float32)
            basis, (dense, sparse) = (
                Basis(*kept, tables=found),
                np.split(weights, [encoder.n_dense]),
            )
            weights = np.vstack([dense, values * (tables / found.cell_value), sparse])
        return Weights(basis, weights, intercept, sets)
