"""The first rows of a cold start, which are kept until the scales and the anchors are settled.

They are in a model's state only while it is in memory. A model that arrives without them, as a
pickle does, goes on with the rows that come after.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from loclin.columns.keys import is_free_text, is_text
from loclin.columns.schema import Schema
from loclin.io.memory.row_reader import RowReader
from loclin.model.model import Model
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.labels import Label
from loclin.rows.entries import Entries, join_entries
from loclin.training.online.free_text import Texts, with_kinds_of
from loclin.training.solver import State

WARM_UP_ROWS = 1024
_FEW_ROWS = 64  # scales and anchors from fewer are worth less than what those rows have taught
_MOST_CELLS = 10**6
_NAMES = "starts", "keys", "cells", "targets", "weights"
_PRIVATE = frozenset(f"warm_up.{name}" for name in (*_NAMES, "dropped", "texts"))


def rows_in(model: Model) -> State:
    """The part of a model's state that is training rows."""
    return {name: array for name, array in model.state.items() if name in _PRIVATE}


def without_rows(model: Model) -> Model:
    if _PRIVATE.isdisjoint(model.state):
        return model
    return replace(model, state={k: v for k, v in model.state.items() if k not in _PRIVATE})


@dataclass
class WarmUp:
    """Moments are (3, numeric columns + 1): count, mean and summed squares, the target's last."""

    infers_task: bool
    dropped: np.ndarray  # the moments of the rows that were learned and are not here
    parts: list[Entries] = field(default_factory=list)
    targets: list[Label] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    texts: Texts | None = None  # kept while it is open which columns are free text

    @classmethod
    def new(cls, schema: Schema, infers_task: bool) -> "WarmUp":
        return cls(infers_task, np.zeros((3, len(schema.number_columns) + 1)))

    def add(self, entries: Entries, targets: list[Label], weights: np.ndarray) -> None:
        self.parts.append(Entries(*(np.array(array) for array in entries[:3])))  # type: ignore[arg-type]
        self.targets += targets
        self.weights += weights.tolist()

    def add_texts(self, row: Entries, schema: Schema) -> None:
        if self.texts is not None:
            first = len(schema.number_columns)
            self.texts.append([row.text_of(first + at) for at in range(len(schema.text_columns))])

    def reread(self, schema: Schema) -> Schema | None:
        """The schema that the rows now have, if they show a text column to be of another kind."""
        if not self.texts or (found := with_kinds_of(self.texts, schema)) == schema:
            return None
        self.parts = [Entries(*RowReader(found).again(self.entries, self.texts)[:3])]
        return found

    @property
    def entries(self) -> Entries:
        self.parts = [join_entries(self.parts)]
        return self.parts[0]

    def is_over(self, n_rows: int) -> bool:
        return n_rows >= WARM_UP_ROWS or len(self.entries.keys) > _MOST_CELLS

    def is_worth_restarting(self, n_rows: int) -> bool:
        """A restart forgets what the dropped rows taught."""
        return n_rows <= _FEW_ROWS or 4 * len(self.targets) >= 3 * n_rows

    def with_stand_ins(self, n_rows: int, encoder: Encoder) -> tuple[Entries, list[Label]]:
        """Rows to choose scales and anchors from. Too few are repeated, with numbers drawn anew."""
        if n_rows > _FEW_ROWS:
            return self.entries, self.targets
        n_kept = len(self.targets)
        rng, rows = np.random.default_rng(n_rows), np.arange(n_rows - n_kept) % n_kept
        counts, means, squares = self._moments()
        deviations = np.sqrt(squares / np.maximum(counts, 1))
        drawn, targets = self.entries.take(rows), [self.targets[row] for row in rows]
        columns = drawn.keys[is_number := self._is_number(drawn)]
        drawn.cells[is_number] = rng.normal(means[columns], deviations[columns])
        # A repeated row must not make its words count as common.
        drawn.cells[is_free_text(drawn.keys, encoder.schema.word_columns)] = 0
        if not encoder.classes:
            values = rng.normal(means[-1], deviations[-1], len(rows))
            has_sign = encoder.target.is_never_negative or encoder.schema.target_range
            targets = (np.abs(values) if has_sign else values).tolist()
        return join_entries([self.entries, drawn]), self.targets + targets

    def state(self, classes: Sequence[Label]) -> State:
        state = {"infers_task": np.array(self.infers_task, np.int64), "moments": self._moments()}
        if self.targets:
            numbers = {label: number for number, label in enumerate(classes)}
            targets = [numbers[label] for label in self.targets] if classes else self.targets
            arrays = *self.entries[:3], np.array(targets, np.float64), np.array(self.weights)
            state |= dict(zip(_NAMES, arrays, strict=True), dropped=self.dropped)
        if self.texts:
            state["texts"] = np.frombuffer(json.dumps(self.texts).encode(), np.uint8)
        return {f"warm_up.{name}": array for name, array in state.items()}

    @classmethod
    def of(cls, model: Model) -> "WarmUp | None":
        """The saved one, if any. Raises ValueError if it does not fit the model."""
        state, schema, classes = model.state, model.encoder.schema, model.encoder.classes
        if "warm_up.infers_task" not in state:
            return None
        self, has_rows = cls.new(schema, bool(state["warm_up.infers_task"])), rows_in(model)
        dropped = state.get("warm_up.dropped" if has_rows else "warm_up.moments", self.dropped)
        if not (
            dropped.shape == self.dropped.shape
            and np.isfinite(dropped).all()
            and dropped[::2].min() >= 0
        ):
            raise ValueError("the first rows' moments do not fit the columns")
        self.dropped = dropped
        if not has_rows:
            return self
        starts, keys, cells, targets, weights = (state[f"warm_up.{name}"] for name in _NAMES)
        n_numbers = len(schema.number_columns) if schema.kinds else np.inf
        is_number = (keys >= (schema.index_base or 0)) & (keys < n_numbers)
        if not (
            (starts.dtype, keys.dtype, cells.dtype) == (np.int64, np.int64, np.float64)
            and starts.shape == (len(targets) + 1,)
            and targets.shape == weights.shape == (min(len(targets), model.n_rows),)
            and keys.shape == cells.shape == (starts[-1],)
            and starts[0] == 0
            and np.all(starts[1:] >= starts[:-1])
            and np.all(is_number | (is_text(keys) & bool(schema.text_columns)))
            and np.isfinite([targets, weights]).all()
        ):
            raise ValueError("the first rows do not fit together")
        labels = [classes[int(number)] for number in targets] if classes else targets.tolist()
        self.add(Entries(starts, keys, cells), labels, weights)
        if "warm_up.texts" in state:
            self.texts = json.loads(state["warm_up.texts"].tobytes())
            if np.array(self.texts, object).shape != (len(labels), len(schema.text_columns)):
                raise ValueError("the first rows' texts do not fit them")
        return self

    def _is_number(self, entries: Entries) -> np.ndarray:
        is_column = (entries.keys >= 0) & (entries.keys < self.dropped.shape[1] - 1)
        return is_column & np.isfinite(entries.cells)

    def _moments(self) -> np.ndarray:
        """Of all rows, dropped or not."""
        if not self.targets:
            return self.dropped
        entries, (before, old_means, old_squares) = self.entries, self.dropped
        is_number, width = self._is_number(entries), len(before)
        targets = np.array([] if isinstance(self.targets[0], str) else self.targets, np.float64)
        columns = np.append(entries.keys[is_number], np.full(len(targets), width - 1))
        values = np.clip(np.append(entries.cells[is_number], targets), -1e100, 1e100)
        counts = before + np.bincount(columns, minlength=width)
        means = (before * old_means + np.bincount(columns, values, width)) / np.maximum(counts, 1)
        squares = np.bincount(columns, np.square(values - means[columns]), width)
        return np.array([counts, means, squares + old_squares + before * (old_means - means) ** 2])
