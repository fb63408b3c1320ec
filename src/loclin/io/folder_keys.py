"""The columns that Spark and pandas keep in the names of folders: rows/city=Oslo/part-0.parquet."""

import itertools
import os
import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from loclin.columns.kinds import is_quantity
from loclin.io.locations import public_name

KEY_FOLDER = re.compile(r"([^=.][^=]*)=(.*)")
_NULL = "__HIVE_DEFAULT_PARTITION__"


class FolderKey(NamedTuple):
    name: str
    value: str  # for one file; empty if missing
    values: tuple[str, ...]  # the distinct ones of all files

    @property
    def has_words(self) -> bool:
        """Whether any value is a word, or two are one number, as 7 and 007 are.

        Programs name the folders, so even one such value is no typo.
        """
        values = [value for value in self.values if value]
        digits = [value for value in values if value.isdecimal()]
        return len(set(map(int, digits))) < len(digits) or not all(map(is_quantity, values))


def folder_keys(paths: Sequence[str]) -> list[list[FolderKey]]:
    """Return, for each file, every key that any of them has."""
    folders = [_folders_of(path) for path in paths]
    n_shared = len(os.path.commonprefix(folders))  # noqa: RUF071 (these are lists of names)
    found = [_keys_of(each, n_shared) for each in folders]
    names = dict.fromkeys(name for keys in found for name in keys)
    values = {name: tuple(dict.fromkeys(keys.get(name, "") for keys in found)) for name in names}
    return [[FolderKey(name, keys.get(name, ""), values[name]) for name in names] for keys in found]


def _folders_of(path: str) -> list[str]:
    inside = public_name(path).split("://", 1)[-1].partition("::")[0]  # of an archive, say
    return inside.replace(os.sep, "/").split("/")[:-1]


def _keys_of(folders: list[str], n_shared: int) -> dict[str, str]:
    """Return the keys below the folders that all files share, and those just above the file."""
    matches = list(map(KEY_FOLDER.fullmatch, folders))
    n_innermost = len(list(itertools.takewhile(bool, reversed(matches))))
    first = min(n_shared, len(folders) - n_innermost)
    pairs = [match.groups() for match in matches[first:] if match]
    return {unquote(name): "" if value == _NULL else unquote(value) for name, value in pairs}
