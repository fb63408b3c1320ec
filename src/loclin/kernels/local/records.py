"""What the local models' learning kernels are given."""

from typing import NamedTuple

import numpy as np

NOISE_STARTS = 4096
NORMAL, IN_USE, UNIFORM = range(3)  # the rows of `Workspace.noise`


class AnchorSet(NamedTuple):
    """One set while it learns, all float32. The anchor axis ends with the trunk."""

    projection: np.ndarray  # (projected, width)
    anchors: np.ndarray  # (anchors + 1, width)
    metric: np.ndarray  # (anchors + 1, width)
    weights: np.ndarray  # (anchors + 1, scores, width)
    biases: np.ndarray  # (anchors + 1, scores)
    weight_squares: np.ndarray  # (anchors + 1, scores), sums of squared gradients
    anchor_squares: np.ndarray  # (anchors + 1, 2), of the position and of the metric
    projection_squares: np.ndarray  # (projected,)
    projection_unit: np.ndarray  # (1,), the starting size of its entries, which scales its rates


class Rates(NamedTuple):
    """Step sizes and regularisation, all np.float32."""

    weights: float
    biases: float
    trunk: float  # times the two above
    anchors: float
    metric: float
    dense_projection: float
    sparse_projection: float
    weight_start: float  # added to each sum of squares, so that faint gradients take small steps
    anchor_start: float
    projection_start: float
    memory: float  # the share of an anchor's sums of squares that outlasts an update
    projection_memory: float
    damping: float  # the weights' rate is divided by 1 + damping × ‖u_a‖²
    steepest_code: float  # the bound on e_a
    decay: float  # L2 on the local weights
    dropout: float  # the chance that a neighbour is left out
    jitter: float  # the deviation of the noise on each coordinate of z
    margin: float  # taken from the true class's score under the log loss
    negligible: float  # smaller gradients and codes are skipped
    faint: float  # an anchor does not step if its code times the largest gradient is smaller


class Workspace(NamedTuple):
    """Scratch. `chosen` is padded(k + 1): one lane for each anchor that counts for a row."""

    z: np.ndarray  # (rows of a chunk, width)
    neighbors: np.ndarray  # int32 (rows of a chunk, k)
    codes: np.ndarray  # (rows of a chunk, padded(k))
    half_norms: np.ndarray  # these four are the search's
    tile: np.ndarray
    best: np.ndarray
    best_bits: np.ndarray
    scores: np.ndarray  # (padded(scores),)
    gradients: np.ndarray  # the same
    active: np.ndarray  # uint32 (scores + 1,), the scores whose gradient counts
    chosen: np.ndarray  # uint32 (chosen,)
    lanes: np.ndarray  # (rows that kernels/local/step.py names, chosen)
    summands: np.ndarray  # (3, chosen, 16), vectors whose totals go to the lanes
    offset_gradients: np.ndarray  # (k + 1, width), ∂loss/∂u_a
    stepped: np.ndarray  # uint32 (rows of a chunk,), those that the projection is yet to learn
    z_gradients: np.ndarray  # (rows of a chunk, width), their ∂loss/∂z
    z_squares: np.ndarray  # (rows of a chunk,), its squared length
    feature_steps: np.ndarray  # (rows of a chunk + 1, 16)
    noise: np.ndarray  # (3, NOISE_STARTS + width or padded(k))
