"""Holding out whole groups of rows, or the latest rows."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from loclin.errors import DataError, hint
from loclin.model_selection.folds import random_argsort
from loclin.rows.encoded import Block

# At least this many groups or dates are held out, unless they are more than this share of all.
_FEWEST_HELD, _MOST_SHARE = 10, 0.2


class Groups(NamedTuple):
    keys: np.ndarray  # sorted
    sizes: np.ndarray
    last_times: np.ndarray  # of each group's latest row

    @classmethod
    def of(
        cls, keys: np.ndarray, times: np.ndarray | None, sizes: np.ndarray | None = None
    ) -> Self:
        distinct, at = np.unique(keys, return_inverse=True)
        last_times = np.full(len(distinct), -np.inf)
        if times is not None:
            np.maximum.at(last_times, at, times)
        return cls(distinct, np.bincount(at, sizes).astype(np.int64), last_times)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        keys, sizes, last_times = map(np.concatenate, zip(*parts, strict=True))
        return cls.of(keys, last_times, sizes)


class Boundary(NamedTuple):
    """Marks rows as held out if they are in one of `groups`, or later than `time`."""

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
    """Hold out about `share` of the rows: the latest rows, whole groups, or the latest groups."""
    if sample.groups is None:
        assert sample.times is not None
        times, sizes = np.unique(sample.times, return_counts=True)
        if len(times) < 2:
            raise DataError(
                "All rows have the same date, so none are the latest. To go by position, leave "
                + hint("the date out with --ignore.")
            )
        return Boundary(time=float(times[_first_held(sizes, share) - 1]))
    groups = several_groups(sample)
    order = random_argsort(groups.last_times, seed)
    if sample.times is None:  # a group that is a large part of the rows is needed in training
        largest = max(groups.sizes.min(), 2 * _MOST_SHARE * len(sample.groups))
        order = order[np.argsort(groups.sizes[order] <= largest, kind="stable")]
    held = order[_first_held(groups.sizes[order], share) :]
    # The time also holds out later groups that are missing from the sample.
    time = None if sample.times is None else float(groups.last_times[held[0]])
    return Boundary(groups.keys[held], time)


def several_groups(block: Block) -> Groups:
    assert block.groups is not None
    if len((groups := Groups.of(block.groups, block.times)).keys) < 2:
        raise DataError("All rows are of one group, so none can be held out. Give finer groups.")
    return groups


def _first_held(sizes: np.ndarray, share: float) -> int:
    """Return where to cut a sequence of groups or dates, leaving neither side empty."""
    share = max(share, min(_FEWEST_HELD / len(sizes), _MOST_SHARE))
    return 1 + int(np.abs(1 - np.cumsum(sizes[:-1]) / sizes.sum() - share).argmin())
