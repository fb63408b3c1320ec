"""Splitting the local models' scores among the columns, against the typical row.

Each feature comes from one column, so changing a column from its typical value to the row's moves
z by a fixed step. What the step is worth is measured in one of two ways:

- By the gradient of the row's own local linear model. This is exact for that model, but leaves in
  its baseline whatever the columns do by choosing the anchors.
- By taking the steps one after another from the typical row, scoring after each, and averaging
  over a few orders. This estimates the Shapley values, and leaves the typical row's score.
  A row of many columns takes several in one step. They share its gain by the gradient half way
  along it, and what that leaves by their squared lengths.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from loclin.kernels.records import Rows
from loclin.model.terms.base import Attributor, Reference, score
from loclin.model.terms.basis import feature_counts
from loclin.model.terms.changes import Coordinates, LinearMap, numbered

if TYPE_CHECKING:
    from loclin.model.terms.local.term import LocalModels

MANY_COLUMNS = 64  # a walk has at most so many steps, and with more columns only one order
_ORDERS = 4  # each is also walked backward, which shares an interaction of two columns evenly


class LocalShapley(Attributor):
    """Here z holds the points of all sets side by side, and scores are summed over the sets."""

    def __init__(self, term: LocalModels, reference: Reference) -> None:
        self._term, self._reference, projection = term, reference, term.projection
        self._sets = [term.on_points(s) for s in range(term.n_sets)]
        if not projection.shape[1]:  # then z is the dense features
            n_dense, _ = feature_counts(term.basis, reference.typical.dense.shape[1], 0)
            identity = np.eye(n_dense, projection.shape[2], dtype=np.float32)
            projection = np.stack([identity] * term.n_sets)
        self._to_z = LinearMap(reference, term.basis, np.hstack(list(projection)))
        rng, count = np.random.default_rng(0), reference.n_columns
        n_orders = _ORDERS if count <= MANY_COLUMNS else 1
        self._ranks = [rng.permutation(count) for _ in range(n_orders)]

    def __call__(self, rows: Rows, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        changes = self._to_z.changes(rows)
        keys = changes.rows * self._reference.n_columns + self._to_z.places[changes.columns]
        if not len(keys):
            return keys, np.zeros(0)
        ends = np.hstack(list(self._term.points(rows)))
        if self._reference.is_local:
            worth = self._to_z.along(changes, self._gradients(ends, chosen), changes.rows)
        else:
            worth = self._by_walks(ends, chosen, changes, keys)
        return keys, worth / len(self._sets)

    def scratch(self, n_values: int) -> int:
        a_step = 2 * self._to_z.matrix.shape[1] + self._term.n_scores
        return min(n_values + 16, MANY_COLUMNS) * a_step

    def _by_walks(
        self, ends: np.ndarray, chosen: np.ndarray, changes: Coordinates, keys: np.ndarray
    ) -> np.ndarray:
        count = self._reference.n_columns
        origin = np.hstack(list(self._term.points(self._reference.typical)))
        cells, cell_of = numbered(keys, len(chosen) * count)
        lengths = self._to_z.squared_lengths(changes)
        worth = np.zeros(len(keys))
        for ranks in self._ranks:
            at, step_of = _steps(*np.divmod(cells, count), ranks)
            step_of = step_of[cell_of]
            steps = self._to_z.summed(changes, step_of, len(at))
            gains, z = self._walk(origin, ends, chosen, at, steps)
            back_gains, back_z = self._walk(origin, ends, chosen, at[::-1], steps[::-1])
            gains = (gains + back_gains[::-1]) / 2
            if len(at) < len(cells):  # some steps have several columns
                middles = z - steps / 2, back_z[::-1] - steps / 2
                gradients = np.mean([self._gradients(each, chosen[at]) for each in middles], axis=0)
                first_order = self._to_z.along(changes, gradients, step_of)
                gains -= np.bincount(step_of, first_order)
                worth += first_order
            worth += lengths * (gains / np.bincount(step_of, lengths))[step_of]
        return worth / len(self._ranks)

    def _walk(
        self,
        origin: np.ndarray,
        ends: np.ndarray,
        chosen: np.ndarray,
        at: np.ndarray,
        steps: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return what each step gains, and the point after it. A row's steps follow one another."""
        is_first, is_last = np.diff(at, prepend=-1) != 0, np.diff(at, append=-1) != 0
        walked = np.zeros((len(at) + 1, steps.shape[1]))
        np.cumsum(steps, 0, float, walked[1:])
        firsts = np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
        z = (walked[1:] - walked[firsts] + origin).astype(np.float32)
        z[is_last] = ends[at[is_last]]  # to the bit, or a tie of anchors might fall the other way
        after = self._local_scores(z)[np.arange(len(at)), chosen[at]]
        at_origin = self._local_scores(origin)[0, chosen[at]]
        return after - np.where(is_first, at_origin, np.roll(after, 1)), z

    def _gradients(self, z: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Return the weights of the local linear model at each point."""
        gradients = []
        for alone, rows in self._by_set(z):
            _, near, codes = alone.locate(0, rows)
            weights = alone.weights[0][near, chosen[:, None]]
            gradients.append(np.matmul(codes[:, None], weights)[:, 0])
        return np.hstack(gradients)

    def _local_scores(self, z: np.ndarray) -> np.ndarray:
        return np.sum([score([alone], rows) for alone, rows in self._by_set(z)], 0, float)

    def _by_set(self, z: np.ndarray) -> Iterator[tuple[LocalModels, Rows]]:
        no_entries = np.zeros(len(z) + 1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)
        for alone, part in zip(self._sets, np.hsplit(z, len(self._sets)), strict=True):
            yield alone, Rows(np.ascontiguousarray(part, np.float32), *no_entries)


def _steps(at: np.ndarray, columns: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each step's row, and each changed cell's step. A row's cells go in order of rank."""
    counts = np.bincount(at)
    n_steps = np.minimum(counts, MANY_COLUMNS)
    turns = numbered(at * len(ranks) + ranks[columns], len(counts) * len(ranks))[1]
    turns -= (np.cumsum(counts) - counts)[at]
    step_of = (np.cumsum(n_steps) - n_steps)[at] + turns * n_steps[at] // counts[at]
    return np.repeat(np.arange(len(counts)), n_steps), step_of
