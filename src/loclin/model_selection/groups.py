"""Groups of rows that stay on one side of every split, and the latest rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loclin.errors import DataError, hint
from loclin.rows.encoded import Block

_FEWEST_HELD, _MOST_SHARE = 10, 0.2  # groups or dates: so many if that share has them


class Groups(NamedTuple):
    keys: np.ndarray  # sorted
    sizes: np.ndarray
    lasts: np.ndarray  # the time of each one's latest row

    @classmethod
    def of(
        cls, keys: np.ndarray, times: np.ndarray | None, sizes: np.ndarray | None = None
    ) -> "Groups":
        distinct, at = np.unique(keys, return_inverse=True)
        lasts = np.full(len(distinct), -np.inf)
        if times is not None:
            np.maximum.at(lasts, at, times)
        return cls(distinct, np.bincount(at, sizes).astype(np.int64), lasts)

    @classmethod
    def merged(cls, parts: Sequence["Groups"]) -> "Groups":
        keys, sizes, lasts = map(np.concatenate, zip(*parts, strict=True))
        return cls.of(keys, lasts, sizes)

    def find(self, keys: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.keys, keys)

    def by_time(self, seed: int) -> np.ndarray:
        """Their numbers from the earliest to the latest, and otherwise in random order."""
        return self._sorted(self.lasts, seed)

    def dealt(self, n_folds: int, seed: int) -> np.ndarray:
        """Each one's fold. Dealing the largest first, to and fro, leaves folds of like size."""
        folds, turns = np.empty(len(self.keys), np.int64), np.arange(len(self.keys)) % (2 * n_folds)
        folds[self._sorted(-self.sizes, seed)] = np.minimum(turns, 2 * n_folds - 1 - turns)
        return folds

    def _sorted(self, values: np.ndarray, seed: int) -> np.ndarray:
        order = np.random.default_rng([seed, 2]).permutation(len(self.keys))
        return order[np.argsort(values[order], kind="stable")]


class Boundary(NamedTuple):
    """Beyond it lie the rows of some groups, and those later than some time."""

    groups: np.ndarray | None = None
    time: float | None = None

    def is_beyond(self, block: Block) -> np.ndarray:
        is_beyond = np.zeros(len(block.targets), bool)
        if self.groups is not None and block.groups is not None:
            is_beyond |= np.isin(block.groups, self.groups)
        if self.time is not None and block.times is not None:
            is_beyond |= block.times > self.time
        return is_beyond


def choose_boundary(sample: Block, share: float, seed: int) -> Boundary:
    """For about that share of the rows: the latest, or whole groups, or the latest groups."""
    if sample.groups is None:
        assert sample.times is not None
        times, sizes = np.unique(sample.times, return_counts=True)
        if len(times) < 2:
            raise DataError(
                "All rows have the same date, so none are the latest. To go by position, leave "
                + hint("the date out with --ignore.", "the date's column out.")
            )
        return Boundary(time=float(times[_first_held(sizes, share) - 1]))
    groups = several_groups(sample)
    order = groups.by_time(seed)
    if sample.times is None:  # a group that is a large part of the rows is needed in training
        is_small = groups.sizes[order] <= max(
            groups.sizes.min(), 2 * _MOST_SHARE * len(sample.groups)
        )
        order = order[np.argsort(is_small, kind="stable")]
    held = order[_first_held(groups.sizes[order], share) :]
    # The time keeps later groups out of training that the sample did not meet.
    time = None if sample.times is None else float(groups.lasts[held[0]])
    return Boundary(groups.keys[held], time)


def several_groups(block: Block) -> Groups:
    assert block.groups is not None
    if len((groups := Groups.of(block.groups, block.times)).keys) < 2:
        raise DataError("All rows are of one group, so none can be held out. Give finer groups.")
    return groups


def _first_held(sizes: np.ndarray, share: float) -> int:
    """Where to cut a line of groups or dates, so that neither side is empty."""
    share = max(share, min(_FEWEST_HELD / len(sizes), _MOST_SHARE))
    return 1 + int(np.abs(1 - np.cumsum(sizes[:-1]) / sizes.sum() - share).argmin())
