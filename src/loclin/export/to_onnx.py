"""The whole graph: inputs, encoding, scores and outputs."""

import json
from collections.abc import Callable

import numpy as np

from loclin.errors import ExportError

try:
    import onnx
except ImportError:
    raise ExportError("Export needs ONNX: install loclin with its onnx extra") from None

from loclin.columns.roles import LIMIT
from loclin.dataset.budget import size_of
from loclin.export.encoding import encode
from loclin.export.inputs import OUTPUTS, Inputs, add_inputs
from loclin.graph.builder import Graph, Value
from loclin.kernels.losses import FARTHEST_LOG
from loclin.losses.links import IDENTITY, LOG_LINK, Link
from loclin.model.model import Model
from loclin.version import __version__

_VALUES_AT_ONCE = 2**20  # in a piece's largest tensor, so that memory does not grow with the batch
_MOST_ROWS = 1024
_MOST_BYTES = 2**31 - 2**26  # Protocol Buffers' limit, less room for the rest of the graph
_PREDICTION, _PROBABILITIES = OUTPUTS
_INVERSES: dict[Link, Callable[[Graph, Value], Value]] = {
    IDENTITY: lambda g, scores: scores,
    LOG_LINK: lambda g, scores: g.Exp(g.Clip(scores, *np.array([-1.0, 1.0]) * FARTHEST_LOG)),
}


def to_onnx(model: Model) -> onnx.ModelProto:
    """Raises ExportError for a model that ONNX cannot express."""
    if size_of(model.terms) > _MOST_BYTES:
        raise ExportError("This model is too large for an ONNX file, which holds 2 GB.")
    schema, classes = model.encoder.schema, model.encoder.classes
    g = Graph(schema.inputs)
    inputs = add_inputs(g, model)
    # Many runtimes and converters lack Loop, and a sum of numbers needs little memory anyway.
    is_plain = not inputs.texts and not any(term.graph_width for term in model.terms)
    scores = (_scores if is_plain else _in_pieces)(g, inputs, model).cast(np.float64)
    if classes:
        _add_classes(g, scores, model)
    else:
        _add_values(g, scores, inputs.exposure, model)
    exported = g.finished(producer_name="loclin", producer_version=__version__)
    facts = {"target": schema.target, "classes": classes}
    onnx.helper.set_model_props(exported, {k: json.dumps(v) for k, v in facts.items() if v})
    return exported


def _in_pieces(g: Graph, inputs: Inputs, model: Model) -> Value:
    """Return what `_scores` does. The loop stacks its pieces, so the last one is padded."""
    n_rows, n_scores = inputs.n_rows, model.encoder.n_scores
    size = g.Clip(n_rows, 1, _rows_at_once(model))

    def step(number: Value) -> list[Value | bool]:
        start = number * size
        piece = inputs.slice(start, start + size)
        padding = g.join([[0, 0], size - piece.n_rows, [0]], axis=0)
        return [True, g.Pad(_scores(g, piece, model), padding)]

    (pieces,) = g.loop(((n_rows + size - 1) // size).take(0, 0), step, [], [np.float32])
    return g.Slice(pieces.reshape(-1, n_scores), [0], n_rows, [0])


def _rows_at_once(model: Model) -> int:
    sizes = [int(np.sum(model.encoder.keys >= 0)), *(term.graph_width for term in model.terms)]
    return int(np.clip(_VALUES_AT_ONCE // max(1, *sizes), 1, _MOST_ROWS))


def _scores(g: Graph, inputs: Inputs, model: Model) -> Value:
    """Return float32 (rows, scores)."""
    n_rows = inputs.n_rows
    rows, shape = encode(g, inputs, model.encoder, n_rows), [n_rows, [model.encoder.n_scores]]
    total = g.Sum(*(term.graph_scores(g, rows, model.encoder) for term in model.terms))
    return g.Expand(total, g.join(shape, axis=0))


def _add_classes(g: Graph, scores: Value, model: Model) -> None:
    classes = model.encoder.classes
    if len(classes) == 1:  # a stream that has shown no other yet
        scores = g.zeros(g.Shape(scores), np.float64)
    elif len(classes) == 2:
        scores = g.Pad(scores, [0, 1, 0, 0])
    labels = np.array(classes, object if isinstance(classes[0], str) else None)
    if labels.dtype == object:  # whole numbers that no ONNX type holds become text
        labels = np.array([*map(str, classes)], object)
    best = g.ArgMax(scores.cast(np.float32), axis=1, keepdims=0)
    g.output(_PREDICTION, g.Gather(labels, best), labels.dtype, ["rows"])
    probabilities = g.Softmax(scores / np.float64(model.temperature), axis=1)
    g.output(_PROBABILITIES, probabilities, np.float64, ["rows", len(classes)])


def _add_values(g: Graph, scores: Value, exposure: Value | None, model: Model) -> None:
    encoder = model.encoder
    if exposure:
        exposure = exposure.without(encoder.schema.spelling.missing_numbers)
        is_valid = (exposure > np.float64(0)) & (exposure < np.float64(LIMIT))
        scores = scores + g.Log(exposure) + g.refuse(~is_valid, "the exposure must be above 0")
    values = _INVERSES[model.readout.loss.link](g, scores.take(0))
    values = values * np.float64(encoder.target.scale) + np.float64(encoder.target.center)
    if encoder.target.is_never_negative:
        values = g.Max(values, np.float64(0))
    g.output(_PREDICTION, values, np.float64, ["rows"])
