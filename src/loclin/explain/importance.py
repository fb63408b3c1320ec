"""Column importance from a model alone, on rows that are drawn column by column.

A fit only notes each column's distribution, which costs next to nothing. The work is done when
importance is asked for, so it also follows what online learning has changed since.
"""

from statistics import NormalDist

import numpy as np

from loclin.columns.keys import is_category
from loclin.explain.explanation import Explainer
from loclin.kernels.records import Rows
from loclin.model.marginals import SLICES, gaps
from loclin.model.model import Model
from loclin.model.terms.local.walks import MANY_COLUMNS

_ROWS, _WIDE_ROWS = 1024, 256
_ASSUMED_SHARE, _ASSUMED_CELLS = 0.05, 50  # of rows that have a sparse feature; of a row


def importance_shares(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return the input columns that the model uses, and each one's share of the effects' size."""
    explainer = Explainer(model)
    rows = _drawn_rows(model, _ROWS if len(explainer.columns) <= MANY_COLUMNS else _WIDE_ROWS)
    scores = model.encoded_scores(rows)
    sizes = explainer.sizes(explainer.effects(rows, scores))
    sizes = sizes if sizes.any() else np.ones(len(sizes))
    return explainer.columns, sizes / sizes.sum()


def _drawn_rows(model: Model, count: int) -> Rows:
    encoder, rng = model.encoder, np.random.default_rng(0)
    slices = model.marginals.slices if model.marginals else _assumed_slices(model)
    dense = slices[np.arange(count) % len(slices)]
    if model.marginals and encoder.ranges is not None and len(slices) > 2:
        for end, inner, limits in (0, 1, encoder.ranges[0]), (-1, -2, encoder.ranges[1]):
            tail = dense[end % len(slices) :: len(slices)]
            tail[:] = _spread(slices[end], slices[inner], limits, len(tail))
    dense = np.ascontiguousarray(rng.permuted(dense, axis=0))

    # A column's features take turns along its own order of the rows, so categories do not overlap.
    shares, sizes = _sparse_shares(model)
    columns = encoder.feature_columns[encoder.n_dense :]
    order = np.argsort(columns, kind="stable")
    ends = np.floor(np.cumsum(shares[order].clip(0, 1) * count) + 0.5).astype(np.intp)
    features = np.repeat(order, np.diff(ends, prepend=0))
    starts = np.unique(columns[features], return_index=True)[1]
    turns = np.diff(starts, append=len(features)).tolist()
    at = np.concatenate([starts[:0], *(np.resize(rng.permutation(count), n) for n in turns)])
    features = features[np.argsort(at, kind="stable")]
    indptr = np.append(0, np.cumsum(np.bincount(at, minlength=count)))
    rows = Rows(dense, indptr, features.astype(np.int32), sizes[features])
    dense.T[gaps(encoder, rows)] = 0
    return rows


def _spread(means: np.ndarray, inner: np.ndarray, limits: np.ndarray, count: int) -> np.ndarray:
    """Return values with an outer slice's mean, as far out as the range allows or else at `inner`.

    The mean alone would hide what sets a rare class apart, such as a flag in 1% of the rows.
    """
    excess, room = means - inner, limits - inner
    shares = np.divide(excess, room, out=np.ones_like(excess), where=np.abs(room) > np.abs(excess))
    n_far = np.ceil(shares * count).clip(1)
    return inner + (np.arange(count)[:, None] < n_far) * excess * count / n_far


def _sparse_shares(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The share of the rows that have each sparse feature, and its size in them."""
    encoder, known = model.encoder, model.marginals
    rows, sizes = np.zeros(encoder.n_sparse), np.ones(encoder.n_sparse, np.float32)
    if known:
        rows[known.indices], sizes[known.indices] = known.rows, known.values
    if model.online:
        rows += model.online.uses[encoder.n_dense :]
    elif not known:
        columns = encoder.feature_columns[encoder.n_dense :]
        _, places, levels = np.unique(columns, return_inverse=True, return_counts=True)
        other = min(_ASSUMED_SHARE, _ASSUMED_CELLS / max(encoder.n_sparse, 1))
        are_levels = is_category(encoder.keys[encoder.n_dense :])
        return np.where(are_levels, 1 / levels[places], other), sizes
    return rows / max(model.n_rows, 1), sizes


def _assumed_slices(model: Model) -> np.ndarray:
    """Normal where a column was standardised, and otherwise even over its range."""
    encoder, dense = model.encoder, slice(model.encoder.n_dense)
    low, high = model.known_summary.bounds if encoder.ranges is None else encoder.ranges
    places = (np.arange(SLICES) + 0.5) / SLICES
    normal = np.array([[NormalDist().inv_cdf(place)] for place in places]).clip(low, high)
    even = low + np.outer(places, high - low)
    return np.where(encoder.scales[dense] == 1, even, normal).astype(np.float32)
