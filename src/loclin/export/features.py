"""Encoded rows' features times weights, as model/expansion.py and model/tables.py have them."""

import numpy as np

from loclin.graph.builder import Graph, Value
from loclin.graph.encoded import Encoded
from loclin.kernels.trees.leaves import CELLS, DEPTH, MISSING
from loclin.model.expansion import Basis, feature_counts
from loclin.model.tables import Tables
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.factors import Factors


def weighted(
    g: Graph, rows: Encoded, encoder: Encoder, basis: Basis | None, weights: np.ndarray
) -> Value:
    """float32 (rows, outputs). Weights are (features, outputs), and may stop short of the last."""
    n_dense, n_sparse = feature_counts(basis, encoder.n_dense, encoder.n_sparse)
    weights = np.pad(weights.astype(np.float64), [(0, n_dense + n_sparse - len(weights)), (0, 0)])
    dense, derived, sparse = np.split(weights, [n_dense, len(weights) - encoder.n_sparse])
    terms, offset = list[Value](), np.zeros(weights.shape[1])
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
        terms.append(_of_words(g, rows.words, table))
    return g.Sum(*terms, offset.astype(np.float32))


def _of_words(g: Graph, words: tuple[Value, Value], weights: np.ndarray) -> Value:
    features, values = words
    return (g.Gather(weights.astype(np.float32), features) * values.unsqueeze(2)).sum(1)


def _through_basis(
    g: Graph, rows: Encoded, n_columns: int, basis: Basis, dense: np.ndarray, derived: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[Value]]:
    """The weights of the encoded columns themselves, a constant, and the terms that bend."""
    of_knots, of_cells = np.split(derived.copy(), [basis.n_knots])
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
    if tables := basis.tables:
        of_cells = (of_cells * tables.cell_value).astype(np.float32)
        terms.append(g.Gather(of_cells, _cells(g, rows, n_columns, tables)).sum(1))
    return straight, offset, terms


def _cells(g: Graph, rows: Encoded, n_dense: int, tables: Tables) -> Value:
    """int64 (rows, tables), numbered through all tables."""
    compared = _table_inputs(g, rows, n_dense, tables).take(tables.splits.T)
    bits = (compared > tables.thresholds.T).cast(np.float32)
    cells = g.value(2 ** np.arange(DEPTH, dtype=np.float32)) @ bits
    return cells.cast(np.int64) + np.arange(len(tables.splits)) * CELLS


def _table_inputs(g: Graph, rows: Encoded, n_dense: int, tables: Tables) -> Value:
    """float32 (rows, inputs), as `kernels.tables.fill_inputs` has them."""
    inputs = tables.inputs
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
        values = values + _of_words(g, rows.words, weights).take(spread)
    if factors.max() < 0:
        return values
    # Any of a number's levels is its missing flag, so it takes a further statistic.
    table = np.pad(inputs.statistics, [(0, 1), (0, 1)], constant_values=MISSING)
    levels = _levels(g, rows, inputs.factors).take(factors)
    at = levels * table.shape[1] + np.where(features >= 0, table.shape[1] - 1, statistics)
    return g.Where(levels >= 0, g.Gather(table.ravel(), at), values)


def _levels(g: Graph, rows: Encoded, factors: Factors) -> Value:
    """int64 (rows, factors + 1), as `Factors.levels`. The last column is all -1."""
    assert rows.levels
    n_known, n_plain = len(factors.factor_of), factors.count - len(factors.crosses)
    known, slots = np.flatnonzero(factors.factor_of >= 0), np.zeros(n_plain, np.int64)
    slots[factors.factor_of[known]] = rows.slot_of[known]
    levels = rows.levels.take(slots)
    parts = [levels := g.Where(levels < n_known, levels, -1)]  # online learning adds categories
    if len(factors.crosses):
        pairs = levels.take(factors.crosses[:, 0]) * 2**32 + levels.take(factors.crosses[:, 1])
        numbered = {pair: at for at, pair in enumerate(factors.pairs.tolist(), n_known)}
        parts.append(g.look_up(pairs, numbered, -1))
    return g.Pad(g.join(parts), [0, 0, 0, 1], -1)
