"""Scoring one row at a time, with every array made and every kernel looked up beforehand."""

from functools import partial

import numpy as np

from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.kernels.runtime.direct import Step
from loclin.kernels.runtime.simd import padded
from loclin.model.model import Model
from loclin.rows.entries import Entries
from loclin.rows.exposure import with_exposure


class RowScorer:
    """Gives what `Model.scores` gives. Not safe to share between threads.

    It keeps no reference to the model itself, so it may be cached weakly by it.
    """

    def __init__(self, model: Model) -> None:
        self._encoder, self._terms, self._room = model.encoder, model.terms, -1

    def __call__(self, entries: Entries) -> np.ndarray:
        """Return (1, scores), which the next call overwrites."""
        if len(entries.keys) > self._room:
            self._plan(2 * len(entries.keys))
        self._encode(entries, self._row)
        for step in self._steps:
            step()
        return with_exposure(self._scores, entries.exposure)

    def _plan(self, room: int) -> None:
        features, n_scores = self._encoder.feature_map, self._encoder.n_scores
        self._encode, self._row = features.encode, features.empty(1, room)
        shares = [term.row_shares for term in self._terms]
        ends = np.cumsum([len(each) for each in shares])
        sums, total = aligned_zeros(ends[-1], padded(n_scores)), aligned_zeros(1, padded(n_scores))
        steps: list[Step] = []
        for term, own in zip(self._terms, np.split(sums, ends[:-1]), strict=True):
            steps += term.row_steps(self._row, own)
        reset = partial(sums.__setitem__, ..., sums.copy())
        add_up = partial(np.concatenate(shares, dtype=np.float32)[None].dot, sums, total)
        self._steps: list[Step] = [reset, *steps, add_up]
        self._scores, self._room = total[:, :n_scores], room
