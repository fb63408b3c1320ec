"""The graph's inputs, and what a model must be like to have them."""

from typing import NamedTuple

import numpy as np

from loclin.columns.cells import listed, quoted
from loclin.columns.keys import is_blank_category, is_category
from loclin.columns.text import WORDS
from loclin.errors import ExportError, hint
from loclin.graph.builder import Graph, Value
from loclin.model.model import Model

OUTPUTS = "prediction", "probabilities"
_MOST_COLUMNS = 2**24  # ONNX has no sparse input


class Inputs(NamedTuple):
    """The used inputs stand side by side. Each of their columns has its feature's position."""

    numbers: Value | None  # double (rows, columns)
    number_positions: list[int]
    texts: Value | None  # string (rows, columns)
    text_positions: list[int]
    exposure: Value | None  # double (rows, 1)

    @property
    def n_rows(self) -> Value:
        cells = self.numbers or self.texts
        assert cells
        return cells.graph.Shape(cells, end=1)

    def slice(self, start: Value, stop: Value) -> "Inputs":
        numbers, texts = (
            cells and cells.graph.Slice(cells, start, stop, [0])
            for cells in (self.numbers, self.texts)
        )
        return self._replace(numbers=numbers, texts=texts)


def add_inputs(g: Graph, model: Model) -> Inputs:
    schema, keys = model.encoder.schema, model.encoder.keys
    starts = [schema.number_columns[start] for place, _, start in schema.gaps if place in keys]
    used = sorted({*model.encoder.feature_columns.tolist(), *starts})
    if others := [at for at in used if not _is_expressible(model, at)]:
        heading, names = schema.kind(others[0]).heading, [schema.features[at] for at in others]
        raise ExportError(
            f"{heading} cannot be exported, and this model reads it in {listed(names)}. "
            + hint("Train without it, or read it as categories (see --ignore, --categorical).")
        )
    forms = [(column.input_type, column.input_width) for column in schema.columns]
    if not schema.named and set(forms) <= {(np.float64, 1)}:
        return _one_matrix(g, model, used)
    wanted = {schema.features[at]: forms[at] for at in used}
    if schema.exposure:
        wanted[schema.exposure] = np.float64, 1
    for name in wanted.keys() & {"", *OUTPUTS[: 1 + model.is_classifier]}:
        raise ExportError(
            f"An ONNX input cannot be named {quoted(name)}: rename that column, and train again."
        )
    needed = ((name, *wanted[name]) for name in schema.inputs if name in wanted)
    given = {name: g.input(name, dtype, ("rows", width)) for name, dtype, width in needed}

    def joined(dtype: type) -> tuple[Value | None, list[int]]:
        own = [at for at in used if forms[at][0] is dtype]
        cells = g.join([given[schema.features[at]] for at in own]) if own else None
        return cells, [at for at in own for _ in range(forms[at][1])]

    exposure = given[schema.exposure] if schema.exposure else None
    return Inputs(*joined(np.float64), *joined(object), exposure)


def _is_expressible(model: Model, position: int) -> bool:
    """Tell whether ONNX can read a column. Free text must mostly recur: sentences are too slow."""
    encoder, marginals, schema = model.encoder, model.marginals, model.encoder.schema
    if schema.kind(position).kind != WORDS.kind:
        return schema.kind(position).input_type is not None
    if marginals is None:
        return False
    features = marginals.indices + encoder.n_dense
    keys = encoder.keys[features]
    is_own = is_category(keys) & (encoder.feature_columns[features] == position)
    blank = marginals.shares[is_own & is_blank_category(keys)].sum()
    return bool(2 * (marginals.shares[is_own].sum() - blank) > 1 - blank)


def _one_matrix(g: Graph, model: Model, used: list[int]) -> Inputs:
    schema = model.encoder.schema
    width = len(schema.inputs) or model.n_columns or used[-1] + 1
    if width > _MOST_COLUMNS:
        raise ExportError(
            f"ONNX has no sparse input, and this model's {width:,} columns are too many for a "
            "dense one. Number the columns without gaps, and train again."
        )
    if schema.features:
        matrix = g.input("X", np.float64, ("rows", width))
        places = {name: at for at, name in enumerate(schema.inputs)}
        numbers = matrix.take([places[schema.features[at]] for at in used])
        exposure = matrix.take([places[schema.exposure]]) if schema.exposure else None
        return Inputs(numbers, used, None, [], exposure)
    # As in sparse input, absent columns are zeros and further ones are ignored.
    matrix = g.input("X", np.float64, ("rows", "columns"))
    absent = g.Max(g.value(used[-1] + 1) - g.Shape(matrix, start=1), 0)
    matrix = g.Pad(matrix, g.join([[0, 0, 0], absent], axis=0))
    return Inputs(matrix.take(used), used, None, [], None)
