"""Keeping twins in one fold of a cross-validation, by a rule that needs only the row itself."""

from dataclasses import dataclass

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.kernels.local.forward import points
from loclin.kernels.local.neighbors import nearest
from loclin.model_selection.duplicates import NearTwins, Twins, find_twins
from loclin.model_selection.groups import Groups
from loclin.model_selection.holdout import sample_size
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.factors import factors_of
from loclin.rows.raw import RawBlock

_COMPARISONS, _FEWEST_CENTERS, _MOST_CENTERS = 2 * 10**9, 2000, 20_000  # of rows with centres
_NO_FOLD = -1  # always learned, and never scored


@dataclass(frozen=True)
class TwinFolds:
    """A sample's subjects are dealt out. Other exact twins go by their hash.

    Near twins have none, so a row with no twin in the sample is in no fold.
    """

    count: int
    encoder: Encoder
    twins: Twins
    subjects: Groups  # of the sample
    folds: np.ndarray  # of each of those
    centers: np.ndarray | None = None  # of near twins: the sample's points
    center_subjects: np.ndarray | None = None

    def slices(self, raw: RawBlock, at_random: np.ndarray) -> np.ndarray:
        rows, twins = self.encoder.encode(raw), self.twins
        if isinstance(twins, NearTwins):
            assert self.centers is not None
            assert self.center_subjects is not None
            z = points(twins.projection, rows)
            near = nearest(z, self.centers, 1)[:, 0]
            is_twin = np.linalg.norm(z - self.centers[near], axis=1) < twins.radius
            folds = self.folds[self.subjects.find(self.center_subjects[near])]
            return np.where(is_twin, folds, _NO_FOLD)
        keys, (known, sizes, _) = twins.subjects(rows), self.subjects
        at = np.minimum(self.subjects.find(keys), len(known) - 1)
        # What most rows repeat, such as a blank row, will not be new in later rows either.
        folds = np.where(2 * sizes[at] > sizes.sum(), at_random, self.folds[at])
        return np.where(known[at] == keys, folds, (keys % np.uint64(self.count)).astype(np.int64))


def twin_folds(dataset: Dataset, count: int) -> TwinFolds | None:
    """None if the rows have no twins."""
    encoder, sample = dataset.encoder, dataset.sample(sample_size(dataset))
    twins = find_twins(sample, factors_of(encoder), encoder.n_sparse, bool(encoder.classes))
    if twins is None:
        return None
    rows, centers = sample.rows, None
    if isinstance(twins, NearTwins):
        most = np.clip(_COMPARISONS // dataset.n_rows, _FEWEST_CENTERS, _MOST_CENTERS)
        rows = rows.slice(0, min(int(most), len(sample.targets)))
        centers = points(twins.projection, rows)
    subjects = Groups.of(keys := twins.subjects(rows), None)
    folds = subjects.dealt(count, dataset.settings.seed)
    return TwinFolds(
        count, encoder, twins, subjects, folds, centers, None if centers is None else keys
    )
