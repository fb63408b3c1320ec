"""Exposure, which multiplies the prediction of a model under a log link.

The deviance of a total y over an exposure e is that of the rate y / e, times e to the power 2 − p.
So learners see only rates and weights, and the exposure comes back as an offset on the scores.
"""

from dataclasses import replace

import numpy as np

from loclin.rows.raw import RawBlock


def as_rates(
    targets: np.ndarray, weights: np.ndarray | None, exposure: np.ndarray, variance_power: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the targets and the weights that give the same deviance with no exposure."""
    factors = exposure ** (2 - variance_power)
    return targets / exposure, factors if weights is None else factors * weights


def block_of_rates(raw: RawBlock, variance_power: float | None) -> RawBlock:
    if raw.exposure is None or not isinstance(raw.target, np.ndarray):
        return raw
    assert variance_power is not None
    target, weights = as_rates(raw.target, raw.weights, raw.exposure, variance_power)
    return replace(raw, target=target, weights=weights)


def with_exposure(scores: np.ndarray, exposure: np.ndarray | None) -> np.ndarray:
    """Turn the scores of the rows' rates into those of their totals."""
    return scores if exposure is None else scores + np.log(exposure)[:, None]
