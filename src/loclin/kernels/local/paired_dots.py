"""What the steps of an explanation are worth under given gradients."""

import numpy as np

from loclin.kernels.runtime.jit import kernel


@kernel
def paired_dots(
    left: np.ndarray, of_left: np.ndarray, right: np.ndarray, of_right: np.ndarray, out: np.ndarray
) -> None:
    """out[i] = left[of_left[i]] · right[of_right[i]], without copies of all those rows."""
    for i in range(len(out)):
        first, second, total = left[of_left[i]], right[of_right[i]], 0.0
        for j in range(len(first)):
            total += np.float64(first[j]) * second[j]
        out[i] = total
