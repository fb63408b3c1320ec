"""Keeping duplicates in one cross-validation fold, by a rule that needs only the row itself."""

from dataclasses import dataclass

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.kernels.local.forward import points
from loclin.model_selection.duplicates import Duplicates, NearDuplicates, find_duplicates
from loclin.model_selection.folds import deal_folds
from loclin.model_selection.holdout import sample_size
from loclin.preprocessing.encoder import Encoder
from loclin.rows.raw import RawBlock

_COMPARISONS, _FEWEST_CENTERS, _MOST_CENTERS = 2 * 10**9, 2000, 20_000  # of rows with centres
_NO_FOLD = -1  # such a row is always trained on, and never scored


@dataclass(frozen=True)
class DuplicateFolds:
    """The subjects of a sample are dealt into folds, and each row follows its subject.

    An exact duplicate of an unsampled subject goes by its hash. Near-duplicates have no hash, so a
    row that is far from every sampled row is in no fold.
    """

    count: int
    encoder: Encoder
    duplicates: Duplicates
    known: np.ndarray  # the sampled subjects' sorted hashes, or the sampled rows' projections
    folds: np.ndarray  # of each of those
    shares: np.ndarray  # of the sample, that each subject has

    def slices(self, raw: RawBlock, at_random: np.ndarray) -> np.ndarray:
        rows = self.encoder.encode(raw)
        if isinstance(self.duplicates, NearDuplicates):
            at, is_duplicate = self.duplicates.match(self.known, rows)
            return np.where(is_duplicate, self.folds[at], _NO_FOLD)
        keys = self.duplicates.subjects(rows)
        at = np.minimum(np.searchsorted(self.known, keys), len(self.known) - 1)
        # What most rows repeat, such as a blank row, will not be new in later rows either.
        folds = np.where(self.shares[at] > 0.5, at_random, self.folds[at])
        return np.where(self.known[at] == keys, folds, (keys % np.uint64(self.count)).astype(int))


def duplicate_folds(dataset: Dataset, count: int) -> DuplicateFolds | None:
    """Deal the subjects of repeated rows into folds. Return None if the rows do not repeat."""
    encoder, sample = dataset.encoder, dataset.sample(sample_size(dataset))
    if (found := find_duplicates(sample, encoder)) is None:
        return None
    rows = sample.rows
    if isinstance(found, NearDuplicates):
        most = np.clip(_COMPARISONS // dataset.n_rows, _FEWEST_CENTERS, _MOST_CENTERS)
        rows = rows.slice(0, min(int(most), len(sample.targets)))
    known, at, sizes = np.unique(found.subjects(rows), return_inverse=True, return_counts=True)
    folds = deal_folds(known, count, dataset.settings.seed, sizes)
    if isinstance(found, NearDuplicates):
        known, folds = points(found.projection, rows), folds[at]
    return DuplicateFolds(count, encoder, found, known, folds, sizes / sizes.sum())
