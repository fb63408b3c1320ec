"""The subjects that several rows describe, such as shops, and the columns that only name them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.kernels.records import Rows
from loclin.model_selection.duplicates import Duplicates, ExactDuplicates, find_duplicates
from loclin.model_selection.groups import several_groups
from loclin.preprocessing.factors import Factors, factors_of
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows

_ID_ROWS = 4000
_ID_LIKE = 0.8  # of a column's rows have a category that no other subject has


class Subjects(NamedTuple):
    duplicates: Duplicates | None  # None if the user's groups are the subjects, or there are none
    factors: Factors
    ids: list[int]  # the factors that name the subjects

    def masked(self, dataset: Dataset) -> Dataset:
        """Hide the ids, as with one row a subject they would be values that never recur."""
        features = np.flatnonzero(np.isin(self.factors.factor_of, self.ids))
        return dataset.edited(partial(_without_features, features)) if self.ids else dataset

    def key(self, n_dense: int, left_out: np.ndarray) -> tuple[int, ...]:
        """Return what tells an inferred subject, as the members of a cross, if anything does.

        `left_out` lists the dense features that may not be members.
        """
        if self.duplicates and self.ids:
            return (self.ids[0],)
        if not isinstance(self.duplicates, ExactDuplicates):
            return ()
        # Duplicates number the dense features first, and crosses the factors.
        count, columns = n_dense + self.factors.count, self.duplicates.columns
        columns = columns[(columns < count) & ~np.isin(columns, left_out)]
        return tuple(((columns - n_dense) % count).tolist())


def find_subjects(dataset: Dataset, sample: Block) -> Subjects:
    """Rows that the user validates by are taken as they are, and so are later rows."""
    factors, rows = factors_of(dataset.encoder), sample.rows.slice(0, _ID_ROWS)
    if sample.groups is not None and not dataset.given:
        size = len(sample.groups) / len(several_groups(sample).keys)
        return Subjects(None, factors, _ids(factors, rows, sample.groups[:_ID_ROWS], size))
    is_open = not dataset.given and sample.times is None
    if not (duplicates := find_duplicates(sample, dataset.encoder) if is_open else None):
        return Subjects(None, factors, [])
    ids = _ids(factors, rows, duplicates.subjects(rows), duplicates.size)
    return Subjects(duplicates, factors, ids)


def _ids(factors: Factors, rows: Rows, subjects: np.ndarray, size: float) -> list[int]:
    """Return the factors whose levels hardly recur in other subjects, of `size` rows on average."""
    ids, chance = [], np.mean(np.diff(subjects) == 0)  # large where one subject is most rows
    for factor, levels in enumerate(factors.levels(rows)):
        if len(np.unique(levels)) * size < _ID_LIKE * len(levels):
            continue
        order = np.argsort(levels, kind="stable")
        repeats = (np.diff(levels[order]) == 0) & (levels[order][1:] >= 0)
        differing = np.diff(subjects[order])[repeats] != 0
        if repeats.any() and differing.mean() < (1 - _ID_LIKE) * (1 - chance):
            ids.append(factor)
    return ids


def _without_features(features: np.ndarray, block: Block) -> Block:
    dense, indptr, indices, values = slice_rows(block, 0, len(block.targets)).rows
    kept = ~np.isin(indices, features)
    indptr = np.append(0, np.cumsum(kept))[indptr]
    return block._replace(rows=Rows(dense, indptr, indices[kept], values[kept]))
