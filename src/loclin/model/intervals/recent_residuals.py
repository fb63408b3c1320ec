"""The latest rows of a stream, each predicted before it was learned, and so held out."""

import numpy as np

from loclin.model.intervals.conformal import Residuals, calibrated, curve_of, sign_of
from loclin.model.intervals.residual_model import ResidualModel, Scale

FEWEST_ROWS, MOST_ROWS = 200, 2000


class RecentResiduals:
    def __init__(self, pairs: np.ndarray | None = None) -> None:
        self._pairs, self._count = np.empty((2 * MOST_ROWS, 2)), 0
        if pairs is not None:
            self.add(*pairs.T)

    def add(self, predictions: np.ndarray, targets: np.ndarray) -> None:
        count = min(len(targets), MOST_ROWS)
        if self._count + count > len(self._pairs):
            self._pairs[:MOST_ROWS], self._count = self.latest(), MOST_ROWS
        added = self._pairs[self._count : self._count + count]
        added[:, 0], added[:, 1] = predictions[-MOST_ROWS:], targets[-MOST_ROWS:]
        self._count += count

    def latest(self) -> np.ndarray:
        """Return (rows, 2): each prediction and its target."""
        return self._pairs[max(self._count - MOST_ROWS, 0) : self._count].copy()


def recent_model(pairs: np.ndarray) -> ResidualModel | None:
    """Return None while the rows are too few."""
    predictions, targets = pairs[np.isfinite(pairs).all(axis=1)].T
    if len(targets) < FEWEST_ROWS:
        return None
    residuals = Residuals(predictions, targets, np.ones(len(targets)))
    curve = curve_of(residuals)
    return calibrated(Scale(curve), curve(predictions), residuals, sign_of(targets))
