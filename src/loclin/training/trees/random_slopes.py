"""Finding the numbers whose effect differs among a column's many categories (random slopes).

A category's mean target cannot tell one merchant from a thousand others. Its covariance of the
target with a number can, and is one more statistic that a split may compare.
"""

from collections.abc import Collection
from itertools import islice, product

import numpy as np

_CLEAR = 5.0  # standard errors
_MOST_SLOPES = 16
_TESTED_ROWS = 12_000_000  # in all the tests
_FARTHEST = 2.0  # deviations, at which a number is clipped


def random_slopes(
    dense: np.ndarray,
    levels: np.ndarray,
    factors: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
    left_out: Collection[int] = (),
) -> tuple[list[np.ndarray], list[tuple[int, int]]]:
    """Return residuals times functions of a number, and which factor goes with which of those."""
    found: dict[tuple[int, int, int], float] = {}
    n_tests = _TESTED_ROWS // len(weights)
    features = [feature for feature in range(dense.shape[1]) if feature not in left_out]
    for factor, feature, power in islice(product(factors.tolist(), features, (1, 2)), n_tests):
        terms = _product(dense[:, feature], power, residuals, weights) * weights
        sums, squares = (np.bincount(levels[factor] + 1, each, 2)[1:] for each in (terms, terms**2))
        # Each level's squared sum is as large as its sum of squares, if it has no slope of its own.
        shares = 1 / (squares + squares.mean() + 1e-30)
        excess = (sums**2 - squares) * shares
        found[factor, feature, power] = excess.sum() / np.sqrt(
            2 * np.sum((squares * shares) ** 2) + 1e-30
        )
    clear = sorted((key for key in found if found[key] > _CLEAR), key=lambda key: -found[key])[
        :_MOST_SLOPES
    ]
    functions = list(dict.fromkeys(key[1:] for key in clear))
    products = [
        _product(dense[:, feature], power, residuals, weights) for feature, power in functions
    ]
    return products, [(key[0], functions.index(key[1:])) for key in clear]


def _product(
    numbers: np.ndarray, power: int, residuals: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    values, shares = np.clip(numbers, -_FARTHEST, _FARTHEST) ** power, weights / weights.sum()
    values = (values - values @ shares) * residuals
    return values - values @ shares
