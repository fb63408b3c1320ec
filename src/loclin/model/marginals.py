"""How each column's values were spread in training, with nothing that ties columns together."""

from dataclasses import dataclass

import numpy as np

from loclin.columns.keys import flagged_keys
from loclin.kernels.records import Rows
from loclin.model.terms.local.walks import MANY_COLUMNS
from loclin.preprocessing.encoder import Encoder

_SAMPLED_ROWS = 1000
SLICES, _WIDE_SLICES = 32, 16
_FEWEST_ROWS = 3  # of a slice, so that it is no row's value
_MOST_SPARSE = 8192


@dataclass(frozen=True, eq=False)
class Marginals:
    """In encoded units. It stays valid when sparse features are appended."""

    slices: np.ndarray  # float32 (few, n_dense): the means of equal parts of the sorted values
    indices: np.ndarray  # int32: the commoner sparse features
    rows: np.ndarray  # float32: about how many training rows have each
    values: np.ndarray  # float32: and its mean size in them, which the rarest share
    n_rows: int  # that they describe
    n_sampled: int  # of those

    @property
    def shares(self) -> np.ndarray:
        """The share of the training rows that have each of the commoner sparse features."""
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


def marginals_of(encoder: Encoder, sample: Rows, n_rows: int) -> Marginals:
    """Describe the n_rows training rows by a sample of them, in random order."""
    sample = sample.slice(0, _SAMPLED_ROWS)
    count, entries = len(sample.dense), slice(sample.indptr[0], sample.indptr[-1])
    ordered = sample.dense.T.copy()
    ordered[gaps(encoder, sample)] = np.nan
    ordered.sort()
    filled = count - np.isnan(ordered).sum(axis=1)
    most = SLICES if encoder.n_dense <= MANY_COLUMNS else _WIDE_SLICES
    for j in np.flatnonzero(filled < count):  # stretch the filled cells over all places
        cells = ordered[j, : filled[j]]
        cells = _pooled(cells) if len(cells) < _FEWEST_ROWS * most else cells
        ordered[j] = cells[np.arange(count) * len(cells) // count]
    parts = np.array_split(ordered, np.clip(count // _FEWEST_ROWS, 1, most), axis=1)
    slices = np.array([part.mean(axis=1, dtype=float) for part in parts], np.float32)

    indices, places, rows = np.unique(sample.indices[entries], False, True, True)
    sizes = np.bincount(places, np.abs(sample.values[entries])) / rows
    is_rare = rows < _FEWEST_ROWS
    sizes[is_rare] = sizes[is_rare].mean() if is_rare.sum() >= _FEWEST_ROWS else 1
    kept = np.argsort(-rows, kind="stable")[:_MOST_SPARSE]
    counts, means = (array[kept].astype(np.float32) for array in (rows * (n_rows / count), sizes))
    return Marginals(slices, indices[kept].astype(np.int32), counts, means, n_rows, count)


def _pooled(cells: np.ndarray) -> np.ndarray:
    """Replace a few sorted values by the means of their runs, or by 0 if there is no whole run."""
    if len(cells) < _FEWEST_ROWS:
        return np.zeros(1)
    runs = np.arange(len(cells)) * (len(cells) // _FEWEST_ROWS) // len(cells)
    return (np.bincount(runs, cells) / np.bincount(runs))[runs]


def gaps(encoder: Encoder, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return the dense features and the rows of the cells that a flag marks as missing."""
    dense_keys, entries = encoder.keys[: encoder.n_dense], slice(rows.indptr[0], rows.indptr[-1])
    flagged = flagged_keys(encoder.keys[encoder.n_dense + rows.indices[entries]])
    is_flag = np.isin(flagged, dense_keys)
    owners = np.repeat(np.arange(len(rows.dense)), np.diff(rows.indptr))
    return np.searchsorted(dense_keys, flagged[is_flag]), owners[is_flag]
