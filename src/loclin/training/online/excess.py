"""Keeping a stream's total, although the gradients of its far targets are cut.

The cut keeps one huge claim from bending the model. What it cuts off is summed, and its mean over
the rows is loaded onto every prediction, as actuaries do. A stream cannot be corrected and learned
again, so the largest excess counts only as much as the second largest: one typo adds nothing.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from loclin.errors import Concern, hint
from loclin.kernels.online.arrays import REACH, WATCHED_ROWS
from loclin.losses.losses import Loss
from loclin.model.online import Excess
from loclin.preprocessing.target_encoder import TargetEncoder
from loclin.training.online.stops import PERIOD
from loclin.training.online.warm_up import WARM_UP_ROWS

FAR_TARGETS = Concern(
    "Some targets lie far from their predictions. Once they recur, they count in full toward the "
    "total, and shift all predictions. If they are errors, use "
    + hint("--loss huber", 'loss="huber"')
    + "."
)
_REST, _LARGEST, _SECOND = range(3)
_STEPS_AN_OCTAVE = 4  # an excess is rounded, or the model file would give its row's target away
_NOTABLE = 0.2  # a load, in the target's deviations or as a share of its mean
_FEWEST_OTHERS = 10


class ExcessLoad:
    """Its sums are in the target's units, or under a log link in multiples of the prediction."""

    def __init__(self, loss: Loss, tracks_drift: bool, saved: Excess | None, n_rows: int) -> None:
        self._power, self._cut = loss.target_scaling.variance_power, loss.steepest_gradient
        self._applies = loss.task == "regression" and not loss.has_bounded_gradient
        self._most_rows = WATCHED_ROWS if tracks_drift else math.inf
        self._sums = np.zeros((2, 3))
        if saved:  # its rows differ if track_drift has been switched
            self._sums = saved.sums * (self._sharing(n_rows) / saved.n_rows)
        self._total = self._counted()
        self.is_notable = False

    def record(self, target: TargetEncoder, n_rows: int) -> Excess | None:
        if not self._sums.any():
            return None
        return Excess(self._sums.copy(), float(self._sharing(n_rows)), target.center, target.scale)

    def loaded(self, target: TargetEncoder, n_rows: int) -> TargetEncoder:
        """Put the load into the target's encoding, and so onto every prediction."""
        load = float(self._total / self._sharing(n_rows))
        if self._power is None:
            return replace(target, center=target.center + load)
        return replace(target, scale=target.scale * (1 + load))

    def add_to(self, scores: np.ndarray, target: TargetEncoder, n_rows: int) -> np.ndarray:
        """Return scores with the load, as it is after n_rows."""
        return scores + self._offsets(self._total, n_rows, target) if self._total else scores

    def count(
        self,
        scores: np.ndarray,
        encoded: np.ndarray,
        weights: np.ndarray,
        target: TargetEncoder,
        n_rows: int,
    ) -> np.ndarray:
        """Count the rows after n_rows, and return each one's score with the load before it."""
        if not self._applies:
            return scores
        means, unit = scores[:, 0].astype(np.float64), target.scale
        if self._power is None:
            excess = np.abs(encoded - means) - self._cut
        else:
            means, unit = np.exp(np.minimum(means, 30)), 1
            excess = encoded - means - self._cut * np.maximum(means, 1e-13) ** (self._power - 1)
            excess /= np.maximum(means, 1)
        if not self._total and excess.max() <= 0:
            return scores
        totals = np.full(len(means), self._total)
        for row in np.flatnonzero((excess > 0) | (np.abs(means) > REACH)).tolist():
            size = float(weights[row]) * unit
            if abs(means[row]) > REACH:  # far values are now predicted, so their load is taken back
                sums = self._sums[int(means[row] < 0)]
                sums *= max(1 - size * abs(means[row]) / (sums[_REST] + sums[_SECOND] or 1), 0)
            elif size:
                _add(self._sums[int(encoded[row] < means[row])], size * excess[row])
                notable = _NOTABLE * unit * self._sharing(max(n_rows + row, WARM_UP_ROWS))
                self.is_notable |= bool(self._sums[:, :_SECOND].sum() > notable)
            totals[row + 1 :] = self._total = self._counted()
        offsets = self._offsets(totals, n_rows + np.arange(len(means)), target)
        return scores + offsets[:, None]

    def repeat(self, n_rows: int, n_repeated: int) -> None:
        """Keep the load as it is over rows that come again, or a typo would seem to recur."""
        self.scale_by(self._sharing(n_rows + n_repeated) / self._sharing(n_rows))

    def fade(self, n_rows: int) -> None:
        """At a stop under drift, make the load that of recent rows."""
        if n_rows >= self._most_rows:
            self.scale_by(1 - PERIOD / self._most_rows)

    def scale_by(self, factor: float) -> None:
        self._sums *= factor
        self._total = self._counted()

    def _sharing(self, n_rows: Any) -> Any:
        return np.minimum(np.maximum(n_rows, 1), self._most_rows)

    def _counted(self) -> float:
        above, below = (self._sums[:, _REST] + self._sums[:, _SECOND]).tolist()
        return above - below

    def _offsets(self, totals: Any, n_rows: Any, target: TargetEncoder) -> Any:
        loads = totals / self._sharing(n_rows)
        return np.float32(loads / target.scale if self._power is None else np.log1p(loads))


def _add(sums: np.ndarray, excess: float) -> None:
    excess = 2 ** (round(_STEPS_AN_OCTAVE * math.log2(excess)) / _STEPS_AN_OCTAVE)
    lesser, sums[_LARGEST] = sorted([excess, sums[_LARGEST]])
    sums[_REST], sums[_SECOND] = sums[_REST] + lesser, max(sums[_SECOND], lesser)


def without_typo(targets: np.ndarray) -> np.ndarray:
    """Clip a warm-up's least and greatest target, so that no single row sets the scale."""
    others = np.sort(targets)[1:-1]
    if len(others) < _FEWEST_OTHERS or others[0] == others[-1]:
        return targets
    reach = others[-1] - others[0]
    return np.clip(targets, others[0] - reach, others[-1] + reach)
