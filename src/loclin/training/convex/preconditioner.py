"""An estimate of the Hessian from sampled rows, which frees L-BFGS of the features' scales.

It is block diagonal: one block for the linear term and one an anchor, the same for every score.
"""

from typing import Any, NamedTuple

import numpy as np

from loclin.kernels.convex.gradients import Design
from loclin.kernels.records import Rows
from loclin.training.convex.problem import Problem, WeightLayout, zeros

_MAX_ROTATED = 1024  # dense features whose correlations are undone; more get only their scales
_MAX_ROTATED_SPARSE = 256


class _Blocks(NamedTuple):
    """Second moments of groups of features, each group with a constant feature of its own."""

    basis: np.ndarray  # (features, features): the principal axes, which the groups share
    masses: np.ndarray  # (groups, 1, 1)
    means: np.ndarray  # (groups, 1, features), along the axes
    variances: np.ndarray  # (groups, 1, features), along the axes
    constant: float
    constant_penalty: float

    def solve(
        self, gradients: np.ndarray, biases: np.ndarray, hessian: float, alpha: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """For (groups, scores, features) and (groups, scores, 1) of a gradient.

        Eliminating the bias leaves a diagonal matrix plus one of rank one: Sherman-Morrison.
        """
        masses, means = hessian * self.masses, self.means
        bias_hessian = masses * self.constant**2 + self.constant_penalty
        inverse = 1 / bias_hessian if self.constant else np.zeros_like(masses)
        coupling = masses * self.constant * inverse
        rank_one = masses * self.constant_penalty * inverse if self.constant else masses
        diagonal = masses * self.variances + alpha
        solved = (_rotate(gradients, self.basis) - coupling * biases * means) / diagonal
        leaning, columns = means / diagonal, means.swapaxes(1, 2)
        solved -= rank_one * (solved @ columns) / (1 + rank_one * (leaning @ columns)) * leaning
        return _rotate(solved, self.basis.T), biases * inverse - coupling * (solved @ columns)


def _rotate(vectors: np.ndarray, basis: np.ndarray) -> np.ndarray:
    n_groups, n_scores, n_features = vectors.shape
    return (vectors.reshape(n_groups * n_scores, n_features) @ basis).reshape(vectors.shape)


def _moments(points: np.ndarray, members: Any) -> tuple[np.ndarray, ...]:
    """The basis, masses, means and variances; members is a matrix of shares, (groups, rows)."""
    n_rows = len(points)
    center = points.mean(axis=0, dtype=np.float64)
    points = points - center
    # One average row joins each group, so that a group of few rows has sound moments too.
    prior = members.sum() / n_rows or 1.0
    masses = members.sum(axis=1)[:, None] + prior
    means = members @ points / masses
    scatter = (points.T * members.sum(axis=0)) @ points - (means * masses).T @ means
    spreads, basis = np.linalg.eigh(scatter / masses.sum())
    points, means = points @ basis, means @ basis
    # What the sample shows as constant may be a rare feature.
    floor = np.where(spreads > 1e-13 * spreads.max(initial=0), spreads, 0.0)
    floor[floor == 0] = np.median(floor[floor > 0]) / n_rows if floor.any() else 1.0
    variances = np.maximum(members @ points**2 / masses - means**2, 0)
    variances = 0.8 * variances + 0.2 * floor
    return basis, masses[:, None], (means + center @ basis)[:, None], variances[:, None]


def _split_features(
    rows: Rows, shares: np.ndarray, n_sparse: int, n_head: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first features as a dense matrix, and the mean squares of the others."""
    dense, entries = rows.dense, slice(rows.indptr[0], rows.indptr[-1])
    owners = np.repeat(np.arange(len(dense)), np.diff(rows.indptr))
    indices, values = rows.indices[entries], rows.values[entries]
    if n_head > dense.shape[1]:
        head = np.pad(dense, [(0, 0), (0, n_sparse)])
        head[owners, dense.shape[1] + indices] = values
        return head, np.zeros(0)
    sparse_squares = np.bincount(indices, shares[owners] * values * values, n_sparse)
    return dense[:, :n_head], np.append(shares @ np.square(dense[:, n_head:]), sparse_squares)


def _n_rotated(layout: WeightLayout) -> int:
    if layout.n_sparse <= _MAX_ROTATED_SPARSE and layout.n_dense <= _MAX_ROTATED:
        return layout.n_dense + layout.n_sparse
    return min(layout.n_dense, _MAX_ROTATED)


class Preconditioner:
    @staticmethod
    def bytes_needed(problem: Problem) -> int:
        width = max(_n_rotated(problem.objective.layout), problem.objective.layout.width)
        return 24 * width * (len(problem.sample.targets) + width)

    def __init__(self, problem: Problem) -> None:
        self._layout, self._constants = layout, constants = problem.objective
        self._loss, sample = problem.loss, problem.sample
        shares = sample.weights[:, None] / (sample.weights.sum(dtype=np.float64) or 1.0)
        self._n_rotated = _n_rotated(layout)
        head, squares = _split_features(sample.rows, shares[:, 0], layout.n_sparse, self._n_rotated)
        moments = _moments(head, shares.T)
        self._linear = _Blocks._make((*moments, constants.intercept_feature, 0.0))
        self._tail_squares = squares + (squares.mean() or 1.0) if len(squares) else squares
        self._local = self._local_blocks(sample, shares) if layout.n_anchors else None

    def _local_blocks(self, sample: Design, shares: np.ndarray) -> _Blocks:
        from scipy.sparse import csr_array

        constants, (n_rows, k) = self._constants, sample.neighbors.shape
        starts = np.arange(n_rows + 1) * k
        entries = (shares * sample.codes**2).ravel(), sample.neighbors.ravel(), starts
        members = csr_array(entries, shape=(n_rows, self._layout.n_anchors)).T
        basis, masses, means, variances = _moments(sample.z, members)
        means = means - (constants.origins @ basis)[:, None]
        return _Blocks(basis, masses, means, variances, constants.bias_feature, constants.alpha)

    def solve(self, gradient: np.ndarray, mean_loss: float) -> np.ndarray:
        """The estimated Hessian's inverse times the gradient."""
        n_scores, n_dense, _, _, width = layout = self._layout
        hessian, alpha = self._loss.hessian(mean_loss / n_scores), self._constants.alpha
        result = zeros(len(gradient))
        given, found = layout.split(gradient), layout.split(result)

        linear, head = np.concatenate([given.dense[:, :n_dense].T, given.sparse]), self._n_rotated
        gradients, intercept = self._linear.solve(
            linear[:head].T[None], given.intercept[None, :, None], hessian, alpha
        )
        linear[:head], found.intercept[:] = gradients[0].T, intercept.ravel()
        linear[head:] /= hessian * self._tail_squares[:, None] + alpha
        found.dense[:, :n_dense], found.sparse[:] = linear[:n_dense].T, linear[n_dense:]

        if self._local is not None:
            parts = np.s_[..., :width], np.s_[..., width : width + 1]
            found.local[parts[0]], found.local[parts[1]] = self._local.solve(
                given.local[parts[0]], given.local[parts[1]], hessian, alpha
            )
        return result
