"""A uniform sample of a source's rows, as they were read, in bounded memory."""

from dataclasses import replace

import numpy as np

from loclin.preprocessing.encoder import Encoder
from loclin.rows.raw import RawBlock
from loclin.rows.select import join_rows, take_rows

_MOST_ROWS, _FEWEST_ROWS = 3000, 100
_MOST_CELLS = 300_000
_SPARSE_CELLS = 300  # allowed for a row
_MOST_PARTS = 64  # that wait to be merged, which would cost too much after every block


class RowSample:
    """Each row draws a rank, and the lowest stay. So the sample does not depend on the blocks."""

    def __init__(self, encoder: Encoder) -> None:
        width = max(len(encoder.schema.features), encoder.n_dense, _SPARSE_CELLS * encoder.wide, 1)
        self._count = min(max(_MOST_CELLS // width, _FEWEST_ROWS), _MOST_ROWS)
        self._rng, self._cutoff = np.random.default_rng(0), 1.0
        self._parts: list[RawBlock] = []
        self._ranks, self._n_seen = np.zeros(0), 0

    @property
    def rows(self) -> RawBlock | None:
        """In random order."""
        self._merge()
        return self._parts[0] if self._parts else None

    def add(self, raw: RawBlock) -> None:
        self._n_seen += len(raw) if raw.blank is None else int(np.sum(~raw.blank))
        self._offer(raw, self._rng.random(len(raw)))

    def include(self, other: "RowSample") -> None:
        """Take in a sample of other rows. It drew the same ranks as any, so it gets new ones."""
        if (raw := other.rows) is not None:
            self._n_seen += other._n_seen
            # The least of so many uniform numbers, from the gaps between them.
            sums = np.cumsum(self._rng.exponential(size=len(raw)))
            ranks = sums / (sums[-1] + self._rng.gamma(other._n_seen - len(raw) + 1))
            self._offer(raw, self._rng.permutation(ranks))

    def _offer(self, raw: RawBlock, ranks: np.ndarray) -> None:
        is_wanted = ranks < self._cutoff
        picked = np.flatnonzero(is_wanted if raw.blank is None else is_wanted & ~raw.blank)
        if len(picked):
            picked = picked[np.argsort(ranks[picked])[: self._count]]
            self._parts.append(take_rows(replace(raw, kept=None, blank=None), picked))
            self._ranks = np.append(self._ranks, ranks[picked])
        if len(self._ranks) >= 2 * self._count or len(self._parts) > _MOST_PARTS:
            self._merge()

    def _merge(self) -> None:
        if len(self._parts) > 1:
            kept = np.argsort(self._ranks)[: self._count]
            self._parts, self._ranks = [take_rows(join_rows(self._parts), kept)], self._ranks[kept]
            self._cutoff = self._ranks[-1] if len(kept) == self._count else 1.0
