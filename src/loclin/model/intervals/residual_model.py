"""How far targets fall from their predictions: all that prediction intervals need.

A row's *scale* is a curve of its prediction, times what tables of its columns say. Its interval is
its prediction plus its scale times two quantiles of the held-out rows' misses over their scales.
"""

from dataclasses import dataclass

import numpy as np

from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.kernels.runtime.simd import padded
from loclin.losses.links import LOG_LINK
from loclin.model.tables import Tables
from loclin.preprocessing.encoder import Encoder


@dataclass(frozen=True, eq=False)
class Curve:
    """The mean size of a miss, by the prediction."""

    knots: np.ndarray  # float64, rising
    sizes: np.ndarray  # float64, positive

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        """Beyond the knots, a curve that rose towards its end goes on rising."""
        knots, sizes = self.knots, self.sizes
        found = np.interp(predictions, knots, sizes)
        for end, middle in ((0, len(knots) // 2), (-1, (len(knots) - 1) // 2)):
            if sizes[end] > sizes[middle]:
                beyond = (predictions - knots[end]) / (knots[end] - knots[middle])
                found += np.maximum(beyond, 0) * (sizes[end] - sizes[middle])
        return found


@dataclass(frozen=True, eq=False)
class Scale:
    curve: Curve
    tables: Tables | None = None
    logs: np.ndarray | None = None  # float32 (cells, 1): the tables' weights

    def __call__(self, rows: Rows, predictions: np.ndarray) -> np.ndarray:
        if self.tables is None or self.logs is None:
            return self.curve(predictions)
        sums = aligned_zeros(len(predictions), padded(1))
        self.tables.add_scores(rows, self.logs, sums)
        return self.curve(predictions) * LOG_LINK.inverse(sums[:, 0])


@dataclass(frozen=True, eq=False)
class Noise:
    """In the target's own units, so it stays valid when the encoder's scales change."""

    scale: Scale
    # Skew varies with the prediction, so held-out rows are ranked in groups of like predictions.
    centers: np.ndarray  # float64 (groups,): their median predictions, rising
    levels: np.ndarray  # float64, rising: the chance that a new row falls below each quantile
    quantiles: np.ndarray  # float64 (groups, levels), of the misses over their scales
    sign: int  # 1 if no target was negative, -1 if none was positive, or else 0

    @property
    def most_coverage(self) -> float:
        """Of the interval from the least held-out miss to the greatest."""
        return float(self.levels[-1] - self.levels[0])

    def bounds(self, rows: Rows, predictions: np.ndarray, coverage: float) -> np.ndarray:
        """float64 (rows, 2)."""
        scales, ends = self.scale(rows, predictions), []
        for level, outward in (((1 - coverage) / 2, np.minimum), ((1 + coverage) / 2, np.maximum)):
            by_group = [np.interp(level, self.levels, each) for each in self.quantiles]
            ends.append(outward(np.interp(predictions, self.centers, by_group), 0) * scales)
        bounds = predictions[:, None] + np.stack(ends, axis=1)
        return np.where(bounds * self.sign < 0, 0.0, bounds)

    def check(self, encoder: Encoder) -> None:
        curve, tables, logs = self.scale.curve, self.scale.tables, self.scale.logs
        rising = curve.knots, self.centers, self.levels
        if not (
            all(a.dtype == np.float64 for a in (*rising, curve.sizes, self.quantiles))
            and all(np.isfinite(a).all() for a in (*rising, curve.sizes, self.quantiles))
            and all(a.ndim == 1 and len(a) and np.all(a[1:] > a[:-1]) for a in rising)
            and curve.sizes.shape == curve.knots.shape
            and np.all(curve.sizes > 0)
            and self.quantiles.shape == (len(self.centers), len(self.levels))
            and self.sign in (-1, 0, 1)
            and not encoder.classes
        ):
            raise ValueError("the record of the noise is out of range")
        if tables:
            tables.check(encoder.n_dense, encoder.n_sparse)
            if logs is None or (logs.dtype, logs.shape) != (np.float32, (tables.n_cells, 1)):
                raise ValueError("the noise's weights do not fit its tables")
