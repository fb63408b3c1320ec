"""A basis's features times weights, as ONNX nodes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from loclin.model.terms.basis import Basis, feature_counts
from loclin.preprocessing.encoder import Encoder

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value
    from loclin.graph.encoded import Encoded


def weighted(
    g: Graph, rows: Encoded, encoder: Encoder, basis: Basis | None, weights: np.ndarray
) -> Value:
    """Return (rows, outputs). Weights are (features, outputs), and may stop short of the last."""
    n_dense, n_sparse = feature_counts(basis, encoder.n_dense, encoder.n_sparse)
    weights = np.pad(weights.astype(np.float64), [(0, n_dense + n_sparse - len(weights)), (0, 0)])
    dense, derived, sparse = np.split(weights, [n_dense, len(weights) - encoder.n_sparse])
    terms: list[Value] = []
    offset = np.zeros(weights.shape[1])
    if basis:
        dense, offset, terms = _through_basis(g, rows, encoder.n_dense, basis, dense, derived)
    if (of_numbers := np.vstack([dense, sparse[rows.sparse_numbers]])).size:
        terms.append(rows.numbers @ of_numbers.astype(np.float32))
    # A level's value is 1, and a word's is not scaled yet. The last row is for -1.
    table = np.pad(sparse / encoder.scales[encoder.n_dense :, None], [(0, 1), (0, 0)])
    if rows.levels and not rows.words:  # without the sparse numbers that follow the levels
        table = table[[*range(np.flatnonzero(rows.slot_of >= 0)[-1] + 1), -1]]
    if rows.levels:
        terms.append(g.Gather(table.astype(np.float32), rows.levels).sum(1))
    if rows.words:
        terms.append(word_sums(g, rows.words, table))
    return g.Sum(*terms, offset.astype(np.float32))


def word_sums(g: Graph, words: tuple[Value, Value], weights: np.ndarray) -> Value:
    features, values = words
    return (g.Gather(weights.astype(np.float32), features) * values.unsqueeze(2)).sum(1)


def _through_basis(
    g: Graph, rows: Encoded, n_columns: int, basis: Basis, dense: np.ndarray, derived: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[Value]]:
    """Return the encoded columns' own weights, a constant, and the curves' sums."""
    of_knots = derived.copy()
    firsts, is_curve = basis.starts[:-1], np.diff(basis.starts) > 1
    dense = dense.copy()
    for curve in np.flatnonzero(is_curve & (basis.slots >= 0)):  # its height takes a column's place
        knots, slot = slice(*basis.starts[curve : curve + 2]), basis.slots[curve]
        of_knots[knots] += basis.heights[knots, None] * dense[slot]
        dense[slot] = 0
    offset = of_knots[firsts[is_curve]].sum(axis=0) - basis.centers @ dense
    straight = np.zeros((n_columns, dense.shape[1]))
    if basis.reduction.size:
        straight += basis.reduction @ dense
    else:
        np.add.at(straight, basis.kept, dense)
    np.add.at(straight, basis.columns[~is_curve], of_knots[firsts[~is_curve]])

    # A curve is its first knot's weights, plus a ramp from 0 to 1 between each knot and the next.
    terms, lows = [], np.setdiff1d(np.arange(basis.n_knots), basis.starts[1:] - 1)
    if len(lows):
        values = rows.numbers.take(np.repeat(basis.columns, np.diff(basis.starts) - 1))
        ramps = g.Clip((values - basis.knots[lows]) / np.diff(basis.knots)[lows], 0.0, 1.0)
        terms.append(ramps @ np.diff(of_knots, axis=0)[lows].astype(np.float32))
    return straight, offset, terms
