"""loclin learn"""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from loclin.cli import options, results
from loclin.cli.options import option
from loclin.cli.terminal import counting, show_json, show_table, working
from loclin.cores import all_cores
from loclin.errors import DataError, SettingsError
from loclin.progress import say
from loclin.settings import Effort, Kind, LossName, Settings, Task

if TYPE_CHECKING:
    from loclin.model.model import Model
    from loclin.training.online.learner import Learner
    from loclin.training.online.own_file import OwnFile
    from loclin.training.online.progressive_metrics import ProgressiveMetrics

_FIGURES = {"accuracy": "accuracy", "log_loss": "log loss", "rmse": "RMSE"}
_FIGURES |= {"majority_accuracy": "majority", "last_label_accuracy": "last label"}
_FIGURES |= {"mean_rmse": "mean so far", "last_value_rmse": "last value"}
_REPORT_SECONDS = 2.0
_new = partial(option, rich_help_panel="A new model")


@dataclass(frozen=True)
class NewModel:
    """Each field has the name of the setting that it gives."""

    kind: Annotated[Kind | None, _new("--model NAME", "local (the default) or linear.")] = None
    task: Annotated[Task | None, _new("NAME", "classification or regression. Inferred.")] = None
    loss: Annotated[LossName | None, _new("NAME", f"{', '.join(get_args(LossName))}.")] = None
    power: Annotated[float | None, _new("X", "Of the tweedie loss. Default: 1.5.")] = None
    quantile: Annotated[float | None, _new("X", "For the quantile loss. Default: 0.5.")] = None
    exposure: Annotated[str | None, _new("COLUMN", "Multiplies the prediction.")] = None
    increasing: Annotated[options.Repeated, _new("COLUMN", "Never lowers the prediction.")] = None
    decreasing: Annotated[options.Repeated, _new("COLUMN", "Never raises it.")] = None
    effort: Annotated[Effort | None, _new("NAME", "fast, balanced (the default) or best.")] = None
    n_anchors: Annotated[int | None, _new("--anchors N", "The most that there may be.")] = None
    seed: Annotated[int | None, _new("N", "Default: 0.")] = None


def learn(
    model_file: options.ModelFile,
    data: options.Data,
    new: NewModel,
    columns: options.Columns,
    reading: options.Reading,
    track_drift: options.TrackDrift = None,
    save_every: options.SaveEvery = 60,
    new_classes: options.NewClasses = False,
    window: Annotated[int, option("N", "Rows in the recent figures.", min=1, max=10**7)] = 1000,
    json: options.Json = False,
) -> None:
    """Predict each row, then learn it. Creates MODEL if it is absent.

    For example: tail -f -n +1 visits.csv | loclin learn shop.loclin - --track-drift
    """
    given = options.with_directions(options.given(new))
    settings = Settings(track_drift=bool(track_drift), **given)

    from loclin.model.file.atomic import sole_writer
    from loclin.training.compatibility import read_for
    from loclin.training.online.learner import Learner
    from loclin.training.online.new_classes import announcements
    from loclin.training.online.own_file import OwnFile
    from loclin.training.online.progressive_metrics import ProgressiveMetrics
    from loclin.training.online.stream import pieces_of

    source = reading.scan(data, columns, live=True).for_task(new.task)
    results.refuse_overwriting(model_file, source.paths)
    with counting() as counts, sole_writer(model_file), working(bar=False):
        file = OwnFile(model_file)
        if is_existing := model_file.exists():
            known = recovered(model_file)
            if replace(known.settings, **given) != known.settings:
                raise SettingsError(
                    f"{model_file} exists with other settings: leave out the options for a new "
                    "model, or give another name"
                )
            learner = Learner.of(known, track_drift)
            source = source.conform(learner.schema, need_target=True)
        else:
            source = read_for(source, settings)
            learner = Learner(settings, source.schema)
            say(*source.notes)
        metrics, start = ProgressiveMetrics(window), time.perf_counter()
        with _Autosaver(learner, metrics, file, save_every).running() as saver:
            welcome = None if new_classes else ()
            for piece in pieces_of(learner, source, all_cores(), counts, welcome):
                with saver.uninterrupted():
                    if is_existing:
                        learner.count_novel(piece[0], counts)
                    metrics.add(learner.learn(*piece), bool(learner.classes))
                    say(*announcements(learner.take_new_classes()))
        seconds = time.perf_counter() - start
    if not learner.n_rows:
        raise DataError("There are no rows with a target to learn from.")
    if not is_existing:
        say(*learner.model().notes)
    say(f"Task: {learner.settings.task}. Saved {model_file}; rows in all: {learner.n_rows:,}.")
    summary = metrics.summary()
    if json:
        show_json(results.describe(learner.model()) | summary | {"seconds": seconds})
    else:
        rows = "rows", summary["rows"], summary["window"]["rows"]
        show_table([("", "all", "recent"), rows, *_figures(summary)])
    if saver.stopped_by == signal.SIGINT:
        raise KeyboardInterrupt


def recovered(path: Path) -> "Model":
    """Load a model, with any rows that a killed service had learned and not yet saved."""
    from loclin.training.online.journal import recover

    model, n_rows = recover(path)
    if n_rows:
        say(f"Rows recovered from the journal of {path}: {n_rows:,}.")
    return model


def _figures(summary: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    """Yield each metric's name, with its value over all rows and over the recent ones."""
    for key in filter(summary.__contains__, _FIGURES):
        form = ".2%" if key.endswith("accuracy") else ".4g"
        values = summary[key], summary["window"][key]
        yield _FIGURES[key], *("-" if value is None else format(value, form) for value in values)


class _Autosaver:
    """Reports and saves periodically, even while the pipe is silent, and however the run ends."""

    def __init__(
        self, learner: "Learner", metrics: "ProgressiveMetrics", file: "OwnFile", period: float
    ) -> None:
        self._learner, self._metrics, self._file, self._period = learner, metrics, file, period
        self._lock, self._done = threading.Lock(), threading.Event()
        self._is_busy, self._may_save, self._n_saved = False, True, 0
        self._failure: Exception | None = None
        self.stopped_by: int | None = None

    @contextmanager
    def running(self) -> Iterator["_Autosaver"]:
        from loclin.training.online.new_classes import StrangeLabelsError

        handlers = {n: signal.signal(n, self._stop) for n in (signal.SIGINT, signal.SIGTERM)}
        timer = threading.Thread(target=self._run_timer, daemon=True)
        timer.start()
        try:
            yield self
        except KeyboardInterrupt:
            pass
        except DataError as error:
            if isinstance(error, StrangeLabelsError):
                self._may_save = self._metrics.rows > 0 and not error.taints_earlier_rows
            if self._may_save:
                say(f"Rows learned and saved before the error: {self._metrics.rows:,}.")
            raise
        finally:
            self._is_busy = True
            self._done.set()
            timer.join()
            self._save()
            for number, handler in handlers.items():
                signal.signal(number, handler)

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """Defer signals and saves, which must not find the model halfway through some rows."""
        self._is_busy = True
        with self._lock:
            yield
        self._is_busy = False
        if self._failure:
            raise self._failure
        if self.stopped_by:
            raise KeyboardInterrupt

    def _stop(self, number: int, _: object) -> None:
        self.stopped_by = number
        if not self._is_busy:
            self._is_busy = True
            raise KeyboardInterrupt

    def _run_timer(self) -> None:
        n_shown, saved_at = 0, time.monotonic()
        try:
            while not self._done.wait(min(_REPORT_SECONDS, self._period)):
                with self._lock:
                    if self._metrics.rows > n_shown:
                        n_shown = self._metrics.rows
                        self._show()
                    if time.monotonic() - saved_at >= self._period:
                        self._save()
                        saved_at = time.monotonic()
        except Exception as error:
            self._failure = error

    def _show(self) -> None:
        summary = self._metrics.summary()
        parts = (f"{name} {overall} ({recent})" for name, overall, recent in _figures(summary))
        say(f"{summary['rows']:,} rows (last {summary['window']['rows']:,}): {', '.join(parts)}")

    def _save(self) -> None:
        from loclin.training.online.saving import beside

        if self._learner.n_rows > self._n_saved and self._may_save:
            self._file.save(self._learner.model())
            beside(self._file.path, "journal").unlink(missing_ok=True)  # its rows were recovered
            self._n_saved = self._learner.n_rows
