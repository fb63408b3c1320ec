"""Compiled kernels on disk.

Numba's own cache cannot be read from a folder that it cannot write to, goes stale when a copy
changes the files' times, and numbers its files without a lock, so two first runs can cross them.
Here a file is named after all that its code depends on, and says so again inside.
"""

import contextlib
import functools
import hashlib
import inspect
import logging
import os
import pickle
import secrets
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import AppDirs

UNWRITABLE = (
    "No folder can keep the compiled code, so it is compiled again at every start. Set "
    "NUMBA_CACHE_DIR to a writable folder, or run `loclin warmup` as the user who installed loclin."
)


def folders() -> list[Path]:
    """All are read, and the first that is writable is written."""
    if chosen := numba.config.CACHE_DIR:
        return [Path(chosen, "loclin")]
    return [Path(__file__).with_name("__pycache__"), Path(AppDirs("loclin", False).user_cache_dir)]


def writable_folder() -> Path | None:
    for folder in folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


class Cache(NullCache):
    """One kernel's versions. Its qualified name must change whenever its source does."""

    n_unsaved = 0  # of all kernels
    on_miss: Callable[[str, Any], None] | None = None  # may bring the file of a label and signature

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{Path(inspect.getfile(function)).stem}.{function.__qualname__}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        label = self.label(signature, context.codegen())
        if (compiled := self._load(label, context)) is None and (on_miss := Cache.on_miss):
            on_miss(label, signature)
            return self._load(label, context)
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold in this process alone
            raise TypeError(f"{self._name} cannot be cached: give it its arrays as arguments")
        label = self.label(signature, compiled.codegen)
        content = dumps((label, compiled._reduce()))
        if not any(_write(path, content) for path in self.paths(label)):
            Cache.n_unsaved += 1
            _warn_once()

    def label(self, signature: Any, codegen: Any) -> str:
        versions = numba.__version__, sys.implementation.cache_tag, getattr(sys, "abiflags", "")
        return repr((self._name, [*map(str, signature)], codegen.magic_tuple(), versions))

    def paths(self, label: str) -> list[Path]:
        name = f"{self._name}-{hashlib.sha256(label.encode()).hexdigest()[:16]}.nbc"
        return [folder / name for folder in folders()]

    def _load(self, label: str, context: Any) -> Any:
        for path in self.paths(label):
            with contextlib.suppress(Exception):  # a damaged pickle can raise anything
                found, parts = pickle.loads(path.read_bytes())
                if found == label:
                    return CompileResult._rebuild(context, *parts)
        return None


def _write(path: Path, content: bytes) -> bool:
    draft = path.with_suffix(f".{secrets.token_hex(4)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        os.replace(draft, path)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()
        return False
    return True


@functools.cache
def _warn_once() -> None:
    logging.getLogger("loclin").warning(UNWRITABLE)
