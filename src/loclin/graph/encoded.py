"""Encoded rows as the tensors of a graph."""

from typing import NamedTuple

import numpy as np

from loclin.graph.builder import Value


class Encoded(NamedTuple):
    """Rows with no ragged part. Sparse features are numbered from 0, as in `Rows`."""

    numbers: Value  # float32 (rows, columns): the dense features, and then the sparse numbers
    sparse_numbers: np.ndarray  # which sparse features those last are
    levels: Value | None  # int64 (rows, slots): the sparse feature that each slot has, or -1
    slot_of: np.ndarray  # for each sparse feature, its slot or -1: a slot is a flag or a column
    words: tuple[Value, Value] | None  # (rows, words): sparse features or -1, and their values
