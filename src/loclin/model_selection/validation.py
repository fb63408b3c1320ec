"""Rows held out of training, and what they say of a model's scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loclin.losses.losses import Loss

_LEAST_SHARE = 0.01
_BELIEF = 8.0  # the precision of each share about its usual one


class ValidationSet(NamedTuple):
    targets: np.ndarray
    weights: np.ndarray
    prior: np.ndarray  # the scores of a model that ignores the columns
    loss: Loss

    def errors(self, scores: np.ndarray) -> np.ndarray:
        return self.loss.errors(scores, self.targets)

    def tempered(self, scores: np.ndarray) -> "ValidationSet":
        """With less weight where rough scores show that errors will be large and erratic."""
        return self._replace(weights=self.weights * self.loss.steadiness(scores))

    def calibrated(self, scores: np.ndarray) -> "Term":
        """A model's scores at their best scale, which for classes makes them log odds."""
        share, level_share = self._shares([scores], np.ones(1), belief=1)
        offset = np.float32(level_share) * self._level
        if share < _LEAST_SHARE:  # chance, and no reason to turn what was learned upside down
            share, offset = _LEAST_SHARE, np.float32(1 - _LEAST_SHARE) * self.prior
        scores = np.float32(share) * scores + offset
        return Term(scores, share, offset, float(self.errors(scores) @ self.weights) + 1e-30)

    def blend(self, terms: Sequence["Term"], usual: Sequence[float]) -> "Blend":
        """The best sum of the terms. Few rows leave it near the usual shares of good terms."""
        shares, kept = np.zeros(len(terms) + 1), [n for n, share in enumerate(usual) if share]
        while len(kept) > 1:
            errors = np.array([terms[n].error for n in kept])
            start = np.take(usual, kept) * (errors.min() / errors) ** 3
            found = self._shares([terms[n].scores for n in kept], start / start.sum(), _BELIEF)
            if found[:-1].min() > 0:
                shares[[*kept, -1]] = found
                break
            del kept[int(found[:-1].argmin())]
        else:
            shares[kept] = 1
        offset = np.float32(shares[-1]) * self._level
        scores = sum((np.float32(shares[n]) * terms[n].scores for n in kept), offset)
        offset = offset + shares[:-1] @ [term.offset for term in terms]
        own_shares = shares[:-1] * [term.share for term in terms]
        return Blend(own_shares, offset, self.errors(scores), scores)

    def gain(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float]:
        """The share by which rows' errors fell, and its standard error."""
        weights = self.weights * self.loss.influence(np.maximum(before, after))
        changes = (before - after) * weights / (np.mean(before * weights) or 1.0)
        return float(changes.mean()), float(changes.std() / np.sqrt(len(changes)))

    @property
    def _level(self) -> np.ndarray:
        """The constant scores of which a blend may add any multiple."""
        return np.ones_like(self.prior) if self.loss.has_free_level else self.prior

    def _shares(self, parts: list[np.ndarray], start: np.ndarray, belief: float) -> np.ndarray:
        """Of each part, and last of the level."""
        stack = np.stack([*parts, np.broadcast_to(self._level, parts[0].shape)])
        weights = self.weights / (self.weights.mean(dtype=np.float64) or 1.0)
        return self.loss.best_shares(stack, self.targets, weights, np.append(start, 0), belief)


class Term(NamedTuple):
    """scores = share × a model's own + offset"""

    scores: np.ndarray
    share: float
    offset: np.ndarray
    error: float  # of all the rows


class Blend(NamedTuple):
    shares: np.ndarray  # of each model's own scores
    offset: np.ndarray
    errors: np.ndarray  # of each row
    scores: np.ndarray
