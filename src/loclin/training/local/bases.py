"""Choosing the derived features from a sample of encoded rows."""

from collections.abc import Iterable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from loclin.kernels.runtime.alignment import aligned
from loclin.model.terms.basis import Basis
from loclin.training.local.relevance import column_relevance

# Closer together in the tails, where equal shares of the rows would span the most.
_COARSE_SHARES = np.array([0, 0.02, 0.08, 0.17, 0.27, 0.38, 0.5, 0.62, 0.73, 0.83, 0.92, 0.98, 1])
_MOST_CURVES = 64  # more columns than this are measurements of one kind, not a table
_HEAVY_TAILED = 6.0  # kurtosis; the normal distribution's is 3
_FEWEST_KNOTS = 9  # fewer show a pile of equal values, whose normal score would squash the others
_REDUCED_WIDTH = 64
_KEPT_VARIANCE = 0.7


class _Curve(NamedTuple):
    column: int
    knots: np.ndarray
    heights: np.ndarray | None = None
    slot: int = -1


def local_basis(
    dense: np.ndarray,
    groups: np.ndarray,
    evidence: np.ndarray,
    pixel_like: bool,
    rng: np.random.Generator,
) -> tuple[Basis, np.ndarray]:
    """What z is projected from, and how relevant each dense feature is to the targets' groups.

    A table gives its graded columns, those with heavy tails as normal scores, and a coarse curve
    of each, so that z can learn to bend. Its 0/1 columns go sparse, like categories. Wide rows
    give their principal components, if these hold most of the variance.
    """
    is_flag = ((dense == 0) | (dense == 1)).all(axis=0) & (not pixel_like)
    graded = np.flatnonzero(~is_flag)
    centers = dense.mean(axis=0, dtype=np.float64).astype(np.float32)
    if len(graded) > _REDUCED_WIDTH:
        centered = dense - centers
        directions, variances = principal_components(centered, _REDUCED_WIDTH, rng)
        if variances.sum() >= _KEPT_VARIANCE * centered.var(axis=0).sum() > 0:
            reduction = aligned(directions / np.sqrt(variances.mean()))
            basis = Basis(centers=centers @ reduction, reduction=reduction)
            return basis, np.ones(_REDUCED_WIDTH, np.float32)
    curves = [_Curve(column, np.zeros(1)) for column in np.flatnonzero(is_flag).tolist()]
    relevance = column_relevance(dense[:, graded], groups, evidence[graded])
    graded, relevance = graded[relevance > 0], relevance[relevance > 0]
    slots = np.flatnonzero(relevance > 0.5)
    if len(slots) <= (_MOST_CURVES // 4 if pixel_like else _MOST_CURVES):
        for slot, ordered in zip(slots.tolist(), np.sort(dense[:, graded[slots]].T), strict=True):
            curve = _Curve(graded[slot], _knots_at(ordered, _COARSE_SHARES))
            curves.append(curve if pixel_like else _tamed(curve, ordered, slot))
    return _basis(graded, centers[graded], curves), relevance


def principal_components(
    matrix: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The directions (columns, count) of greatest mean square, and those mean squares.

    By subspace iteration, so the matrix may be sparse and very wide.
    """
    span = rng.standard_normal((matrix.shape[1], min(count + 16, matrix.shape[1])), np.float32)
    for _ in range(3):
        span = np.linalg.qr(matrix.T @ (matrix @ span))[0]
    within = (matrix @ span).astype(np.float64)
    squares, turns = np.linalg.eigh(within.T @ within / len(within))
    return span @ turns[:, ::-1][:, :count], np.maximum(squares[::-1][:count], 0)


def _knots_at(ordered: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.unique(ordered[np.rint(shares * (len(ordered) - 1)).astype(int)])


def _tamed(curve: _Curve, ordered: np.ndarray, slot: int) -> _Curve:
    """If the column has heavy tails, the curve with normal scores as its heights."""
    column, knots, *_ = curve
    squares = np.square(ordered - ordered.mean(dtype=np.float64))
    if len(knots) < _FEWEST_KNOTS or np.mean(squares**2) <= _HEAVY_TAILED * squares.mean() ** 2:
        return curve
    ranks = np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")
    shares = np.clip(ranks / (2 * len(ordered)), 0.001, 0.999)
    heights = np.array([NormalDist().inv_cdf(share) for share in shares])
    tamed = np.interp(ordered, knots, heights)
    return _Curve(column, knots, (heights - tamed.mean()) / tamed.std(), slot)


def _basis(kept: np.ndarray, centers: np.ndarray, curves: list[_Curve]) -> Basis:
    def joined(parts: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate([np.zeros(0), *parts]).astype(np.float32)

    return Basis(
        kept=kept.astype(np.int64),
        centers=centers.astype(np.float32),
        columns=np.array([curve.column for curve in curves], np.int64),
        starts=np.cumsum([0, *(len(curve.knots) for curve in curves)], dtype=np.int64),
        knots=joined(curve.knots for curve in curves),
        heights=joined(0 * c.knots if c.heights is None else c.heights for c in curves),
        slots=np.array([curve.slot for curve in curves], np.int64),
    )
