"""The graph's inputs, and what a model must be like to have them."""

from typing import NamedTuple

import numpy as np

from loclin.columns.base import ColumnKind
from loclin.columns.category import CATEGORY
from loclin.columns.cells import listed, quoted
from loclin.columns.date import DATE, INSTANT
from loclin.columns.number import NUMBER
from loclin.columns.text import WORDS
from loclin.errors import ExportError, hint
from loclin.export.words import are_phrases
from loclin.graph.builder import Graph, Value
from loclin.model.model import Model

OUTPUTS = "prediction", "probabilities"
_KINDS: tuple[ColumnKind, ...] = NUMBER, DATE, INSTANT, CATEGORY
_MOST_COLUMNS = 2**24  # ONNX has no sparse input


class Inputs(NamedTuple):
    """The used columns side by side. Positions are among the schema's features."""

    numbers: Value | None  # double (rows, columns)
    number_positions: list[int]
    texts: Value | None  # string (rows, columns)
    text_positions: list[int]
    exposure: Value | None  # double (rows, 1)


def add_inputs(g: Graph, model: Model) -> Inputs:
    schema, used = model.encoder.schema, np.unique(model.encoder.feature_columns).tolist()
    if others := [schema.features[at] for at in used if not _is_expressible(model, at)]:
        raise ExportError(
            f"Free text cannot be exported, and this model reads it in {listed(others)}. "
            + hint("Train without it, or read it as categories (see --ignore, --categorical).")
        )
    texts = [at for at in used if schema.kind(at).n_texts]
    numbers = [at for at in used if not schema.kind(at).n_texts]
    if not (schema.named or schema.text_columns):
        return _one_matrix(g, model, numbers)
    types: dict[str, type] = {schema.features[at]: np.float64 for at in numbers}
    types |= {schema.features[at]: object for at in texts}
    if schema.exposure:
        types[schema.exposure] = np.float64
    for name in types.keys() & {"", *OUTPUTS[: 1 + model.is_classifier]}:
        raise ExportError(
            f"An ONNX input cannot be named {quoted(name)}: rename that column, and train again."
        )
    given = {n: g.input(n, types[n], ("rows", 1)) for n in schema.inputs if n in types}

    def joined(positions: list[int]) -> Value | None:
        return g.join([given[schema.features[at]] for at in positions]) if positions else None

    exposure = given[schema.exposure] if schema.exposure else None
    return Inputs(joined(numbers), numbers, joined(texts), texts, exposure)


def _is_expressible(model: Model, position: int) -> bool:
    kind = model.encoder.schema.kind(position)
    return kind in _KINDS or (kind is WORDS and are_phrases(model, position))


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
