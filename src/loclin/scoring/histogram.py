"""A target's distribution in bounded memory, by which any constant prediction can be scored."""

import numpy as np

_MOST_BINS = 8192


class Histogram:
    """Values share a bin if their leading bits agree, so no scale, offset or outlier matters.

    It drops as few bits as it must, whatever the order of the rows, and none if values are few.
    """

    def __init__(self) -> None:
        self._dropped_bits = 0
        self._keys, self.weights, self._sums = np.zeros(0, np.int64), np.zeros(0), np.zeros(0)

    @property
    def values(self) -> np.ndarray:
        """The mean of each bin."""
        return self._sums / self.weights

    def add(self, values: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Add values, whose weights must be positive."""
        if weights is None:
            values, weights = np.sort(values), np.ones(len(values))  # quicker than sorting keys
        values = values.astype(np.float64)
        self._join(values.view(np.int64), weights, weights * values, 0)

    def merge(self, other: "Histogram") -> None:
        if len(other._keys):
            self._join(other._keys, other.weights, other._sums, other._dropped_bits)

    def _join(self, keys: np.ndarray, weights: np.ndarray, sums: np.ndarray, dropped: int) -> None:
        keys = np.append(self._keys << self._dropped_bits, keys << dropped)
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        for bits in range(max(dropped, self._dropped_bits), 64):
            shortened = keys >> bits
            starts = np.flatnonzero(np.diff(shortened, prepend=shortened[:1] - 1))
            if len(starts) <= _MOST_BINS:
                break
        self._dropped_bits, self._keys = bits, shortened[starts]
        self.weights = np.add.reduceat(np.append(self.weights, weights)[order], starts)
        self._sums = np.add.reduceat(np.append(self._sums, sums)[order], starts)
