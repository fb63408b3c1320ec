"""What a report needs of the scored rows beyond the metrics, gathered in bounded memory."""

import numpy as np

from loclin.data.blocks import RawBlock
from loclin.model.explanation import Explainer
from loclin.model.model import Model

_ALL_EXPLAINED = 20_000  # rows; of each later piece only a few are
_EXPLAINED_A_PIECE = 512
_POINTS = 3000


class Assessment:
    def __init__(self, model: Model) -> None:
        self._model, self._explainer = model, Explainer(model)
        self._rng = np.random.default_rng(0)
        self._sizes, self._far, self._n_rows = self._explainer.sizes([]), 0.0, 0
        self._points = np.zeros((0, 3))  # a random rank, the target and the prediction

    def add(self, raw: RawBlock, scores: np.ndarray) -> None:
        count = len(raw) if self._n_rows < _ALL_EXPLAINED else min(len(raw), _EXPLAINED_A_PIECE)
        start = int(self._rng.integers(len(raw) - count + 1))
        parts = self._explainer(raw.slice(start, start + count), scores[start : start + count])
        self._sizes += self._explainer.sizes(parts) * len(raw) / count
        self._far += sum(part.far.sum() for part in parts) * len(raw) / count
        self._n_rows += len(raw)
        if not self._model.is_classifier:
            ranks, predictions = self._rng.random(len(raw)), self._model.predictions(scores)
            points = np.vstack([self._points, np.c_[ranks, raw.target, predictions]])
            points = points[~np.isnan(points[:, 1])]
            self._points = points[np.argsort(points[:, 0])[:_POINTS]]

    @property
    def importance(self) -> dict[str, float]:
        return self._explainer.importance(self._sizes / self._n_rows)

    @property
    def far_share(self) -> float:
        return self._far / self._n_rows

    @property
    def sample(self) -> np.ndarray:
        """(2, rows): a regression's targets and predictions, for a uniform sample of the rows."""
        return self._points[:, 1:].T
