"""Helpers that emit LLVM instructions, for the hand-written vector operations."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

INT = ir.IntType(32)


def call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    """Call one of LLVM's own functions by name."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **options)


def broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), None)
    first = builder.insert_element(empty, scalar, INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(INT, lanes)(0))


@intrinsic
def keep_loops_plain(typing: Any) -> Any:
    """Stop the compiler from unrolling the caller's loops, which mostly run once or twice."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("optsize")

    return types.void(), emit


@intrinsic
def keep_loops_scalar(typing: Any) -> Any:
    """Stop the compiler from vectorising the caller's short loops with slow gathers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("noimplicitfloat")

    return types.void(), emit
