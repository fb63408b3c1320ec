"""Checkpoints, from which a stopped fit carries on to the same model as an unbroken one."""

import signal
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from loclin.errors import ModelFileError, SettingsError
from loclin.io.source import Source
from loclin.model.file.storage import read_record, write_record
from loclin.settings import Settings
from loclin.training.solver import State

INTERVAL_SECONDS = 30.0
_PAUSE_PER_WRITE = 20  # writing takes at most a twentieth of the time


@dataclass(frozen=True)
class Checkpoint:
    settings: Settings
    fingerprint: str  # of the source
    on_cluster: bool
    state: State


def fingerprint_of(sources: Sequence[Source]) -> str:
    return " ".join(source.fingerprint() for source in sources)


def read_checkpoint(
    path: Path, sources: Sequence[Source], settings: Settings, on_cluster: bool
) -> State | None:
    """The state to resume from, or None if the last run stopped before writing any."""
    if not all(source.repeatable for source in sources):
        raise SettingsError("cannot resume from standard input or a pipe: give the rows in a file")
    if not path.exists():
        return None
    checkpoint = read_record(Checkpoint, "checkpoint", path)
    changes = [
        f"{name} was {before}, and is now {getattr(settings, name)}"
        for name, before in vars(checkpoint.settings).items()
        if before != getattr(settings, name)
    ]
    if changes:
        raise _refusal(path, f"other settings ({'; '.join(changes)})")
    if checkpoint.fingerprint != fingerprint_of(sources):
        raise _refusal(path, "other data, or the data was read with other options")
    # A position counts blocks, which are larger on a cluster. Only batch solvers have none.
    if checkpoint.on_cluster != on_cluster and "gradient" not in checkpoint.state:
        raise _refusal(path, f"a run {'with' if checkpoint.on_cluster else 'without'} --cluster")
    return checkpoint.state


def _refusal(path: Path, cause: str) -> ModelFileError:
    return ModelFileError(f"{path} was made from {cause}. Leave out --resume to start again")


class CheckpointWriter:
    """Writes at intervals and, as a context manager, once more on Ctrl-C or SIGTERM.

    A solver's state is whole only between blocks, so a signal waits for the next offer.
    A second signal does not wait, nor does one that comes before there is anything to save.
    """

    def __init__(
        self, path: Path, settings: Settings, fingerprint: str, on_cluster: bool = False
    ) -> None:
        self._path, self._run = path, (settings, fingerprint, on_cluster)
        self._due = time.monotonic() + INTERVAL_SECONDS
        self._started = self._stopping = False
        self._handlers: dict[int, Any] = {}

    def offer(self, snapshot: Callable[[], State]) -> None:
        self._started, start = True, time.monotonic()
        if self._stopping or start >= self._due:
            checkpoint = Checkpoint(*self._run, snapshot())
            write_record(checkpoint, "checkpoint", self._path)
            end = time.monotonic()
            self._due = end + max(INTERVAL_SECONDS, _PAUSE_PER_WRITE * (end - start))
        if self._stopping:
            raise KeyboardInterrupt

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._stop)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self._stopping and kind is None:
            raise KeyboardInterrupt

    def _stop(self, *_: object) -> None:
        if self._stopping or not self._started:
            raise KeyboardInterrupt
        self._stopping = True
