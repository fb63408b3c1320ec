"""Moving stored rows about, and making them small."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import kernel
from loclin.kernels.runtime.llvm import INT, call, keep_loops_plain

_STRIDE = 32  # bytes
_AHEAD = 12  # slices
_POINTER = ir.IntType(8).as_pointer()


@intrinsic
def _copy_stride(typing: Any, result: Any, place: Any, source: Any, start: Any) -> Any:
    """Copy a fixed length, which compiles to a vector load and store with no loop."""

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
    """Copy to row i of the result the source from entry starts[i] on. Entries are `size` bytes."""
    keep_loops_plain()
    for row in range(len(starts)):
        if row + _AHEAD < len(starts):
            _prefetch_at(source.ctypes.data + np.uint64(starts[row + _AHEAD] * size))
        start, place = starts[row] * size, indptr[row] * size
        length = indptr[row + 1] * size - place
        if start + length + _STRIDE <= len(source) and place + length + _STRIDE <= len(result):
            # Whole strides run past the row's end, where the next row will write.
            for step in range(0, length, _STRIDE):
                _copy_stride(result, place + step, source, start + step)
        else:
            for step in range(length):
                result[place + step] = source[start + step]


@intrinsic
def _copy_bytes(typing: Any, result: Any, place: Any, address: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(result)(context, builder, arguments[0]).data
        origin = builder.inttoptr(arguments[2], _POINTER)
        cgutils.raw_memcpy(builder, builder.gep(data, [arguments[1]]), origin, arguments[3], 1)

    return types.void(result, types.intp, types.intp, types.intp), emit


@intrinsic
def _prefetch_at(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.inttoptr(arguments[0], _POINTER)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT(0), INT(3), INT(1))

    return types.void(types.intp), emit


@intrinsic
def _uint32_at(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], INT.as_pointer()))

    return types.uint32(types.intp), emit


@kernel
def copy_from(
    addresses: np.ndarray,
    which: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    size: int,
    result: np.ndarray,
) -> None:
    """Join slices of the arrays at some addresses, whose rows are `size` bytes.

    Slice i is counts[i] rows of array which[i], from row starts[i] on.
    """
    place = 0
    for i in range(len(which)):
        if i + _AHEAD < len(which):
            ahead = addresses[which[i + _AHEAD]] + starts[i + _AHEAD] * size
            _prefetch_at(ahead)
            _prefetch_at(ahead + size - 1)
        _copy_bytes(result, place, addresses[which[i]] + starts[i] * size, counts[i] * size)
        place += counts[i] * size


@kernel
def count_below(addresses: np.ndarray, lengths: np.ndarray, bound: int, found: np.ndarray) -> None:
    """Count the values below the bound in each of some sorted uint32 arrays."""
    for i in range(len(addresses)):
        low, high = 0, lengths[i]
        while low < high:
            middle = (low + high) // 2
            if _uint32_at(addresses[i] + 4 * middle) < bound:
                low = middle + 1
            else:
                high = middle
        found[i] = low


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


@kernel
def keep_first_features(rows: Rows, count: int, kept: Rows) -> None:
    """Copy the sparse entries whose index is below `count`. `kept` has room for all entries."""
    filled = 0
    for i in range(len(rows.dense)):
        for entry in range(rows.indptr[i], rows.indptr[i + 1]):
            kept.indices[filled], kept.values[filled] = rows.indices[entry], rows.values[entry]
            filled += rows.indices[entry] < count  # a branch would often be guessed wrong
        kept.indptr[i + 1] = filled
