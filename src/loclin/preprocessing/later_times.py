"""What a date later than all training rows is encoded as."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class LaterTimes:
    """A forecast held at the very last time would repeat that day's quirks for ever.

    So a recent time that was typical stands in for later ones. All is in encoded units.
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
        times = dense[:, self.features]
        dense[:, self.features] = np.where(times > self.lasts, self.imputed, times)
