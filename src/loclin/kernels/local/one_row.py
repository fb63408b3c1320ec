"""The steps of scoring whose kernels for batches would waste their lanes on a single row.

They are small, since they compile while a user waits for one prediction.
"""

from typing import Any

import numpy as np

from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import kernel
from loclin.kernels.runtime.simd import LANES, load, splat, store

GROUP = 4 * LANES  # anchors whose sums are in flight at once


@kernel
def project_row(row: Rows, projection: np.ndarray, z: np.ndarray) -> None:
    """As `forward.project`, with every set's projection: z is (sets, width)."""
    dense, indptr, indices, values = row
    n_dense, n_projected = dense.shape[1], projection.shape[1]
    for s in range(len(z)):
        for j in range(0, z.shape[1], LANES):
            point = splat(0)
            for feature in range(min(n_dense, n_projected)):
                point += load(projection, (s, feature, j)) * dense[0, feature]
            for entry in range(indptr[1]):
                if n_dense + indices[entry] < n_projected:
                    point += load(projection, (s, n_dense + indices[entry], j)) * values[entry]
            store(z, (s, j), point)


@kernel
def measure_row(z: np.ndarray, groups: np.ndarray, halves: np.ndarray) -> None:
    """Half the squared distances (sets, anchors), summed as `neighbors.search` sums them.

    groups is (sets, groups, used width + 1, GROUP): each anchor's coordinates and half its norm.
    """
    width = groups.shape[2] - 1
    for s in range(len(z)):
        norm = splat(0)
        for j in range(width):
            norm += splat(z[s, j]) * z[s, j] * 0.5
        for g in range(groups.shape[1]):
            a = norm + load(groups, (s, g, width, 0))
            b = norm + load(groups, (s, g, width, LANES))
            c = norm + load(groups, (s, g, width, 2 * LANES))
            d = norm + load(groups, (s, g, width, 3 * LANES))
            for j in range(width):
                x = splat(z[s, j])
                a -= x * load(groups, (s, g, j, 0))
                b -= x * load(groups, (s, g, j, LANES))
                c -= x * load(groups, (s, g, j, 2 * LANES))
                d -= x * load(groups, (s, g, j, 3 * LANES))
            store(halves, (s, g * GROUP), a)
            store(halves, (s, g * GROUP + LANES), b)
            store(halves, (s, g * GROUP + 2 * LANES), c)
            store(halves, (s, g * GROUP + 3 * LANES), d)


@kernel
def choose_nearest(bits: np.ndarray, n_anchors: int, mask: int, neighbors: np.ndarray) -> None:
    """From the distances' uint32 bits, with the ties of `neighbors.search`, numbered over all sets.

    A pass for each neighbour is quicker than one pass whose branches the processor must guess.
    """
    for s in range(len(neighbors)):
        for a in range(bits.shape[1]):
            bits[s, a] = bits[s, a] & 0x7FFFFFFF & ~mask | a
        floor = np.uint32(0)
        for place in range(neighbors.shape[1]):
            gap = np.uint32(0xFFFFFFFF)
            for a in range(bits.shape[1]):
                gap = min(gap, np.uint32(bits[s, a] - floor))  # those below wrap round
            nearest: Any = np.int64(floor + gap) & mask
            neighbors[s, place] = s * n_anchors + min(nearest, n_anchors - 1)
            floor = np.uint32(floor + gap + 1)
