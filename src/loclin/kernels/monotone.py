"""Keeping weights within monotone constraints.

`signs` is int64 (constraints, 2): a dense feature, and 1 if the score must not fall as it rises, or
-1 if the score must not rise. A tree's order is two masks over its leaves' bits: the splits on a
constrained feature, and those of them whose sign is -1.
"""

import numpy as np

from loclin.kernels.runtime.jit import helper

_MOST_SWEEPS, _SETTLED = 40, 1e-3


@helper
def keep_signs(weights: np.ndarray, signs: np.ndarray, scale: float) -> None:
    """Set to zero each dense feature's weight that, times scale, has the wrong sign."""
    for n in range(len(signs)):
        if weights[signs[n, 0]] * signs[n, 1] * scale < 0:
            weights[signs[n, 0]] = 0


@helper
def carry_along(values: np.ndarray, leaf: int, ordered: int, falling: int) -> None:
    """Raise to a leaf's value the leaves that must not be lower, and lower those on its other side.

    If only that leaf was out of order, the whole tree is then in order.
    """
    for way in (1, -1):
        free = bits = ordered & (leaf ^ falling ^ (-1 if way > 0 else 0))
        while bits:
            if way * values[leaf ^ bits] < way * values[leaf]:
                values[leaf ^ bits] = values[leaf]
            bits = (bits - 1) & free


@helper
def order_leaves(
    values: np.ndarray, weights: np.ndarray, ordered: int, falling: int, multipliers: np.ndarray
) -> None:
    """Replace a tree's values with their weighted isotonic regression, by Hildreth's method.

    `multipliers` is scratch (leaves, leaves), for the multiplier of each pair of leaves that has an
    order. Pairs that are not adjacent are included, or an empty leaf between them would slow it.
    """
    multipliers[:] = 0
    first = 0.0
    for sweep in range(_MOST_SWEEPS):
        largest = 0.0
        for low in range(len(values)):
            free = bits = ordered & ~(low ^ falling)
            while bits:
                high, bits = low ^ bits, (bits - 1) & free
                if values[low] > values[high] or multipliers[low, high] > 0:
                    ease = 1 / weights[low] + 1 / weights[high]
                    step = max((values[low] - values[high]) / ease, -multipliers[low, high])
                    multipliers[low, high] += step
                    values[low] -= step / weights[low]
                    values[high] += step / weights[high]
                    largest = max(largest, abs(step) * ease)
        first = first if sweep else largest
        if largest <= _SETTLED * first:
            break
    for leaf in range(len(values)):  # what is left is small, but the order must be exact
        carry_along(values, leaf, ordered, falling)
