"""What the convex solvers hold fixed: the projection, the anchors and the rows' codes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from loclin.data.blocks import Block
from loclin.kernels.convex import Design
from loclin.kernels.neighbors import nearest
from loclin.kernels.records import Parameters, Rows
from loclin.kernels.simd import padded
from loclin.model.anchors import kmeans
from loclin.model.parameters import aligned, zero_parameters
from loclin.model.scoring import locate, points
from loclin.settings import Coding, Kind, Settings
from loclin.solvers.problem import Layout, squared_lengths

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from loclin.data.dataset import Dataset

_NEIGHBORS = 8
_SVC_ANCHORS = 128
_ROWS_PER_ANCHOR = 200  # that k-means sees
_LLOYD_STEPS = 15
_SHARPNESS = 1.5  # of the softmax code, at the typical distance to the second-nearest anchor
# The most features that z holds as they are, and the components that stand in for more.
_WIDTHS = {"local": (64, 48), "svc": (1024, 128)}
_MAX_PROJECTED = 20_000  # sparse features come most frequent first


@dataclass(frozen=True)
class Frame:
    kind: Kind
    layout: Layout
    parameters: Parameters  # the projection, anchors and metric; no weights yet
    n_neighbors: int
    coding: Coding

    @property
    def origins(self) -> np.ndarray:
        """Where each local model's features start. The published LL-SVM does not centre them."""
        anchors = self.parameters.anchors[0, :, : self.layout.width].copy()
        return np.zeros_like(anchors) if self.kind == "svc" else anchors

    def design(self, block: Block) -> Design:
        rows, nothing = block.rows, np.zeros((len(block.targets), 0), np.float32)
        if self.kind == "linear":
            return Design(rows, nothing, nothing.astype(np.int32), nothing, *block[1:])
        z, neighbors, codes = locate(self.parameters, 0, rows, self.n_neighbors, self.coding)
        if self.kind == "svc":
            no_cells = np.zeros_like(rows.indptr), np.zeros(0, np.int32), np.zeros(0, np.float32)
            rows = Rows(nothing, *no_cells)
        z = np.ascontiguousarray(z[:, : self.layout.width])
        return Design(rows, z, neighbors, codes, block.targets, block.weights)

    def fill(self, vector: np.ndarray, n_features: int, bias_feature: float) -> Parameters:
        """The model with these weights, its local terms centred on their anchors."""
        n_scores, n_dense, n_sparse, n_anchors, width = self.layout
        model = zero_parameters(n_features, n_scores, n_anchors=n_anchors, width=width)
        weights, fixed = self.layout.split(vector), self.parameters
        model.linear[0, :n_dense] = weights.dense[:, :n_dense].T
        model.linear[0, n_dense : n_dense + n_sparse] = weights.sparse
        model.intercept[0] = weights.intercept
        slopes, shifts = weights.local[..., :width], fixed.anchors[0, :, :width] - self.origins
        model.weights[0, ..., :width] = slopes
        at_anchors = np.einsum("acj,aj->ac", slopes, shifts)
        model.biases[0] = at_anchors + bias_feature * weights.local[..., width]
        return model._replace(
            projection=fixed.projection, anchors=fixed.anchors, metric=fixed.metric
        )


def place_frame(dataset: "Dataset", settings: Settings) -> Frame:
    encoder, kind = dataset.encoder, settings.kind
    layout = Layout(encoder.n_scores, encoder.n_dense, encoder.n_sparse)
    if kind == "linear":
        return Frame(kind, layout, zero_parameters(0, 1), 0, settings.coding)

    rng = np.random.default_rng(settings.seed)
    wanted = settings.n_anchors or (_SVC_ANCHORS if kind == "svc" else _anchors_for(dataset.n_rows))
    rows = dataset.sample(_ROWS_PER_ANCHOR * wanted).rows
    projection, width = _projection(rows, encoder.n_sparse, *_WIDTHS[kind], rng)
    z = points(projection, rows)
    anchors = kmeans(z, wanted, rng, _LLOYD_STEPS)
    fixed = zero_parameters(0, 1, n_anchors=len(anchors), width=width)
    fixed.anchors[0] = anchors
    if kind == "local":
        fixed.metric[0] = _SHARPNESS / _squared_spacing(z, anchors)
    else:
        layout = layout._replace(n_dense=0, n_sparse=0)
    return Frame(
        kind,
        layout._replace(n_anchors=len(anchors), width=width),
        fixed._replace(projection=projection[None]),
        min(settings.n_neighbors or _NEIGHBORS, len(anchors)),
        "reconstruction" if (kind, settings.coding) == ("svc", "softmax") else settings.coding,
    )


def _anchors_for(n_rows: int) -> int:
    return min(max(round(n_rows**0.5), 1), 512)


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
    matrix = feature_matrix(rows, n_sparse)[:, :_MAX_PROJECTED]
    mean = matrix.mean(axis=0)
    basis = rng.standard_normal((matrix.shape[1], components))
    for _ in range(3):  # subspace iteration, toward the principal components
        basis = np.linalg.qr(matrix.T @ (matrix @ basis - mean @ basis)).Q
    return aligned(basis), components


def feature_matrix(rows: Rows, n_sparse: int) -> "csr_array":
    from scipy import sparse

    cells = slice(rows.indptr[0], rows.indptr[-1])
    parts = rows.values[cells], rows.indices[cells], rows.indptr - cells.start
    wide = sparse.csr_array(parts, shape=(len(rows.dense), n_sparse))
    return sparse.hstack([sparse.csr_array(rows.dense), wide], format="csr")
