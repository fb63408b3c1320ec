"""Reservoir sampling: a uniform sample of a stream of rows, in bounded memory."""

from dataclasses import replace
from typing import Generic, Self

import numpy as np

from loclin.preprocessing.encoder import Encoder
from loclin.rows.raw import RawBlock
from loclin.rows.select import Record, join_rows, take_rows

_MOST_ROWS, _FEWEST_ROWS = 3000, 100
_MOST_CELLS = 300_000
_SPARSE_CELLS = 300  # assumed in a sparse row
_MOST_PARTS = 64  # may wait to be merged, since merging after every block would be slow


class Reservoir(Generic[Record]):
    """Each row draws a random rank, and the lowest stay. So block boundaries do not matter."""

    def __init__(self, count: int) -> None:
        self._count, self._rng, self._cutoff = count, np.random.default_rng(0), 1.0
        self._parts: list[Record] = []
        self._ranks, self.n_seen = np.zeros(0), 0

    @property
    def rows(self) -> Record | None:
        """The sample, in random order."""
        self._merge()
        return self._parts[0] if self._parts else None

    def offer(self, rows: Record, is_eligible: np.ndarray) -> None:
        self.n_seen += int(np.count_nonzero(is_eligible))
        self._insert(rows, np.where(is_eligible, self._rng.random(len(is_eligible)), 1))

    def include(self, other: Self) -> None:
        """Merge a sample of other rows. All reservoirs draw alike, so its ranks are redrawn."""
        if (rows := other.rows) is not None:
            self.n_seen += other.n_seen
            # These are the lowest of `n_seen` uniform numbers, drawn from the gaps between them.
            sums = np.cumsum(self._rng.exponential(size=len(other._ranks)))
            ranks = sums / (sums[-1] + self._rng.gamma(other.n_seen - len(sums) + 1))
            self._insert(rows, self._rng.permutation(ranks))

    def _insert(self, rows: Record, ranks: np.ndarray) -> None:
        if len(picked := np.flatnonzero(ranks < self._cutoff)):
            picked = picked[np.argsort(ranks[picked])[: self._count]]
            self._parts.append(take_rows(rows, picked))
            self._ranks = np.append(self._ranks, ranks[picked])
        if len(self._ranks) >= 2 * self._count or len(self._parts) > _MOST_PARTS:
            self._merge()

    def _merge(self) -> None:
        if len(self._parts) > 1:
            kept = np.argsort(self._ranks)[: self._count]
            self._parts, self._ranks = [take_rows(join_rows(self._parts), kept)], self._ranks[kept]
            self._cutoff = self._ranks[-1] if len(kept) == self._count else 1.0


class RowSample(Reservoir[RawBlock]):
    """A sample of raw rows that are not blank. The wider the rows, the fewer it keeps."""

    def __init__(self, encoder: Encoder) -> None:
        width = max(len(encoder.schema.features), encoder.n_dense, _SPARSE_CELLS * encoder.wide, 1)
        super().__init__(min(max(_MOST_CELLS // width, _FEWEST_ROWS), _MOST_ROWS))

    def add(self, raw: RawBlock) -> None:
        is_filled = np.ones(len(raw), bool) if raw.blank is None else ~raw.blank
        self.offer(replace(raw, kept=None, blank=None), is_filled)
