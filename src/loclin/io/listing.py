"""The files that a path, a glob or a folder stands for."""

import contextlib
import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath

from loclin.errors import DataError
from loclin.io.folder_keys import KEY_FOLDER
from loclin.io.locations import is_web, public_name, remote, reporting

# The folders in which table formats log which of their files hold current rows.
_LOGS = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi", "metadata": "an Iceberg"}
_ICEBERG_METADATA = re.compile(r".*\.metadata\.json(\.gz)?")


def expand(pattern: str) -> list[str]:
    """Return the files in order of name, from subfolders too, without hidden or unfinished ones."""
    if pattern == "-" or is_web(pattern):
        return [pattern]
    with reporting(pattern):
        paths = sorted(set(_remote_files(pattern) if "://" in pattern else _local_files(pattern)))
    if not paths:
        raise DataError(f"{public_name(pattern)}: no such file")
    return paths


def table_format(
    files: Iterable[str],
    is_folder: Callable[[str], bool] = os.path.isdir,
    names_in: Callable[[str], list[str]] = os.listdir,
) -> str | None:
    """Name the table format that manages any of these files, which have absolute paths."""
    parents = {parent for file in files for parent in PurePath(file).parents}
    for folder in sorted(each for each in parents if not KEY_FOLDER.fullmatch(each.name)):
        for name, format in _LOGS.items():
            # A folder above the files need not be readable.
            with contextlib.suppress(OSError):
                if is_folder(log := (folder / name).as_posix()) and (
                    name != "metadata" or any(map(_ICEBERG_METADATA.fullmatch, names_in(log)))
                ):
                    return format
    return None


def _refuse_table(pattern: str, format: str | None) -> None:
    if format:
        raise DataError(
            f"{public_name(pattern)} holds files of {format} table, which keep deleted and "
            "replaced rows: export its current rows as Parquet with the table's own library"
        )


def _local_files(pattern: str) -> Iterable[str]:
    def files(folder: str) -> Iterator[str]:
        for entry in os.scandir(folder):
            if not _is_hidden(entry.name, entry.is_dir()):
                yield from files(entry.path) if entry.is_dir() else [entry.path] * entry.is_file()

    path = os.path.expanduser(pattern)
    if os.path.exists(path) and not os.path.isdir(path):
        return [path]
    found: list[str] = []
    for match in [path] if os.path.isdir(path) else glob.glob(path, recursive=True):
        if _is_wanted(match, path, is_folder := os.path.isdir(match)):
            found += files(match) if is_folder else [match]
    _refuse_table(pattern, table_format(map(os.path.abspath, found)))
    # A link to a folder, such as latest -> 2025, must not give its rows a second time.
    once: dict[str, str] = {}
    for file in sorted(found):
        real = os.path.join(os.path.realpath(os.path.dirname(file)), os.path.basename(file))
        if real not in once or real == os.path.abspath(file):
            once[real] = file
    return once.values()


def _remote_files(pattern: str) -> Iterable[str]:
    system, root = remote(pattern)
    stem = re.split(r"[*?\[]", root)[0].strip("/")
    spelled = re.fullmatch(rf"(.*?://(?:(?!::)[^*?])*){re.escape(stem)}.*?(::.*)?", pattern)

    def url_of(path: str) -> str:
        """Restore the host, login and chained protocols, which a listing drops."""
        if spelled is None or not stem:
            return system.unstrip_protocol(path)
        return spelled[1] + path.lstrip("/") + (spelled[2] or "")

    def files(folder: str) -> Iterator[str]:
        for entry in system.ls(folder, detail=True):
            inside, is_folder = entry["name"].rstrip("/"), entry["type"] == "directory"
            is_marker = inside == folder.rstrip("/")  # an object store's, of the folder itself
            if not (is_marker or _is_hidden(inside.rpartition("/")[2], is_folder)):
                yield from files(inside) if is_folder else [inside]

    is_glob = glob.has_magic(root)
    if not is_glob and not system.isdir(root):
        return [pattern]
    found: list[str] = []
    for path, entry in system.glob(root, detail=True).items() if is_glob else [(root, {})]:
        if _is_wanted(path, root, is_folder := entry.get("type") != "file"):
            found += files(path) if is_folder else [path]
    format = table_format(found, system.isdir, lambda folder: system.ls(folder, detail=False))
    _refuse_table(pattern, format)
    return map(url_of, found)


def _is_hidden(name: str, is_folder: bool) -> bool:
    """Tell Spark's _SUCCESS, _temporary and checksums from data. A key may start with _."""
    return name.startswith(("_", ".")) and not (is_folder and KEY_FOLDER.fullmatch(name))


def _is_wanted(match: str, pattern: str, is_folder: bool) -> bool:
    """Tell whether each hidden name in a matching path is one that the pattern spells as such."""
    spelled = [part for part in PurePath(pattern).parts if part.startswith(("_", "."))]
    names = PurePath(match).parts
    return all(
        any(name == part or fnmatch.fnmatch(name, part) for part in spelled)
        for at, name in enumerate(names, 1)
        if _is_hidden(name, is_folder or at < len(names))
    )
