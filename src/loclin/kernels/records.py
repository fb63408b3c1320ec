"""The records of arrays that kernels take.

Every array is contiguous and writable, so that each kernel compiles once.
"""

from typing import NamedTuple

import numpy as np


class Rows(NamedTuple):
    """Encoded rows: dense features, then sparse ones. Sparse index j is feature d + j."""

    dense: np.ndarray  # float32 (rows, d)
    indptr: np.ndarray  # int64 (rows + 1,), positions in indices and values
    indices: np.ndarray  # int32
    values: np.ndarray  # float32

    def slice(self, start: int, stop: int) -> "Rows":
        """A view of some rows. Its indptr need not start at zero."""
        return self._replace(dense=self.dense[start:stop], indptr=self.indptr[start : stop + 1])


class Parameters(NamedTuple):
    """The weights of any model, all float32.

    z     = x[:projected] @ projection
    score = x @ linear + intercept + Σ_a code_a (weights_a · (z − anchor_a) + bias_a)

    The sum runs over the anchors nearest to z, and is averaged over the sets. A linear model
    has no anchors. With no projected features, z is the dense part of x. The width of z is a
    multiple of 16, filled up with zeros.
    """

    linear: np.ndarray  # (1, features, scores); no features where there is no global term
    intercept: np.ndarray  # (1, scores)
    projection: np.ndarray  # (sets, projected, width)
    anchors: np.ndarray  # (sets, anchors, width)
    metric: np.ndarray  # (sets, anchors, width), each anchor's weights in the softmax code
    weights: np.ndarray  # (sets, anchors, scores, width)
    biases: np.ndarray  # (sets, anchors, scores)
