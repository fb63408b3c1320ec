"""Summarising a sample of the training rows for explanations, at the end of a fit.

Anchors live in z, which cannot be turned back into columns, so each is described by the mean of
the rows around it. No row is kept as it is.
"""

import numpy as np

from loclin.columns.keys import is_category, is_free_text, is_level, is_word
from loclin.kernels.local.neighbors import nearest
from loclin.kernels.records import Rows
from loclin.model.summary import TRAITS, TrainingSummary
from loclin.model.terms.basis import Basis
from loclin.model.terms.local.term import LocalModels
from loclin.preprocessing.encoder import Encoder
from loclin.rows.ragged import take_ragged

_ROWS_AN_ANCHOR = 8  # that are averaged to describe it
_PLAIN_ROWS = 1000  # enough for a median and a range
_SAMPLE_BYTES = 16 * 10**6
_COMMON = 0.05  # a column whose commonest category is rarer than this has no typical one
_REACH = 1.1  # times the distance within which 99% of the rows have an anchor


def rows_wanted(n_anchors: int, row_bytes: float) -> int:
    """The size of the sample that `summarize_training` should be given."""
    wanted = max(_PLAIN_ROWS, _ROWS_AN_ANCHOR * n_anchors)
    return min(wanted, max(8 * _ROWS_AN_ANCHOR, int(_SAMPLE_BYTES / row_bytes)))


def summarize_training(
    encoder: Encoder, local: LocalModels | None, sample: Rows, n_rows: int
) -> TrainingSummary:
    """Summarise a sample of the n_rows encoded rows, which is not empty and in random order."""
    head = sample.slice(0, _PLAIN_ROWS)
    ordered = np.sort(head.dense.T).T
    entries = slice(head.indptr[0], head.indptr[-1])
    indices, values = head.indices[entries], head.values[entries]
    seen, counts = np.unique(indices, return_counts=True)

    shape = *(local.anchors.shape[:2] if local else (0, 0)), min(TRAITS, len(encoder.keys))
    traits, trait_values = np.empty(shape, np.int32), np.empty(shape, np.float32)
    reach, describe = np.empty(shape[0], np.float32), _Describer(encoder, sample, head)
    for s, (z, anchors) in enumerate(
        zip(local.points(sample), local.anchors, strict=True) if local else ()
    ):
        center = anchors.mean(axis=0)
        z, anchors = z - center, anchors - center
        reach[s] = _reach(z[:_PLAIN_ROWS], anchors)
        around = nearest(anchors, z, min(_ROWS_AN_ANCHOR, len(z)))
        traits[s], trait_values[s] = describe(around, shape[-1])
    typical = ordered[(len(ordered) - 1) // 2].copy()
    return TrainingSummary(
        typical=typical,
        commonest=_commonest(encoder, seen, counts / len(ordered)),
        bounds=_bounds(encoder, ordered),
        sparse_bound=4 * float(np.abs(values).max(initial=0)) or 1.0,
        reach=reach,
        leftover_bound=_leftover_bound(local.basis if local else None, typical, head, n_rows),
        traits=traits,
        trait_values=trait_values,
    )


def _commonest(encoder: Encoder, indices: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each text column's commonest category, and the flags of numbers that are mostly missing."""
    keys = encoder.keys[encoder.n_dense + indices]
    common = is_level(keys) & (shares > np.where(is_category(keys), _COMMON, 0.5))
    # Free text is measured against none: a category without its words would be no real cell.
    common &= ~is_free_text(keys, encoder.schema.word_columns)
    if not common.any():
        return np.zeros(0, np.int32)
    indices = indices[common][np.argsort(-shares[common], kind="stable")]
    columns = encoder.feature_columns[encoder.n_dense + indices]
    return indices[np.unique(columns, return_index=True)[1]]


def _bounds(encoder: Encoder, ordered: np.ndarray) -> np.ndarray:
    """Each column's range, widened by half of it, and by more where a tail is long."""
    count = len(ordered)
    last, inner = int(count >= 100), count // 50  # one outlier must not hide the next
    ends = ordered[[last, -1 - last]].astype(np.float64)
    tails = np.abs(ends - ordered[[inner, -1 - inner]])
    widths = ends[1] - ends[0]
    if encoder.common_scale and len(widths):  # a pixel may be as bright as most can be
        widths = np.maximum(widths, 2 * np.median(widths))
    # A 0/1 column may be constant in the sample.
    margins = np.where(widths > 0, np.maximum(widths / 2, 3 * tails), 1)
    # The encoder clips at its limits, so a value that reaches one must count.
    return np.clip(ends + margins * [[-1], [1]], *(0.999 * encoder.limits)).astype(np.float32)


def _leftover_bound(
    basis: Basis | None, typical: np.ndarray, rows: Rows, n_rows: int
) -> float | None:
    """Return None where rows were so few that the components fit them far better than new ones."""
    if not basis or n_rows < _PLAIN_ROWS:
        return None
    lengths = np.sort(basis.residual_lengths(rows._replace(dense=rows.dense - typical)))
    if not lengths.any():
        return None
    # Where the components hold everything, what is left is rounding.
    rounding = 0.01 * np.sqrt(np.square(rows.dense[:100] - typical).sum(axis=1).max())
    return float(max(1.5 * lengths[len(lengths) * 99 // 100], rounding))


def _reach(z: np.ndarray, anchors: np.ndarray) -> float:
    near = nearest(z, anchors, min(2, len(anchors)))
    offsets = z[:, None] - anchors[near]
    first, *second = np.sort(np.einsum("ikj,ikj->ki", offsets, offsets, dtype=np.float64))
    # Where rows are few, each has an anchor on top of it, and only the next one gives the scale.
    squares = [first[len(z) * 99 // 100], *(each[len(z) * 3 // 4] for each in second)]
    return _REACH * float(np.sqrt(max(squares))) or 1.0


class _Describer:
    """Averages groups of sampled rows, and keeps what sets each group most apart."""

    def __init__(self, encoder: Encoder, sample: Rows, head: Rows) -> None:
        self._encoder, self._sample = encoder, sample
        self._means = head.dense.mean(axis=0)
        spreads = head.dense.std(axis=0)
        self._spreads = 1 if encoder.common_scale else np.where(spreads > 0, spreads, 1)
        entries = slice(head.indptr[0], head.indptr[-1])
        sums = np.bincount(head.indices[entries], head.values[entries], encoder.n_sparse)
        self._sparse_means = sums / len(head.dense)

    def __call__(self, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        dense = self._sample.dense
        values = sum(dense.take(rows, 0) for rows in groups.T) / np.float32(groups.shape[1])
        weights = np.abs(values - self._means) / self._spreads
        numbers: np.ndarray = np.broadcast_to(np.arange(dense.shape[1]), values.shape)
        if self._encoder.n_sparse:
            both = zip((numbers, values, weights), self._sparse(groups, count), strict=True)
            numbers, values, weights = map(np.hstack, both)
        best = np.argsort(-weights)[:, :count]
        return np.take_along_axis(numbers, best, 1), np.take_along_axis(values, best, 1)

    def _sparse(self, groups: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        encoder, size = self._encoder, groups.shape[1]
        indptr, indices, values = take_ragged(self._sample[1:], groups.ravel())
        owners = np.repeat(np.arange(len(groups)), np.diff(indptr[::size]))
        pairs, pair_of, hits = np.unique(
            owners * encoder.n_sparse + indices, return_inverse=True, return_counts=True
        )
        owners, indices = np.divmod(pairs, encoder.n_sparse)
        means = np.bincount(pair_of, values) / size
        # A category speaks for the group if most have it, and a number if it is not one row's.
        keys = encoder.keys[encoder.n_dense + indices]
        kept = np.flatnonzero((hits > np.where(keys >= 0, 1, size // 2)) & ~is_word(keys))
        weights = 2 * np.abs(means[kept] - self._sparse_means[indices[kept]])
        order = np.lexsort((-weights, owners[kept]))
        kept, weights = kept[order], weights[order]
        ranks = np.arange(len(kept)) - np.searchsorted(owners[kept], owners[kept])
        listed = np.full((3, len(groups), count), -1.0)
        found = np.stack([encoder.n_dense + indices[kept], means[kept], weights])
        listed[:, owners[kept][ranks < count], ranks[ranks < count]] = found[:, ranks < count]
        return tuple(listed)
