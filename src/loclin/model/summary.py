"""Where the training rows lay: the little that explanations need to know of them."""

from dataclasses import dataclass

import numpy as np

from loclin.kernels.records import Rows
from loclin.preprocessing.encoder import Encoder

TRAITS = 12  # the features kept of each anchor, so that wide input stays small
_DEVIATIONS = 6  # the range of a standardised column of which nothing else is known


@dataclass(frozen=True, eq=False)
class TrainingSummary:
    """All in encoded units. It stays valid when anchors or sparse features are appended."""

    typical: np.ndarray  # float32 (n_dense,): each column's median
    commonest: np.ndarray  # int32: the sparse indices of the typical categories and gaps
    bounds: np.ndarray  # float32 (2, n_dense): values beyond are wild
    sparse_bound: float  # the same for the size of any sparse number
    reach: np.ndarray  # float32 (sets,): a row farther than this from all anchors is far
    leftover_bound: float | None  # the same for what a reduction leaves out of a row
    traits: np.ndarray  # int32 (sets, anchors, few): its most telling features, then -1
    trait_values: np.ndarray  # float32, of the same shape

    def check(self, encoder: Encoder) -> None:
        real = self.typical, self.bounds, self.reach, self.trait_values
        if not (
            all(array.dtype == np.float32 and np.isfinite(array).all() for array in real)
            and self.commonest.dtype == self.traits.dtype == np.int32
            and self.typical.shape == (encoder.n_dense,)
            and self.bounds.shape == (2, encoder.n_dense)
            and (self.commonest.ndim, self.traits.ndim) == (1, 3)
            and self.trait_values.shape == self.traits.shape
            and self.reach.shape == self.traits.shape[:1]
            and np.all(self.reach > 0)
            and self.sparse_bound > 0
            and np.all((self.commonest >= 0) & (self.commonest < encoder.n_sparse))
            and np.all(self.traits < len(encoder.keys))
        ):
            raise ValueError("the summary of the training rows does not fit the columns")

    @property
    def typical_row(self) -> Rows:
        count = len(self.commonest)
        indptr, ones = np.array([0, count], np.int64), np.ones(count, np.float32)
        return Rows(self.typical[None], indptr, self.commonest, ones)


def assumed_summary(encoder: Encoder) -> TrainingSummary:
    """For a model that has seen too few rows of a stream to have one."""
    traits = np.zeros((0, 0, 0), np.int32)
    bounds = np.outer([-_DEVIATIONS, _DEVIATIONS], np.ones(encoder.n_dense)).astype(np.float32)
    nothing = np.zeros(0, np.float32)
    typical = np.zeros(encoder.n_dense, np.float32)
    return TrainingSummary(
        typical, traits.ravel(), bounds, np.inf, nothing, None, traits, traits.astype(np.float32)
    )
