"""Merging what several copies of a set have learned from the same start.

Copies that moved an anchor the same way have each found the same thing, so their changes are
averaged. Changes in unrelated directions are added. One factor covers both, after Adasum:

    merged change = Σ Δ × min(1, Σ ‖Δ‖² / ‖Σ Δ‖²)

The metric and AdaGrad's sums must stay positive, so they get the mean change, weighted by ‖Δ‖².
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loclin.kernels.local.deltas import add_changes
from loclin.kernels.local.records import AnchorSet
from loclin.kernels.runtime.alignment import aligned_zeros

# The added arrays and the averaged ones, of the anchors and of the projection.
_GROUPS = (
    (("weights", "biases", "anchors"), ("metric", "weight_squares", "anchor_squares")),
    (("projection",), ("projection_squares",)),
)


class Copy(NamedTuple):
    learned: AnchorSet
    anchors: np.ndarray  # those of the whole set that it has
    features: np.ndarray | None = None  # likewise the rows of the projection; by default all


def merged(start: AnchorSet, copies: Sequence[Copy]) -> AnchorSet:
    every = np.arange(len(start.projection))
    features = [every if copy.features is None else copy.features for copy in copies]
    arrays = {}
    for (added, averaged), places in zip(
        _GROUPS, ([copy.anchors for copy in copies], features), strict=True
    ):
        names = *added, *averaged
        before = _by_row(start, names)
        sums = tuple(aligned_zeros(*array.shape) for array in before)
        sizes = np.zeros(len(before[0]), np.float32)
        for copy, own in zip(copies, places, strict=True):
            add_changes(before, _by_row(copy.learned, names), own, len(added), sums, sizes)
        sizes += 1e-30
        lengths = sum(np.einsum("ij,ij->i", each, each) for each in sums[: len(added)])
        factor = sizes / np.maximum(lengths, sizes)
        for name, old, total in zip(names, before, sums, strict=True):
            total *= (factor if name in added else 1 / sizes)[:, None]
            total += old
            new = total if name in added else np.maximum(total, 0, out=total)
            arrays[name] = new.reshape(getattr(start, name).shape)
    return start._replace(**arrays)


def _by_row(anchor_set: AnchorSet, names: Sequence[str]) -> tuple[np.ndarray, ...]:
    arrays = [getattr(anchor_set, name) for name in names]
    return tuple(array.reshape(len(array), math.prod(array.shape[1:])) for array in arrays)
