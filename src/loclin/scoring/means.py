"""The running means from which every metric is made, in batch and online."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike


class Means:
    """Weighted means of several per-row quantities, accumulated block by block."""

    def __init__(self, n_quantities: int) -> None:
        self.sums, self.weights = np.zeros((2, n_quantities))

    def add(self, values: ArrayLike, weights: np.ndarray) -> Self:
        """Add (quantities, rows) values, with a weight for each row or for each value."""
        self.sums += np.einsum("...i,...i", np.asarray(values), weights)
        self.weights += weights.sum(axis=-1)
        return self

    def add_known(self, values: np.ndarray) -> Self:
        """Add (quantities, rows) values with equal weights, leaving out those that are NaN."""
        is_known = ~np.isnan(values)
        return self.add(np.where(is_known, values, 0), is_known)

    def merge(self, other: Self) -> None:
        self.sums += other.sums
        self.weights += other.weights

    def values(self) -> list[float | None]:
        """Return each mean, or None where no row has counted."""
        return list(map(ratio, self.sums, self.weights))


def ratio(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None
