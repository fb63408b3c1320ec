"""Factors: the categorical variables of encoded rows, each with at most one level a row.

A factor is a column of categories, a number's missing flag, or a cross of two columns of
categories.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loclin.columns.keys import is_category, is_level, table_of
from loclin.kernels.records import Rows
from loclin.kernels.trees.leaves import find_levels
from loclin.preprocessing.encoder import Encoder


@dataclass(frozen=True, eq=False)
class Factors:
    factor_of: np.ndarray  # int64 (sparse features,), or -1
    crosses: np.ndarray  # int64 (crosses, 2): the last factors, by the two that each crosses
    pairs: np.ndarray  # int64: the crosses' levels, each as first level × 2³² + second level

    @cached_property
    def count(self) -> int:
        return int(self.factor_of.max(initial=-1)) + 1 + len(self.crosses)

    @cached_property
    def pair_table(self) -> np.ndarray:
        return table_of(self.pairs)

    def levels(self, rows: Rows) -> np.ndarray:
        """Return each row's levels as int32 (factors, rows), with -1 for none."""
        levels = np.empty((self.count, len(rows.dense)), np.int32)
        find_levels(rows, self.factor_of, self.crosses, self.pair_table, levels)
        return levels


def factors_of(encoder: Encoder) -> Factors:
    """Make a factor of each column of categories and each missing flag, with no crosses."""
    keys = encoder.keys[encoder.n_dense :]
    owners = 2 * encoder.feature_columns[encoder.n_dense :] + is_category(keys)
    factor_of, levels = np.full(len(keys), -1), np.flatnonzero(is_level(keys))
    factor_of[levels] = np.unique(owners[levels], return_inverse=True)[1]
    known = levels.max(initial=-1) + 1
    return Factors(factor_of[:known], np.zeros((0, 2), np.int64), np.zeros(0, np.int64))
