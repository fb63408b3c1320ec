"""Reading and scoring the rows of a request with one model."""

import asyncio
import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any

import numpy as np

from loclin.errors import DataError, SettingsError, for_command_line
from loclin.io.memory.row_reader import RowReader
from loclin.model.model import Model
from loclin.progress import by_column
from loclin.rows.entries import Entries, join_entries
from loclin.scoring.intervals import intervals
from loclin.server.explaining import finite
from loclin.training.online.learner import Learner

_SECONDS_A_TURN = 0.005


class Served:
    """A model with its reader. A request keeps to the one that it began with."""

    def __init__(self, model: Model, digest: str | None, learner: Learner | None = None) -> None:
        self.model, self.digest, self.learner = model, digest, learner
        self.read = RowReader(model.encoder.schema)
        self.since = datetime.now(UTC).isoformat(timespec="seconds")
        self.answer(self.read(self.example))  # so that no request waits for a kernel to load

    @property
    def example(self) -> Any:
        schema = self.model.encoder.schema
        examples = {name: schema.kind(at).example for at, name in enumerate(schema.features)}
        row = {name: examples.get(name, 1) for name in schema.inputs}
        return row if schema.named else [*row.values()] or {"1": 0.5}

    async def entries(self, rows: list[Any], strict: bool = False, name: str = "rows") -> Entries:
        parts, turn = [], Turn()
        for number, row in enumerate(rows):
            try:
                parts.append(self.read(row, strict=strict))
            except DataError as error:
                raise DataError(f"{name}[{number}]: {error}") from None
            await turn.give_way()
        return join_entries(parts)

    def answer(
        self, entries: Entries, coverage: float | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The predictions, and the odd values by column."""
        learner, model = self.learner, self.model
        scores = (learner or model).entry_scores(entries)
        readout = (learner or model).readout
        answer: dict[str, Any] = {"predictions": readout.labels(finite(scores))}
        if classes := readout.encoder.classes:
            answer |= {"classes": classes, "probabilities": readout.probabilities(scores).tolist()}
        if coverage is not None:
            bounds = _bounds(learner.model() if learner else model, entries, scores, coverage)
            answer["lower"], answer["upper"] = finite(bounds).T.tolist()
        counts: Counter[Any] = Counter()
        (learner or model).count_novel(entries, counts)
        return answer, by_column(counts)


def _bounds(model: Model, entries: Entries, scores: np.ndarray, coverage: float) -> np.ndarray:
    try:
        return intervals(model, model.encoder.feature_map.encode(entries), scores, coverage)
    except SettingsError as error:
        raise DataError(f"interval: {for_command_line(error)}") from None


class Turn:
    """One task's time on the event loop."""

    def __init__(self) -> None:
        self._start = time.monotonic()

    async def give_way(self) -> None:
        if time.monotonic() - self._start > _SECONDS_A_TURN:
            await asyncio.sleep(0)
            self._start = time.monotonic()
