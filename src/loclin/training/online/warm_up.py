"""The first rows of a cold start, which are kept until the scales and the anchors are settled.

They are in a model's record only while it is in memory. A model that arrives without them, as a
pickle does, goes on with the rows that come after.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from loclin.columns.keys import is_free_text, is_text
from loclin.columns.schema import Schema
from loclin.io.source import Source
from loclin.model.model import Model
from loclin.model.online import WarmUpRecord, WarmUpRows
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.labels import Label
from loclin.preprocessing.moments import pool_moments
from loclin.rows.entries import Entries, join_entries
from loclin.training.online.column_kinds import Texts, entries_and_texts, read_again

WARM_UP_ROWS = 1024
_FEW_ROWS = 64  # scales and anchors from fewer are worth less than what those rows have taught
_MOST_CELLS = 10**6


def warm_up_of(model: Model) -> WarmUpRecord | None:
    return model.online.warm_up if model.online else None


def with_rows(model: Model, rows: WarmUpRows | None) -> Model:
    """Put a warm-up's rows into its model, or with None take them out."""
    if not (model.online and (warm_up := model.online.warm_up)) or warm_up.rows is rows:
        return model
    return replace(model, online=replace(model.online, warm_up=warm_up._replace(rows=rows)))


def without_rows(model: Model) -> Model:
    return with_rows(model, None)


def _is_over(n_rows: int, entries: Entries) -> bool:
    return n_rows >= WARM_UP_ROWS or len(entries.keys) > _MOST_CELLS


@dataclass
class WarmUp:
    """Moments are (3, numeric columns + 1): count, mean and summed squares, the target's last."""

    infers_task: bool
    dropped: np.ndarray  # the moments of the rows that were learned and are not here
    parts: list[Entries] = field(default_factory=list)
    targets: list[Label] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    texts: Texts | None = None  # kept while the columns' kinds may change

    @classmethod
    def new(cls, schema: Schema, infers_task: bool) -> "WarmUp":
        return cls(infers_task, np.zeros((3, len(schema.number_columns) + 1)))

    def add(self, entries: Entries, targets: list[Label], weights: np.ndarray) -> None:
        self.parts.append(Entries(*(np.array(array) for array in entries[:3])))  # type: ignore[arg-type]
        self.targets += targets
        self.weights += weights.tolist()

    def add_texts(self, rows: Entries, schema: Schema) -> None:
        if self.texts is not None:
            firsts = (rows.starts[:-1] + len(schema.number_columns)).tolist()
            count = len(schema.text_columns)
            self.texts += [[rows.text_of(first + at) for at in range(count)] for first in firsts]

    def reread(
        self, schema: Schema, declared: Sequence[str], coming: Source | None = None
    ) -> Schema | None:
        """Return a new schema, if the rows or those that are coming show another kind of column."""
        if self.texts is None:
            return None
        parts, texts, blocks = (
            list(self.parts),
            list(self.texts),
            iter(coming.blocks() if coming else ()),
        )
        if block := next(blocks, None):
            more = entries_and_texts(block, schema)
            parts, texts = [*parts, more[0]], texts + more[1]
        if not texts:
            return None
        entries, n_kept = join_entries(parts), len(self.texts)
        is_last = _is_over(len(texts), entries) or next(blocks, None) is not None
        if not (found := read_again(entries, texts, schema, declared, is_last)):
            return None
        schema, entries, texts = found
        self.parts, self.texts = [entries.slice(0, n_kept)], texts[:n_kept]
        self.dropped = self.new(schema, self.infers_task).dropped
        return schema

    @property
    def entries(self) -> Entries:
        self.parts = [join_entries(self.parts)]
        return self.parts[0]

    def is_over(self, n_rows: int) -> bool:
        return _is_over(n_rows, self.entries)

    def is_worth_restarting(self, n_rows: int) -> bool:
        """A restart forgets what the dropped rows taught."""
        return n_rows <= _FEW_ROWS or 4 * len(self.targets) >= 3 * n_rows

    def with_imputed_rows(self, n_rows: int, encoder: Encoder) -> tuple[Entries, list[Label]]:
        """Return rows to choose scales and anchors from. Too few are repeated, with new numbers."""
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

    def record(self, classes: Sequence[Label]) -> WarmUpRecord:
        rows = None
        if self.targets:
            numbers = {label: number for number, label in enumerate(classes)}
            targets = [numbers[label] for label in self.targets] if classes else self.targets
            texts = np.frombuffer(json.dumps(self.texts).encode(), np.uint8) if self.texts else None
            arrays = np.array(targets, np.float64), np.array(self.weights), self.dropped
            rows = WarmUpRows(*self.entries[:3], *arrays, texts)
        return WarmUpRecord(self.infers_task, self._moments(), rows)

    @classmethod
    def of(cls, model: Model) -> "WarmUp | None":
        """Take up the saved one, if any. Raises ValueError if it does not fit the model."""
        schema, classes = model.encoder.schema, model.encoder.classes
        if not (saved := warm_up_of(model)):
            return None
        self, rows = cls.new(schema, saved.infers_task), saved.rows
        dropped = rows.dropped if rows else saved.moments
        if not (
            dropped.shape == self.dropped.shape
            and np.isfinite(dropped).all()
            and dropped[::2].min() >= 0
        ):
            raise ValueError("the first rows' moments do not fit the columns")
        self.dropped = dropped
        if not rows:
            return self
        starts, keys, cells, targets, weights = rows[:5]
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
        if rows.texts is not None:
            self.texts = json.loads(rows.texts.tobytes())
            if np.array(self.texts, object).shape != (len(labels), len(schema.text_columns)):
                raise ValueError("the first rows' texts do not fit them")
        return self

    def _is_number(self, entries: Entries) -> np.ndarray:
        is_column = (entries.keys >= 0) & (entries.keys < self.dropped.shape[1] - 1)
        return is_column & np.isfinite(entries.cells)

    def _moments(self) -> np.ndarray:
        """Return the moments of all rows, dropped or not."""
        if not self.targets:
            return self.dropped
        entries, width = self.entries, self.dropped.shape[1]
        is_number = self._is_number(entries)
        targets = np.array([] if isinstance(self.targets[0], str) else self.targets, np.float64)
        columns = np.append(entries.keys[is_number], np.full(len(targets), width - 1))
        values = np.clip(np.append(entries.cells[is_number], targets), -1e100, 1e100)
        counts = np.bincount(columns, minlength=width)
        means = np.bincount(columns, values, width) / np.maximum(counts, 1)
        squares = np.bincount(columns, np.square(values - means[columns]), width)
        return np.array(pool_moments(self.dropped, (counts, means, squares)))
