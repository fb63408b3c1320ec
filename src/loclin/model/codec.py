"""Turn records into JSON and named arrays, and back.

The type hints of our own classes say what to build. A file never names a class or a function.
In a union of records, the one is built whose literal field `kind` has the saved value.
A note that is a `Message` or a `Concern` is saved with its kind and both of its wordings.
"""

import dataclasses
import functools
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from loclin.errors import Concern, Message
from loclin.errors import hint as worded
from loclin.model.migrations import Tensors, migrate


def flatten(value: Any, name: str, tensors: Tensors) -> Any:
    """The JSON form of `value`. Its arrays go to `tensors`, each named by its path."""
    if isinstance(value, np.ndarray):
        # safetensors would save a strided array's bytes in the wrong order.
        tensors[name] = np.require(value, requirements="C")
        return {"tensor": name}
    if isinstance(value, Message):  # whoever opens the file is advised in their own terms
        kind = "concern" if isinstance(value, Concern) else "note"
        return {kind: str(value), "with_flags": value.with_flags}
    if fields := _fields(value.__class__):
        value = {field: getattr(value, field) for field in fields}
    if isinstance(value, dict):
        return {key: flatten(item, f"{name}.{key}", tensors) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [flatten(item, f"{name}.{i}", tensors) for i, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def restore(hint: Any, value: Any, name: str, tensors: Tensors, format: int = 1) -> Any:
    """Build a record saved in any format, or raise ValueError. The first pickles name none."""
    tensors = dict(tensors)
    migrate(name, value, tensors, format)
    return _build(hint, value, name, tensors)


def _build(hint: Any, value: Any, name: str, tensors: Tensors) -> Any:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        if type(value) in arguments:  # so that the label 1 does not come back as 1.0
            return value
        for option in arguments:
            if _has_form(option, value):
                return _build(option, value, name, tensors)
    for kind, note in (("concern", Concern), ("note", Message)) if hint is str else ():
        if isinstance(value, dict) and value.keys() == {kind, "with_flags"}:
            texts = (_build(str, value[key], name, tensors) for key in ("with_flags", kind))
            return note(worded(*texts))
    if not _has_form(hint, value):
        raise ValueError(f"{name} has the wrong type")
    if origin is np.ndarray:
        if (array := tensors.pop(str(value.get("tensor")), None)) is None:  # none serves twice
            raise ValueError(f"the array {name} is absent")
        return np.require(np.asarray(array), requirements=["C", "A", "W"])  # as kernels want
    if fields := _fields(origin):
        if value.keys() != fields.keys():
            raise ValueError(f"{name} has the wrong fields")
        return hint(**{k: _build(fields[k], value[k], f"{name}.{k}", tensors) for k in fields})
    if origin is dict:
        return {k: _build(arguments[1], v, f"{name}.{k}", tensors) for k, v in value.items()}
    if origin in (tuple, list):
        if origin is list or arguments[-1] is ...:
            arguments = arguments[:1] * len(value)
        if len(arguments) != len(value):
            raise ValueError(f"{name} has the wrong length")
        return origin(_build(arguments[i], v, f"{name}.{i}", tensors) for i, v in enumerate(value))
    return float(value) if hint is float else value


def _has_form(hint: Any, value: Any) -> bool:
    origin = get_origin(hint) or hint
    if origin is Literal:
        return value in get_args(hint)
    if origin in (dict, np.ndarray) or _fields(origin):
        tag = _fields(origin).get("kind")
        return isinstance(value, dict) and (not tag or _has_form(tag, value.get("kind")))
    if origin in (tuple, list):
        return isinstance(value, list)
    return type(value) is hint or (hint is float and type(value) is int)


@functools.cache
def _fields(kind: type) -> dict[str, Any]:
    """The fields that build a dataclass or NamedTuple, with their hints; none for other types."""
    if dataclasses.is_dataclass(kind):
        hints = get_type_hints(kind)
        return {field.name: hints[field.name] for field in dataclasses.fields(kind) if field.init}
    return get_type_hints(kind) if hasattr(kind, "_fields") else {}
