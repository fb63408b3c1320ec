"""Keeping one or two stray values, such as typos, from widening the range that inputs are held in.

Inner quantiles would also cut the honest tails that carry a signal. So a range is narrowed only
where its end lies far from all other rows, and the target did not follow it there.
"""

import numpy as np

from loclin.dataset.dataset import Dataset

_MOST_STRAYS = 2  # at one end of a column; more rows are a part of its distribution
_MARGIN = 0.5  # of the other rows' range
_FEWEST_ROWS, _SORTED_ROWS, _COUNTED_ROWS = 100, 2000, 100_000
_SIDES = np.array([[-1], [1]], np.float32)


def ranges_without_strays(dataset: Dataset) -> np.ndarray | None:
    """Return the encoder's ranges, with each stray end pulled in."""
    encoder, ranges = dataset.encoder, dataset.encoder.ranges
    if not encoder.holds_ranges or encoder.common_scale or dataset.n_rows < _FEWEST_ROWS:
        return ranges
    assert ranges is not None
    inner = _inner_range(dataset.sample(_SORTED_ROWS).rows.dense)
    bounds = inner + _SIDES * _MARGIN * (inner[1] - inner[0])
    is_stray = (_SIDES * ranges > _SIDES * bounds) & (inner[0] < inner[1])
    is_stray[:, encoder.time_features] = False
    if not is_stray.any():
        return ranges
    rows, targets, *_ = dataset.sample(_COUNTED_ROWS)
    least, greatest = _inner_range(targets[:_SORTED_ROWS])
    for side, feature in zip(*np.nonzero(is_stray), strict=True):
        far = targets[_SIDES[side] * (rows.dense[:, feature] - bounds[side, feature]) > 0]
        is_ordinary = np.all((least <= far) & (far <= greatest))
        is_stray[side, feature] = 0 < len(far) <= _MOST_STRAYS and is_ordinary
    return np.where(is_stray, bounds, ranges)


def _inner_range(values: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=0)[[_MOST_STRAYS, -1 - _MOST_STRAYS]]
