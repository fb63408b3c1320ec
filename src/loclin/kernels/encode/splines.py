"""Piecewise-linear features of dense columns."""

from typing import Any

import numpy as np

from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import kernel
from loclin.kernels.runtime.simd import LANES, count_at_most, load_first, splat


@kernel
def expand(
    rows: Rows,
    columns: np.ndarray,
    starts: np.ndarray,
    knots: np.ndarray,
    heights: np.ndarray,
    slots: np.ndarray,
    out: Rows,
) -> None:
    """Fill out's sparse entries: a feature a knot, then the rows' own.

    Curve b spreads column columns[b] over the two of knots[starts[b]:starts[b + 1]] around it,
    or copies it where there is one knot only. Where slots[b] ≥ 0, that dense feature of out
    becomes the curve's height.
    """
    filled: Any = 0
    for i in range(len(rows.dense)):
        for b in range(len(columns)):
            x, low, last = rows.dense[i, columns[b]], starts[b], starts[b + 1] - 1
            if low == last:
                out.indices[filled], out.values[filled] = low, x
                filled += x != 0
                continue
            # A plain comparison would be compiled to a branch, which the processor guesses badly.
            span = last - low
            while span > LANES:
                low += (span >> 1) * count_at_most(splat(knots[low + (span >> 1)]), x, 1)
                span -= span >> 1
            low += count_at_most(load_first(knots, low + 1, span), x, span - 1)
            share = (x - knots[low]) / (knots[low + 1] - knots[low])
            share = min(max(share, np.float32(0)), np.float32(1))
            out.indices[filled], out.values[filled] = low, np.float32(1) - share
            out.indices[filled + 1], out.values[filled + 1] = low + 1, share
            filled += 2
            if slots[b] >= 0:
                out.dense[i, slots[b]] = heights[low] + share * (heights[low + 1] - heights[low])
        for given in range(rows.indptr[i], rows.indptr[i + 1]):
            out.indices[filled], out.values[filled] = (
                len(knots) + rows.indices[given],
                rows.values[given],
            )
            filled += 1
        out.indptr[i + 1] = filled
