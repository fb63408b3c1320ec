"""Local linear models, each owned by an anchor and blended by a row's code over its neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from loclin.kernels.local.codes import inverse_distance_codes, reconstruction_codes
from loclin.kernels.local.forward import add_local_scores, points, softmax_codes
from loclin.kernels.local.neighbors import search, search_scratch
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.kernels.runtime.direct import Step
from loclin.kernels.runtime.simd import LANES, padded
from loclin.model.terms.base import Attributor, BlockScorer, Reference, Term
from loclin.model.terms.basis import Basis, feature_counts, features
from loclin.model.terms.local.graph import local_scores
from loclin.model.terms.local.row import local_steps
from loclin.model.terms.local.walks import LocalShapley
from loclin.preprocessing.encoder import Encoder
from loclin.settings import Coding

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value
    from loclin.graph.encoded import Encoded

MOST_SETS = 64  # online, each set needs a row of the kernel's workspace


@dataclass(frozen=True, eq=False)
class LocalModels(Term):
    """z = features(x)[:projected] @ projection
    score = Σ_a code_a (weights_a · (z − anchor_a) + bias_a)

    The sum runs over the anchors nearest to z, and is averaged over the sets. With no projected
    features, z is the dense features. Its width is a multiple of 16, filled up with zeros.
    """

    projection: np.ndarray  # (sets, projected, width); all arrays are float32
    anchors: np.ndarray  # (sets, anchors, width)
    metric: np.ndarray  # (sets, anchors, width), each anchor's weights in the softmax code
    weights: np.ndarray  # (sets, anchors, scores, width)
    biases: np.ndarray  # (sets, anchors, scores)
    n_neighbors: int
    coding: Coding = "softmax"
    basis: Basis | None = None
    kind: Literal["local"] = "local"

    learned = "projection", "anchors", "metric", "weights", "biases"
    outputs = "weights", "biases"

    @property
    def n_sets(self) -> int:
        return len(self.anchors)

    @property
    def n_anchors(self) -> int:
        return self.anchors.shape[1]

    @property
    def n_scores(self) -> int:
        return self.biases.shape[-1]

    def points(self, rows: Rows) -> np.ndarray:
        """Return each encoded row's z in each set, (sets, rows, width)."""
        rows = features(self.basis, rows)
        return np.stack([points(projection, rows) for projection in self.projection])

    def locate(self, s: int, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the z, nearest anchors and codes in set s, for rows of the basis's features."""
        z, neighbors, codes = _Locator(self, len(rows.dense))(s, rows)
        return z, neighbors, np.ascontiguousarray(codes[:, : self.n_neighbors])

    def on_points(self, s: int) -> LocalModels:
        """Return set s as a term of its own, whose dense features are z."""
        arrays = {name: array[s : s + 1] for name, array in self.arrays.items()}
        arrays["projection"] = self.projection[:1, :0]
        return replace(self, **arrays, basis=None)  # type: ignore[arg-type]

    def check(self, n_dense: int, n_sparse: int) -> None:
        if self.basis:
            self.basis.check(n_dense)
        n_dense, n_sparse = feature_counts(self.basis, n_dense, n_sparse)
        n_sets, n_anchors, n_scores, width = self.weights.shape
        if not (
            self.anchors.shape == self.metric.shape == (n_sets, n_anchors, width)
            and self.biases.shape == (n_sets, n_anchors, n_scores)
            and (self.projection.ndim, *self.projection.shape[::2]) == (3, n_sets, width)
            and self.projection.shape[1] <= n_dense + n_sparse
            and (self.projection.shape[1] or width >= n_dense)
            and width % LANES == 0
            and 1 <= n_sets <= MOST_SETS
        ):
            raise ValueError("the local models' arrays do not fit together")
        if not 1 <= self.n_neighbors <= n_anchors:
            raise ValueError("the number of neighbours must be from 1 to the number of anchors")

    def block_scorer(self, most_rows: int) -> BlockScorer:
        locator, buffer = _Locator(self, most_rows), aligned_zeros(most_rows, padded(self.n_scores))

        def add_scores(rows: Rows, sums: np.ndarray) -> None:
            rows, own = features(self.basis, rows), buffer[: len(sums)]
            own.fill(0)
            for s, models in enumerate(zip(self.anchors, self.weights, self.biases, strict=True)):
                add_local_scores(*locator(s, rows), *models, own)
            sums += np.divide(own, np.float32(self.n_sets), out=own)

        return add_scores

    @property
    def row_shares(self) -> Sequence[float]:
        return [1 / self.n_sets] * self.n_sets

    def row_steps(self, row: Rows, sums: np.ndarray) -> list[Step]:
        """Only the softmax code has this path, since the SVC has no `predict_one`."""
        return local_steps(self, row, sums)

    def attributor(self, reference: Reference) -> Attributor:
        return LocalShapley(self, reference)

    def graph_scores(self, g: Graph, rows: Encoded, encoder: Encoder) -> Value:
        return local_scores(g, rows, encoder, self)

    @property
    def graph_width(self) -> int:
        by_set = max(self.n_anchors, self.n_neighbors * self.weights[0, 0].size)
        return max(self.n_sets * by_set, self.basis.n_knots if self.basis else 0)


class _Locator:
    """Its results last until the next call: fresh memory would cost as much as a stage."""

    def __init__(self, term: LocalModels, most_rows: int) -> None:
        _, n_anchors, width = term.anchors.shape
        self._term, k = term, term.n_neighbors
        self._z = aligned_zeros(most_rows, width)
        self._neighbors = np.empty((most_rows, k), np.int32)
        self._codes = aligned_zeros(most_rows, padded(k) if term.coding == "softmax" else k)
        self._scratch = search_scratch(n_anchors, width, k)

    def __call__(self, s: int, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        z = points(self._term.projection[s], rows, self._z)
        anchors = self._term.anchors[s]
        neighbors, codes = self._neighbors[: len(z)], self._codes[: len(z)]
        if self._term.coding == "softmax":
            search(z, len(z), anchors, len(anchors), neighbors, *self._scratch)
            softmax_codes(z, anchors, self._term.metric[s], neighbors, codes)
            return z, neighbors, codes
        # These codings serve raw features, whose offset would drown the distances in float32.
        center = anchors.mean(axis=0)
        search(z - center, len(z), anchors - center, len(anchors), neighbors, *self._scratch)
        fill = (
            reconstruction_codes
            if self._term.coding == "reconstruction"
            else inverse_distance_codes
        )
        fill(z, anchors, neighbors, codes)
        return z, neighbors, codes
