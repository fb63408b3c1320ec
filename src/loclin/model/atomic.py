"""Replace a file in one step, so that it is always either the old whole or the new whole."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loclin.errors import ResourceError


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse an output now that would fail only after the work is done."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ResourceError(f"cannot write {path}: it is a folder or a device, not a file")
    if not target.parent.is_dir():
        raise ResourceError(f"cannot write {path}: there is no folder {target.parent}")
    if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        raise ResourceError(f"cannot write {path}: permission denied")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft to write, which becomes `path` only if the block ends without an error."""
    check_writable(path)
    target = Path(os.path.realpath(path))  # a link stays a link
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        draft.touch(exist_ok=False)
        mode = stat.S_IMODE((target if target.exists() else draft).stat().st_mode)
        draft.chmod(0o600)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.chmod(mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # the new name is durable only once its folder is synced
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
