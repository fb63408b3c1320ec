"""How far targets fall from their predictions: all that prediction intervals need.

A row's *scale* is a curve of its prediction, times what trees of its columns say. Its interval is
its prediction plus its scale times two quantiles of the held-out rows' residuals over their scales.
"""

from dataclasses import dataclass

import numpy as np

from loclin.kernels.records import Rows
from loclin.losses.links import LOG_LINK
from loclin.model.terms.base import score
from loclin.model.terms.trees.term import ObliviousTrees
from loclin.preprocessing.encoder import Encoder


@dataclass(frozen=True, eq=False)
class Curve:
    """The mean size of a residual, by the prediction."""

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
    trees: ObliviousTrees | None = None  # their score is the log of a factor on the curve

    def __call__(self, rows: Rows, predictions: np.ndarray) -> np.ndarray:
        factors = LOG_LINK.inverse(score([self.trees], rows)[:, 0]) if self.trees else 1
        return self.curve(predictions) * factors


@dataclass(frozen=True, eq=False)
class Widening:
    """A factor on the scale of rows later than training, whose level is itself uncertain."""

    clock: int  # the dense feature that is the time
    last: float
    ahead: np.ndarray  # float64, rising: encoded times, less the last
    variances: np.ndarray  # float64: of the errors there, over that of the held-out rows

    def __call__(self, rows: Rows) -> np.ndarray:
        ahead = rows.dense[:, self.clock] - self.last
        return np.where(ahead > 0, np.sqrt(np.interp(ahead, self.ahead, self.variances)), 1)

    def fits(self, n_dense: int) -> bool:
        return bool(
            0 <= self.clock < n_dense
            and abs(self.last) <= np.finfo(np.float32).max
            and self.ahead.shape == self.variances.shape == (max(self.ahead.size, 1),)
            and np.isfinite([self.ahead, self.variances]).all()
            and np.all(self.variances >= 1)
        )


@dataclass(frozen=True, eq=False)
class ResidualModel:
    """In the target's own units, so it stays valid when the encoder's scales change."""

    scale: Scale
    # Skew varies with the prediction, so held-out rows are ranked in groups of like predictions.
    centers: np.ndarray  # float64 (groups,): their median predictions, rising
    levels: np.ndarray  # float64, rising: the chance that a new row falls below each quantile
    quantiles: np.ndarray  # float64 (groups, levels), of the residuals over their scales
    sign: int  # 1 if no target was negative, -1 if none was positive, or else 0
    widening: Widening | None = None

    @property
    def most_coverage(self) -> float:
        """The coverage of the interval from the least held-out residual to the greatest."""
        return float(self.levels[-1] - self.levels[0])

    def bounds(self, rows: Rows, predictions: np.ndarray, coverage: float) -> np.ndarray:
        """Return float64 (rows, 2)."""
        scales, ends = self.scale(rows, predictions), []
        if self.widening:
            scales *= self.widening(rows)
        for level, outward in (((1 - coverage) / 2, np.minimum), ((1 + coverage) / 2, np.maximum)):
            by_group = [np.interp(level, self.levels, each) for each in self.quantiles]
            ends.append(outward(np.interp(predictions, self.centers, by_group), 0) * scales)
        bounds = predictions[:, None] + np.stack(ends, axis=1)
        return np.where(bounds * self.sign < 0, 0.0, bounds)

    def check(self, encoder: Encoder) -> None:
        curve, trees = self.scale.curve, self.scale.trees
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
            and (not self.widening or self.widening.fits(encoder.n_dense))
            and (not trees or (trees.n_scores == 1 and trees.is_finite))
        ):
            raise ValueError("the record of the residuals is out of range")
        if trees:
            trees.check(encoder.n_dense, encoder.n_sparse)
