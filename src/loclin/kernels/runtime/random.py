"""Random numbers for kernels."""

import numpy as np

from loclin.kernels.runtime.jit import helper


@helper
def next_random(state: np.uint64) -> np.uint64:
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
