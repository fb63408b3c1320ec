"""Rows held out of training, and what they say of a model's scores."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from loclin.losses.losses import Loss

_LEAST_SHARE = 0.01
_PRIOR_PRECISION = 8.0  # of each share about its usual one


class ValidationSet(NamedTuple):
    targets: np.ndarray
    weights: np.ndarray
    prior: np.ndarray  # the scores of a model that ignores the columns
    loss: Loss

    def errors(self, scores: np.ndarray) -> np.ndarray:
        return self.loss.errors(scores, self.targets)

    def tempered(self, scores: np.ndarray) -> "ValidationSet":
        """Weigh rows less where rough scores show that errors will be large and erratic."""
        return self._replace(weights=self.weights * self.loss.steadiness(scores))

    def calibrated(self, scores: np.ndarray) -> "Calibrated":
        """Put a model's scores at their best scale, which for classes makes them log odds."""
        share, level_share = self._shares([scores], np.ones(1), precision=1)
        offset = np.float32(level_share) * self._level
        if share < _LEAST_SHARE:  # chance, and no reason to turn what was learned upside down
            share, offset = _LEAST_SHARE, np.float32(1 - _LEAST_SHARE) * self.prior
        scores = np.float32(share) * scores + offset
        return Calibrated(scores, share, offset, float(self.errors(scores) @ self.weights) + 1e-30)

    def blend(self, parts: Mapping[str, "Calibrated"], usual: Mapping[str, float]) -> "Blend":
        """Find the best sum of the parts. Few rows leave it near the usual shares of good parts."""
        kept, found = [name for name in usual if name in parts], np.array([1.0, 0.0])
        while len(kept) > 1:
            errors = np.array([parts[name].error for name in kept])
            start = [usual[name] for name in kept] * (errors.min() / errors) ** 3
            stack = [parts[name].scores for name in kept]
            if (solved := self._shares(stack, start / start.sum(), _PRIOR_PRECISION))[
                :-1
            ].min() > 0:
                found = solved
                break
            del kept[int(solved[:-1].argmin())]
        shares, offset = dict(zip(kept, found, strict=False)), np.float32(found[-1]) * self._level
        scores = sum((np.float32(shares[name]) * parts[name].scores for name in kept), offset)
        offset = offset + found[:-1] @ [parts[name].offset for name in kept]
        own_shares = {name: float(shares.get(name, 0) * parts[name].share) for name in parts}
        return Blend(own_shares, offset, self.errors(scores), scores)

    def gain(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
        """Return the share by which rows' errors fell, and its standard error."""
        weights = self.weights * self.loss.influence(np.maximum(before, after))
        changes = (before - after) * weights / (np.mean(before * weights) or 1.0)
        return float(changes.mean()), float(changes.std() / np.sqrt(len(changes)))

    @property
    def _level(self) -> np.ndarray:
        """The constant scores of which a blend may add any multiple."""
        return np.ones_like(self.prior) if self.loss.has_free_level else self.prior

    def _shares(self, parts: list[np.ndarray], start: np.ndarray, precision: float) -> np.ndarray:
        """Solve for the share of each part, and last of the level."""
        stack = np.stack([*parts, np.broadcast_to(self._level, parts[0].shape)])
        weights = self.weights / (self.weights.mean(dtype=np.float64) or 1.0)
        return self.loss.best_shares(stack, self.targets, weights, np.append(start, 0), precision)


class Calibrated(NamedTuple):
    """scores = share × a model's own + offset"""

    scores: np.ndarray
    share: float
    offset: np.ndarray
    error: float  # of all the rows


class Blend(NamedTuple):
    shares: dict[str, float]  # of each part's own scores
    offset: np.ndarray
    errors: np.ndarray  # of each row
    scores: np.ndarray
