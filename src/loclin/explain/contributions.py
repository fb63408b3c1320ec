"""Splitting a model's scores among the columns, term by term, against the typical row."""

import numpy as np

from loclin.kernels.records import Rows
from loclin.model.model import Model
from loclin.model.terms.base import Reference
from loclin.model.terms.changes import Coordinates, numbered

_VALUES_AT_ONCE = 2**21


class Contributions:
    def __init__(self, model: Model, local: bool) -> None:
        self.columns, places = np.unique(model.encoder.feature_columns, return_inverse=True)
        reference = Reference(model.known_summary.typical_row, places, len(self.columns), local)
        self._attributors = [term.attributor(reference) for term in model.terms]

    def __call__(self, rows: Rows, chosen: np.ndarray) -> Coordinates:
        """Split raw score chosen[i] of each row i. The result is sorted by row and input column."""
        n_values = (rows.dense.size + rows.indptr[-1] - rows.indptr[0]) // max(len(chosen), 1)
        scratch = 1 + sum(attributor.scratch(n_values) for attributor in self._attributors)
        step, count, parts = max(1, _VALUES_AT_ONCE // scratch), len(self.columns), []
        for start in range(0, len(chosen), step):
            piece, own = rows.slice(start, start + step), chosen[start : start + step]
            by_term = (attributor(piece, own) for attributor in self._attributors)
            keys, values = map(np.concatenate, zip(*by_term, strict=True))
            keys, numbers = numbered(keys, len(own) * count)
            values = np.bincount(numbers, values, len(keys))
            at, places = np.divmod(keys[values != 0], count)
            parts.append(Coordinates(start + at, self.columns[places], values[values != 0]))
        at, columns, values = Coordinates.joined(parts)
        return Coordinates(at, columns, values.astype(float, copy=False))
