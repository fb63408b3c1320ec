"""Arrays that start on a cache line, from which vector loads are fastest."""

import math

import numpy as np

from loclin.kernels.runtime.simd import LANES


def aligned_zeros(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.zeros(size + LANES, np.float32)
    start = -(spare.ctypes.data // 4) % LANES
    return spare[start : start + size].reshape(shape)


def aligned(array: np.ndarray) -> np.ndarray:
    """A float32 copy that starts on a cache line."""
    copy = aligned_zeros(*array.shape)
    copy[...] = array
    return copy
