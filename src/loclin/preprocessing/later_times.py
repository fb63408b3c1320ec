"""What a date later than all training rows is encoded as."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

SQUEEZE = 2.0**-10  # a power of two, so that every path rounds alike
_FARTHEST = 16  # spans of the training rows


@dataclass(frozen=True, eq=False)
class LaterTimes:
    """A later time becomes min(imputed + SQUEEZE × (time − last), end), in encoded units.

    Squeezed just behind the last time, it is the last for all terms but the forecast, which reads
    how far ahead it is. Earlier releases imputed one recent time, which is then also the end.
    """

    features: np.ndarray  # int64: the dense features that are times
    lasts: np.ndarray  # float32
    imputed: np.ndarray  # float32
    ends: np.ndarray  # float32

    @classmethod
    def squeezing(cls, features: np.ndarray, lasts: np.ndarray, span: float) -> Self:
        imputed = np.nextafter(lasts, np.float32(np.inf))
        return cls(features, lasts, imputed, imputed + _FARTHEST * SQUEEZE * span)

    @cached_property
    def is_squeezing(self) -> bool:
        return bool(np.all(self.imputed > self.lasts))

    def fits(self, n_dense: int) -> bool:
        features, times = self.features, (self.lasts, self.imputed, self.ends)
        return bool(
            (features.dtype, features.ndim) == (np.int64, 1)
            and np.all((features >= 0) & (features < n_dense))
            and all(each.shape == features.shape and np.isfinite(each).all() for each in times)
        )

    def replace_in(self, dense: np.ndarray) -> None:
        for feature, last, imputed, end in self._listed:
            if len(dense) != 1:
                times = dense[:, feature]
                moved = np.minimum(imputed + SQUEEZE * (times - last), end)
                np.copyto(times, moved, where=times > last)
            elif (time := dense[0, feature]) > last:  # one row is quicker without arrays
                dense[0, feature] = min(imputed + SQUEEZE * (time - last), end)

    def nodes(self, g: "Graph", scaled: "Value", width: int) -> "Value":
        """Replace them in an ONNX tensor whose first columns are the dense features."""
        lasts, imputed, ends = table = np.full((3, width), np.finfo(np.float32).max, np.float32)
        table[:, self.features] = self.lasts, self.imputed, self.ends
        return g.Where(scaled > lasts, g.Min((scaled - lasts) * SQUEEZE + imputed, ends), scaled)

    @cached_property
    def _listed(self) -> list[tuple[int, float, float, float]]:
        arrays = self.features, self.lasts, self.imputed, self.ends
        return list(zip(*(array.tolist() for array in arrays), strict=True))
