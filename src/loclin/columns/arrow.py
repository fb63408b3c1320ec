"""Conversions to and from Arrow. PyArrow's own import pandas, which slows every start."""

import contextlib
import numbers
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

LIST_MARK = "list"  # opens the text of a cell that was a list, and no string


def strings(values: Iterable[str]) -> pa.Array:
    encoded = [value.encode(errors="replace") for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def bytes_of(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the strings' offsets, one more than there are strings, and their UTF-8 bytes."""
    _, offsets, text = texts.buffers()
    if not len(texts):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    width = np.int64 if pa.types.is_large_string(texts.type) else np.int32
    ends = np.frombuffer(offsets, width, texts.offset + len(texts) + 1)
    return ends[texts.offset :], np.frombuffer(text or b"", np.uint8)


def is_ascii(texts: pa.Array) -> bool:
    offsets, characters = bytes_of(texts)
    return characters[offsets[0] : offsets[-1]].max(initial=0) < 128


def respelled(texts: pa.Array, respell: Callable[[str], str]) -> pa.Array:
    """Apply a function to each distinct string that is not ASCII."""
    if is_ascii(texts):
        return texts
    chosen = pc.invert(pc.string_is_ascii(texts))
    encoded = texts.filter(chosen).dictionary_encode()
    others = strings(map(respell, encoded.dictionary.to_pylist())).take(encoded.indices)
    return pc.replace_with_mask(texts, chosen, others.cast(texts.type))


def spelled_out(column: pa.Array) -> pa.Array:
    """Decode a dictionary array. Any other array passes through."""
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def dictionary_of(column: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct values, null included, in order of appearance, and each row's place."""
    is_coded = pa.types.is_dictionary(column.type) and not column.indices.null_count
    # The CSV kernels may list a text twice.
    encoded = (column.dictionary if is_coded else spelled_out(column)).dictionary_encode("encode")
    places = np.from_dlpack(encoded.indices).astype(np.intp)
    if is_coded:
        places = places.take(np.from_dlpack(column.indices).astype(np.intp))
    return encoded.dictionary, places


def simplified(column: pa.Array) -> pa.Array:
    """Cast any type of string, in a dictionary too, to the one that the parsers take."""
    if pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type):
        return column.cast(pa.string())
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, simplified(column.dictionary))
    return column


def from_numbers(values: np.ndarray) -> pa.Array:
    if values.dtype == bool:  # Arrow packs them as bits
        return from_numbers(values.view(np.uint8)).cast(pa.bool_())
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def pooled(length: int, dtype: type) -> np.ndarray:
    """Allocate as np.empty does, from a pool that spares the page faults of fresh memory."""
    return np.frombuffer(pa.allocate_buffer(length * np.dtype(dtype).itemsize), dtype)


def reuse_freed_memory() -> None:
    """Make glibc reuse freed memory instead of mapping new pages, which saves most page faults.

    It does so for blocks smaller than the largest that it has freed.
    """
    np.empty(30 * 10**6, np.uint8)


def to_matrix(columns: list[pa.Array]) -> np.ndarray:
    """Put float columns side by side, with NaN for null."""
    batch = pa.RecordBatch.from_arrays(columns, names=[""] * len(columns))
    return np.asarray(batch.to_tensor(null_to_nan=True))


def to_floats(array: pa.Array) -> np.ndarray:
    """Convert numbers or booleans to float64, with NaN for null."""
    if not len(array):
        return np.empty(0)
    return to_matrix([array.cast(pa.float64(), safe=False)])[:, 0]


def to_mask(array: pa.Array) -> np.ndarray:
    """Convert booleans to NumPy, with False for null."""
    return to_floats(array) == 1


def as_column(values: Any) -> pa.Array | pa.ChunkedArray:
    """Convert a column to Arrow. Values of mixed types become text, to be read like a file's."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "fiu" and values.dtype.isnative:
        if values.size > len(values):  # a vector in each row
            width = values.size // len(values)
            return pa.FixedSizeListArray.from_arrays(from_numbers(values.ravel()), width)
        return from_numbers(values)
    with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
        column = pa.array(values, from_pandas=True)
        # Such as pandas' intervals and periods, which Arrow cannot spell.
        is_own = isinstance(getattr(column.type, "value_type", column.type), pa.BaseExtensionType)
        if not (is_own or (pa.types.is_timestamp(column.type) and _has_several_zones(values))):
            return column
    return pa.array([None if _is_missing(value) else _spelled(value) for value in values])


def _has_several_zones(values: Any) -> bool:
    """Tell whether Python's datetimes differ in zone. Arrow would give all the first one's."""
    if not (isinstance(values, list | tuple) or str(getattr(values, "dtype", "")) == "object"):
        return False
    moments = (each for each in values if isinstance(each, datetime) and each == each)
    return len({str(moment.tzinfo) for moment in moments}) > 1


def _is_missing(value: Any) -> bool:
    unequal = isinstance(value, numbers.Real) and value != value
    return value is None or unequal or type(value).__name__ in ("NAType", "NaTType")


def spelled_list(value: Any) -> str | None:
    """Spell a list, a tuple or an array as text. Anything else gives None."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    is_list = isinstance(value, list | tuple)
    return f"{LIST_MARK}[{', '.join(map(str, value))}]" if is_list else None


def _spelled(value: Any) -> str:
    if text := spelled_list(value):
        return text
    if isinstance(value, dict | list | tuple | set | complex | np.ndarray):
        raise TypeError(
            f"each cell of an argument must be a string, a date or a number, not {type(value)}"
        )
    return value.decode() if isinstance(value, bytes) else str(value)
