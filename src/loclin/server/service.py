"""The model behind the service.

Everything runs on the event loop, except waiting for the disk. Long work is cut into short steps,
between which other requests are answered. Explaining and loading only read, so they use a thread.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from loclin.errors import DataError, LoclinError, ModelFileError, ResourceError, for_command_line
from loclin.model.model import Model
from loclin.preprocessing.labels import Label
from loclin.rows.entries import Entries
from loclin.scoring.choosing import Request, choose
from loclin.server.explaining import explanations
from loclin.server.metrics import Metrics
from loclin.server.model_file import WatchedFile
from loclin.server.served import Served, Turn
from loclin.training.online.journal import Journal
from loclin.training.online.learner import Learner
from loclin.training.online.new_classes import announcements, refuse_strange
from loclin.training.online.progressive_metrics import Outcome
from loclin.training.online.targets import is_gap

_MOST_JOURNAL_BYTES = 16 * 2**20  # bounds the time that a recovery takes
_MOST_SCORES = 10**6
_RETRY_SECONDS = 1.0
_STEP_ROWS = 32


class Service:
    """Serves a model. Given a path, it learns too, and must be that file's sole writer.

    Given a watched file for a model, it serves whatever valid model was there last.
    """

    def __init__(
        self,
        model: Model | WatchedFile,
        path: Path | None = None,
        track_drift: bool | None = None,
        save_every: float = 60,
        *,
        new_classes: bool = False,
        tell: Callable[[str], None] = lambda note: None,
    ) -> None:
        self._tell, self._watched = tell, model if isinstance(model, WatchedFile) else None
        model, digest = model.read() if isinstance(model, WatchedFile) else (model, None)
        self.learner = Learner.of(model, track_drift) if path else None
        self.failure: str | None = None  # why the model cannot be saved
        self._refusal: str | None = None  # why the watched file is not served
        self._explaining = asyncio.Lock()  # more threads would only starve the event loop
        self._takes_any_class = new_classes
        self._save_every, self._saved_at = save_every, time.monotonic()
        self._changing = asyncio.Lock()  # keeps the model and the journal in step
        self._syncing, self._n_logged, self._n_synced = asyncio.Lock(), 0, 0
        if path and self.learner:
            self._journal = Journal(path)
            self._journal.restart(self.learner.model())
        self.served = Served(model, digest, self.learner)
        self._rng = np.random.default_rng([model.settings.seed, model.n_rows])  # of `choose`
        self.metrics = Metrics(self.health)
        self.metrics.start_on(model)

    def health(self) -> dict[str, Any]:
        """Report the status. It needs no token, so it names no columns, classes or paths."""
        served = self.served
        model = self.learner or served.model
        return {
            "status": "the model cannot be saved" if self.failure else "ok",
            "rows": model.n_rows,
            "learns": self.learner is not None,
            "stale": bool(self.failure or self._refusal),
            "model": {
                "id": self._journal.model_file.digest if self.learner else served.digest,
                "kind": model.settings.kind,
                "task": model.settings.task,
                "since": served.since,
            },
        }

    async def predict(self, rows: list[Any], coverage: float | None = None) -> dict[str, Any]:
        served = self.served
        n_classes = len((self.learner or served.model.encoder).classes)
        if len(rows) * n_classes > _MOST_SCORES:
            raise DataError(f"rows: at most {_MOST_SCORES // n_classes:,} with so many classes")
        answer, unusual = served.answer(await served.entries(rows), coverage)
        self.metrics.add_predictions(len(rows), unusual)
        return answer | unusual

    async def choose(self, request: Request) -> dict[str, Any]:
        served = self.served
        judge = served.learner or served.model
        if len(request.rows) * len(judge.readout.encoder.classes) > _MOST_SCORES:
            raise DataError("candidates: there are too many for a model with so many classes")
        entries = await served.entries(request.rows, name="candidates")
        choice = choose(judge, entries, request, judge.settings.track_drift, self._rng)
        return {name: array.tolist() for name, array in choice._asdict().items()}

    async def explain(self, rows: list[Any], label: Any, local: bool) -> dict[str, Any]:
        served, learner = self.served, self.learner
        entries = await served.entries(rows)
        async with self._explaining:
            async with self._changing:
                model = await asyncio.to_thread(learner.model) if learner else served.model
            found = await asyncio.to_thread(explanations, model, entries, label, local)
        return {"explanations": found}

    async def learn(self, rows: list[Any], targets: list[Any]) -> dict[str, Any]:
        """Check everything, log it, learn it, and answer once the log is on the disk."""
        assert self.learner is not None
        if len(targets) != len(rows):
            raise DataError(f"targets: there are {len(targets):,} for {len(rows):,} rows")
        entries = await self.served.entries(rows, strict=True)
        weights, schema = self.learner.read.weights(rows), self.learner.schema
        kept = [at for at in np.flatnonzero(weights).tolist() if not is_gap(targets[at], schema)]
        if not kept:
            return {"learned": 0, "rows": self.learner.n_rows}
        if len(kept) < len(rows):
            entries, weights = entries.take(np.array(kept)), weights[kept]
            rows, targets = [rows[at] for at in kept], [targets[at] for at in kept]
        async with self._changing:
            try:
                labels = self.learner.checked_as_typed(targets)
                if self.learner.knows_its_classes and not self._takes_any_class:
                    refuse_strange(labels, self.learner.classes)
            except DataError as error:
                raise DataError(f"targets: {for_command_line(error)}") from None
            with self._writing():
                self._journal.append(rows, targets)
            for outcome in await _learn_in_turns(self.learner, entries, labels, weights):
                self.metrics.progressive.add(outcome, bool(self.learner.classes))
            answer: dict[str, Any] = {"learned": len(rows), "rows": self.learner.n_rows}
            if new_classes := self.learner.take_new_classes():
                answer["new_classes"] = new_classes
                self._tell("\n".join(announcements(new_classes)))
        await self._sync()
        return answer

    async def keep_current(self) -> None:
        """Serve the watched file's new model, once it has loaded and answered."""
        if self._watched:
            await asyncio.to_thread(self._replace_if_changed, self._watched)

    def _replace_if_changed(self, file: WatchedFile) -> None:
        if not file.has_changed():
            return
        try:
            model, digest = file.read()
            served = self.served if digest == self.served.digest else Served(model, digest)
        except Exception as error:  # whatever the file holds, the old model must go on
            refusal = for_command_line(error) or type(error).__name__
            if refusal != self._refusal:
                self.metrics.replacements.labels("refused").inc()
                self._tell(f"Still serving model {self.served.digest}: {refusal}")
            self._refusal = refusal
            return
        old, self.served, self._refusal = self.served, served, None
        if served is not old:
            self.metrics.replacements.labels("served").inc()
            self.metrics.start_on(model)
            is_alike = served.model.encoder.schema.inputs == old.model.encoder.schema.inputs
            warning = "" if is_alike else " Its columns or their order differ from the last one's."
            self._tell(f"Now serving model {digest} from {file.path}.{warning}")

    async def keep_saved(self) -> None:
        """Save if it is due, while predictions go on."""
        if self._is_save_due:
            async with self._changing, self._syncing:
                await asyncio.to_thread(self.save_if_due)

    def save_if_due(self) -> None:
        if self.learner and self._is_save_due:
            try:
                self._journal.restart(self.learner.model())
            except (LoclinError, OSError) as error:
                self._fail(error)
            else:
                if self.failure:
                    self._tell("The model is saved again, and learning goes on.")
                self.failure = None
            self._saved_at = time.monotonic()

    def close(self) -> None:
        if self.learner:
            self._journal.close(self.learner.model())

    @property
    def _is_save_due(self) -> bool:
        age = time.monotonic() - self._saved_at
        if self.failure:
            return age >= _RETRY_SECONDS
        if not self.learner:
            return False
        if self._journal.model_file.is_replaced:  # what was learned is now in memory alone
            return True
        size = self._journal.size
        return size > _MOST_JOURNAL_BYTES or (size > 0 and age >= self._save_every)

    async def _sync(self) -> None:
        """Flush the journal. The requests that wait behind one flush share the next."""
        self._n_logged = ticket = self._n_logged + 1
        async with self._syncing:
            if self._n_synced < ticket:
                covered = self._n_logged
                with self._writing():
                    await asyncio.to_thread(self._journal.sync)
                self._n_synced = covered

    def _fail(self, error: Exception) -> None:
        is_news = not self.failure or (
            isinstance(error, ModelFileError) and str(error) != self.failure
        )
        self.failure = str(error)
        if is_news:
            self._tell(f"Learning waits until the model can be saved: {error}")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Refuse the request if this write fails, or an earlier one did and may have lost rows."""
        if not self.failure:
            try:
                yield
            except OSError as error:
                self._fail(error)
        if self.failure:
            raise ResourceError(f"learning waits until the model can be saved: {self.failure}")


async def _learn_in_turns(
    learner: Learner, entries: Entries, labels: list[Label], weights: np.ndarray
) -> list[Outcome]:
    outcomes = []

    def learn_from(start: int) -> None:
        stop = min(start + _STEP_ROWS, len(labels))
        targets = learner.checked(labels[start:stop])
        outcomes.append(learner.learn(entries.slice(start, stop), targets, weights[start:stop]))

    starts, turn = iter(range(0, len(labels), _STEP_ROWS)), Turn()
    try:
        for start in starts:
            learn_from(start)
            await turn.give_way()
    except asyncio.CancelledError:  # the service is stopping, and must not save half a request
        for start in starts:
            learn_from(start)
        raise
    return outcomes
