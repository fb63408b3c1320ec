"""The features that the default model derives from encoded rows."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from loclin.kernels.encode.splines import expand
from loclin.kernels.local.forward import add_global_scores, project
from loclin.kernels.records import Rows
from loclin.kernels.runtime.simd import LANES
from loclin.model.tables import Tables


def _zeros(dtype: type, *shape: int) -> Callable[[], np.ndarray]:
    return lambda: np.zeros(shape, dtype)


@dataclass(frozen=True, eq=False)
class Basis:
    """A fixed map from encoded rows to features.

    Dense features: the kept columns less their centres, and where slots says so a curve's height
    instead; or, with a reduction, all columns times it. Sparse features: one a knot, one a
    cell of the tables, then the input's own. See kernels/encode/splines.py for the curves.
    """

    kept: np.ndarray = field(default_factory=_zeros(np.int64, 0))
    centers: np.ndarray = field(default_factory=_zeros(np.float32, 0))
    columns: np.ndarray = field(default_factory=_zeros(np.int64, 0))
    starts: np.ndarray = field(default_factory=_zeros(np.int64, 1))
    knots: np.ndarray = field(default_factory=_zeros(np.float32, 0))
    heights: np.ndarray = field(default_factory=_zeros(np.float32, 0))
    slots: np.ndarray = field(default_factory=_zeros(np.int64, 0))
    reduction: np.ndarray = field(default_factory=_zeros(np.float32, 0, 0))  # (columns, 16 n)
    tables: Tables | None = None

    @property
    def n_dense(self) -> int:
        return len(self.centers)

    @property
    def n_knots(self) -> int:
        return len(self.knots)

    @property
    def n_derived(self) -> int:
        """The sparse features before the input's own."""
        return self.n_knots + (self.tables.n_cells if self.tables else 0)

    def check(self, n_columns: int, n_sparse: int) -> None:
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
        if self.tables:
            self.tables.check(n_columns, n_sparse)

    def add_scores(self, rows: Rows, linear: np.ndarray, scores: np.ndarray) -> None:
        """Add the features times linear to padded scores. Cells are quicker looked up directly."""
        add_global_scores(self.apply(rows, with_cells=False), linear, scores)
        if self.tables:
            self.tables.add_scores(rows, linear[self.n_dense + self.n_knots :], scores)

    def apply(self, rows: Rows, with_cells: bool = True) -> Rows:
        n_rows = len(rows.dense)
        if self.reduction.size:
            dense = np.empty((n_rows, self.n_dense), np.float32)
            project(rows, 0, n_rows, self.reduction, dense)
        else:
            dense = rows.dense.take(self.kept, axis=1)
        dense -= self.centers
        if not self.n_derived:
            return rows._replace(dense=dense)
        cells, value = np.zeros((0, 0), np.uint8), np.float32(0)
        if self.tables and with_cells:
            cells, value = self.tables.cells(rows), self.tables.cell_value
        # Only the pages that get written take up memory.
        room = cells.size + 2 * n_rows * len(self.columns) + int(rows.indptr[-1] - rows.indptr[0])
        indptr = np.zeros(n_rows + 1, np.int64)
        out = Rows(dense, indptr, np.empty(room, np.int32), np.empty(room, np.float32))
        curves = self.columns, self.starts, self.knots, self.heights, self.slots
        expand(rows, *curves, cells, value, self.n_derived, out)
        return out._replace(indices=out.indices[: indptr[-1]], values=out.values[: indptr[-1]])


@dataclass(frozen=True, eq=False)
class Expansion:
    """What the two parts of a model see. None stands for the encoded rows as they are."""

    for_global: Basis | None = None  # the features that `linear` weighs
    for_local: Basis | None = None  # the features that `projection` maps to z


def features(basis: Basis | None, rows: Rows) -> Rows:
    return rows if basis is None else basis.apply(rows)


def feature_counts(basis: Basis | None, n_dense: int, n_sparse: int) -> tuple[int, int]:
    """The numbers of dense and sparse features, from those of the encoded rows."""
    return (n_dense, n_sparse) if basis is None else (basis.n_dense, basis.n_derived + n_sparse)
