"""Making and checking parameter records."""

import numpy as np

from loclin.kernels.records import Parameters
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.kernels.runtime.simd import LANES, padded
from loclin.model.expansion import Expansion, feature_counts


def _shapes(
    sets: int, features: int, scores: int, anchors: int, width: int, projected: int
) -> list[tuple[int, ...]]:
    return [
        (1, features, scores),
        (1, scores),
        (sets, projected, width),
        (sets, anchors, width),
        (sets, anchors, width),
        (sets, anchors, scores, width),
        (sets, anchors, scores),
    ]


def zero_parameters(
    n_features: int,
    n_scores: int,
    *,
    n_anchors: int = 0,
    width: int = 0,
    n_projected: int = 0,
    n_sets: int = 1,
) -> Parameters:
    """All zeros, with the width rounded up to whole vectors."""
    shapes = _shapes(n_sets, n_features, n_scores, n_anchors, padded(width), n_projected)
    return Parameters(*(aligned_zeros(*shape) for shape in shapes))


def check_parameters(
    parameters: Parameters,
    n_dense: int,
    n_sparse: int,
    n_scores: int,
    n_neighbors: int,
    expansion: Expansion | None = None,
) -> None:
    """Raise ValueError unless the kernels can safely score such rows with these parameters."""
    if parameters.anchors.ndim != 3 or parameters.projection.ndim != 3:
        raise ValueError("the anchors and the projection must have three axes")
    n_sets, n_anchors, width = parameters.anchors.shape
    n_projected = parameters.projection.shape[1]
    expansion = expansion or Expansion()
    for basis in filter(None, (expansion.for_global, expansion.for_local)):
        basis.check(n_dense, n_sparse)
    n_features = sum(feature_counts(expansion.for_global, n_dense, n_sparse))
    n_features *= parameters.linear.size > 0
    n_dense, n_sparse = feature_counts(expansion.for_local, n_dense, n_sparse)
    shapes = _shapes(n_sets, n_features, n_scores, n_anchors, width, n_projected)
    for name, array, shape in zip(Parameters._fields, parameters, shapes, strict=True):
        if array.shape != shape or array.dtype != np.float32:
            raise ValueError(f"{name} must be float32 of shape {shape}")
        if not np.isfinite(array).all():
            raise ValueError(f"{name} holds values that are not finite")
    if n_sets < 1 or width % LANES or n_projected > n_dense + n_sparse:
        raise ValueError("the parameters' sizes do not agree")
    if not min(1, n_anchors) <= n_neighbors <= n_anchors:
        raise ValueError("the number of neighbours must be from 1 to the number of anchors")
    if n_anchors and not n_projected and width < n_dense:
        raise ValueError("the anchors are narrower than the rows")
