"""Prediction intervals of a regressor. See model/intervals/residual_model.py."""

import math
from numbers import Real

import numpy as np

from loclin.errors import SettingsError, hint
from loclin.kernels.records import Rows
from loclin.model.intervals.recent_residuals import FEWEST_ROWS
from loclin.model.intervals.residual_model import ResidualModel
from loclin.model.model import Model
from loclin.rows.raw import RawBlock

_TOO_FEW_ROWS = 100


class Intervals:
    """Gives rows their lower and upper bounds. Making it raises what is wrong with the request."""

    def __init__(self, model: Model, coverage: float) -> None:
        self._noise, self._coverage = _noise_for(model, coverage), float(coverage)
        self._encoder, self._readout = model.encoder, model.readout

    def __call__(self, raw: RawBlock, scores: np.ndarray) -> np.ndarray:
        if not len(scores):
            return np.zeros((0, 2))
        return self.of_encoded(self._encoder.encode(raw), scores)

    def of_encoded(self, rows: Rows, scores: np.ndarray) -> np.ndarray:
        """float64 (rows, 2). The scores include any exposure, as those of `Model.scores` do."""
        return self._noise.bounds(rows, self._readout.predictions(scores), self._coverage)


def intervals(model: Model, rows: Rows, scores: np.ndarray, coverage: float) -> np.ndarray:
    """The lower and upper bounds, (rows, 2), of encoded rows with these scores."""
    return Intervals(model, coverage).of_encoded(rows, scores)


def _noise_for(model: Model, coverage: float) -> ResidualModel:
    if model.is_classifier:
        raise SettingsError("Intervals need a regressor, but this model predicts classes.")
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise SettingsError(
            hint("--interval", "coverage")
            + f" must lie between 0 and 1, such as 0.9, not {coverage!r}"
        )
    recent = model.online and model.online.residuals
    if (residuals := (recent and recent.model()) or model.residuals) is None:
        raise SettingsError(
            "This model has no record of its errors on unseen rows, which intervals need. "
            + _remedy(model)
        )
    if coverage > residuals.most_coverage + 1e-9:
        most = math.floor(residuals.most_coverage * 1e4 + 1e-5) / 1e4
        raise SettingsError(
            f"This model was judged on too few rows for a coverage of {coverage:g}: "
            f"ask for {most:g} or less, or train on more rows."
        )
    return residuals


def _remedy(model: Model) -> str:
    if model.online:
        return f"Learning online, it has one {FEWEST_ROWS} rows after its warm-up. Learn more rows."
    if model.marginals is None:
        return "It was saved by an earlier release. Train it again."
    if model.n_rows < _TOO_FEW_ROWS:
        return "Train on more rows."
    option = hint("--early-stopping", "early_stopping=True")
    return "It has too many weights to be judged on its own rows. Train with " + option + "."
