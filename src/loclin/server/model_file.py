"""A model file that may be replaced while it is served."""

import hashlib
from pathlib import Path

from loclin.errors import ModelFileError
from loclin.model.file.atomic import stamp_of
from loclin.model.file.storage import read_record
from loclin.model.model import Model


class WatchedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp_read: tuple[int, ...] | None = None

    def has_changed(self) -> bool:
        """Tell whether the file, or the target of its link, has changed since it was read."""
        return stamp_of(self.path) != self._stamp_read

    def read(self) -> tuple[Model, str]:
        """Return the model, and the digest of the very bytes that it came from."""
        stamp, self._stamp_read = stamp_of(self.path), None
        if not self.path.is_file():
            self._stamp_read = stamp
            raise ModelFileError(f"there is no model file {self.path}")
        try:
            # A mapped file that is cut short, as cp does to its target, would kill the process.
            content = self.path.read_bytes()
        except OSError as error:  # it may be temporary, so the file still counts as changed
            raise ModelFileError(f"cannot read {self.path}: {error.strerror}") from None
        self._stamp_read = stamp
        model = read_record(Model, "model", self.path, content)
        return model, hashlib.sha256(content).hexdigest()[:16]
