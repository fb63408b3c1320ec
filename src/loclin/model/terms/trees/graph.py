"""Finding the trees' leaves, as ONNX nodes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from loclin.kernels.trees.leaves import DEPTH, LEAVES, MISSING
from loclin.model.terms.basis_graph import word_sums
from loclin.model.terms.factors import graph_levels
from loclin.model.terms.trees.inputs import SplitInputs

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value
    from loclin.graph.encoded import Encoded
    from loclin.model.terms.trees.term import ObliviousTrees


def graph_leaves(g: Graph, rows: Encoded, n_dense: int, trees: ObliviousTrees) -> Value:
    """Return int64 (rows, trees), numbered through all trees."""
    compared = _inputs(g, rows, n_dense, trees.inputs).take(trees.splits.T)
    bits = (compared > trees.thresholds.T).cast(np.float32)
    leaves = g.value(2 ** np.arange(DEPTH, dtype=np.float32)) @ bits
    return leaves.cast(np.int64) + np.arange(len(trees.splits)) * LEAVES


def _inputs(g: Graph, rows: Encoded, n_dense: int, inputs: SplitInputs) -> Value:
    """Return float32 (rows, inputs), as the kernel `fill_inputs` does."""
    features, factors, statistics = inputs.origins.T
    places = np.where(features < n_dense, features, -1)
    for place, feature in enumerate(rows.sparse_numbers, n_dense):
        if feature < len(inputs.input_of) and inputs.input_of[feature] >= 0:
            places[inputs.input_of[feature]] = place
    values = g.Pad(rows.numbers, [0, 0, 0, 1]).take(places)  # -1 is a column of zeros
    if rows.words and inputs.word_inputs.size:
        (listed, sums), width = np.nonzero(inputs.word_inputs >= 0), len(places)
        adding, columns = np.unique(inputs.word_inputs[listed, sums], return_inverse=True)
        weights = np.zeros((len(rows.slot_of) + 1, len(adding) + 1))
        np.add.at(weights, (listed, columns), inputs.word_weights[listed, sums])
        spread = np.full(width, -1)
        spread[adding] = np.arange(len(adding))
        values = values + word_sums(g, rows.words, weights).take(spread)
    if factors.max() < 0:
        return values
    # Any of a number's levels is its missing flag, so it takes a further statistic.
    table = np.pad(inputs.statistics, [(0, 1), (0, 1)], constant_values=MISSING)
    levels = graph_levels(g, rows, inputs.factors).take(factors)
    at = levels * table.shape[1] + np.where(features >= 0, table.shape[1] - 1, statistics)
    return g.Where(levels >= 0, g.Gather(table.ravel(), at), values)
