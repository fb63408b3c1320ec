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
