"""Drawing k of some candidates, each with a known chance that follows its score and uncertainty.

A candidate's chance is that of its true score lying above a threshold, which is set so that the
chances add up to k. That is close to Thompson sampling, but the chances are exact.
"""

import numpy as np

_GRID = np.linspace(0, 1, 12)
_MOST_REFINEMENTS, _CLOSE = 12, 0.5  # of the threshold; and its bracket's width, in total chance
_REACH = 40.0  # widths beyond all scores, where a chance is as good as 0 or 1
_UNIFORM_SHARE = 0.001  # so that no chance is tiny, and a reweighted log stays usable


def inclusion_chances(scores: np.ndarray, widths: np.ndarray, k: int) -> np.ndarray:
    """The errors of the scores are taken to be logistic, of these positive widths."""
    low, high = (scores - _REACH * widths).min(), (scores + _REACH * widths).max()
    for _ in range(_MOST_REFINEMENTS):
        thresholds = low + (high - low) * _GRID
        chances = 0.5 + 0.5 * np.tanh((scores - thresholds[:, None]) / (2 * widths))
        totals = chances.sum(axis=1)
        at = min(max(int(np.sum(totals >= k)) - 1, 0), len(_GRID) - 2)
        if totals[at] - totals[at + 1] < _CLOSE:
            break
        low, high = thresholds[at : at + 2]
    share = min(max((totals[at] - k) / (totals[at] - totals[at + 1] + 1e-300), 0), 1)
    mixed = chances[at] + share * (chances[at + 1] - chances[at])
    return mixed + _UNIFORM_SHARE * (k / len(scores) - mixed)


def draw(chances: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Return k distinct positions, each taken with its chance, by Madow's systematic sampling."""
    order = rng.permutation(len(chances))
    places = np.cumsum(chances[order]).searchsorted(rng.random() + np.arange(k), "right")
    # Rounding must not make two points fall on one candidate, or one beyond the last.
    spare = np.maximum.accumulate(places - np.arange(k)).clip(max=len(chances) - k)
    return order[spare + np.arange(k)]
