"""What a date later than all training rows is encoded as."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value


@dataclass(frozen=True, eq=False)
class LaterTimes:
    """A forecast held at the very last time would repeat that day's quirks for ever.

    So later times are imputed with a recent time that was typical. All are in encoded units.
    """

    features: np.ndarray  # int64: the dense features that are times
    lasts: np.ndarray  # float32
    imputed: np.ndarray  # float32

    def fits(self, n_dense: int) -> bool:
        features, times = self.features, (self.lasts, self.imputed)
        return bool(
            (features.dtype, features.ndim) == (np.int64, 1)
            and np.all((features >= 0) & (features < n_dense))
            and all(each.shape == features.shape and np.isfinite(each).all() for each in times)
        )

    def replace_in(self, dense: np.ndarray) -> None:
        for feature, last, imputed in self._listed:
            if len(dense) != 1:
                np.copyto(dense[:, feature], imputed, where=dense[:, feature] > last)
            elif dense.item(feature) > last:  # one row is quicker without array operations
                dense[0, feature] = imputed

    def nodes(self, g: "Graph", scaled: "Value", width: int) -> "Value":
        """Impute in an ONNX tensor whose first columns are the dense features."""
        lasts, imputed = np.full((2, width), np.inf, np.float32)
        lasts[self.features], imputed[self.features] = self.lasts, self.imputed
        return g.Where(scaled > lasts, imputed, scaled)

    @cached_property
    def _listed(self) -> list[tuple[int, float, float]]:
        arrays = self.features, self.lasts, self.imputed
        return list(zip(*(array.tolist() for array in arrays), strict=True))
