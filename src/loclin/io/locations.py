"""Where data is: URLs, with their secrets kept out of messages and model files."""

import contextlib
import re
import string
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

from loclin.errors import DataError, LoclinError, hint

# Up to the host's @. A colon that no port follows starts a password, which may hold anything.
_SECRETS = re.compile(r"(?<=://)(?:[^/:?\[]*:(?!\d*(?:[/?]|$))[^@]*@)?(?:[^/?]*@)?|\?.*", re.S)


def is_web(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def public_name(path: str) -> str:
    """Strip a URL of its password and query, which are not for logs or model files."""
    return _SECRETS.sub("", path) if "://" in path else path


def file_name(path: str) -> str:
    """Return a file's own name, without the folders or the host that a model file must not hold."""
    inner = re.split(r"::\w+://", public_name(path))[0]  # a file in an archive comes first
    return re.split(r"[/\\]", inner)[-1]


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
