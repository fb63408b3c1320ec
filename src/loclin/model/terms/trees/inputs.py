"""What the splits of trees compare with their thresholds.

A *split input* is a number, a statistic of a factor's level such as its mean target, or a weighted
sum of a column's words.
"""

from dataclasses import dataclass

import numpy as np

from loclin.kernels.encode.tokens import add_word_scores
from loclin.kernels.records import Rows
from loclin.kernels.runtime.direct import Step, bound
from loclin.kernels.trees.leaves import FACTOR, FEATURE, STATISTIC, fill_inputs
from loclin.model.terms.base import all_within
from loclin.model.terms.factors import check_factors, row_levels
from loclin.preprocessing.factors import Factors


@dataclass(frozen=True, eq=False)
class SplitInputs:
    factors: Factors
    origins: np.ndarray  # int64 (inputs, 3): a feature or -1, a factor or -1, and a statistic
    statistics: np.ndarray  # float32 (levels, statistics)
    input_of: np.ndarray  # int64: for the first sparse features, the input that each is, or -1
    word_inputs: np.ndarray  # int64 (first sparse features, sums): the inputs it adds to, or -1
    word_weights: np.ndarray  # float32, likewise

    def values(self, rows: Rows) -> np.ndarray:
        """Return float32 (inputs, rows)."""
        inputs = np.empty((len(self.origins), len(rows.dense)), np.float32)
        levels = self.factors.levels(rows)
        fill_inputs(rows, levels, self.origins, self.statistics, self.input_of, inputs)
        if self.word_inputs.size:
            add_word_scores(rows, self.word_inputs, self.word_weights, inputs)
        return inputs

    def row_values(self, row: Rows) -> tuple[np.ndarray, list[Step]]:
        """Return an array (inputs, 1), and the calls that fill it from what is then in `row`."""
        levels, steps = row_levels(self.factors, row)
        values = np.empty((len(self.origins), 1), np.float32)
        origins = self.origins, self.statistics, self.input_of
        steps.append(bound(fill_inputs, row, levels, *origins, values))
        if self.word_inputs.size:
            steps.append(bound(add_word_scores, row, self.word_inputs, self.word_weights, values))
        return values, steps

    def check(self, n_dense: int, n_sparse: int) -> None:
        factors, origins, statistics = self.factors, self.origins, self.statistics
        check_factors(factors, n_sparse)
        whole = self.input_of, origins
        if not (
            [array.shape[1:] for array in whole] == [(), (3,)]
            and all(array.dtype == np.int64 and array.ndim for array in whole)
            and statistics.dtype == np.float32
            and statistics.shape[:-1] == (len(factors.factor_of) + len(factors.pairs),)
            and all_within(origins[:, FEATURE], -1, n_dense + n_sparse)
            and all_within(origins[:, FACTOR], -1, factors.count)
            and all_within(origins[:, STATISTIC], 0, statistics.shape[1])
            and all_within(self.input_of, -1, len(origins))
            and (self.word_inputs.dtype, self.word_weights.dtype) == (np.int64, np.float32)
            and self.word_inputs.shape == self.word_weights.shape
            and self.word_inputs.ndim == 2
            and all_within(self.word_inputs, -1, len(origins))
        ):
            raise ValueError("the trees' inputs do not fit the columns")
