"""Many bytes of a text at once, as the bits of a uint64. The first byte has the lowest bits."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from loclin.kernels.runtime.llvm import broadcast, call

IS_LITTLE_ENDIAN = sys.byteorder == "little"  # or these must not be used

_BYTE, _WORD, _LONG_WORD = map(ir.IntType, (8, 64, 128))


def _load(context: Any, builder: Any, signature: Any, arguments: Any, count: int) -> Any:
    kind, first = signature.args[0], arguments[1]
    array = context.make_array(kind)(context, builder, arguments[0])
    for position in (builder.add(first, _WORD(count - 1)), first):
        pointer = cgutils.get_item_pointer(
            context, builder, kind, array, [position], boundscheck=context.enable_boundscheck
        )
    return builder.load(builder.bitcast(pointer, ir.VectorType(_BYTE, count).as_pointer()), align=1)


@intrinsic
def word_at(typing: Any, text: Any, at: Any) -> Any:
    """Return the 8 bytes from text[at] on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(_load(context, builder, signature, arguments, 8), _WORD)

    return types.uint64(text, types.uint64), emit


@intrinsic
def places_of(typing: Any, text: Any, at: Any, byte: Any) -> Any:
    """Mark which of the 64 bytes from text[at] on are that byte."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _load(context, builder, signature, arguments, 64)
        wanted = broadcast(builder, arguments[2], 64)
        return builder.bitcast(builder.icmp_unsigned("==", lanes, wanted), _WORD)

    return types.uint64(text, types.uint64, types.uint8), emit


def _counter(name: str, *flags: Any) -> Any:
    def count(typing: Any, word: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return call(builder, f"llvm.{name}.i64", _WORD, *arguments, *flags)

        return types.uint64(types.uint64), emit

    return intrinsic(count)


count_ones = _counter("ctpop")
trailing_zeros = _counter("cttz", cgutils.false_bit)
leading_zeros = _counter("ctlz", cgutils.false_bit)


@intrinsic
def high_product(typing: Any, left: Any, right: Any) -> Any:
    """Return the upper 64 bits of the product."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.mul(*(builder.zext(factor, _LONG_WORD) for factor in arguments))
        return builder.trunc(builder.lshr(product, _LONG_WORD(64)), _WORD)

    return types.uint64(types.uint64, types.uint64), emit


def _reinterpreter(given: Any, wanted: Any) -> Any:
    def reinterpret(typing: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.bitcast(arguments[0], context.get_value_type(wanted))

        return wanted(given), emit

    return intrinsic(reinterpret)


as_float = _reinterpreter(types.uint64, types.float64)
as_bits = _reinterpreter(types.float64, types.uint64)
