"""The parts of a model that change as it learns online: its encoder, its arrays and their steps."""

import bisect
import math
from dataclasses import replace
from typing import Any

import numpy as np

from loclin.kernels.online.arrays import ROWS, SHARPNESS, SHARPNESS_SQUARES, WATCHED_ROWS
from loclin.losses.losses import loss_of
from loclin.model.intervals.recent_residuals import ResidualHistogram
from loclin.model.model import Model
from loclin.model.online import OnlineRecord, WarmUpRecord
from loclin.model.readout import Readout
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.feature_map import LARGEST
from loclin.preprocessing.growing import GrowingEncoder
from loclin.preprocessing.labels import Label
from loclin.preprocessing.new_words import NewWords
from loclin.preprocessing.target_encoder import TargetEncoder
from loclin.rows.entries import Entries
from loclin.rows.exposure import with_exposure
from loclin.training.divergence import divergence
from loclin.training.interactions.fields import MOST_SCORES, categories, largest_factors
from loclin.training.online.cold_start import follow_scales
from loclin.training.online.excess import ExcessLoad
from loclin.training.online.plan import new_plan
from loclin.training.online.state import OnlineState
from loclin.training.online.stepper import OnlineStepper, linear_rates
from loclin.training.online.stops import PERIOD, last_stop
from loclin.training.online.weights import class_factors

_LATE_FEATURES = 2**17
_LATE_WEIGHTS = 2**23


class LiveModel:
    """Takes gradient steps. A `Learner` tells it which rows to learn, and when it is at a stop."""

    growing: GrowingEncoder

    def __init__(self, model: Model) -> None:
        self.base, self.settings, encoder, online = (
            model,
            model.settings,
            model.encoder,
            model.online,
        )
        self._loss, self._new_words = loss_of(model.settings), NewWords(encoder.schema)
        self._fitted_rows = model.n_rows - (model.history.rows if online else 0)
        excess = online.excess if online else None
        self.excess = ExcessLoad(self._loss, model.settings.track_drift, excess, model.n_rows)
        if excess:
            encoder = encoder.with_target(center=excess.center, scale=excess.scale)
        self.plan = online.plan if online else new_plan(model)
        uses = online.uses.copy() if online else np.zeros(len(encoder.keys))
        self.state = OnlineState(model, len(linear_rates(model.settings)), self.plan.n_watched)
        self.state.allow_anchors(self.plan.anchor_budget)
        self._use(encoder if model.n_rows else self._with_class_weights(encoder), uses)
        self._renew_stepper()

    @property
    def n_rows(self) -> int:
        return self.state.stream.counts.item(ROWS)

    @property
    def target(self) -> TargetEncoder:
        return self.growing.base.target

    @property
    def readout(self) -> Readout:
        return Readout(self._loss, self.growing.base, self._temperature)

    def export(
        self,
        weight_scale: tuple[float, float],
        residuals: ResidualHistogram | None,
        warm_up: WarmUpRecord | None,
        **fields: Any,
    ) -> Model:
        """Return a copy that later rows do not change, with the learner's records and fields."""
        state, encoder, terms = self.state, self.growing.encoder(), self.state.terms()
        if not all(term.is_finite for term in terms):
            raise divergence(self.settings.learning_rate)
        if excess := self.excess.record(encoder.target, self.n_rows):
            encoder = replace(encoder, target=self.excess.loaded(encoder.target, self.n_rows))
        online = OnlineRecord(
            plan=self.plan,
            optimizer=state.optimizer(),
            slots=state.slots,
            uses=self.growing.uses.copy(),
            weight_scale=weight_scale,
            residuals=residuals,
            excess=excess,
            warm_up=warm_up,
        )
        return replace(
            self.base,
            encoder=encoder,
            terms=terms,
            temperature=self._temperature,
            n_rows=self.n_rows,
            class_rows=state.class_rows,
            alpha=None,
            first_rate=None,
            online=online,
            # Anchors that are replaced would keep the description of their forerunners.
            training_summary=None if self.settings.track_drift else self.base.training_summary,
            **fields,
        )

    def scores(self, entries: Entries) -> np.ndarray:
        scores = self._stepper(self.growing.encode(entries))
        return with_exposure(self.excess.add_to(scores, self.target, self.n_rows), entries.exposure)

    def rows_with(self, keys: np.ndarray) -> np.ndarray:
        """Return about how many learned rows had each key."""
        found = self.growing.feature_map.find(keys)
        fitted = self.base.fitted_rows[np.where(found < self.plan.n_settled, found, -1)]
        return fitted + self.growing.uses[found] * (found >= 0)

    def step(
        self, entries: Entries, targets: list[Label], weights: np.ndarray, losses: np.ndarray
    ) -> np.ndarray:
        """Score each row and then learn it. Return the scores, and fill `losses`."""
        growing, n_rows = self.growing, self.n_rows
        entries = self._new_words.held_back(entries, growing.feature_map.table)
        entries, added = growing.admit(entries)
        if added:
            self.state.add_features(growing.keys[-added:], projected=self.plan.projects_late)
        encoded, weights = self._encoded(targets, weights)
        scores = self._stepper(growing.encode_and_widen(entries), encoded, weights, losses)
        return self.excess.count(scores, encoded, weights, self.target, n_rows)

    def step_again(
        self, entries: Entries, targets: list[Label], weights: np.ndarray, losses: np.ndarray
    ) -> np.ndarray:
        """Learn rows that it knows, and so scores too well to calibrate on.

        Nor do they make a rare word, a rare category or a far target count as recurring.
        """
        gauges, calibration = self.state.stream.gauges, [SHARPNESS, SHARPNESS_SQUARES]
        before, rows = gauges[calibration], self.growing.encode_and_widen(entries)
        self.excess.repeat(self.n_rows, len(targets))
        gate = self.state.arrays["gate"].copy()
        scores = self._stepper(rows, *self._encoded(targets, weights), losses)
        gauges[calibration], self.state.arrays["gate"][:] = before, gate
        return scores

    def add_class(self, label: Label) -> None:
        place = bisect.bisect(self.classes, label)
        self.state.add_class(place, self._loss.gives_log_odds, self.settings.fit_intercept)
        classes = (*self.classes[:place], label, *self.classes[place:])
        encoder = self.growing.base.with_target(
            classes=classes, class_weights=np.ones(len(classes))
        )
        self.growing.base = self._with_class_weights(encoder)
        self._number_classes()
        self._renew_stepper()

    def maintain(self) -> None:
        """At a stop: decay the state, drop rare features, and follow drifting scales."""
        state, growing, plan = self.state, self.growing, self.plan
        if self.settings.track_drift:
            state.forget(0.5)
        else:
            state.settle()
        self._new_words.make_room()
        self.excess.fade(self.n_rows)
        limit = min(_LATE_FEATURES, _LATE_WEIGHTS // state.stream.linear[0].size)
        if len(late := growing.uses[plan.n_settled :]) > limit:
            kept = np.zeros(len(late), bool)
            kept[np.argsort(late, kind="stable")[-limit // 2 :]] = True
            state.keep_last_features(kept, projected=plan.projects_late)
            self._use(*growing.without(kept))
        if plan.n_watched:
            n_rows = min(self.n_rows, WATCHED_ROWS)
            if encoder := follow_scales(self.growing, state, n_rows, self.settings.track_drift):
                if encoder.target.scale > self.target.scale:
                    self.excess.scale_by(0)  # the model now learns the far rows itself
                self._use(encoder)
            if n_rows == WATCHED_ROWS:
                state.stream.moments[:2] *= 1 - PERIOD / WATCHED_ROWS
        self.rebalance_classes()
        self._renew_stepper()

    def start_low_rank(self) -> None:
        """Categories begin to interact once two columns have many that recur."""
        is_wanted = self.settings.kind == "local" and len(self.base.encoder.schema.text_columns) > 1
        if is_wanted and not self.state.n_fields and len(self.classes) <= MOST_SCORES:
            encoder = self.growing.encoder()
            used = np.flatnonzero(self.growing.uses[encoder.n_dense :] > 1)
            if fields := largest_factors(categories(encoder), used):
                self.state.start_low_rank(fields, encoder)
                self._renew_stepper()

    def rebalance_classes(self) -> None:
        if self.settings.class_weight == "balanced":
            self.growing.base = self._with_class_weights(self.growing.base)

    @property
    def _temperature(self) -> float:
        return math.exp(-self.state.stream.gauges[SHARPNESS])

    def _encoded(self, targets: list[Any], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the kernel's float32 targets and weights."""
        target = self.target
        if self.classes:
            numbers = [self.numbers[label] for label in targets]
            slots = self.state.slots[numbers] if self.state.has_many_classes else numbers
            if self.settings.class_weight:
                weights = (weights * target.class_weights[numbers]).astype(np.float32)
            return np.array(slots, np.float32), weights
        if target.is_never_negative and min(targets) < 0:
            self.growing.allow_negative()
        values = (np.array(targets) - target.center) / target.scale
        return np.minimum(np.maximum(values, -LARGEST), LARGEST).astype(np.float32), weights

    def _with_class_weights(self, encoder: Encoder) -> Encoder:
        rows = self.state.class_rows
        factors = class_factors(self.settings.class_weight, encoder.classes, rows)
        return encoder.with_target(class_weights=factors)

    def _renew_stepper(self) -> None:
        n_rows = max(last_stop(self.n_rows), self._fitted_rows)
        self._stepper = OnlineStepper(self.base, self.state, self.plan, n_rows)

    def _use(self, encoder: Encoder, uses: np.ndarray | None = None) -> None:
        uses = self.growing.uses if uses is None else uses
        n_settled = self.plan.n_settled if self.settings.standardize else 0
        self.growing = GrowingEncoder(encoder, uses, n_settled, clips=not self.plan.n_watched)
        self._number_classes()

    def _number_classes(self) -> None:
        self.classes = self.growing.base.classes
        self.numbers = {label: number for number, label in enumerate(self.classes)}
