"""From (key, cell) entries to scaled features, for batches and single rows alike."""

import numpy as np

from loclin.columns.keys import read_only, table_of
from loclin.kernels.encode.features import encode_entries
from loclin.kernels.records import Rows
from loclin.kernels.runtime.direct import Direct
from loclin.preprocessing.later_times import LaterTimes
from loclin.preprocessing.placeholders import Placeholders
from loclin.rows.entries import Entries

# No encoded value is larger, so that no score overflows.
LARGEST = 1e15

_ONE_ROW = np.zeros(1, np.int64)
_encode = Direct(encode_entries, lambda entries, *rest: (tuple(map(read_only, entries)), *rest))


class FeatureMap:
    """An encoder's arrays as the kernels take them, with room for so many more features."""

    def __init__(
        self,
        keys: np.ndarray,
        centers: np.ndarray,
        scales: np.ndarray,
        limits: np.ndarray,
        placeholders: Placeholders | None = None,
        room: int = 0,
        later_times: LaterTimes | None = None,
    ) -> None:
        self._placeholders, self._later_times = placeholders, later_times
        n_dense = limits.shape[1]
        self.table = table_of(keys, room)
        self.scaling = np.outer([0, 1, -LARGEST, LARGEST], np.ones(len(keys) + room))
        self.scaling[:2, : len(keys)] = centers, 1 / scales
        self.scaling[2:, :n_dense] = limits
        zeros = -centers[:n_dense] * self.scaling[1, :n_dense]
        self.blank = np.clip(zeros, *limits).astype(np.float32)  # the dense features of zeros

    def encode(self, entries: Entries) -> Rows:
        """Every row. The sparse arrays may be longer than indptr says."""
        n_rows = entries.n_rows
        if self._placeholders:
            entries = entries._replace(cells=self._placeholders.blank(entries.keys, entries.cells))
        rows = empty_rows(
            np.empty((n_rows, len(self.blank)), np.float32), n_rows, len(entries.keys)
        )
        order = _ONE_ROW if n_rows == 1 else np.arange(n_rows)
        _encode.call(entries[:3], order, self.table, self.scaling, self.blank, rows, order)
        if self._later_times:
            self._later_times.replace_in(rows.dense)
        return rows


def unlimited(n_dense: int) -> np.ndarray:
    return np.outer([-LARGEST, LARGEST], np.ones(n_dense))


def empty_rows(dense: np.ndarray, n_rows: int, n_entries: int) -> Rows:
    indptr = np.zeros(n_rows + 1, np.int64)
    return Rows(dense, indptr, np.empty(n_entries, np.int32), np.empty(n_entries, np.float32))
