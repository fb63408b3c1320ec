"""Leading a model through a stream: its warm-up, its new classes and its stops.

Everything but the gradient steps happens at *stops*, fixed counts of rows. So the model does not
depend on how the stream is cut into blocks, nor on being saved and loaded, unless that drops
the rows of its warm-up.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from loclin.columns.amount import OPEN
from loclin.columns.offsets import is_off_utc, with_zone
from loclin.columns.schema import Schema
from loclin.columns.zones import NO_OFFSET
from loclin.dataset.constraints import check_classes
from loclin.errors import ModelFileError, SettingsError
from loclin.io.memory.row_reader import RowReader, source_of_row
from loclin.io.source import Source
from loclin.losses.losses import loss_of
from loclin.model.intervals.recent_residuals import RecentResiduals, ResidualHistogram
from loclin.model.model import Model
from loclin.model.readout import Readout
from loclin.preprocessing.labels import Label, unified
from loclin.preprocessing.task import NUMBERS_AS_CLASSES
from loclin.rows.entries import Entries
from loclin.rows.exposure import as_rates
from loclin.settings import Settings
from loclin.training.compatibility import check_compatible, read_for
from loclin.training.online.cold_start import blank_model
from loclin.training.online.column_kinds import with_blanks_open, with_open_columns
from loclin.training.online.excess import FAR_TARGETS
from loclin.training.online.live_model import LiveModel
from loclin.training.online.loss_curve import LossCurve
from loclin.training.online.notes import SKIPS_ROWS, StreamNotes
from loclin.training.online.progressive_metrics import Outcome
from loclin.training.online.stops import rows_to_stop
from loclin.training.online.targets import (
    as_labels,
    as_values,
    check_room,
    check_whole,
    is_gap,
    whole_as_int,
)
from loclin.training.online.warm_up import WarmUp
from loclin.training.online.weights import WeightScale


class Learner:
    """Not safe to share between threads."""

    _live: LiveModel  # from the first row on

    def __init__(self, settings: Settings, schema: Schema, n_columns: int | None = None) -> None:
        """Start cold."""
        check_compatible(settings)
        if settings.kind == "svc":
            raise SettingsError("The svc model cannot learn online: use the local or linear model.")
        self.settings, self.schema, self.read = settings, schema, RowReader(schema)
        self.classes: tuple[Label, ...] = ()
        self.n_rows, self.n_columns = 0, n_columns or len(schema.features) or None
        self._numbers: dict[Label, int] = {}
        self._warm_up: WarmUp | None = WarmUp.new(schema, settings.task is None)
        self._losses = LossCurve(settings.window)
        self._weight_scale, self._one_weight = WeightScale(), np.ones(1, np.float32)
        self._exported: Model | None = None
        self._new_classes: list[Label] = []
        self._is_resumed = False
        self._notes = StreamNotes()
        self._residuals: RecentResiduals | None = None
        self._is_repeating = self._may_reread = False

    @classmethod
    def for_row(cls, settings: Settings, row: Any) -> "Learner":
        """Start cold with this row's columns. Later rows have a say in their kinds."""
        source = read_for(source_of_row(row), settings)
        self = cls(settings, with_open_columns(source.schema, row, settings))
        self.add_notes(source.notes)
        if self._warm_up and self.schema.text_columns:
            self._warm_up.texts = []
        return self

    @classmethod
    def for_source(cls, settings: Settings, source: Source, n_columns: int | None) -> "Learner":
        """Start cold with a source's columns. Later batches settle the kinds of blank ones."""
        self = cls(settings, with_blanks_open(source, settings), n_columns)
        self.add_notes(source.notes)
        if self._warm_up and OPEN in self.schema.columns:
            self._warm_up.texts = []
        return self

    def look_ahead(self, source: Source) -> bool:
        """Settle the open columns by rows that are about to be learned. Tell if any changed."""
        schema, warm_up = self.schema, self._warm_up
        if not (warm_up and OPEN in schema.columns and source.repeatable):
            return False
        settled = [name for at, name in enumerate(schema.features) if schema.kind(at) != OPEN]
        if found := warm_up.reread(schema, settled, source):
            self.schema, self.read, self._exported = found, RowReader(found), None
            if self.n_rows:
                self._restart(warm_up)
        return bool(found)

    @classmethod
    def of(cls, model: Model, track_drift: bool | None = None) -> "Learner":
        """Carry on from a model, however it was trained. Earlier releases' pickles call this."""
        if track_drift not in (None, model.settings.track_drift):
            model = replace(model, settings=replace(model.settings, track_drift=bool(track_drift)))
        self = cls(model.settings, model.encoder.schema, model.n_columns)
        self.n_rows = model.n_rows
        try:
            self._warm_up = WarmUp.of(model)
            if online := model.online:
                self._weight_scale = WeightScale(*online.weight_scale)
                self._residuals = RecentResiduals(online.residuals) if online.residuals else None
                self._losses = LossCurve(model.settings.window, model.history)
            self._load(model)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise ModelFileError(f"the model's state is damaged: {error}") from None
        self._notes = StreamNotes(model.notes)
        self._exported, self._is_resumed = model, True
        return self

    def model(self) -> Model:
        """Return a copy that later rows do not change. It needs at least one row learned."""
        if not self._exported:
            n_columns = self.n_columns
            if n_columns and not self.schema.features:  # a later sparse matrix may be wider
                n_columns = max(n_columns, int(self._live.growing.keys.max()) + 1)
            self._exported = self._live.export(
                astuple(self._weight_scale),
                self._residuals.histogram() if self._residuals else None,
                self._warm_up.record(self.classes) if self._warm_up else None,
                history=self._losses.history(),
                n_columns=n_columns,
                notes=self._notes.all,
            )
        return self._exported

    def entry_scores(self, entries: Entries) -> np.ndarray:
        return self._live.scores(entries)

    def rows_with(self, keys: np.ndarray) -> np.ndarray:
        return self._live.rows_with(keys)

    def count_novel(self, entries: Entries, counts: Counter[Any]) -> None:
        """Count odd values, as `Model.count_novel` does."""
        self._live.growing.count_novel(entries, counts)

    @property
    def readout(self) -> Readout:
        return self._live.readout

    @property
    def is_warm(self) -> bool:
        return not self._warm_up

    @property
    def knows_its_classes(self) -> bool:
        """Whether labels that are all new are more likely a mistake than news."""
        return len(self.classes) > 1 and not self._warm_up

    def take_new_classes(self) -> list[Label]:
        """Return the classes that came since the last call, a cold start's first ones aside."""
        taken, self._new_classes = self._new_classes, []
        return taken

    def add_notes(self, notes: Sequence[str]) -> None:
        if self._notes.add(notes):
            self._exported = None

    def take_new_notes(self) -> list[str]:
        return self._notes.take_new()

    def checked(self, targets: list[Any]) -> list[Label]:
        """Return targets as `learn` takes them, or raise before anything is learned."""
        try:
            return [self.classes[self._numbers[target]] for target in targets]
        except (KeyError, TypeError):
            pass
        is_open = self._warm_up and self._warm_up.infers_task
        if self.settings.task == "regression" and (self.n_rows or not is_open):
            return as_values(targets, self.schema.target_range).tolist()
        labels = as_labels(targets, self.classes)
        if not is_open or isinstance(labels[0], str):
            check_room(labels, self.classes)
        if self.settings.monotonic_cst and (not is_open or isinstance(labels[0], str)):
            check_classes(self.settings, list(dict.fromkeys([*self.classes, *labels])))
        if self.n_rows and not is_open and NUMBERS_AS_CLASSES in self._live.base.notes:
            check_whole(labels)
        return labels

    def checked_as_typed(self, targets: list[Any]) -> list[Label]:
        """Check labels that people typed, where a new one's spellings are one class too."""
        labels = self.checked(targets)
        new = [label for label in labels if label not in self._numbers]
        spelled = dict(zip(new, unified(new), strict=True))
        return [spelled.get(label, label) for label in labels]

    def learn(
        self, entries: Entries, targets: list[Label], weights: np.ndarray | None = None
    ) -> Outcome:
        """Score each row and then learn it."""
        if self._warm_up and OPEN not in self.schema.columns:
            self._warm_up.texts = None
        self._may_reread = False  # more rows may have been read already, so the kinds must stay
        return self._learn_rows(entries, targets, weights)

    def learn_again(
        self, entries: Entries, targets: list[Label], weights: np.ndarray | None = None
    ) -> Outcome:
        """Learn rows that it has learned before. It must be warm."""
        self._is_repeating = True
        outcome = self._learn_rows(entries, targets, weights)
        self._is_repeating = False
        return outcome

    def _learn_rows(
        self, entries: Entries, targets: list[Label], weights: np.ndarray | None
    ) -> Outcome:
        if (exposure := entries.exposure) is None:
            return self._learn(entries, targets, weights)
        power = loss_of(self.settings).target_scaling.variance_power or 0
        rates, weights = as_rates(np.array(targets), weights, exposure, power)
        outcome = self._learn(entries, rates.tolist(), weights)
        pairs = zip(outcome.predictions, exposure.tolist(), strict=True)
        return Outcome(targets, [rate and rate * each for rate, each in pairs], outcome.log_losses)

    def _learn(self, entries: Entries, targets: list[Label], weights: np.ndarray | None) -> Outcome:
        n_rows = len(targets)
        weights = np.ones(n_rows) if weights is None else weights.astype(np.float64)
        outcome = Outcome([], [], np.full(n_rows, np.nan))
        is_warming_up, n_checked = self._warm_up is not None, 0
        while (start := len(outcome.targets)) < n_rows:
            stop = start + rows_to_stop(self.n_rows)
            if is_warming_up and stop > n_checked:  # the task may have changed at the last stop
                targets = [*targets[:start], *self.checked(targets[start:stop]), *targets[stop:]]
                n_checked = stop
            batch = targets[start:stop]
            predictions, losses = self._learn_to_stop(entries, start, batch, weights)
            outcome.targets.extend(batch[: len(predictions)])
            outcome.predictions.extend(predictions)
            if losses is not None:
                outcome.log_losses[start : start + len(losses)] = losses
        return outcome

    def learn_one(self, entries: Entries, target: Any, weight: float = 1) -> None:
        """Learn one row, with the least work around it if it needs nothing special."""
        if self.schema.missing and is_gap(target, self.schema):
            return self.add_notes([SKIPS_ROWS])
        if not weight:
            return
        targets = self.checked([target])
        is_new = self.classes and targets[0] not in self._numbers
        if self._warm_up or is_new or entries.exposure is not None or weight != 1:
            self._may_reread = True
            self._learn_rows(entries, targets, np.array([weight]))
        else:
            self._one_weight[0] = self._weight_scale.relative_one()
            readout = None if self.classes else self.readout
            scores, _ = self._step(entries, targets, self._one_weight)
            if readout:
                self._keep_residuals(readout.predictions(scores), targets, None)
            self._advance(1)

    def settle_task(self) -> None:
        """Keep the task that the first rows have shown so far."""
        if self._warm_up:
            self._warm_up.infers_task = False

    def add_classes(self, labels: list[Label]) -> None:
        for label in sorted(label for label in set(labels) if label not in self._numbers):
            check_classes(self.settings, [*self.classes, label])
            self._live.add_class(label)
            self.classes, self._numbers, self._exported = (
                self._live.classes,
                self._live.numbers,
                None,
            )

    def _learn_to_stop(
        self, entries: Entries, start: int, targets: list[Label], weights: np.ndarray
    ) -> tuple[list[Any], np.ndarray | None]:
        """Learn rows from start on, up to a new class. Such a row is learned alone."""
        predictions: list[Any] = [None]
        is_new = bool(self.classes) and targets[0] not in self._numbers
        if is_new:
            targets = targets[:1]
        elif self.classes and not all(map(self._numbers.__contains__, targets)):
            count = next(at for at, label in enumerate(targets) if label not in self._numbers)
            targets = targets[:count]
        if self.n_rows and self._live.target.is_never_negative:  # later rows are read out anew
            signs = np.less(np.array(targets), 0)
            targets = targets[: signs.argmax() + 1] if signs.any() else targets
        stop, losses = start + len(targets), None
        entries, weights = entries.slice(start, stop), weights[start:stop]
        relative = self._weight_scale.relative(weights)
        if is_new:
            predictions = self.readout.labels(self.entry_scores(entries))
            self.add_classes(targets)
            may_be_value = self._warm_up and self._warm_up.infers_task
            may_be_value = may_be_value and not isinstance(targets[0], str)
            if not self._warm_up or (self._is_resumed and not may_be_value):
                self._new_classes += targets
            self._step(entries, targets, relative)
        elif self.n_rows:
            readout = self.readout
            scores, batch_losses = self._step(entries, targets, relative)
            predictions = readout.labels(scores)
            if not (self.classes or self._warm_up):
                self._keep_residuals(np.array(predictions), targets, entries.exposure)
            losses = batch_losses.copy() if len(self.classes) > 1 else None
        else:  # the first row is learned at its stop
            self._losses.room_for(1)[:] = 0
        if self._warm_up:
            self._warm_up.add(entries, targets, weights)
            self._warm_up.add_texts(entries, self.schema)
        self._advance(len(targets))
        return predictions, losses

    def _step(
        self, entries: Entries, targets: list[Label], weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.schema.unsettled_times:
            self._look_for_offsets(entries)
        losses = self._losses.room_for(len(targets))
        step = self._live.step_again if self._is_repeating else self._live.step
        return step(entries, targets, weights, losses), losses

    def _look_for_offsets(self, entries: Entries) -> None:
        """Note the times that leave UTC. They are read as before, but ONNX needs their offsets."""
        cells, firsts, shown = entries.cells, entries.starts[:-1], []
        for at in self.schema.unsettled_times:
            if len(firsts) == 1:  # arrays would slow a single row
                shown += [at] * is_off_utc(cells.item(at), cells.item(at + 1))
            elif is_off_utc(cells[firsts + at], cells[firsts + at + 1]).any():
                shown.append(at)
        if shown:
            self.schema, notes = with_zone(self.schema, shown, NO_OFFSET)
            self._live.growing.base = replace(self._live.growing.base, schema=self.schema)
            self.add_notes(notes)

    def _keep_residuals(
        self, predictions: np.ndarray, targets: list[Label], exposure: np.ndarray | None
    ) -> None:
        if self._is_repeating:
            return
        values = np.array(targets, np.float64)
        if exposure is not None:
            predictions, values = predictions * exposure, values * exposure
        if not self._residuals:
            target = self._live.target
            self._residuals = RecentResiduals(ResidualHistogram.empty(target.center, target.scale))
        self._residuals.add(predictions, values)

    def _advance(self, n_rows: int) -> None:
        is_stop = n_rows == rows_to_stop(self.n_rows)
        self.n_rows, self._exported = self.n_rows + n_rows, None
        if is_stop:
            if self._warm_up and self._warm_up.is_worth_restarting(self.n_rows):
                self._restart(self._warm_up)
            else:
                self._live.maintain()
            if self._warm_up and self._warm_up.is_over(self.n_rows):
                self._warm_up = None
            self._live.start_low_rank()
        if self._live.excess.is_notable and not self._warm_up:
            self.add_notes([FAR_TARGETS])

    def _restart(self, warm_up: WarmUp) -> None:
        """Choose the task, the scales and the anchors afresh, and learn the first rows anew."""
        settings = self.settings
        if warm_up.infers_task:
            settings = replace(settings, task=None, loss=None)
            warm_up.targets = list(map(whole_as_int, warm_up.targets))
        declared = settings.categorical + settings.text
        if self._may_reread and (schema := warm_up.reread(self.schema, declared)):
            self.schema, self.read = schema, RowReader(schema)
        entries, targets = warm_up.entries, warm_up.targets
        if len(targets) < self.n_rows:
            before = self._live.growing.base
            entries, targets = warm_up.with_imputed_rows(self.n_rows, before)
        model = blank_model(settings, self.schema, entries, targets, self.classes)
        names = self._live.growing.names if self.n_rows > 1 else {}
        self._load(replace(model, encoder=replace(model.encoder, category_names=names)))
        self._notes.set_inferred(model.notes)
        weights = np.divide(warm_up.weights, np.mean(warm_up.weights)).astype(np.float32)
        self._live.step(warm_up.entries, warm_up.targets, weights, np.empty_like(weights))
        self._live.rebalance_classes()
        if len(warm_up.targets) < self.n_rows:
            self._live.state.count_as(self.n_rows)
            if not self.classes and not before.target.is_never_negative:
                self._live.growing.allow_negative()

    def _load(self, model: Model) -> None:
        self._live, self.settings = LiveModel(model), model.settings
        self.classes, self._numbers = self._live.classes, self._live.numbers
