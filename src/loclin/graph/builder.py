"""Writing an ONNX graph as Python expressions."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial, partialmethod
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSETS = {"": 20, "ai.onnx.ml": 2}  # 20 brought the operators on strings


class Value:
    """A tensor of the graph. Beside it a Python int is an int64, and a float a float32."""

    __array_ufunc__ = None  # so that an array on the left leaves the operator to us

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def _with(self, operator: str, other: Any) -> "Value":
        return self.graph.node(operator, self, other)

    __add__ = partialmethod(_with, "Add")
    __sub__ = partialmethod(_with, "Sub")
    __mul__ = partialmethod(_with, "Mul")
    __truediv__ = partialmethod(_with, "Div")
    __floordiv__ = partialmethod(_with, "Div")  # it truncates, so the operands must not be negative
    __mod__ = partialmethod(_with, "Mod")
    __matmul__ = partialmethod(_with, "MatMul")
    __and__ = partialmethod(_with, "And")
    __or__ = partialmethod(_with, "Or")
    __gt__ = partialmethod(_with, "Greater")
    __ge__ = partialmethod(_with, "GreaterOrEqual")
    __lt__ = partialmethod(_with, "Less")
    __le__ = partialmethod(_with, "LessOrEqual")
    equals = partialmethod(_with, "Equal")

    def __invert__(self) -> "Value":
        return self.graph.Not(self)

    def cast(self, dtype: type) -> "Value":
        return self.graph.Cast(self, to=element_type(dtype))

    def without(self, markers: Iterable[float]) -> "Value":
        """Replace the markers among doubles with NaN."""
        for marker in sorted(markers):
            self = self.graph.Where(self.equals(np.float64(marker)), np.float64(np.nan), self)
        return self

    def take(self, indices: Any, axis: int = 1) -> "Value":
        """Gather along an axis, by default the columns."""
        return self.graph.Gather(self, indices, axis=axis)

    def reshape(self, *shape: int) -> "Value":
        """Reshape the tensor. A 0 keeps that axis's length."""
        return self.graph.Reshape(self, shape)

    def unsqueeze(self, axis: int) -> "Value":
        return self.graph.Unsqueeze(self, [axis])

    def sum(self, *axes: int, keepdims: bool = False) -> "Value":
        return self.graph.ReduceSum(self, *([axes] if axes else []), keepdims=keepdims)

    def count(self, *axes: int, keepdims: bool = False) -> "Value":
        """Count the true values."""
        return self.cast(np.int64).sum(*axes, keepdims=keepdims)

    def running_count(self, reverse: bool = False) -> "Value":
        """Count the true values along each row, up to and including each place."""
        return self.graph.CumSum(self.cast(np.int64), 1, reverse=reverse)


class Graph:
    """`graph.Softmax(x, axis=1)` adds that operator. Arrays among its inputs become constants."""

    def __init__(self, taken_names: Iterable[str]) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[Any, onnx.TensorProto] = {}
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        taken = set(taken_names)
        self._names = (name for n in itertools.count() if (name := f"_{n}") not in taken)

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        return partial(self.node, operator)

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[Value]:
        """Add an operator with so many outputs."""
        names = [self.value(each).name for each in inputs]
        outputs = [self._new() for _ in range(count)]
        node = helper.make_node(operator, names, [each.name for each in outputs], **attributes)
        self._nodes.append(node)
        return outputs

    def value(self, given: Any) -> Value:
        if isinstance(given, Value):
            return given
        array = np.asarray(given, np.float32 if type(given) is float else None)
        array = array.astype(np.int64) if array.dtype == np.intp else array
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        if (key := (array.dtype, array.shape, content)) not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, next(self._names))
        return Value(self, self._constants[key].name)

    def input(self, name: str, dtype: Any, shape: Sequence[int | str]) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, element_type(dtype), shape))
        return Value(self, name)

    def output(self, name: str, value: Value, dtype: Any, shape: Sequence[int | str]) -> None:
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, element_type(dtype), shape))

    def join(self, parts: Sequence[Any], axis: int = 1) -> Value:
        return self.value(parts[0]) if len(parts) == 1 else self.Concat(*parts, axis=axis)

    def zeros(self, shape: Value, dtype: type) -> Value:
        return self.ConstantOfShape(shape, value=numpy_helper.from_array(np.zeros(1, dtype)))

    def look_up(self, keys: Value, table: dict[Any, int], default: int) -> Value:
        """Map strings or int64 to int64."""
        table = table or {0: default}  # the operator wants an entry
        kind = "strings" if isinstance(next(iter(table)), str) else "int64s"
        entries = {f"keys_{kind}": [*table], "values_int64s": [*table.values()]}
        return self.LabelEncoder(keys, domain="ai.onnx.ml", default_int64=default, **entries)

    def refuse(self, is_bad: Value, problem: str, dtype: type = np.float64) -> Value:
        """Give 0, or else fail with an index out of bounds: ONNX has no other way to raise.

        A runtime's message names the node, and so the problem.
        """
        return self.Gather(np.zeros(1, dtype), is_bad.count(), name=problem)

    def if_any(self, truths: Value, then: Callable[[], Value], otherwise: Value) -> Value:
        """Choose between int64 tensors. `then` is computed only if it is needed."""
        return self.If(
            truths.count() > 0,
            then_branch=self._subgraph(lambda: [then()], [], [np.int64]),
            else_branch=self._subgraph(lambda: [otherwise], [], [np.int64]),
        )

    def loop(
        self,
        most_steps: Value | int,
        step: Callable[..., Sequence[Any]],
        carried: Sequence[tuple[Any, type]],
        stacked: Sequence[type] = (),
    ) -> list[Value]:
        """Add a loop. step(number, *carried) gives whether to go on, the carried, the stacked."""
        types = [dtype for _, dtype in carried]
        body = self._subgraph(
            lambda number, _, *values: step(number, *values),
            [(np.int64, ()), (np.bool_, ()), *((dtype, None) for dtype in types)],
            [np.bool_, *types, *stacked],
        )
        firsts = (first for first, _ in carried)
        return self.several(len(types) + len(stacked), "Loop", most_steps, True, *firsts, body=body)

    def finished(self, **fields: Any) -> onnx.ModelProto:
        constants = [*self._constants.values()]
        graph = helper.make_graph(self._nodes, "loclin", self._inputs, self._outputs, constants)
        opsets = [helper.make_opsetid(*pair) for pair in OPSETS.items()]
        return helper.make_model_gen_version(graph, opset_imports=opsets, **fields)

    def _new(self) -> Value:
        return Value(self, next(self._names))

    def _subgraph(
        self,
        build: Callable[..., Sequence[Any]],
        inputs: Sequence[tuple[type, Sequence[int] | None]],
        outputs: Sequence[type],
    ) -> onnx.GraphProto:
        outer, self._nodes = self._nodes, []
        arguments = [self._new() for _ in inputs]
        results = [self.Identity(result) for result in build(*arguments)]
        nodes, self._nodes = self._nodes, outer

        def described(value: Value, dtype: type, shape: Any = None) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(value.name, element_type(dtype), shape)

        return helper.make_graph(
            nodes,
            next(self._names),
            [described(value, *form) for value, form in zip(arguments, inputs, strict=True)],
            [described(*pair) for pair in zip(results, outputs, strict=True)],
        )


def element_type(dtype: Any) -> int:
    """Return the ONNX type of a NumPy type. Strings have the type `object`."""
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
