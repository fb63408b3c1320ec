"""The order that monotone constraints impose on the leaves of trees."""

import numpy as np

from loclin.kernels.trees.leaves import DEPTH, MISSING

_BITS = 1 << np.arange(DEPTH)


def split_signs(signs: np.ndarray, features: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return each split's sign, or 0. A split that only sets the missing values apart has none."""
    by_feature = np.zeros(features.shape, np.int8)
    for feature, sign in signs.tolist():
        by_feature[features == feature] = sign
    return by_feature * (thresholds > MISSING / 4)


def leaf_order(signs: np.ndarray) -> np.ndarray:
    """Turn splits' signs (..., DEPTH) into the two masks that kernels/monotone.py takes."""
    return np.array([signs != 0, signs < 0]) @ _BITS
