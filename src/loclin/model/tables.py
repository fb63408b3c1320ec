"""Tables: a few splits each, whose cells are features of the global term.

A *factor* is a column of categories, a number's missing flag, or a cross of two columns of
categories. A row has at most one of its *levels*. The splits compare *inputs* with thresholds: an
input is a number, a statistic of a factor's level such as its mean target, or a weighted sum of a
column's words.
"""

from dataclasses import dataclass

import numpy as np

from loclin.kernels.encode.tokens import add_word_scores
from loclin.kernels.records import Rows
from loclin.kernels.trees import leaves as compiled
from loclin.kernels.trees.leaves import CELLS, DEPTH, FACTOR, FEATURE, STATISTIC
from loclin.preprocessing.factors import Factors

_ROWS_AT_ONCE = 256  # so that their inputs and scores stay in the nearest cache


@dataclass(frozen=True, eq=False)
class Inputs:
    factors: Factors
    origins: np.ndarray  # int64 (inputs, 3): a feature or -1, a factor or -1, and a statistic
    statistics: np.ndarray  # float32 (levels, statistics)
    input_of: np.ndarray  # int64: for the first sparse features, the input that each is, or -1
    word_inputs: np.ndarray  # int64 (first sparse features, sums): the inputs it adds to, or -1
    word_weights: np.ndarray  # float32, likewise

    def values(self, rows: Rows) -> np.ndarray:
        """float32 (inputs, rows)."""
        inputs = np.empty((len(self.origins), len(rows.dense)), np.float32)
        levels = self.factors.levels(rows)
        compiled.fill_inputs(rows, levels, self.origins, self.statistics, self.input_of, inputs)
        if self.word_inputs.size:
            add_word_scores(rows, self.word_inputs, self.word_weights, inputs)
        return inputs


@dataclass(frozen=True, eq=False)
class Tables:
    inputs: Inputs
    splits: np.ndarray  # int64 (tables, DEPTH): the input that each split compares
    thresholds: np.ndarray  # float32 (tables, DEPTH)

    @property
    def n_cells(self) -> int:
        return len(self.splits) * CELLS

    @property
    def cell_value(self) -> np.float32:
        """Of a row's cell as a feature: together its cells take the steps of a single feature."""
        return np.float32(len(self.splits) ** -0.5)

    def cells(self, rows: Rows) -> np.ndarray:
        """uint8 (tables, rows)."""
        cells = np.empty((len(self.splits), len(rows.dense)), np.uint8)
        compiled.find_cells(self.inputs.values(rows), self.splits, self.thresholds, cells)
        return cells

    def add_scores(self, rows: Rows, weights: np.ndarray, scores: np.ndarray) -> None:
        """Add to padded scores what the cells give, without making features of them."""
        for start in range(0, len(scores), _ROWS_AT_ONCE):
            stop = start + _ROWS_AT_ONCE
            cells = self.cells(rows.slice(start, stop))
            compiled.add_cell_scores(cells, self.cell_value, weights, scores[start:stop])

    def check(self, n_dense: int, n_sparse: int) -> None:
        """Raise ValueError unless the kernels can safely apply this to such rows."""
        inputs, factors = self.inputs, self.inputs.factors
        origins, statistics, crosses = inputs.origins, inputs.statistics, factors.crosses
        whole = factors.factor_of, factors.pairs, inputs.input_of, crosses, origins, self.splits
        if not (
            [array.shape[1:] for array in whole] == [(), (), (), (2,), (3,), (DEPTH,)]
            and all(array.dtype == np.int64 and array.ndim for array in whole)
            and statistics.dtype == self.thresholds.dtype == np.float32
            and self.thresholds.shape == self.splits.shape != (0, DEPTH)
            and statistics.shape[:-1] == (len(factors.factor_of) + len(factors.pairs),)
            and len(factors.factor_of) <= n_sparse
            and _within(factors.factor_of, -1, n_sparse)
            and _within(crosses, 0, factors.count - len(crosses))
            and _within(origins[:, FEATURE], -1, n_dense + n_sparse)
            and _within(origins[:, FACTOR], -1, factors.count)
            and _within(origins[:, STATISTIC], 0, statistics.shape[1])
            and _within(inputs.input_of, -1, len(origins))
            and (inputs.word_inputs.dtype, inputs.word_weights.dtype) == (np.int64, np.float32)
            and inputs.word_inputs.shape == inputs.word_weights.shape
            and inputs.word_inputs.ndim == 2
            and _within(inputs.word_inputs, -1, len(origins))
            and _within(self.splits, 0, len(origins))
        ):
            raise ValueError("the tables do not fit the columns")


def _within(array: np.ndarray, low: int, high: int) -> bool:
    return bool(np.all((array >= low) & (array < high)))
