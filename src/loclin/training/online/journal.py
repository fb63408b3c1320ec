"""The log of the rows that a service has learned since its model was last saved.

Each line is a checksum and a JSON record. A record names the model file that it follows by a
digest, so none is learned twice, whenever the process dies, nor by a model that replaced that one.
"""

import io
import json
import os
import zlib
from pathlib import Path
from typing import Any

from loclin.errors import ModelFileError
from loclin.model.file.atomic import sync
from loclin.model.model import Model
from loclin.training.online import saving
from loclin.training.online.learner import Learner
from loclin.training.online.own_file import OwnFile


class Journal:
    """A write-ahead log. Whoever opens one must be the model's sole writer."""

    def __init__(self, model_path: Path) -> None:
        self.model_file, self._path = OwnFile(model_path), saving.beside(model_path, "journal")
        self._file = self._open()
        self.size = 0

    def restart(self, model: Model) -> None:
        """Save the model, which makes this file's name durable too, and empty the log."""
        stale, self._file = self._file, self._open()  # it may have been removed with its folder
        stale.close()
        self.model_file.save(model)
        self.size = 0
        self._file.truncate(0)

    def append(self, rows: list[Any], targets: list[Any]) -> None:
        """Log rows. They are durable once `sync` has returned."""
        record = json.dumps([self.model_file.digest, rows, targets]).encode()
        line = b"%08x %b\n" % (zlib.crc32(record), record)
        if self._file.write(line) < len(line):
            raise OSError("the disk is full")
        self.size += len(line)

    def sync(self) -> None:
        sync(self._file.fileno())

    def close(self, model: Model) -> None:
        self._file.close()  # Windows cannot remove an open file
        self.model_file.save(model)
        self._path.unlink(missing_ok=True)

    def _open(self) -> io.FileIO:
        return io.FileIO(self._path, "a", opener=lambda path, flags: os.open(path, flags, 0o600))


def recover(model_path: Path) -> tuple[Model, int]:
    """Load a model, replay the rows that a killed service had logged, and count them."""
    model, path = saving.load(model_path), saving.beside(model_path, "journal")
    if not path.exists():
        return model, 0
    digest, learner = saving.digest_of(model_path), None
    lines = path.read_bytes().split(b"\n")[:-1]  # a last line without an end was not acknowledged
    for number, line in enumerate(lines, 1):
        if line[:8] != b"%08x" % zlib.crc32(line[9:]):
            raise ModelFileError(
                f"{path}, line {number}, is damaged; delete that line to go on without its rows"
            )
        follows, rows, targets = json.loads(line[9:])
        if follows == digest:
            learner = learner or Learner.of(model)
            entries, weights = learner.read.many(rows), learner.read.weights(rows)
            learner.learn(entries, learner.checked_as_typed(targets), weights)
    return (learner.model(), learner.n_rows - model.n_rows) if learner else (model, 0)


def save_recovered(model: Model, model_path: Path) -> None:
    """Save a model that has learned all that is logged, or that replaces the one logged for."""
    saving.save(model, model_path)
    saving.beside(model_path, "journal").unlink(missing_ok=True)
