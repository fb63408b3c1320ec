"""A vector of 16 float32 lanes for kernels.

Rows are short, so a loop that the compiler vectorises spends its time in prologues. These
operations emit LLVM vectors directly: one AVX-512 register, two of AVX2 or four of NEON.
Vectors take + - * / with each other and with numbers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from loclin.kernels.runtime.jit import INLINED
from loclin.kernels.runtime.llvm import INT, broadcast, call

LANES = 16

_FLOAT = ir.FloatType()
_FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(INT, LANES)
_FUSABLE = ("contract",)


def padded(width: int) -> int:
    """The width rounded up to whole vectors."""
    return -(-width // LANES) * LANES


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="float32x16")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    return [
        value
        if kind == _vector
        else broadcast(builder, context.cast(builder, value, kind, types.float32), LANES)
        for kind, value in zip(kinds, values, strict=True)
    ]


def _unary(emit: Callable[..., Any], result: Any = _vector) -> Any:
    def operation(typing: Any, x: Any) -> Any:
        return result(x), lambda c, b, s, a: emit(b, *_operands(c, b, s.args, a))

    return intrinsic(operation)


def _binary(emit: Callable[..., Any]) -> Any:
    def operation(typing: Any, x: Any, y: Any) -> Any:
        return _vector(x, y), lambda c, b, s, a: emit(b, *_operands(c, b, s.args, a))

    return intrinsic(operation)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, lanes: Any) -> Any:
    # Loops over explicit vectors mostly run once or twice, so unrolling them only costs time.
    builder.function.attributes.add("optsize")
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    if isinstance(index_type, types.BaseTuple):
        parts = list(zip(cgutils.unpack_tuple(builder, arguments[1]), index_type, strict=True))
    else:
        parts = [(arguments[1], index_type)]
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    size = index[-1].type
    span = size(lanes - 1) if isinstance(lanes, int) else builder.sub(lanes, size(1))
    last = [*index[:-1], builder.add(index[-1], span)]
    for position in (last, index):
        pointer = cgutils.get_item_pointer(
            context, builder, array_type, array, position, boundscheck=context.enable_boundscheck
        )
    return builder.bitcast(pointer, _FLOATS.as_pointer())


def _first_lanes(builder: Any, count: Any) -> Any:
    counts = broadcast(builder, builder.trunc(count, INT), LANES)
    return builder.icmp_signed("<", _INTS(list(range(LANES))), counts)


def _holds_vectors(array: Any) -> bool:
    return array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The 16 values of a contiguous float32 array from array[index] on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, LANES), align=4)

    return (_vector(array, index), emit) if _holds_vectors(array) else None


@intrinsic
def load_first(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """Like load, but reads only the first count (1 to 16) values. The other lanes are zero."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wanted = _first_lanes(builder, arguments[2])
        address = _address(context, builder, signature, arguments, arguments[2])
        name = "llvm.masked.load.v16f32.p0"
        return call(builder, name, _FLOATS, address, INT(4), wanted, _FLOATS(0.0))

    return (_vector(array, index, types.intp), emit) if _holds_vectors(array) else None


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write 16 values from array[index] on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, LANES)
        builder.store(arguments[2], address, align=4)

    return (types.void(array, index, _vector), emit) if _holds_vectors(array) else None


@intrinsic
def totals(typing: Any, array: Any, index: Any) -> Any:
    """The totals of 16 consecutive vectors from array[index] on, each in its own lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = _address(context, builder, signature, arguments, LANES)
        vectors = [builder.load(builder.gep(first, [INT(n)]), align=4) for n in range(LANES)]
        for bit in (1, 2, 4, 8):
            # Of two vectors, the first keeps the lanes without this bit, and the second the others.
            own = _INTS([n + LANES * bool(n & bit) for n in range(LANES)])
            other = _INTS([(n ^ bit) + LANES * bool(n & bit) for n in range(LANES)])
            vectors = [
                builder.fadd(builder.shuffle_vector(x, y, own), builder.shuffle_vector(x, y, other))
                for x, y in zip(vectors[::2], vectors[1::2], strict=True)
            ]
        return vectors[0]

    return (_vector(array, index), emit) if _holds_vectors(array) else None


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start bringing array[index] into the cache."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(
            _address(context, builder, signature, arguments, 1), cgutils.voidptr_t
        )
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(3), INT(1))

    return types.void(array, index), emit


@intrinsic
def tag(typing: Any, vector: Any, number: Any, mask: Any) -> Any:
    """Absolute values with their lowest bits, those of the mask, replaced by a number."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number, mask = (broadcast(builder, value, LANES) for value in arguments[1:])
        kept = builder.and_(builder.bitcast(arguments[0], _INTS), builder.not_(mask))
        return builder.bitcast(builder.or_(builder.and_(kept, _INTS(2**31 - 1)), number), _FLOATS)

    return _vector(_vector, types.int32, types.int32), emit


@intrinsic
def any_lower_tagged(typing: Any, x: Any, y: Any) -> Any:
    """Whether x is below y in any lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lower = builder.icmp_signed("<", *(builder.bitcast(v, _INTS) for v in arguments))
        lanes = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(lower, lanes), lanes(0))

    return types.boolean(_vector, _vector), emit


@intrinsic
def count_at_most(typing: Any, vector: Any, bound: Any, count: Any) -> Any:
    """How many of the first count lanes are at most the bound."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        within = builder.fcmp_ordered("<=", arguments[0], broadcast(builder, arguments[1], LANES))
        within = builder.and_(within, _first_lanes(builder, arguments[2]))
        bits = builder.zext(builder.bitcast(within, ir.IntType(LANES)), arguments[2].type)
        return builder.ctpop(bits)

    return types.intp(_vector, types.float32, types.intp), emit


def _adder(count: int) -> Any:
    """array.flat[at : at + count] += source.flat[start : start + count], in one step."""

    def add(typing: Any, array: Any, at: Any, source: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            def address(n: int) -> Any:
                data = context.make_array(signature.args[n])(context, builder, arguments[n]).data
                short = ir.VectorType(_FLOAT, count).as_pointer()
                return builder.bitcast(builder.gep(data, [arguments[n + 1]]), short)

            into, values = address(0), builder.load(address(2), align=4)
            builder.store(builder.fadd(builder.load(into, align=4), values), into, align=4)

        is_valid = _holds_vectors(array) and _holds_vectors(source)
        return (types.void(array, types.uint64, source, types.uint64), emit) if is_valid else None

    return intrinsic(add)


def _spreader(count: int) -> Any:
    """Each run of so many lanes filled with its last."""
    return _unary(lambda b, x: b.shuffle_vector(x, x, _INTS([n | count - 1 for n in range(LANES)])))


def _pick_by_bits(comparison: str) -> Any:
    def emit(builder: Any, x: Any, y: Any) -> Any:
        x, y = builder.bitcast(x, _INTS), builder.bitcast(y, _INTS)
        return builder.bitcast(builder.select(builder.icmp_signed(comparison, x, y), x, y), _FLOATS)

    return _binary(emit)


def _reduce(name: str, *start: Any) -> Any:
    flags = ("reassoc", "nnan", "nsz")
    full_name = f"llvm.vector.reduce.{name}.v16f32"
    return _unary(lambda b, x: call(b, full_name, _FLOAT, *start, x, fastmath=flags), types.float32)


def _exp(builder: Any, x: Any) -> Any:
    """2^n · 2^r with n whole and |r| ≤ 1/2, good to 3e-6 relative, for x from −80 to 80."""
    x = builder.select(builder.fcmp_ordered(">", x, _FLOATS(-80.0)), x, _FLOATS(-80.0))
    power = builder.fmul(x, _FLOATS(1.4426950408889634))
    whole = call(builder, "llvm.rint.v16f32", _FLOATS, power)
    rest = builder.fmul(builder.fsub(power, whole), _FLOATS(0.6931471805599453))
    series = _FLOATS(1 / 120)
    for coefficient in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        product = builder.fmul(series, rest, flags=_FUSABLE)
        series = builder.fadd(product, _FLOATS(coefficient), flags=_FUSABLE)
    exponent = builder.shl(builder.fptosi(whole, _INTS), _INTS(23))
    return builder.bitcast(builder.add(builder.bitcast(series, _INTS), exponent), _FLOATS)


splat = _unary(lambda builder, x: x)
sqrt = _unary(lambda builder, x: call(builder, "llvm.sqrt.v16f32", _FLOATS, x))
exp = _unary(_exp)
add_pair, add_quad = _adder(2), _adder(4)
last_of_pairs, last_of_quads = _spreader(2), _spreader(4)
total = _reduce("fadd", _FLOAT(-0.0))
largest = _reduce("fmax")
minimum = _binary(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
maximum = _binary(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
# Non-negative floats order as their bits do, and comparing bits keeps a tag whole even in a NaN.
lower_tagged = _pick_by_bits("<")
higher_tagged = _pick_by_bits(">")


def _define(instruction: str, *operators: Any) -> None:
    operation = _binary(lambda b, x, y: getattr(b, instruction)(x, y, flags=_FUSABLE))
    for python_operator in operators:
        overload(python_operator, jit_options=INLINED)(
            lambda x, y: (lambda x, y: operation(x, y)) if _vector in (x, y) else None
        )


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub, operator.isub)
_define("fmul", operator.mul, operator.imul)
_define("fdiv", operator.truediv)


@intrinsic
def rough_inverse_root(typing: Any, x: Any) -> Any:
    """1 / √x of a positive number to within 4%, by halving its exponent: enough for a step size."""

    kind, bits = (_vector, _INTS) if x == _vector else (types.float32, INT)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        halved = builder.lshr(builder.bitcast(arguments[0], bits), bits(1))
        return builder.bitcast(builder.sub(bits(0x5F37642F), halved), arguments[0].type)

    return kind(kind), emit
