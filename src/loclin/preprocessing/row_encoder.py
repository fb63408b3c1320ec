"""Encoding one row at a time, with every array made and every kernel looked up beforehand."""

import numpy as np

from loclin.columns.keys import read_only
from loclin.kernels.encode.features import encode_entries
from loclin.kernels.encode.placeholders import blank_placeholders
from loclin.kernels.runtime.direct import compiled_for
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.feature_map import empty_rows
from loclin.rows.entries import Entries

_FIRST = np.zeros(1, np.int64)


class RowEncoder:
    """Each call overwrites `row`. It takes rows of up to `room` entries, typed like `example`."""

    def __init__(self, encoder: Encoder, example: Entries, room: int) -> None:
        features = encoder.feature_map
        self.row = empty_rows(np.zeros((1, encoder.n_dense), np.float32), 1, room)
        self._encoding = _FIRST, features.table, features.scaling, features.blank, self.row, _FIRST
        entries = tuple(map(read_only, example[:3]))
        self._encode = compiled_for(encode_entries, entries, *self._encoding)
        self._blank, self._times = None, []
        if marked := encoder.placeholders:
            self._placeholders = marked.keys.copy(), marked.values.copy()
            self._blank = compiled_for(blank_placeholders, *example[1:3], *self._placeholders)
        if later := encoder.later_times:
            arrays = later.features, later.lasts, later.imputed
            self._times = list(zip(*(array.tolist() for array in arrays), strict=True))

    def __call__(self, entries: Entries) -> None:
        """Encode one row. Its placeholders are blanked in place."""
        if self._blank:
            self._blank(entries.keys, entries.cells, *self._placeholders)
        self._encode(entries[:3], *self._encoding)
        for feature, last, imputed in self._times:
            if self.row.dense.item(feature) > last:
                self.row.dense[0, feature] = imputed
