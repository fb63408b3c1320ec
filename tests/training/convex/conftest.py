from itertools import pairwise

import numpy as np
import pytest

from loclin.backends.threads import ThreadPartitions
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.model.terms.local.term import LocalModels
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows
from loclin.settings import Settings
from loclin.training.convex.fit import pose, run_solver
from loclin.training.convex.fixed_anchors import FixedAnchors, no_anchors
from loclin.training.convex.problem import WeightLayout
from loclin.training.solver import Monitor


class Case:
    """A small problem with dense, sparse and local features, and the same as plain matrices."""

    n_dense, n_sparse = 11, 6

    def __init__(self, n_scores=1, n_anchors=0, n_rows=60, **options):
        rng = np.random.default_rng(0)
        kind = "local" if n_anchors else "linear"
        defaults = {"kind": kind, "loss": "log", "alpha": 0.05, "shuffle": False, "tol": None}
        self.settings = Settings(**defaults | options)
        dense = rng.normal(size=(n_rows, self.n_dense)).astype(np.float32)
        wide = rng.normal(size=(n_rows, self.n_sparse)).astype(np.float32)
        wide *= rng.random(wide.shape) < 0.3
        indptr = np.append(0, np.cumsum((wide != 0).sum(axis=1)))
        rows = Rows(dense, indptr, wide.nonzero()[1].astype(np.int32), wide[wide != 0])
        self.targets = rng.integers(max(n_scores, 2), size=n_rows).astype(np.float32)
        self.weights = rng.uniform(0.5, 2, n_rows).astype(np.float32)
        self.block = Block(rows, self.targets, self.weights)

        layout = WeightLayout(n_scores, self.n_dense, self.n_sparse)
        self.fixed_anchors = no_anchors(layout)
        columns = [dense, wide]
        if n_anchors:
            spots, by_score = (n_anchors, 16), (n_anchors, n_scores)
            shapes = (0, 16), spots, spots, (*by_score, 16), by_score
            fixed = LocalModels(*(aligned_zeros(1, *shape) for shape in shapes), n_neighbors=2)
            fixed.anchors[0, :, : self.n_dense] = anchors = dense[:n_anchors] / 2
            fixed.metric[:] = 0.2
            layout = layout._replace(n_anchors=n_anchors, width=self.n_dense)
            self.fixed_anchors = FixedAnchors(kind, self.fixed_anchors.n_features, layout, fixed)
            design = self.fixed_anchors.design(self.block)
            codes = np.zeros((n_rows, n_anchors))
            np.put_along_axis(codes, design.neighbors, design.codes, axis=1)
            for anchor, code in zip(anchors.astype(float), codes.T, strict=True):
                columns += [code[:, None] * (dense - anchor), code[:, None]]
        self.features = np.hstack([*columns, np.ones((n_rows, 1))])
        self.penalised = np.arange(self.features.shape[1])[:, None] < self.features.shape[1] - 1

    def problem(self, bounds=None, threads=1):
        n_rows = len(self.targets)
        bounds = bounds or [0, n_rows]
        blocks = [slice_rows(self.block, *pair) for pair in pairwise(bounds)]
        partitions, mean = ThreadPartitions(blocks, threads), self.weights.mean(dtype=float)
        return pose(self.fixed_anchors, partitions, self.block, n_rows, mean, self.settings)

    def run(self, bounds=None, threads=1, monitor=None):
        """The weights as a matrix (features, scores), and the history."""
        problem = self.problem(bounds, threads)
        state, history = run_solver(problem, self.settings, monitor or Monitor())
        return self.matrix(state["weights"]), history

    def matrix(self, vector):
        dense, local, sparse, intercept = self.fixed_anchors.layout.split(vector)
        parts = [dense[:, : self.n_dense].T, sparse, *(w[:, : self.n_dense + 1].T for w in local)]
        return np.vstack([*parts, intercept])

    def zeros(self):
        return np.zeros((self.features.shape[1], self.fixed_anchors.layout.n_scores))

    def losses_and_slopes(self, theta, rows):
        scores, targets = self.features[rows] @ theta, self.targets[rows, None]
        wanted = targets if theta.shape[1] == 1 else targets == np.arange(theta.shape[1])
        signs, errors = 2.0 * wanted - 1, scores - targets
        short = np.maximum(1 - signs * scores, 0)
        match self.settings.loss:
            case "squared":
                losses, slopes = errors**2 / 2, errors
            case "huber":
                losses = np.where(abs(errors) < 1, errors**2 / 2, abs(errors) - 0.5)
                slopes = errors.clip(-1, 1)
            case "hinge":
                losses, slopes = short, -signs * (short > 0)
            case "squared_hinge":
                losses, slopes = short**2, -2 * signs * short
            case _:
                total = np.exp(scores).sum(axis=1, keepdims=True) + (theta.shape[1] == 1)
                losses, slopes = np.log(total) - scores, np.exp(scores) / total - wanted
                losses = losses * wanted if theta.shape[1] > 1 else np.log(total) - scores * wanted
        return losses.sum(axis=1), slopes

    def gradient(self, theta, rows):
        """Of the rows' mean loss, without the penalty."""
        shares = self.weights[rows, None] / self.weights.mean(dtype=float)
        slopes = self.losses_and_slopes(theta, rows)[1]
        return self.features[rows].T @ (shares * slopes) / len(slopes)


@pytest.fixture
def case():
    return Case
