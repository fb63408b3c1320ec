"""Rows as encoded for the kernels."""

from typing import NamedTuple

import numpy as np

from loclin.kernels.records import Rows


class Block(NamedTuple):
    """Encoded rows with what is to be learned from them."""

    rows: Rows
    targets: np.ndarray  # float32: the class's number, or the standardised target
    weights: np.ndarray  # float32: sample weight times class weight
    exposure: np.ndarray | None = None  # targets are rates already; totals need the exposure
    groups: np.ndarray | None = None  # int64 keys, if the user gave groups
    times: np.ndarray | None = None  # float64, if the latest rows are to be held out
