"""What the convex solvers hold fixed: the projection, the anchors and the rows' codes."""

from dataclasses import dataclass, replace

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.kernels.convex.gradients import Design
from loclin.kernels.local.forward import points
from loclin.kernels.local.neighbors import nearest
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned, aligned_zeros
from loclin.kernels.runtime.simd import padded
from loclin.model.model import Terms
from loclin.model.terms.linear import Linear
from loclin.model.terms.local.term import LocalModels
from loclin.rows.encoded import Block
from loclin.settings import Kind, Settings
from loclin.training.anchors import centroids, centroids_bytes
from loclin.training.convex.problem import WeightLayout, squared_lengths

_NEIGHBORS = 8
_SVC_ANCHORS = 128
_ROWS_PER_ANCHOR = 100  # that k-means sees
_SHARPNESS = 1.5  # of the softmax code, at the typical distance to the second-nearest anchor
# The most features that z holds as they are, and the components that replace more.
_WIDTHS = {"local": (64, 48), "svc": (1024, 128)}
_MAX_PROJECTED = 20_000  # sparse features come most frequent first


@dataclass(frozen=True)
class FixedAnchors:
    kind: Kind
    n_features: int
    layout: WeightLayout
    local: LocalModels | None = None  # the projection, anchors and metric; no weights yet

    @property
    def origins(self) -> np.ndarray:
        """Where each local model's features start. The published LL-SVM does not centre them."""
        if not self.local:
            return np.zeros((0, 0), np.float32)
        anchors = self.local.anchors[0, :, : self.layout.width].copy()
        return np.zeros_like(anchors) if self.kind == "svc" else anchors

    def design(self, block: Block) -> Design:
        rows, nothing = block.rows, np.zeros((len(block.targets), 0), np.float32)
        if not self.local:
            return Design(rows, nothing, nothing.astype(np.int32), nothing, *block[1:3])
        z, neighbors, codes = self.local.locate(0, rows)
        if self.kind == "svc":
            no_entries = np.zeros_like(rows.indptr), np.zeros(0, np.int32), np.zeros(0, np.float32)
            rows = Rows(nothing, *no_entries)
        z = np.ascontiguousarray(z[:, : self.layout.width])
        return Design(rows, z, neighbors, codes, block.targets, block.weights)

    def terms(self, vector: np.ndarray, bias_feature: float) -> Terms:
        """Return the terms with these weights, the local models centred on their anchors."""
        n_scores, n_dense, n_sparse, _, width = self.layout
        solved, weights = self.layout.split(vector), aligned_zeros(self.n_features, n_scores)
        weights[:n_dense] = solved.dense[:, :n_dense].T
        weights[n_dense : n_dense + n_sparse] = solved.sparse
        linear = Linear(weights, aligned(solved.intercept))
        if not self.local:
            return (linear,)
        weights, shifts = 0 * self.local.weights, self.local.anchors[0, :, :width] - self.origins
        weights[0, ..., :width] = solved.local[..., :width]
        at_anchors = np.einsum("acj,aj->ac", solved.local[..., :width], shifts)
        biases = aligned((at_anchors + bias_feature * solved.local[..., width])[None])
        return linear, replace(self.local, weights=weights, biases=biases)


def no_anchors(layout: WeightLayout) -> FixedAnchors:
    n_features = layout.n_dense + layout.n_sparse
    return FixedAnchors("linear", n_features, layout)


def place_anchors(dataset: Dataset, settings: Settings) -> FixedAnchors:
    encoder, kind = dataset.encoder, settings.kind
    layout = WeightLayout(encoder.n_scores, encoder.n_dense, encoder.n_sparse)
    if kind == "linear":
        return no_anchors(layout)

    rng = np.random.default_rng(settings.seed)
    default = _SVC_ANCHORS if kind == "svc" else min(round(dataset.n_rows**0.5), 512)
    wanted = settings.n_anchors or default
    rows = dataset.sample(_ROWS_PER_ANCHOR * wanted).rows
    projection, width = _projection(rows, encoder.n_sparse, *_WIDTHS[kind], rng)
    workspace = centroids_bytes(len(rows.dense), padded(width), wanted)
    dataset.require(workspace, is_last=False)
    z = points(projection, rows)
    anchors = centroids(z, wanted, rng)
    dataset.budget.release(workspace)
    sharpness = _SHARPNESS / _squared_spacing(z, anchors) if settings.coding == "softmax" else 0
    local = LocalModels(
        projection=projection[None],
        anchors=aligned(anchors[None]),
        metric=np.full((1, *anchors.shape), sharpness, np.float32),
        weights=aligned_zeros(1, len(anchors), encoder.n_scores, padded(width)),
        biases=aligned_zeros(1, len(anchors), encoder.n_scores),
        n_neighbors=min(settings.n_neighbors or _NEIGHBORS, len(anchors)),
        coding=settings.coding,
    )
    if kind == "svc":
        layout = layout._replace(n_dense=0, n_sparse=0)
    layout = layout._replace(n_anchors=len(anchors), width=width)
    return FixedAnchors(kind, len(encoder.keys), layout, local)


def _squared_spacing(z: np.ndarray, anchors: np.ndarray) -> float:
    center = anchors.mean(axis=0)
    second = nearest(z - center, anchors - center, min(2, len(anchors)))[:, -1]
    return float(np.median(squared_lengths(z - anchors[second]))) or 1.0


def _projection(
    rows: Rows, n_sparse: int, widest: int, components: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """The map from features to z, padded, and the width of z."""
    n_features = rows.dense.shape[1] + n_sparse
    if n_features <= widest:
        width = max(n_features, 1)
        return aligned(np.eye(n_features if n_sparse else 0, padded(width))), width
    from scipy import sparse

    entries = slice(rows.indptr[0], rows.indptr[-1])
    parts = rows.values[entries], rows.indices[entries], rows.indptr - entries.start
    wide = sparse.csr_array(parts, shape=(len(rows.dense), n_sparse))[:, :_MAX_PROJECTED]
    n_dense = rows.dense.shape[1]
    basis = rng.standard_normal((n_dense + wide.shape[1], components), np.float32)
    for _ in range(3):  # subspace iteration, toward the principal components
        z = rows.dense @ basis[:n_dense] + wide @ basis[n_dense:]
        z -= z.mean(axis=0)
        basis = np.linalg.qr(np.concatenate([rows.dense.T @ z, wide.T @ z])).Q
    return aligned(basis), components
