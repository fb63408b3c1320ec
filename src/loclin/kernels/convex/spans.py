"""Dot products and scaled sums of short rows, in float64.

The compiler's own loops spend most of a short row on its last few values. These take whole vectors,
then one with the features masked. The float64 weights are padded to whole vectors instead, since a
load that follows a masked store stalls. Features are float32 or float64. Both arrays are
one-dimensional and contiguous, and neither is read past its end.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from loclin.kernels.runtime.llvm import INT, broadcast, call

_LANES = 8
_LONG = ir.IntType(64)
_DOUBLES = ir.VectorType(ir.DoubleType(), _LANES)
_FUSABLE = ("contract", "reassoc", "nsz")


def span(width: int) -> int:
    """The length of the weights for so many features."""
    return -(-width // _LANES) * _LANES


def _load(builder: Any, pointer: Any, mask: Any) -> Any:
    kind = ir.VectorType(pointer.type.pointee, _LANES)
    address = builder.bitcast(pointer, kind.as_pointer())
    if mask is None:
        vector = builder.load(address, align=4)
    else:
        name = f"llvm.masked.load.v{_LANES}{kind.element.intrinsic_name}.p0"
        vector = call(builder, name, kind, address, INT(4), mask, kind(0.0))
    return vector if kind == _DOUBLES else builder.fpext(vector, _DOUBLES)


def _each_vector(
    context: Any, builder: Any, kinds: Any, values: Any, body: Callable[..., None]
) -> None:
    """Emit body(weights' address, weights, features) over the first two arguments."""
    weights, features = (context.make_array(kinds[n])(context, builder, values[n]) for n in (0, 1))
    room = builder.and_(weights.nitems, _LONG(-_LANES))
    length = builder.select(builder.icmp_signed("<", room, features.nitems), room, features.nitems)
    rest = builder.and_(length, _LONG(_LANES - 1))
    whole = builder.sub(length, rest)

    def visit(start: Any, mask: Any) -> None:
        left, right = (builder.gep(array.data, [start]) for array in (weights, features))
        address = builder.bitcast(left, _DOUBLES.as_pointer())
        body(address, builder.load(address, align=8), _load(builder, right, mask))

    with cgutils.for_range_slice(builder, _LONG(0), whole, _LONG(_LANES)) as (start, _):
        visit(start, None)
        latch = builder.block
    # Unrolling would add the very prologues that these loops are here to avoid.
    no_unrolling = builder.module.add_metadata(["llvm.loop.unroll.disable"])
    loop = builder.module.add_metadata([no_unrolling, latch.name])
    loop.operands = (loop, no_unrolling)
    latch.terminator.set_metadata("llvm.loop", loop)
    with builder.if_then(builder.icmp_signed(">", rest, _LONG(0))):
        lanes = ir.VectorType(_LONG, _LANES)(list(range(_LANES)))
        visit(whole, builder.icmp_signed("<", lanes, broadcast(builder, rest, _LANES)))


def _are_rows(weights: Any, features: Any) -> bool:
    flat = all(array.ndim == 1 and array.layout == "C" for array in (weights, features))
    return flat and weights.dtype == types.float64 and features.dtype in types.real_domain


@intrinsic
def dot(typing: Any, weights: Any, features: Any) -> Any:
    """weights · features"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = cgutils.alloca_once_value(builder, _DOUBLES(0.0))

        def body(address: Any, left: Any, right: Any) -> None:
            product = builder.fmul(left, right, flags=_FUSABLE)
            builder.store(builder.fadd(builder.load(sums), product, flags=_FUSABLE), sums)

        _each_vector(context, builder, signature.args, arguments, body)
        name, double = f"llvm.vector.reduce.fadd.v{_LANES}f64", _DOUBLES.element
        return call(builder, name, double, double(-0.0), builder.load(sums), fastmath=_FUSABLE)

    return (types.float64(weights, features), emit) if _are_rows(weights, features) else None


@intrinsic
def add_scaled(typing: Any, weights: Any, features: Any, factor: Any) -> Any:
    """weights += factor × features"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        factors = broadcast(builder, arguments[2], _LANES)

        def body(address: Any, left: Any, right: Any) -> None:
            product = builder.fmul(factors, right, flags=_FUSABLE)
            builder.store(builder.fadd(left, product, flags=_FUSABLE), address, align=8)

        _each_vector(context, builder, signature.args, arguments, body)

    signature = types.void(weights, features, types.float64)
    return (signature, emit) if _are_rows(weights, features) else None
