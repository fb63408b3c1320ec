"""Where a set starts: its projection and first anchors. And how it gains anchors later."""

import numpy as np

from loclin.columns.keys import is_word
from loclin.kernels.local.forward import points
from loclin.kernels.local.neighbors import nearest
from loclin.kernels.local.records import AnchorSet
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned, aligned_zeros
from loclin.kernels.runtime.simd import padded
from loclin.model.terms.base import score
from loclin.model.terms.basis import Basis
from loclin.preprocessing.encoder import Encoder
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows
from loclin.settings import Effort
from loclin.training.anchors import kmeans
from loclin.training.effort import EFFORTS
from loclin.training.local.bases import principal_components
from loclin.training.local.recipe import Recipe
from loclin.training.local.sets import as_term, with_anchors

_MOST_PROJECTED_WIDE = 16_384  # the commonest columns; the linear term sees them all
_MOST_PROJECTED_WORDS = 4096  # likewise
_CATEGORY_WIDTH = 4  # at least so many coordinates of z are left to categories
_CATEGORY_DISTANCE = 2.0  # from the origin, where a column's deviation is 1
_WHITENING = {"classification": 0.75, "regression": 0.9}  # 0 leaves z as the scaled columns
_STARTING_METRIC = 0.85
_ROWS_AN_ANCHOR = 30


def shared_projection(
    sample: Rows,
    basis: Basis,
    encoder: Encoder,
    effort: Effort,
    rng: np.random.Generator,
    relevance: np.ndarray | float = 1.0,
    telling_words: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """The part of the starting projection that all sets share, (projected, coordinates).

    And each feature's size in the coordinates that are left, where sets differ at random.
    The sample's dense features have been multiplied by relevance, which whitening must not undo.
    `telling_words` lists the sparse features that are words worth a place in z; by default all.
    """
    dense, indptr, indices, values = sample
    n_dense = dense.shape[1]
    are_words = is_word(encoder.keys[encoder.n_dense :])
    words = np.flatnonzero(are_words) if telling_words is None else telling_words
    words = words[:_MOST_PROJECTED_WORDS]
    # Words are the last features, and the commonest come first.
    n_kept = int(words[-1] + 1 if len(words) else encoder.n_sparse - are_words.sum())
    n_kept = min(n_kept, _MOST_PROJECTED_WIDE) if encoder.wide else n_kept
    n_sparse = basis.n_knots + n_kept
    if encoder.wide:
        from scipy.sparse import csr_array, hstack

        shape = len(dense), basis.n_knots + encoder.n_sparse
        matrix = hstack(
            [csr_array(dense), csr_array((values, indices, indptr), shape)[:, :n_sparse]]
        )
        directions, variances = principal_components(matrix.tocsr(), 32, rng)
        return directions * _whitening(variances, encoder), np.zeros(n_dense + n_sparse)

    lengths = np.diff(basis.starts)
    is_category = np.append(np.repeat(lengths == 1, lengths), ~are_words[:n_kept])
    counts = np.bincount(indices[indptr[0] : indptr[-1]], minlength=n_sparse)[:n_sparse]
    counts *= is_category
    # A rare category starts near the others, and many in a row share one distance.
    sizes = counts / (counts + 10) / np.sqrt(max(1, counts.sum() / len(dense) / 2))
    sizes = np.append(np.zeros(n_dense), _CATEGORY_DISTANCE * sizes)

    for_categories = min(int(np.count_nonzero(sizes)), _CATEGORY_WIDTH)
    n_relevant = int(np.sum(np.broadcast_to(relevance, n_dense) > 0.5))
    width = min(EFFORTS[effort].max_width, padded(max(n_relevant + for_categories, 1)))
    room = width - for_categories
    projection = np.zeros((n_dense + n_sparse, min(n_dense, room)))
    if n_dense:
        directions = principal_components(dense, min(n_dense, room), rng)[0]
        variances = np.square(dense / relevance @ directions).mean(axis=0)
        scaled = directions * _whitening(variances, encoder)
        # Turned back, each coordinate stays near one column, which suits a diagonal metric.
        projection[:n_dense] = scaled @ directions.T if n_dense <= room else scaled
    return projection, sizes


def _whitening(variances: np.ndarray, encoder: Encoder) -> np.ndarray:
    level = variances.mean() or 1.0
    return (variances / level + 0.01) ** (-_WHITENING[encoder.task] / 2) / np.sqrt(level)


def width_in_use(shared: np.ndarray, sizes: np.ndarray) -> int:
    """The coordinates of z that are not padding."""
    n_shared, n_categories = shared.shape[1], int(np.count_nonzero(sizes))
    room = padded(n_shared + min(n_categories, _CATEGORY_WIDTH))
    return max(1, min(n_shared + n_categories, room))


def start_set(
    sample: Rows,
    shared: np.ndarray,
    sizes: np.ndarray,
    prior: np.ndarray,
    n_anchors: int,
    rng: np.random.Generator,
) -> AnchorSet:
    """Anchors by k-means, in a z scaled so that a row's second anchor is about 1 away."""
    n_shared, used = shared.shape[1], width_in_use(shared, sizes)
    projection = aligned_zeros(len(shared), padded(used))
    projection[:, :n_shared] = shared
    spots = rng.standard_normal((len(shared), used - n_shared), np.float32)
    projection[:, n_shared:used] = spots * sizes[:, None] / np.sqrt(max(1, used - n_shared))

    n_rows = min(len(sample.dense), max(_ROWS_AN_ANCHOR * n_anchors, 2000))
    first = int(rng.integers(len(sample.dense) - n_rows + 1))
    z = points(projection, sample.slice(first, first + n_rows))
    anchors = kmeans(z, n_anchors, rng, steps=3)
    second = nearest(z[:2000], anchors, min(2, len(anchors)))[:, -1]
    unit = np.sqrt(np.square(z[:2000] - anchors[second]).sum(axis=1).mean()) or 1.0
    projection /= unit

    count, width = n_anchors + 1, padded(used)
    anchors = np.resize(anchors, (n_anchors, width))  # repeats them, if few rows are distinct
    anchor_set = AnchorSet(
        projection=projection,
        anchors=aligned(np.vstack([anchors / unit, np.zeros(width)])),
        metric=aligned(np.full((count, width), _STARTING_METRIC)),
        weights=aligned_zeros(count, len(prior), width),
        biases=aligned_zeros(count, len(prior)),
        weight_squares=aligned_zeros(count, len(prior)),
        anchor_squares=aligned_zeros(count, 2),
        projection_squares=aligned_zeros(len(projection)),
        projection_unit=np.full(
            1, (np.sqrt(np.square(shared).sum() / max(n_shared, 1)) or 1) / unit, np.float32
        ),
    )
    anchor_set.biases[-1] = prior
    return anchor_set


def grow(
    anchor_set: AnchorSet, sample: Block, n_anchors: int, recipe: Recipe, rng: np.random.Generator
) -> AnchorSet:
    """Add anchors at sampled rows, more often where the set is wrong.

    Each starts with the local model of the anchor nearest to it, so the scores hardly move.
    """
    count = len(anchor_set.anchors) - 1
    n_rows = min(len(sample.targets), max(10 * (n_anchors - count), 2000))
    first = int(rng.integers(len(sample.targets) - n_rows + 1))
    rows, targets, weights = slice_rows(sample, first, first + n_rows)[:3]
    scores = score([as_term([anchor_set], recipe.n_neighbors)], rows)
    errors = recipe.loss.squared_errors(scores, targets) ** 0.5 * weights
    odds = (errors + errors.mean() + 1e-12) * (weights > 0)
    n_new = min(n_anchors - count, n_rows // 2)
    picked = np.argsort(-odds / rng.exponential(size=n_rows), kind="stable")[:n_new]
    z = points(anchor_set.projection, rows)[picked]
    parents = nearest(z, anchor_set.anchors[:-1], 1)[:, 0]

    grown = with_anchors(anchor_set, np.concatenate([np.arange(count), parents, [count]]))
    grown.anchors[count:-1] = z
    grown.biases[count:-1] += np.einsum(
        "acj,aj->ac", anchor_set.weights[parents], z - anchor_set.anchors[parents]
    )
    return grown
