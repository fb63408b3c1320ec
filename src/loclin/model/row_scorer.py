"""Scoring one row at a time, with every array made and every kernel looked up beforehand."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

from loclin.kernels.encode.splines import expand
from loclin.kernels.encode.tokens import add_word_scores
from loclin.kernels.local import one_row
from loclin.kernels.local.forward import add_global_scores, add_local_scores, softmax_codes
from loclin.kernels.local.neighbors import search, search_scratch
from loclin.kernels.local.one_row import GROUP
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned, aligned_zeros
from loclin.kernels.runtime.simd import padded
from loclin.kernels.trees.leaves import fill_inputs, find_levels
from loclin.model.expansion import Basis, Expansion
from loclin.model.model import Model
from loclin.model.tables import Tables
from loclin.preprocessing.feature_map import empty_rows
from loclin.preprocessing.row_encoder import RowEncoder
from loclin.rows.entries import Entries
from loclin.rows.exposure import with_exposure

_FIRST = np.zeros(1, np.int64)


class RowScorer:
    """Gives what `Model.scores` gives, under the softmax code. Not safe to share between threads.

    It keeps no reference to the model itself, so it may be cached weakly by it.
    """

    def __init__(self, model: Model) -> None:
        self._encoder, self._parameters = model.encoder, model.parameters
        self._expansion, self._k = model.expansion or Expansion(), model.n_neighbors
        self._room = -1

    def __call__(self, entries: Entries) -> np.ndarray:
        """(1, scores), which the next call overwrites. Placeholders are blanked in place."""
        if len(entries.keys) > self._room:
            self._plan(entries)
        self._encode(entries)
        for step in self._steps:
            step()
        return with_exposure(self._scores, entries.exposure)

    def _plan(self, entries: Entries) -> None:
        """For rows of up to twice as many entries."""
        encoder, parameters, room = self._encoder, self._parameters, 2 * len(entries.keys)
        self._encode = RowEncoder(encoder, entries, room)
        row = self._encode.row
        self._steps: list[Callable[[], Any]] = []

        # One row of sums for each set, one for the global term and one for the intercept.
        n_sets, n_anchors, n_scores = parameters.biases.shape
        sums = aligned_zeros(n_sets + 2, padded(n_scores))
        sums[-1, :n_scores] = parameters.intercept
        self._steps.append(partial(sums[:-1].fill, 0))
        if n_anchors:
            self._add_local(self._features(self._expansion.for_local, row), sums[:n_sets])
        if parameters.linear.size:
            basis, linear = self._expansion.for_global, parameters.linear[0]
            self._add(add_global_scores, self._features(basis, row), linear, sums[-2:-1])
            if basis and basis.tables:
                weights = linear[basis.n_dense + basis.n_knots :]
                self._add_tables(row, basis.tables, weights, sums[-2])
        shares, total = np.ones((1, n_sets + 2), np.float32), np.empty_like(sums[:1])
        shares[0, :n_sets] /= n_sets
        self._steps.append(partial(shares.dot, sums, total))
        self._scores, self._room = total[:, :n_scores], room

    def _add(self, kernel: Any, *arguments: Any) -> None:
        self._steps.append(partial(_compiled(kernel, *arguments), *arguments))

    def _features(self, basis: Basis | None, row: Rows) -> Rows:
        """As `Basis.apply`, without the tables' cells."""
        if basis is None:
            return row
        out = _empty_row(basis.n_dense, 2 * len(basis.columns) + len(row.indices))
        if basis.reduction.size:
            self._add(one_row.project_row, row, aligned(basis.reduction[None]), out.dense)
        elif basis.n_dense:
            self._steps.append(partial(row.dense[0].take, basis.kept, 0, out.dense[0], "clip"))
        if basis.centers.any():
            self._steps.append(partial(np.subtract, out.dense[0], basis.centers, out.dense[0]))
        if not basis.n_derived:
            return row._replace(dense=out.dense)
        curves = basis.columns, basis.starts, basis.knots, basis.heights, basis.slots
        no_cells = np.zeros((0, 0), np.uint8), np.float32(0)
        self._add(expand, row, *curves, *no_cells, basis.n_derived, out)
        return out

    def _add_local(self, row: Rows, sums: np.ndarray) -> None:
        """With the sets' anchors in one list, each set passes for a row of a batch."""
        parameters = self._parameters
        n_sets, n_anchors, width = parameters.anchors.shape
        z, groups = aligned_zeros(n_sets, width), _grouped(parameters.anchors)
        if parameters.projection.shape[1]:
            self._add(one_row.project_row, row, parameters.projection, z)
        else:
            self._steps.append(partial(np.copyto, z[:, : row.dense.shape[1]], row.dense))
        halves = aligned_zeros(n_sets, groups.shape[1] * GROUP)
        neighbors = np.zeros((n_sets, self._k), np.int32)
        codes, mask = aligned_zeros(n_sets, padded(self._k)), 2 ** (n_anchors + 3).bit_length() - 1
        self._add(one_row.measure_row, z, groups, halves)
        self._add(one_row.choose_nearest, halves.view(np.uint32), n_anchors, mask, neighbors)
        anchors, metric, weights, biases = (
            array.reshape(-1, *array.shape[2:])
            for array in (parameters.anchors, parameters.metric, *parameters[-2:])
        )
        self._add(softmax_codes, z, anchors, metric, neighbors, codes)
        self._add(add_local_scores, z, neighbors, codes, anchors, weights, biases, sums)

    def _add_tables(self, row: Rows, tables: Tables, weights: np.ndarray, sums: np.ndarray) -> None:
        inputs, factors = tables.inputs, tables.inputs.factors
        levels = np.empty((factors.count, 1), np.int32)
        values = np.empty((len(inputs.origins), 1), np.float32)
        if factors.count:
            lookups = factors.factor_of, factors.crosses, factors.pair_table
            self._add(find_levels, row, *lookups, levels)
        origins = inputs.origins, inputs.statistics, inputs.input_of
        self._add(fill_inputs, row, levels, *origins, values)
        if inputs.word_inputs.size:
            self._add(add_word_scores, row, inputs.word_inputs, inputs.word_weights, values)
        splits = tables.splits.astype(np.uint32).ravel(), tables.thresholds.flatten()
        cells = np.empty(len(tables.splits), np.uint32)
        scored = tables.cell_value, weights, cells, sums
        self._add(one_row.add_row_cells, values.ravel(), *splits, *scored)


def _compiled(kernel: Any, *arguments: Any) -> Callable[..., Any]:
    """Without Numba's dispatch, as `Direct`."""
    return kernel.compile(tuple(map(numba.typeof, arguments)))


def _empty_row(n_dense: int, room: int) -> Rows:
    return empty_rows(np.zeros((1, n_dense), np.float32), 1, room)


def _grouped(anchors: np.ndarray) -> np.ndarray:
    """As `measure_row` takes them."""
    n_sets, n_anchors, width = anchors.shape
    used = int(np.flatnonzero(anchors.any(axis=(0, 1))).max(initial=0)) + 1
    columns = np.zeros((n_sets, -(-n_anchors // GROUP) * GROUP, used + 1), np.float32)
    columns[:, :n_anchors, :used] = anchors[..., :used]
    columns[:, n_anchors:, used] = np.inf
    scratch = search_scratch(n_anchors, width, 1)
    for s, own in enumerate(anchors):  # a search of no points leaves the norms, to the last bit
        search(own, 0, own, n_anchors, np.empty((0, 1), np.int32), *scratch)
        columns[s, :n_anchors, used] = scratch[0]
    return aligned(columns.reshape(n_sets, -1, GROUP, used + 1).swapaxes(2, 3))
