"""Cutting a source of any size into folds. No row is stored: each fit reads the source again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from loclin.columns.schema import Schema
from loclin.dataset.cached import select_rows
from loclin.dataset.order import groups_of, times_of
from loclin.errors import DataError, hint
from loclin.io.source import Source
from loclin.model_selection.duplicate_folds import DuplicateFolds
from loclin.model_selection.folds import deal_folds, random_argsort
from loclin.model_selection.groups import Groups
from loclin.rows.raw import RawBlock
from loclin.settings import Settings

_TIMES_A_BLOCK = 1024  # are sampled, to find the quantiles of all times


@dataclass(frozen=True)
class Folds:
    """Rows fall into slices, and each fold is scored on one.

    Under `validation="last"` the slices follow time, and a fold learns only from earlier ones.
    The first slice is then scored by no fold.
    """

    count: int
    settings: Settings
    schema: Schema
    part_starts: tuple[int, ...]  # the first row of each of the source's partitions
    groups: tuple[np.ndarray, np.ndarray] | None = None  # their sorted keys, and their slices
    cuts: np.ndarray | None = None  # the first time of each slice but the first
    repeats: DuplicateFolds | None = None

    def selects(self, fold: int, slices: np.ndarray, scored: bool) -> np.ndarray:
        """Tell which rows a fold is scored on, or else which it is trained on."""
        if self.settings.validation == "last":
            return slices == fold + 1 if scored else slices <= fold
        return (slices == fold) == scored

    def slices(self, raw: RawBlock, first_row: int) -> np.ndarray:
        if self.groups and raw.groups is not None:
            keys, slices = self.groups
            return slices[np.searchsorted(keys, groups_of(raw.groups, first_row))]
        if self.cuts is not None:
            times = times_of(raw.numbers, first_row, self.schema)
            return np.searchsorted(self.cuts, times, "right")
        # Each run of `count` rows is dealt from a random start, so sorted labels spread evenly.
        runs, places = np.divmod(np.arange(first_row, first_row + len(raw)), self.count)
        mixed = runs.astype(np.uint64) + np.uint64(self.settings.seed * 2**32 % 2**64)
        for _ in range(2):
            mixed *= np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        dealt = (places + (mixed >> np.uint64(8)).astype(np.int64)) % self.count
        return self.repeats.slices(raw, dealt) if self.repeats else dealt

    def keeping(self, repeats: DuplicateFolds | None) -> "Folds":
        """Return folds that keep these duplicates together."""
        if repeats:
            self.require(len(repeats.shares), "rows that do not repeat each other")
        return replace(self, repeats=repeats)

    def require(self, found: int, what: str) -> None:
        """Refuse unless there is at least one for each slice."""
        if found < (needed := self.count + (self.settings.validation == "last")):
            raise DataError(
                f"{self.count} folds need at least {needed} {what}, but there are {found}. "
                + hint("Give a smaller --cv.", "Ask for fewer.")
            )


def plan_folds(parts: Sequence[Source], count: int, settings: Settings, threads: int) -> Folds:
    """Read a source's parts once, to count their rows and groups and to sample their times."""
    schema, is_timed = parts[0].schema, settings.validation == "last"
    starts, n_rows = [], 0
    counted: list[Groups] = []
    sampled_times, sizes = [], []
    for part in parts:
        starts.append(n_rows)
        for raw in part.blocks(threads):
            times = times_of(raw.numbers, n_rows, schema) if is_timed else None
            if raw.groups is not None:
                counted.append(Groups.of(groups_of(raw.groups, n_rows), times))
                if sum(len(each.keys) for each in counted) > 2 * len(counted[0].keys):
                    counted = [Groups.merged(counted)]
            elif times is not None:
                sampled_times.append(np.sort(times)[:: 1 + len(raw) // _TIMES_A_BLOCK].copy())
                sizes.append(np.full(len(sampled_times[-1]), len(raw) / len(sampled_times[-1])))
            n_rows += len(raw)
    folds, n_slices = Folds(count, settings, schema, tuple(starts)), count + is_timed
    folds.require(n_rows, "rows")
    if counted:
        groups = Groups.merged(counted)
        folds.require(len(groups.keys), "groups")
        slices = deal_folds(groups.keys, n_slices, settings.seed, groups.sizes)
        if is_timed:
            order = random_argsort(groups.last_times, settings.seed)
            firsts = _even_cuts(groups.sizes[order], n_slices)
            slices[order] = np.searchsorted(firsts, np.arange(len(order)), "right")
        return replace(folds, groups=(groups.keys, slices))
    if not is_timed:
        return folds
    distinct, at = np.unique(np.concatenate(sampled_times), return_inverse=True)
    folds.require(len(distinct), "dates")
    firsts = _even_cuts(np.bincount(at, np.concatenate(sizes)), n_slices)
    return replace(folds, cuts=distinct[firsts])


def _even_cuts(sizes: np.ndarray, n_slices: int) -> np.ndarray:
    """Return where each slice but the first starts, so that sizes are alike and none is empty."""
    middles, later = np.cumsum(sizes) - sizes / 2, np.arange(1, n_slices)
    cuts = np.searchsorted(middles, sizes.sum() * later / n_slices)
    return np.maximum.accumulate(np.clip(cuts - later, 0, len(sizes) - n_slices)) + later


class FoldRows(Source):
    """The rows that one fold is trained or scored on. Both are read as for training."""

    def __init__(
        self, whole: Source, folds: Folds, fold: int, *, scored: bool, first_row: int = 0
    ) -> None:
        self._whole, self._folds, self._fold = whole, folds, fold
        self._is_scored, self._first_row = scored, first_row
        self.paths, self.in_memory, self.size_hint = whole.paths, whole.in_memory, whole.size_hint

    @property
    def schema(self) -> Schema:
        return self._folds.schema

    def blocks(self, threads: int = 1) -> Iterator[RawBlock]:
        folds, first_row = self._folds, self._first_row
        for raw in self._whole.blocks(threads):
            is_selected = folds.selects(self._fold, folds.slices(raw, first_row), self._is_scored)
            first_row, self.bytes_read = first_row + len(raw), self._whole.bytes_read
            if is_selected.any():
                yield select_rows(raw, is_selected)

    def fingerprint(self) -> str:
        return f"{self._whole.fingerprint()}/{self._fold}/{self._folds.count}/{self._is_scored}"

    def partitions(self) -> list[Source]:
        parts = zip(self._whole.partitions(), self._folds.part_starts, strict=True)
        return [
            FoldRows(part, self._folds, self._fold, scored=self._is_scored, first_row=start)
            for part, start in parts
        ]

    def conform(self, schema: Schema, *, need_target: bool, keep: Sequence[str] = ()) -> Self:
        return self

    def asking(self, **changes: Any) -> Self:
        return self
