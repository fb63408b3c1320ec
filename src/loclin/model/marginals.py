"""How each column's values were spread in training, with nothing that ties columns together."""

from dataclasses import dataclass

import numpy as np

from loclin.preprocessing.encoder import Encoder


@dataclass(frozen=True, eq=False)
class Marginals:
    """In encoded units. It stays valid when sparse features are appended."""

    slices: np.ndarray  # float32 (few, n_dense): the means of equal parts of the sorted values
    indices: np.ndarray  # int32: the commoner sparse features
    rows: np.ndarray  # float32: about how many training rows have each
    values: np.ndarray  # float32: and its mean size in them
    n_rows: int  # that they describe
    n_sampled: int  # of those

    @property
    def shares(self) -> np.ndarray:
        """Of the training rows, that have each of the commoner sparse features."""
        return self.rows / self.n_rows

    @property
    def slice_ends(self) -> np.ndarray:
        """(few + 1,): the share of the sorted values before each slice, and then 1."""
        size, n_larger = divmod(self.n_sampled, len(self.slices))
        before = np.arange(len(self.slices) + 1)
        return (before * size + np.minimum(before, n_larger)) / self.n_sampled

    def check(self, encoder: Encoder) -> None:
        real = self.slices, self.rows, self.values
        if not (
            all(array.dtype == np.float32 and np.isfinite(array).all() for array in real)
            and self.slices.shape[1:] == (encoder.n_dense,)
            and 0 < len(self.slices) <= self.n_sampled <= self.n_rows
            and self.indices.dtype == np.int32
            and self.indices.shape == self.rows.shape == self.values.shape == (self.indices.size,)
            and np.all((self.indices >= 0) & (self.indices < encoder.n_sparse) & (self.rows >= 0))
        ):
            raise ValueError("the columns' distributions do not fit the columns")
