"""The residuals of a stream's latest rows, each predicted before it was learned, and so held out.

They are kept as a histogram, so that the model file holds no row's target. Rows are counted in a
pool. When it is full, a random half becomes a closed batch and the oldest batch is dropped. The
other half stays, or the rows that come next would stand alone in the counts.
"""

from dataclasses import dataclass

import numpy as np

from loclin.model.intervals.conformal import Residuals, calibrated, curve_of, sign_of
from loclin.model.intervals.residual_model import ResidualModel, Scale

FEWEST_ROWS = 200
_POOL_ROWS, _CLOSED_BATCHES = 500, 6  # so the histogram has 1,750 to 2,000 rows
_BINS_AN_OCTAVE = 4  # of the residuals' sizes
_ZERO_BIN = -1000 * _BINS_AN_OCTAVE
# The predictions' bins lie between these quantiles, and then widen outwards, to catch a drift.
_LEVELS = 1 / (1 + np.exp(np.linspace(5, -5, 41)))
_N_OUTER = 20
_N_EDGES = len(_LEVELS) + 2 * _N_OUTER
_EVEN_STEPS = 0.7548776662466927, 0.5698402909980532  # Roberts' sequence fills a square evenly
_AGE, _PREDICTION, _RESIDUAL, _SIGN = range(4)


@dataclass(frozen=True, eq=False)
class ResidualHistogram:
    edges: np.ndarray  # float64 (batches, edges): of the predictions' bins, the pool's first
    bins: np.ndarray  # int64 (filled bins, 4): batch, prediction, residual, and the target's sign
    counts: np.ndarray  # int64 (filled bins,)

    def __post_init__(self) -> None:
        edges, bins, counts = self.edges, self.bins, self.counts
        most = len(edges) - 1, _N_EDGES - 2, -2 * _ZERO_BIN, 1
        if not (
            (edges.dtype, bins.dtype, counts.dtype) == (np.float64, np.int64, np.int64)
            and (edges.shape[1:], bins.shape) == ((_N_EDGES,), (*counts.shape, 4))
            and 0 < len(edges) <= 1 + _CLOSED_BATCHES
            and np.isfinite(edges).all()
            and np.all((bins >= (0, 0, 2 * _ZERO_BIN, -1)) & (bins <= most))
            and np.all((counts > 0) & (counts < _POOL_ROWS))
            and np.bincount(bins[:, _AGE], counts, 1).max() < _POOL_ROWS
        ):
            raise ValueError("the histogram of the residuals is out of range")

    @classmethod
    def empty(cls, center: float, scale: float) -> "ResidualHistogram":
        """Lay out bins for a target of this center and scale, be it symmetric or skewed."""
        deviates = np.linspace(-2, 2, 100)
        guesses = np.append(center + scale * deviates, (center or scale) * 8 ** (deviates - 1))
        return cls(
            _edges_of(guesses, scale)[None], np.zeros((0, 4), np.int64), np.zeros(0, np.int64)
        )

    def model(self) -> ResidualModel | None:
        """Calibrate on rows that are spread evenly over the bins."""
        rows = np.repeat(self.bins, self.counts, axis=0)
        predictions, residuals = _spread(rows, self.edges)
        targets = np.where(rows[:, _SIGN], predictions + residuals, 0)
        return residual_model(predictions, targets, rows[:, _SIGN])


def residual_model(
    predictions: np.ndarray, targets: np.ndarray, signs: np.ndarray
) -> ResidualModel | None:
    """Calibrate on equal rows, whose targets have these signs. Return None if they are too few."""
    if len(targets) < FEWEST_ROWS:
        return None
    residuals = Residuals(predictions, targets, np.ones(len(targets)))
    curve = curve_of(residuals)
    return calibrated(Scale(curve), curve(predictions), residuals, sign_of(signs))


class RecentResiduals:
    """Gathers a histogram that depends neither on how the rows are cut, nor on being saved."""

    _n_waiting: int
    _room: int  # for waiting rows, until the pool is full

    def __init__(self, saved: ResidualHistogram) -> None:
        self._edges, self._rows = saved.edges, np.repeat(saved.bins, saved.counts, axis=0)
        self._waiting = np.empty((2, _POOL_ROWS))  # predictions and targets, binned in bulk
        self._start_waiting()

    def add(self, predictions: np.ndarray, targets: np.ndarray) -> None:
        start = 0
        while start < len(targets):
            first = self._n_waiting
            stop = min(start + self._room - first, len(targets))
            self._n_waiting = last = first + stop - start
            self._waiting[0, first:last] = predictions[start:stop]
            self._waiting[1, first:last] = targets[start:stop]
            if last == self._room:
                self._close_batch()
            start = stop

    def histogram(self) -> ResidualHistogram:
        bins, counts = np.unique(self._all_rows(), axis=0, return_counts=True)
        return ResidualHistogram(self._edges, bins, counts)

    def _all_rows(self) -> np.ndarray:
        predictions, targets = self._waiting[:, : self._n_waiting]
        new = _binned(predictions, targets - predictions, np.sign(targets), self._edges[0])
        return np.vstack([self._rows, new])

    def _start_waiting(self) -> None:
        self._n_waiting, self._room = 0, _POOL_ROWS - int(np.sum(self._rows[:, _AGE] == 0))

    def _close_batch(self) -> None:
        rows = self._all_rows()
        pool, older = rows[rows[:, _AGE] == 0], rows[rows[:, _AGE] > 0]
        pool = pool[np.lexsort(pool.T)]  # a saved pool has lost its order
        pool = np.random.default_rng(np.abs(pool).sum()).permutation(pool)
        predictions, residuals = _spread(pool, self._edges)
        edges = _edges_of(predictions, float(np.median(np.abs(residuals))))
        half = slice(_POOL_ROWS // 2)
        staying = _binned(predictions[half], residuals[half], pool[half, _SIGN], edges)
        closed = np.vstack([pool[half.stop :], older[older[:, _AGE] < _CLOSED_BATCHES]])
        closed[:, _AGE] += 1
        self._rows = np.vstack([staying, closed])
        self._edges = np.vstack([edges, self._edges[:_CLOSED_BATCHES]])
        self._start_waiting()


def _edges_of(predictions: np.ndarray, least_span: float) -> np.ndarray:
    inner = np.quantile(predictions, _LEVELS)
    span = max(inner[-1] - inner[0], least_span, 1e-300)
    widths = np.maximum(np.diff(inner)[[0, -1]], 1e-5 * span)
    below, above = np.geomspace(widths, 500 * span, _N_OUTER).T
    edges = np.concatenate([inner[0] - below[::-1], inner, inner[-1] + above])
    return np.clip(edges, -1e300, 1e300)


def _binned(
    predictions: np.ndarray, residuals: np.ndarray, signs: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Return each row's bin in the pool. A residual's bin has its sign."""
    sizes = np.floor(_BINS_AN_OCTAVE * np.log2(np.clip(np.abs(residuals), 1e-300, 1e300)))
    places = np.searchsorted(edges[1:-1], predictions)
    bins = 0 * places, places, np.sign(residuals) * (sizes - _ZERO_BIN), signs
    return np.nan_to_num(np.stack(bins, axis=1)).astype(np.int64)


def _spread(rows: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a prediction and a residual from within each row's bin."""
    across, up = np.outer(_EVEN_STEPS, 1 + np.arange(len(rows))) % 1
    ages, places, bins, _ = rows.T
    low, high = edges[ages, places], edges[ages, places + 1]
    sizes = 2 ** ((np.abs(bins) + _ZERO_BIN + up) / _BINS_AN_OCTAVE)
    return low + across * (high - low), np.sign(bins) * sizes
