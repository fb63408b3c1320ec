"""Scoring one row with the local models."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from loclin.kernels.local.forward import add_local_scores, softmax_codes
from loclin.kernels.local.neighbors import search, search_scratch
from loclin.kernels.local.one_row import GROUP, choose_nearest, measure_row, project_row
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned, aligned_zeros
from loclin.kernels.runtime.direct import Step, bound
from loclin.kernels.runtime.simd import padded
from loclin.model.terms.basis import row_features

if TYPE_CHECKING:
    from loclin.model.terms.local.term import LocalModels


def local_steps(term: LocalModels, row: Rows, sums: np.ndarray) -> list[Step]:
    """All sets' anchors go in one list, so that each set passes for one row of a block."""
    (n_sets, n_anchors, width), k = term.anchors.shape, term.n_neighbors
    row, steps = row_features(term.basis, row)
    z, groups = aligned_zeros(n_sets, width), _grouped(term.anchors)
    if term.projection.shape[1]:
        steps.append(bound(project_row, row, term.projection, z))
    else:
        steps.append(partial(np.copyto, z[:, : row.dense.shape[1]], row.dense))
    halves = aligned_zeros(n_sets, groups.shape[1] * GROUP)
    neighbors = np.zeros((n_sets, k), np.int32)
    codes, mask = aligned_zeros(n_sets, padded(k)), 2 ** (n_anchors + 3).bit_length() - 1
    anchors, metric, weights, biases = (
        array.reshape(-1, *array.shape[2:])
        for array in (term.anchors, term.metric, term.weights, term.biases)
    )
    return [
        *steps,
        bound(measure_row, z, groups, halves),
        bound(choose_nearest, halves.view(np.uint32), n_anchors, mask, neighbors),
        bound(softmax_codes, z, anchors, metric, neighbors, codes),
        bound(add_local_scores, z, neighbors, codes, anchors, weights, biases, sums),
    ]


def _grouped(anchors: np.ndarray) -> np.ndarray:
    """Lay the anchors out as `measure_row` takes them."""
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
