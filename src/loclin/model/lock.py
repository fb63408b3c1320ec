"""One writer at a time for each model file."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loclin.errors import ResourceError
from loclin.model.atomic import check_writable


@contextmanager
def sole_writer(path: str | os.PathLike[str]) -> Iterator[None]:
    """Refuse at once if another holds the model. The system frees it when a process dies."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    lock = target.with_name(f".{target.name[:200]}.lock")
    try:
        held = _acquire(lock)
    except (BlockingIOError, FileExistsError):
        raise ResourceError(
            f"{path} is being written by another loclin process: stop that, or use another name"
        ) from None
    try:
        yield
    finally:
        if sys.platform != "win32":
            lock.unlink(missing_ok=True)
        os.close(held)


def _acquire(lock: Path) -> int:
    if sys.platform == "win32":
        return os.open(lock, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
    import fcntl

    held = os.open(lock, os.O_CREAT | os.O_RDWR, 0o666)
    try:
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.fstat(held).st_nlink:  # its last holder removed it just after we opened it
            raise BlockingIOError
    except OSError:
        os.close(held)
        raise
    return held
