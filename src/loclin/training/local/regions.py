"""Cutting the rows into regions of equal size, which can be learned side by side.

A row touches only its nearest anchors, so regions share few of them. The cuts depend on the data
alone, never on the number of threads.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loclin.kernels.local.forward import points
from loclin.kernels.local.gather import find_inside, gather
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.kernels.runtime.simd import padded
from loclin.rows.encoded import Block
from loclin.rows.select import join_rows, slice_rows

_CUTTING_ROWS = 8000


class RoutedBlock(NamedTuple):
    """Its rows stay shuffled: sorted by region, they would be learned in runs of like ones."""

    block: Block
    regions: np.ndarray  # uint8, of each row
    n_regions: int

    def sliced(self, n: int, n_slices: int) -> "RoutedBlock":
        if n_slices == 1:
            return self
        first, last = (len(self.regions) * end // n_slices for end in (n, n + 1))
        block = slice_rows(self.block, first, last)
        return RoutedBlock(block, self.regions[first:last], self.n_regions)


def region_of(blocks: Sequence[RoutedBlock], r: int, n_regions: int) -> Block:
    """The blocks' rows in region r. With fewer regions than were cut, neighbours are joined."""
    if n_regions == 1:
        return join_rows([routed.block for routed in blocks])
    step = blocks[0].n_regions // n_regions
    low, high = r * step, (r + 1) * step
    found, chosen, n_entries = np.empty(max(len(b.regions) for b in blocks), np.uint32), [], 0
    for each in blocks:
        count, entries = find_inside(each.regions, low, high, each.block.rows.indptr, found)
        chosen.append(found[:count].copy())
        n_entries += entries
    n_rows = sum(map(len, chosen))
    rows = Rows(
        np.empty((n_rows, blocks[0].block.rows.dense.shape[1]), np.float32),
        np.zeros(n_rows + 1, np.int64),
        np.empty(n_entries, np.int32),
        np.empty(n_entries, np.float32),
    )
    region, at = Block(rows, np.empty(n_rows, np.float32), np.empty(n_rows, np.float32)), 0
    for each, inside in zip(blocks, chosen, strict=True):
        at = gather(inside, each.block[:3], region[:3], at)
    return region


class Regions(NamedTuple):
    """A binary tree of cuts. Node 1 is the root, and node n has the children 2n and 2n + 1."""

    directions: np.ndarray  # (projected, padded(regions)), a column for each node
    thresholds: np.ndarray  # (regions,)

    def route(self, block: Block) -> RoutedBlock:
        n_regions, n_rows = len(self.thresholds), len(block.targets)
        if n_regions == 1:
            return RoutedBlock(block, np.zeros(0, np.uint8), 1)
        is_above = points(self.directions, block.rows)[:, :n_regions] > self.thresholds
        firsts, nodes = np.arange(0, is_above.size, n_regions), np.ones(n_rows, np.uint8)
        for _ in range(n_regions.bit_length() - 1):
            nodes = 2 * nodes + is_above.take(firsts + nodes)
        return RoutedBlock(block, nodes - n_regions, n_regions)


def cut_regions(projection: np.ndarray, sample: Rows, n_regions: int) -> Regions:
    """Halve the rows again and again, each time across the direction in which z varies most."""
    z = points(projection, sample.slice(0, _CUTTING_ROWS))
    normals, thresholds = np.zeros((z.shape[1], n_regions)), np.zeros(n_regions, np.float32)
    nodes = np.ones(len(z), int)
    for node in range(1, n_regions):
        if len(inside := np.flatnonzero(nodes == node)):
            centered = z[inside] - z[inside].mean(axis=0)
            normals[:, node] = np.linalg.eigh(centered.T @ centered)[1][:, -1]
            heights = z[inside] @ normals[:, node]
            thresholds[node] = np.median(heights)
            nodes[inside] = 2 * node + (heights > thresholds[node])
    directions = aligned_zeros(len(projection), padded(n_regions))
    directions[:, :n_regions] = projection @ normals
    return Regions(directions, thresholds)
