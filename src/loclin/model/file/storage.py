"""The model file: safetensors arrays beside one JSON document, checksummed, with no pickle."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load as tensors_in
from safetensors.numpy import save_file

from loclin.errors import ModelFileError, ResourceError
from loclin.model.codec import flatten, restore
from loclin.model.file.atomic import Check, replacing
from loclin.model.migrations import FORMAT, Tensors
from loclin.model.model import Model
from loclin.version import __version__

_KEY = "loclin"
_START = b'{"__metadata__":{"loclin":'  # after the header's length
_VERSION = re.compile(r"[\w.+!-]{1,64}")  # it is shown, so it may not be just any text

T = TypeVar("T")


def save(model: Model, path: str | os.PathLike[str], check: Check | None = None) -> None:
    """Write a model. Whatever goes wrong, a file already at `path` stays whole."""
    refuse_replacing_data(path)
    write_record(model, "model", path, check)


def refuse_replacing_data(path: str | os.PathLike[str]) -> None:
    """A model may take the place of a model or of an empty file, and of nothing else."""
    if os.path.isfile(path) and os.path.getsize(path) and not is_loclin_file(path):
        raise ModelFileError(
            f"{path} exists and is not a loclin model; give the model another name, or remove it"
        )


def is_loclin_file(path: str | os.PathLike[str]) -> bool:
    """By its first bytes, so that one that is damaged or of a newer format counts too."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(8 + len(_START))[8:] == _START


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model, checking every field before any kernel sees it."""
    return read_record(Model, "model", path)


def writers_version(path: str | os.PathLike[str]) -> str | None:
    """Return the version of loclin that wrote a sound file. Formats 1 and 2 do not say."""
    with _opened(path, None) as (metadata, _):
        return _version(json.loads(metadata[_KEY]))


def _version(document: dict[str, object]) -> str | None:
    version = document.get("version")
    return version if isinstance(version, str) and _VERSION.fullmatch(version) else None


def write_record(
    record: object, name: str, path: str | os.PathLike[str], check: Check | None = None
) -> None:
    tensors: Tensors = {}
    document = {"format": FORMAT, "version": __version__, name: flatten(record, name, tensors)}
    document["checksum"] = _checksum(document, tensors)
    try:
        with replacing(path, check) as draft:
            save_file(tensors, draft, metadata={_KEY: json.dumps(document)})
    except (OSError, SafetensorError) as error:
        raise ResourceError(f"cannot write {path}: {error}") from error


def read_record(
    hint: type[T], name: str, path: str | os.PathLike[str], content: bytes | None = None
) -> T:
    """From the file's `content`, if that has been read."""
    if content is None and not os.path.isfile(path):
        raise ModelFileError(f"there is no {name} file {path}")
    try:
        with _opened(path, content) as (metadata, read_tensors):
            document = json.loads(metadata[_KEY])
            if document["format"] > FORMAT:
                writer = (
                    f"loclin {version}" if (version := _version(document)) else "a newer loclin"
                )
                raise ModelFileError(
                    f"{path} has format {document['format']}, from {writer}; this is loclin "
                    f"{__version__}, which reads up to format {FORMAT}. Upgrade loclin to use it"
                )
            tensors = read_tensors()
    except ModelFileError:
        raise
    except OSError as error:
        raise ModelFileError(f"cannot read {path}: {error}") from error
    except (SafetensorError, AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise ModelFileError(f"{path} is not a loclin {name} file, or is damaged") from None
    if document.pop("checksum", None) != _checksum(document, tensors):
        raise ModelFileError(f"{path} is damaged: its checksum does not match")
    if name not in document:
        raise ModelFileError(f"{path} is a loclin file, but not a {name}")
    if name == "checkpoint" and document["format"] != FORMAT:
        raise ModelFileError(f"{path} is a {name} of an earlier loclin: train from the beginning")
    try:
        return restore(hint, document[name], name, tensors, document["format"])
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelFileError(f"{path} is damaged: {error}") from error


@contextmanager
def _opened(
    path: str | os.PathLike[str], content: bytes | None
) -> Iterator[tuple[dict[str, str], Callable[[], Tensors]]]:
    if content is not None:
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        yield header["__metadata__"], lambda: tensors_in(content)
        return
    with safe_open(path, framework="numpy") as file:
        keys = file.keys()
        yield file.metadata() or {}, lambda: {key: file.get_tensor(key) for key in keys}


def _checksum(document: dict[str, object], tensors: Tensors) -> str:
    digest = hashlib.sha256(json.dumps(document).encode())
    for name, array in sorted(tensors.items()):
        digest.update(json.dumps([name, array.dtype.name, array.shape]).encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
