"""Model files hold no training row. Those of a warm-up go beside one, for its owner alone."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loclin.errors import ModelFileError, ResourceError
from loclin.model.file import storage as file
from loclin.model.file.atomic import Check
from loclin.model.model import Model
from loclin.model.online import WarmUpRows
from loclin.training.online.warm_up import warm_up_of, with_rows, without_rows


@dataclass(frozen=True)
class _Rows:
    digest: str  # of the model file that they belong to
    rows: WarmUpRows


def save(model: Model, path: str | os.PathLike[str], check: Check | None = None) -> None:
    file.save(without_rows(model), path, check)
    rows_path = beside(path, "warmup")
    try:
        if (warm_up := warm_up_of(model)) and (rows := warm_up.rows):
            rows_path.touch(0o600)
            rows_path.chmod(0o600)  # the file that replaces it takes its mode
            file.write_record(_Rows(digest_of(path), rows), "warm-up", rows_path)
        else:
            rows_path.unlink(missing_ok=True)
    except OSError as error:
        raise ResourceError(f"cannot write {rows_path}: {error.strerror}") from error


def load(path: str | os.PathLike[str]) -> Model:
    """Load a model with its warm-up's rows, if they can be read. It can learn without them."""
    model = file.load(path)
    if warm_up_of(model):
        with suppress(ModelFileError):
            saved = file.read_record(_Rows, "warm-up", beside(path, "warmup"))
            if saved.digest == digest_of(path):
                return with_rows(model, saved.rows)
    return model


def beside(path: str | os.PathLike[str], suffix: str) -> Path:
    return Path(f"{os.path.realpath(path)}.{suffix}")


def digest_of(path: str | os.PathLike[str]) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
