"""The argument types that each kernel is called with, so that it can be compiled before its call.

`python -m tests.signatures` writes the list from real jobs, and a test keeps it current.
"""

import json
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from numba.core import types

PATH = Path(__file__).with_suffix(".jsonl")


class Version(NamedTuple):
    name: str  # the kernel's module and function
    in_default_fit: bool
    arguments: list[Any]  # as `described` gives them

    @property
    def kernel(self) -> Any:
        return _named(self.name)

    @property
    def signature(self) -> tuple[Any, ...]:
        return tuple(map(_type_of, self.arguments))


def listed_versions() -> list[Version]:
    return [Version(*json.loads(line)) for line in PATH.read_text().splitlines()]


def described(kind: Any) -> Any:
    """Return a Numba type as JSON, such as "float32 2C" for a matrix in C's order."""
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim}{kind.layout}" + " readonly" * (not kind.mutable)
    if isinstance(kind, types.BaseNamedTuple):
        record = kind.instance_class
        return {f"{record.__module__}:{record.__name__}": [*map(described, kind)]}
    return [*map(described, kind)] if isinstance(kind, types.BaseTuple) else str(kind)


def _type_of(description: Any) -> Any:
    if isinstance(description, list):
        return types.BaseTuple.from_types([*map(_type_of, description)])
    if isinstance(description, dict):
        ((name, fields),) = description.items()
        return types.BaseTuple.from_types([*map(_type_of, fields)], _named(name))
    name, *array = description.split()
    kind = types.boolean if name == "bool" else getattr(types, name)
    return types.Array(kind, int(array[0][0]), array[0][1], "readonly" in array) if array else kind


def _named(name: str) -> Any:
    module, attribute = name.split(":")
    return getattr(import_module(module), attribute)
