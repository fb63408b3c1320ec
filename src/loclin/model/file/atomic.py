"""Writing a file safely: one writer at a time, and always the old whole or the new whole."""

import errno
import os
import secrets
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loclin.errors import ResourceError

Check = Callable[[Path], None]  # is given a finished draft, and raises to keep it from its place


def stamp_of(path: Path) -> tuple[int, ...]:
    """Return what changes whenever a file or its link's target does, or nothing if it is absent."""
    try:
        found = path.stat()
    except OSError:
        return ()
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


@contextmanager
def naming_if_full(name: object) -> Iterator[None]:
    """Say what was being written when room ran out, which the system's error does not."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise ResourceError(f"cannot write {name}: {os.strerror(error.errno)}") from error


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse an output now that would fail only after the work is done."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise ResourceError(f"cannot write {path}: it is a folder or a device, not a file")
    if not target.parent.is_dir():
        raise ResourceError(f"cannot write {path}: there is no folder {target.parent}")
    if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        raise ResourceError(f"cannot write {path}: permission denied")


def sync(descriptor: int) -> None:
    """Return once what was written would survive a power cut."""
    if sys.platform == "darwin":  # where fsync stops at the drive's own cache
        import fcntl

        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


@contextmanager
def replacing(path: str | os.PathLike[str], check: Check | None = None) -> Iterator[Path]:
    """Give a draft to write, which becomes `path` only if the block ends without an error."""
    check_writable(path)
    target = Path(os.path.realpath(path))  # a link stays a link
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        with naming_if_full(path):
            draft.touch(exist_ok=False)
            mode = stat.S_IMODE((target if target.exists() else draft).stat().st_mode)
            draft.chmod(0o600)
            yield draft
            with draft.open("rb+") as file:
                sync(file.fileno())
            draft.chmod(mode)
            if check:
                check(draft)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # the new name is durable only once its folder is synced
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            sync(folder)
        finally:
            os.close(folder)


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
