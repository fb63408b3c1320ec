"""The softmax, on explicit vectors."""

import numpy as np

from loclin.kernels.runtime.jit import helper
from loclin.kernels.runtime.simd import LANES, exp, largest, load, maximum, splat, store, total

EXCLUDED = np.float32(-1e30)


@helper
def softmax(values: np.ndarray) -> None:
    """In place, over whole vectors. Lanes not in use hold EXCLUDED."""
    peak = EXCLUDED
    for j in range(0, len(values), LANES):
        peak = max(peak, largest(load(values, j)))
    mass = splat(0)
    for j in range(0, len(values), LANES):
        # The floor keeps products of these from becoming denormal, which is slow.
        powers = exp(maximum(load(values, j) - peak, -30))
        store(values, j, powers)
        mass += powers
    share = np.float32(1) / total(mass)
    for j in range(0, len(values), LANES):
        store(values, j, load(values, j) * share)
