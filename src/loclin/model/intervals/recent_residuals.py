"""The latest rows of a stream, each predicted before it was learned, and so held out."""

import numpy as np

from loclin.errors import ModelFileError
from loclin.model.intervals.conformal import Misses, calibrated, curve_of, sign_of
from loclin.model.intervals.residual_model import Noise, Scale

NAME = "online.misses"  # in a model's state: float64 (rows, 2), a prediction and its target
FEWEST_ROWS, MOST_ROWS = 200, 2000


class RecentMisses:
    def __init__(self, state: dict[str, np.ndarray]) -> None:
        self._pairs, self._count = np.empty((2 * MOST_ROWS, 2)), 0
        self.add(*_checked(state).T)

    def add(self, predictions: np.ndarray, targets: np.ndarray) -> None:
        count = min(len(targets), MOST_ROWS)
        if self._count + count > len(self._pairs):
            self._pairs[:MOST_ROWS], self._count = self._latest(), MOST_ROWS
        added = self._pairs[self._count : self._count + count]
        added[:, 0], added[:, 1] = predictions[-MOST_ROWS:], targets[-MOST_ROWS:]
        self._count += count

    def state(self) -> dict[str, np.ndarray]:
        return {NAME: self._latest()} if self._count else {}

    def _latest(self) -> np.ndarray:
        return self._pairs[max(self._count - MOST_ROWS, 0) : self._count].copy()


def recent_noise(state: dict[str, np.ndarray]) -> Noise | None:
    """None while the rows are too few."""
    pairs = _checked(state)
    predictions, targets = pairs[np.isfinite(pairs).all(axis=1)].T
    if len(targets) < FEWEST_ROWS:
        return None
    misses = Misses(predictions, targets, np.ones(len(targets)))
    curve = curve_of(misses)
    return calibrated(Scale(curve), curve(predictions), misses, sign_of(targets))


def _checked(state: dict[str, np.ndarray]) -> np.ndarray:
    pairs = state.get(NAME, np.zeros((0, 2)))
    if pairs.dtype != np.float64 or pairs.shape[1:] != (2,):
        raise ModelFileError("the model's state is damaged: its misses are not pairs of numbers")
    return pairs
