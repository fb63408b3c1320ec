"""The records that the online kernels take, beside the sets, which are stacked in one AnchorSet."""

from typing import NamedTuple

import numpy as np

from loclin.kernels.losses import LossCode
from loclin.kernels.records import Rows

ROWS, ANCHORS = range(2)  # in Stream.counts
SHARPNESS, SHARPNESS_SQUARES, SPACING = range(3)  # in Stream.gauges
TOTAL, SQUARES, LOW, HIGH, CLIPPED, CLIPPED_LOGS = range(6)  # in Stream.moments
WATCHED_ROWS = 2**15  # the moments are those of about so many recent rows
REACH = 16.0  # a watched value is clipped so far out, until its scale has followed it
LOPSIDED = 11.0  # the surprise, in log odds, above which a class's rows count as lopsided


class Stream(NamedTuple):
    """All that learns, beside the sets. Axes of scores and of classes may end in spare zeros."""

    linear: np.ndarray  # float32 (1 + features, rates, scores), the intercept first
    linear_squares: np.ndarray  # float32 (1 + features, scores)
    regrets: np.ndarray  # float64 (rates,), recent losses
    masses: np.ndarray  # float32 (sets, anchors, classes or 1), the rows nearest to each anchor
    class_rows: np.ndarray  # float64 (classes,)
    surprises: np.ndarray  # float64 (classes,), the evidence that each has come too often
    old_linear: np.ndarray  # float32 (1 + features, scores); these three hold each class's weights
    old_weights: np.ndarray  # as they were when its rows became lopsided
    old_biases: np.ndarray
    moments: np.ndarray  # float64 (6, watched): of the dense features, and last of the target
    gauges: np.ndarray  # float64: log(1 / temperature), its AdaGrad sum, rows' distance to anchors
    counts: np.ndarray  # int64: the rows learned, and the anchors in use


class Rules(NamedTuple):
    loss: LossCode
    has_classes: bool
    watches_target: bool  # where columns are watched
    hessian: float  # of the loss
    steepest: float  # a wild row's gradient is cut to this
    longest_move: float  # of a score, by one step of the linear term
    small_weight: float  # beyond this, a sparse feature's steps grow with its weight
    seed: int
    n_common: int  # made-up rows draw on so many sparse features
    intercept_feature: float  # 1, or 0 for no intercept
    alpha: float
    rate_multiplier: float  # row t has all rates times rate_multiplier / (1 + t × slowing)
    slowing: float
    growth: float  # anchors are added up to this many times the root of the rows
    calibration: float  # the rate of the temperature
    tracks_drift: bool
    signs: np.ndarray  # the monotone constraints; see kernels/monotone.py
    unprojected: np.ndarray  # int64: the local features that must stay out of z
    first_leaf: int  # the place in `linear` of the trees' leaves
    leaf_order: np.ndarray  # int64 (2, trees), or no trees if none has an order


class Scratch(NamedTuple):
    linear_rates: np.ndarray  # float64 (rates,)
    shares: np.ndarray  # float64 (rates,)
    by_rate: np.ndarray  # float32 (rates + 1, scores): the linear term's, and last their mix
    by_set: np.ndarray  # float32 (sets + 1, padded(scores)); the last is a made-up row's
    local: np.ndarray  # float32 (scores,), the mean over the sets
    distances: np.ndarray  # float32 (sets + 1, anchors), squared
    distance_bits: np.ndarray  # the same memory as uint32
    made_up: Rows  # one row
