"""The file that a learning process saves to again and again, and that others may replace.

A lock keeps other loclin processes from writing it, but not `cp` or `mv`.
"""

import time
from pathlib import Path

from loclin.errors import ModelFileError
from loclin.model.file.atomic import stamp_of
from loclin.model.model import Model
from loclin.training.online import saving


class _ReplacedError(Exception):
    """The file is no longer the one that was read or last saved."""


class OwnFile:
    def __init__(self, path: Path) -> None:
        self.path, self._stamp = path, stamp_of(path)
        self.digest = saving.digest_of(path) if self._stamp else ""  # as it was last saved
        self._aside: tuple[Path, int | None] | None = None  # the model's other file, and its rows

    @property
    def is_replaced(self) -> bool:
        """Tell whether the file holds other bytes. One that was only touched or removed is ours."""
        if (stamp := stamp_of(self.path)) not in ((), self._stamp):
            try:
                if saving.digest_of(self.path) != self.digest:
                    return True
            except OSError as error:
                return not isinstance(error, FileNotFoundError)
            self._stamp = stamp
        return False

    def save(self, model: Model) -> None:
        """Save the model. If the file has been replaced, save it beside that, and raise."""
        try:
            self._require_own()
            saving.save(model, self.path, self._adopt)
            self._require_own()  # this notes the new stamp, so that later looks are quick
        except _ReplacedError:
            raise ModelFileError(
                f"{self.path} has been replaced by another file, so it is not saved over. "
                f"The model with every row learned so far is in {self._save_aside(model)}. "
                "Start again with the one that you want."
            ) from None
        self._aside = None

    def _require_own(self) -> None:
        if self.is_replaced:
            raise _ReplacedError

    def _adopt(self, draft: Path) -> None:
        """Look again just before the draft takes the file's place, since writing it took time."""
        digest = saving.digest_of(draft)
        self._require_own()
        self.digest = digest

    def _save_aside(self, model: Model) -> Path:
        name = f"{self.path.stem}.learned-{time.strftime('%Y%m%d-%H%M%S')}{self.path.suffix}"
        path, n_rows = self._aside or (self.path.with_name(name), None)
        if n_rows != model.n_rows:
            self._aside = path, None
            path.touch(0o600)  # the mode of the file that was replaced is no longer known
            saving.save(model, path)
            self._aside = path, model.n_rows
        return path
