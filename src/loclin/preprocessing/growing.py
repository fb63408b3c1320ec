"""An encoder that grows: categories, indices and missing flags become features as they come."""

from collections import Counter
from dataclasses import replace
from typing import Any, cast

import numpy as np

from loclin.columns.keys import (
    features_in,
    is_blank_category,
    is_category,
    other_spellings,
    read_only,
)
from loclin.kernels.online.upkeep import admit
from loclin.kernels.records import Rows
from loclin.kernels.runtime.direct import Direct
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.feature_map import FeatureMap, unlimited
from loclin.preprocessing.novelty import count_in_entries
from loclin.preprocessing.vocabulary import FEWEST_NAMED_ROWS, LONGEST_NAME
from loclin.rows.entries import Entries

_MOST_NAMED = 4096  # only categories among this many first features keep their text
_admit = Direct(admit, lambda keys, cells, *rest: (read_only(keys), read_only(cells), *rest))


class GrowingEncoder:
    """An encoder whose arrays have spare room after `count` features. `base` holds the rest."""

    def __init__(self, base: Encoder, uses: np.ndarray, n_settled: int, clips: bool = True) -> None:
        """Start from `base`. New numeric columns are scaled like its first n_settled features."""
        if base.ranges is not None:  # copied, since they widen in place
            base = replace(base, ranges=base.ranges.copy())
            self._low, self._high = cast(np.ndarray, base.ranges)[:, None]
            if (later := base.later_times) and later.is_squeezing:
                self._high[0, later.features] = later.ends
        self.base, self.count, self._late_scale = base, len(base.keys), float(n_settled > 0)
        alike = base.scales[:n_settled][base.keys[:n_settled] >= 0]
        if base.common_scale and len(alike):
            self._late_scale = float(np.median(alike))
        # Without `clips`, the learning kernel counts the values beyond the limits and clips them.
        self._limits = base.limits if clips else unlimited(base.n_dense)
        self.names, self._has_texts = dict(base.category_names), bool(base.schema.text_columns)
        self._unused_parts = np.setdiff1d(base.schema.date_parts, base.keys[base.is_date_part])
        self._gaps = [place for place, _, _ in base.schema.gaps]
        self._keys, self._scales, self._uses = base.keys, base.scales, uses
        self._make_room()

    @property
    def uses(self) -> np.ndarray:
        """How often each feature has occurred, lately."""
        return self._uses[: self.count]

    @property
    def keys(self) -> np.ndarray:
        return self._keys[: self.count]

    def encoder(self) -> Encoder:
        return replace(
            self.base,
            keys=self.keys.copy(),
            centers=self._centers,
            scales=self._scales[: self.count].copy(),
            category_names=dict(self.names),
            ranges=None if self.base.ranges is None else self.base.ranges.copy(),
        )

    def encode(self, entries: Entries) -> Rows:
        """Encode rows to be scored."""
        rows = self.feature_map.encode(entries)
        if self.base.later_times:
            self.base.later_times.replace_in(rows.dense)
        if self.base.holds_ranges:
            np.minimum(np.maximum(rows.dense, self._low), self._high, out=rows.dense)
        return rows

    def encode_and_widen(self, entries: Entries) -> Rows:
        """Encode rows to be learned. Each is clipped to the ranges so far, and then widens them."""
        rows = self.feature_map.encode(entries)
        if self.base.ranges is None:
            return rows
        dense, low, high, later = rows.dense, self._low, self._high, self.base.later_times
        if later and later.is_squeezing:  # the forecast goes on, so the other terms stay held
            later.replace_in(dense)
            later = None
        held = np.minimum(np.maximum(dense, low), high)
        if held.tobytes() != dense.tobytes():  # the quickest test for one row
            at = np.flatnonzero((held != dense).any(axis=0))
            lows = np.minimum.accumulate(np.vstack([low[:, at], dense[:, at]]))
            highs = np.maximum.accumulate(np.vstack([high[:, at], dense[:, at]]))
            if self.base.holds_ranges:
                dense[:, at] = np.clip(dense[:, at], lows[:-1], highs[:-1])
            low[0, at], high[0, at] = lows[-1], highs[-1]
            if later and (high[0, later.features] > later.lasts).any():
                self.base = replace(self.base, later_times=None)  # its imputed times are now stale
        return rows

    def count_novel(self, entries: Entries, counts: Counter[Any]) -> None:
        count_in_entries(self.base, self.feature_map.table, entries, counts)

    def allow_negative(self) -> None:
        self.base = self.base.with_target(is_never_negative=False)

    def without(self, kept: np.ndarray) -> tuple[Encoder, np.ndarray]:
        """Return the encoder and its uses, with only the kept ones of its last features."""
        encoder = self.encoder()
        kept = np.append(np.ones(self.count - len(kept), bool), kept)
        keys, centers, scales = encoder.keys[kept], encoder.centers[kept], encoder.scales[kept]
        staying = set(keys.tolist())
        names = {key: name for key, name in self.names.items() if int(key) in staying}
        encoder = replace(encoder, keys=keys, centers=centers, scales=scales, category_names=names)
        return encoder, self.uses[kept] / 2

    def admit(self, entries: Entries) -> tuple[Entries, int]:
        """Add the new features in the order of their entries. Return those, and how many came."""
        before, keys, cells = self.count, entries.keys, entries.cells
        if len(self._unused_parts):
            cells = np.where((keys[:, None] == self._unused_parts).any(axis=1), 0, cells)
        if self._gaps and (is_nan := cells != cells).any():  # the missing date has the flag
            cells = np.where(is_nan & np.isin(keys, self._gaps), 0, cells)
        firsts, done = np.empty(len(keys), np.int64), 0
        while True:
            arrays = keys, cells, self.feature_map.table, self._keys, self._uses
            done, self.count = _admit.call(*arrays, firsts[self.count - before :], done, self.count)
            if done == len(keys):
                break
            self._make_room()
        if self._has_texts and np.count_nonzero(self._first_uses >= self._uses_for_name):
            self._name_categories(entries)
        if self.count == before:
            return entries, 0
        new, firsts = slice(before, self.count), firsts[: self.count - before]
        if self._late_scale:
            sizes = np.fmax(0 if self.base.wide else np.abs(cells[firsts]), self._late_scale)
            self._scales[new] = np.where(self._keys[new] >= 0, sizes, 1)
            self.feature_map.scaling[1, new] = 1 / self._scales[new]
        if self._has_texts and entries.n_rows > 1:
            entries = self._as_first_read(entries, new, firsts)
        return entries, len(firsts)

    def _as_first_read(self, entries: Entries, new: slice, firsts: np.ndarray) -> Entries:
        """Rows before a spelling's admission get its category's usual one, as they would alone."""
        usual = features_in(self.feature_map.table, other_spellings(self._keys[new]))
        for at in np.flatnonzero((usual >= 0) & (usual < new.start)).tolist():
            keys = entries.keys.copy()
            earlier = keys[: firsts[at]]
            earlier[earlier == self._keys[new.start + at]] = self._keys[usual[at]]
            entries = entries._replace(keys=keys)
        return entries

    def _name_categories(self, entries: Entries) -> None:
        """Keep the texts of categories that have now occurred often enough."""
        due = np.flatnonzero(self._first_uses >= self._uses_for_name)
        places = np.flatnonzero(np.isin(entries.keys, self._keys[due]))
        keys, firsts = np.unique(entries.keys[places], return_index=True)
        entry_of = dict(zip(keys.tolist(), places[firsts].tolist(), strict=True))
        keys = self._keys[due]
        has_text = is_category(keys) & ~is_blank_category(keys)
        self._uses_for_name[due] = np.inf
        for feature, key in zip(due[has_text].tolist(), keys[has_text].tolist(), strict=True):
            if key in entry_of and (text := entries.text_of(entry_of[key])):
                self.names.setdefault(str(key), text[:LONGEST_NAME])
            elif str(key) not in self.names:  # rows that are learned again come without texts
                self._uses_for_name[feature] = self._uses[feature] + 1

    def _make_room(self) -> None:
        count, room = self.count, 16 + self.count // 2
        keys, scales = self._keys[:count], self._scales[:count]
        scaling = self._centers, scales, self._limits
        self.feature_map = FeatureMap(keys, *scaling, self.base.placeholders, room=room)
        self._keys, self._uses = np.pad(keys, (0, room)), np.pad(self.uses, (0, room))
        self._scales = np.pad(scales, (0, room), constant_values=1)
        self._first_uses = self._uses[:_MOST_NAMED]
        self._uses_for_name = np.full(len(self._first_uses), float(FEWEST_NAMED_ROWS))

    @property
    def _centers(self) -> np.ndarray:
        return np.pad(self.base.centers, (0, self.count - len(self.base.centers)))
