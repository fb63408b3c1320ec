"""The columns that Spark and pandas keep in the names of folders: rows/city=Oslo/part-0.parquet."""

import itertools
import os
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

from loclin.columns.kinds import is_value
from loclin.io.locations import KEY_FOLDER, public_name

_NULL = "__HIVE_DEFAULT_PARTITION__"


class FolderKey(NamedTuple):
    name: str
    value: str  # for one file; empty if missing
    values: tuple[str, ...]  # the distinct ones of all files

    @property
    def has_words(self) -> bool:
        """Whether any value is a word. Programs name the folders, so even one is no typo."""
        return not all(map(is_value, filter(None, self.values)))


def folder_keys(paths: Sequence[str]) -> list[list[FolderKey]]:
    """Return, for each file, every key that any of them has."""
    found = [_keys_of(path) for path in paths]
    names = dict.fromkeys(name for keys in found for name in keys)
    values = {name: tuple(dict.fromkeys(keys.get(name, "") for keys in found)) for name in names}
    return [[FolderKey(name, keys.get(name, ""), values[name]) for name in names] for keys in found]


def _keys_of(path: str) -> dict[str, str]:
    inside = public_name(path).split("://", 1)[-1].partition("::")[0]  # of an archive, say
    folders = inside.replace(os.sep, "/").split("/")[:-1]
    innermost = itertools.takewhile(bool, map(KEY_FOLDER.fullmatch, reversed(folders)))
    pairs = [match.groups() for match in innermost if match][::-1]
    return {unquote(name): "" if value == _NULL else unquote(value) for name, value in pairs}
