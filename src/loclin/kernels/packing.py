"""Moving stored rows about, and making them small."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from loclin.kernels.jit import kernel

_STRIDE = 64  # bytes


@intrinsic
def _copy_stride(typing: Any, result: Any, place: Any, source: Any, start: Any) -> Any:
    """A copy of fixed length, which compiles to a vector load and store with no loop."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, origin = (
            builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
            for kind, array, offset in ((result, *arguments[:2]), (source, *arguments[2:]))
        )
        cgutils.raw_memcpy(builder, target, origin, cgutils.intp_t(_STRIDE), 1)

    return types.void(result, types.intp, source, types.intp), emit


@kernel
def copy_ranges(
    source: np.ndarray, starts: np.ndarray, indptr: np.ndarray, size: int, result: np.ndarray
) -> None:
    """Row i of the result is the source from entry starts[i] on. An entry is `size` bytes."""
    for row in range(len(starts)):
        start, place = starts[row] * size, indptr[row] * size
        length = indptr[row + 1] * size - place
        if start + length + _STRIDE <= len(source) and place + length + _STRIDE <= len(result):
            # Whole strides run past the row's end, where the next row will write.
            for step in range(0, length, _STRIDE):
                _copy_stride(result, place + step, source, start + step)
        else:
            for step in range(length):
                result[place + step] = source[start + step]


@kernel
def narrow(wide: np.ndarray, shorts: np.ndarray, singles: np.ndarray) -> int:
    """Copy float64 to int16 or to float32, whichever is not empty. Count the values changed."""
    changed = 0
    for position in range(len(shorts)):
        value = wide[position]
        short = np.int32(value if abs(value) < 2**15 else 0.0)
        shorts[position] = short
        changed += short != value
    for position in range(len(singles)):
        value = wide[position]
        singles[position] = value
        changed += (np.float32(value) != value) & (value == value)
    return changed
