"""Where data is: the files that a pattern stands for, and URLs with their secrets kept."""

import contextlib
import glob
import os
import re
import string
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from loclin.errors import DataError, LoclinError, hint

# Up to the host's @. A colon that no port follows starts a password, which may hold anything.
_SECRETS = re.compile(r"(?<=://)(?:[^/:?\[]*:(?!\d*(?:[/?]|$))[^@]*@)?(?:[^/?]*@)?|\?.*", re.S)
KEY_FOLDER = re.compile(r"([^=.][^=]*)=(.*)")


def is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def public_name(path: str) -> str:
    """Strip a URL of its password and query, which are not for logs or model files."""
    return _SECRETS.sub("", path) if "://" in path else path


def expand(pattern: str) -> list[str]:
    """Return the files that a path, a glob or a folder stands for, in order of name."""
    if pattern == "-" or is_web(pattern):
        return [pattern]
    with reporting(pattern):
        paths = sorted(set(_remote_files(pattern) if "://" in pattern else _local_files(pattern)))
    if not paths:
        raise DataError(f"{public_name(pattern)}: no such file")
    return paths


def _local_files(pattern: str) -> Iterator[str]:
    path = os.path.expanduser(pattern)
    if os.path.isdir(path):
        for entry in os.scandir(path):
            if entry.is_dir() and KEY_FOLDER.fullmatch(entry.name):
                yield from _local_files(entry.path)
            elif entry.is_file() and _is_data(entry.name):
                yield entry.path
    elif os.path.exists(path):
        yield path
    else:
        for match in glob.glob(path, recursive=True):
            if os.path.isdir(match):
                yield from _local_files(match)
            elif _is_data(os.path.basename(match)) or os.path.basename(path)[0] in "_.":
                yield match


def _remote_files(pattern: str) -> Iterator[str]:
    system, root = remote(pattern)
    stem = re.split(r"[*?\[]", root)[0].strip("/")
    spelled = re.fullmatch(rf"(.*?://(?:(?!::)[^*?])*){re.escape(stem)}.*?(::.*)?", pattern)

    def url_of(path: str) -> str:
        """Restore the host, login and chained protocols, which a listing drops."""
        if spelled is None or not stem:
            return system.unstrip_protocol(path)
        return spelled[1] + path.lstrip("/") + (spelled[2] or "")

    def files(path: str) -> Iterator[str]:
        for entry in system.ls(path, detail=True):
            name = (inside := entry["name"].rstrip("/")).rpartition("/")[2]
            if inside == path.rstrip("/"):  # an object store's marker of the folder itself
                continue
            if entry["type"] == "directory" and KEY_FOLDER.fullmatch(name):
                yield from files(inside)
            elif entry["type"] == "file" and _is_data(name):
                yield inside

    is_glob = glob.has_magic(root)
    if not is_glob and not system.isdir(root):
        yield pattern
        return
    for path, entry in system.glob(root, detail=True).items() if is_glob else [(root, {})]:
        if entry.get("type") != "file":
            yield from map(url_of, files(path))
        elif _is_data(path.rpartition("/")[2]) or root.rpartition("/")[2][0] in "_.":
            yield url_of(path)


def _is_data(name: str) -> bool:
    return not name.startswith(("_", "."))  # as Spark's _SUCCESS and checksums are not


def remote(url: str) -> tuple[Any, str]:
    """Return a URL's file system, and its path there."""
    import aiohttp
    import fsspec

    if not is_web(url):
        return fsspec.url_to_fs(url)
    # By default a whole download gets five minutes. Limit only the silences.
    timeout = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=120)
    # A signature covers the address as it is spelled, so quote only what cannot be sent.
    session = {"timeout": timeout, "trust_env": True, "requote_redirect_url": False}
    system = fsspec.filesystem("http", client_kwargs=session, encoded=True)
    return system, quote(url, safe=string.punctuation)


def remote_version(url: str) -> object:
    """Return a value that changes with the file, but not with a link to it that expires."""
    system, path = remote(url)
    facts = system.info(path)
    # Only an ETag shows that a URL with another query is the same file.
    address = public_name(url) if "ETag" in facts else url
    return address, sorted(item for item in facts.items() if item[0] not in ("name", "url"))


@contextlib.contextmanager
def reporting(path: str) -> Iterator[None]:
    """Turn the many exceptions of file systems and decompressors into a DataError."""
    name = public_name(path)
    try:
        yield
    except (LoclinError, MemoryError):
        raise
    except UnicodeError as error:
        problem = hint(" is not in the encoding given by --encoding: ")
        raise DataError(name + problem + str(error)) from None
    except Exception as error:
        cause: Any = error.__cause__ or error
        reason = f"HTTP status {cause.status}" if hasattr(cause, "status") else None
        reason = reason or getattr(cause, "strerror", None) or str(cause) or type(cause).__name__
        if "://" not in path:
            raise DataError(f"cannot read {name}: {reason}") from error
        # Libraries quote the URL in their errors, or the signed one that it redirects to.
        secrets = (part for found in _SECRETS.findall(path) for part in re.split("[:@?]", found))
        if "://" in reason or any(unquote(part) in unquote(reason) for part in secrets if part):
            reason = type(cause).__name__
        failure = DataError(f"cannot read {name}: {reason}")
        try:
            raise failure from None
        finally:
            failure.__context__ = None  # which some loggers print all the same
