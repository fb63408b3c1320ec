"""The weights of rows and of classes, from the rows so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from loclin.preprocessing.labels import Label, match_labels


@dataclass
class WeightScale:
    """Row weights count relative to their mean so far, so that their unit does not matter."""

    total: float = 0.0
    n_rows: float = 0.0

    def relative(self, weights: np.ndarray) -> np.ndarray:
        """Each positive weight over the mean of those up to it, as float32."""
        totals = np.cumsum(np.append(self.total, weights))[1:]
        counts = self.n_rows + 1 + np.arange(len(weights))
        self.total, self.n_rows = float(totals[-1]), float(counts[-1])
        return (weights * counts / totals).astype(np.float32)

    def relative_one(self) -> float:
        """The same for one row of weight 1."""
        self.total += 1
        self.n_rows += 1
        return self.n_rows / self.total


def class_factors(
    wanted: Literal["balanced"] | dict[str, float] | None,
    classes: Sequence[Label],
    class_rows: np.ndarray,
) -> np.ndarray:
    """Unlike in a fit, a label that is no class may be one that is still to come."""
    if wanted == "balanced":
        return (class_rows + 1).mean() / (class_rows + 1)
    factors = np.ones(len(classes))
    if wanted:
        numbers = match_labels(list(wanted), classes)
        factors[numbers[numbers >= 0]] = np.array(list(wanted.values()))[numbers >= 0]
    return factors
