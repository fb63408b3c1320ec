"""Features that a term derives from encoded rows: centred columns, curves, or components."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from loclin.kernels.encode.splines import expand
from loclin.kernels.local.forward import points, project
from loclin.kernels.local.one_row import project_row
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned
from loclin.kernels.runtime.direct import Step, bound
from loclin.kernels.runtime.simd import LANES
from loclin.preprocessing.feature_map import empty_rows


def _zeros(dtype: type, *shape: int) -> Callable[[], np.ndarray]:
    return lambda: np.zeros(shape, dtype)


@dataclass(frozen=True, eq=False)
class Basis:
    """A fixed map from encoded rows to features.

    Dense features: the kept columns less their centres, and where slots says so a curve's height
    instead; or, with a reduction, all columns times it. Sparse features: one a knot, then
    the input's own. See kernels/encode/splines.py for the curves.
    """

    kept: np.ndarray = field(default_factory=_zeros(np.int64, 0))
    centers: np.ndarray = field(default_factory=_zeros(np.float32, 0))
    columns: np.ndarray = field(default_factory=_zeros(np.int64, 0))
    starts: np.ndarray = field(default_factory=_zeros(np.int64, 1))
    knots: np.ndarray = field(default_factory=_zeros(np.float32, 0))
    heights: np.ndarray = field(default_factory=_zeros(np.float32, 0))
    slots: np.ndarray = field(default_factory=_zeros(np.int64, 0))
    reduction: np.ndarray = field(default_factory=_zeros(np.float32, 0, 0))  # (columns, 16 n)

    @property
    def n_dense(self) -> int:
        return len(self.centers)

    @property
    def n_knots(self) -> int:
        return len(self.knots)

    def check(self, n_columns: int) -> None:
        """Raise ValueError unless this can be applied to rows with so many dense columns."""
        whole = self.kept, self.columns, self.starts, self.slots
        real = self.centers, self.knots, self.heights
        reduced = (n_columns, self.n_dense) if self.reduction.size else (0, 0)
        if not (
            all(array.ndim == 1 and array.dtype == np.int64 for array in whole)
            and all(array.ndim == 1 for array in real)
            and all(a.dtype == np.float32 and np.isfinite(a).all() for a in (*real, self.reduction))
            and self.reduction.shape == reduced
            and (reduced[1] % LANES == 0 if self.reduction.size else len(self.kept) == self.n_dense)
            and len(self.columns) == len(self.slots) == len(self.starts) - 1
            and self.starts[0] == 0
            and self.starts[-1] == len(self.knots) == len(self.heights)
            and np.all(self.starts[1:] > self.starts[:-1])
            and np.all(self.slots < self.n_dense)
            and all(np.all((a >= 0) & (a < n_columns)) for a in (self.kept, self.columns))
        ):
            raise ValueError("the derived features do not fit the columns")

    def apply(self, rows: Rows) -> Rows:
        n_rows = len(rows.dense)
        if self.reduction.size:
            dense = np.empty((n_rows, self.n_dense), np.float32)
            project(rows, 0, n_rows, self.reduction, dense)
        else:
            dense = rows.dense.take(self.kept, axis=1)
        dense -= self.centers
        if not self.n_knots:
            return rows._replace(dense=dense)
        # Only the pages that get written take up memory.
        room = 2 * n_rows * len(self.columns) + int(rows.indptr[-1] - rows.indptr[0])
        out = empty_rows(dense, n_rows, room)
        expand(rows, *self._curves, out)
        end = out.indptr[-1]
        return out._replace(indices=out.indices[:end], values=out.values[:end])

    def residual_lengths(self, offsets: Rows) -> np.ndarray:
        """Return the length of what the reduction drops from each dense row, or 0 without one.

        Noise in place of an image lands in the middle of z, close to many anchors.
        """
        if not self.reduction.size:
            return np.zeros(len(offsets.dense))
        kept = points(self.reduction, offsets._replace(indptr=0 * offsets.indptr))
        lengths = np.einsum("ij,ij->j", self.reduction, self.reduction, dtype=float)
        squares = np.einsum("ij,ij->i", offsets.dense, offsets.dense, dtype=float)
        squares -= (np.square(kept, dtype=float) / np.maximum(lengths, 1e-30)).sum(axis=1)
        return np.sqrt(np.maximum(squares, 0))

    @property
    def _curves(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        return self.columns, self.starts, self.knots, self.heights, self.slots


def features(basis: Basis | None, rows: Rows) -> Rows:
    """Apply a basis. None stands for the encoded rows as they are."""
    return rows if basis is None else basis.apply(rows)


def row_features(basis: Basis | None, row: Rows) -> tuple[Rows, list[Step]]:
    """Return a row of features, and the calls that fill it from what is then in `row`."""
    if basis is None:
        return row, []
    dense = np.zeros((1, basis.n_dense), np.float32)
    out, steps = empty_rows(dense, 1, 2 * len(basis.columns) + len(row.indices)), []
    if basis.reduction.size:
        steps.append(bound(project_row, row, aligned(basis.reduction[None]), dense))
    elif basis.n_dense:
        steps.append(partial(row.dense[0].take, basis.kept, 0, dense[0], "clip"))
    if basis.centers.any():
        steps.append(partial(np.subtract, dense[0], basis.centers, dense[0]))
    if not basis.n_knots:
        return row._replace(dense=dense), steps
    return out, [*steps, bound(expand, row, *basis._curves, out)]


def feature_counts(basis: Basis | None, n_dense: int, n_sparse: int) -> tuple[int, int]:
    """The numbers of dense and sparse features, from those of the encoded rows."""
    return (n_dense, n_sparse) if basis is None else (basis.n_dense, basis.n_knots + n_sparse)
