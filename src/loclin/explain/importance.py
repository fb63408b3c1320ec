"""Column importance from a model alone, on rows that are drawn column by column.

A fit only notes each column's distribution, which costs next to nothing. The work is done when
importance is asked for, so it also follows what online learning has changed since.
"""

from statistics import NormalDist

import numpy as np

from loclin.columns.keys import is_category
from loclin.explain.contributions import MANY_COLUMNS
from loclin.explain.explanation import Explainer
from loclin.kernels.records import Rows
from loclin.model.marginals import Marginals
from loclin.model.model import Model
from loclin.model.scores import score
from loclin.preprocessing.encoder import Encoder

_SAMPLED_ROWS = 1000
_SLICES, _WIDE_SLICES = 32, 16
_FEWEST_ROWS = 3  # of a slice, so that it is no row's value
_MOST_SPARSE = 8192
_ROWS, _WIDE_ROWS = 1024, 256
_ASSUMED_SHARE, _ASSUMED_CELLS = 0.05, 50  # of rows that have a sparse feature; of a row


def marginals_of(encoder: Encoder, sample: Rows, n_rows: int) -> Marginals:
    """From some of the n_rows training rows, in random order."""
    sample = sample.slice(0, _SAMPLED_ROWS)
    count, cells = len(sample.dense), slice(sample.indptr[0], sample.indptr[-1])
    ordered = sample.dense.T.copy()
    ordered[_gaps(encoder, sample)] = np.nan
    ordered.sort()
    filled = count - np.isnan(ordered).sum(axis=1, keepdims=True)
    for j in np.flatnonzero(filled < count):  # stretch the filled cells over all places
        ordered[j] = np.nan_to_num(ordered[j, np.arange(count) * filled[j] // count])
    most = _SLICES if encoder.n_dense <= MANY_COLUMNS else _WIDE_SLICES
    parts = np.array_split(ordered, np.clip(count // _FEWEST_ROWS, 1, most), axis=1)
    slices = np.array([part.mean(axis=1, dtype=float) for part in parts], np.float32)

    indices, places, rows = np.unique(sample.indices[cells], False, True, True)
    sizes = np.bincount(places, np.abs(sample.values[cells])) / rows
    kept = np.argsort(-rows, kind="stable")[:_MOST_SPARSE]
    counts, means = (array[kept].astype(np.float32) for array in (rows * (n_rows / count), sizes))
    return Marginals(slices, indices[kept].astype(np.int32), counts, means, n_rows, count)


def importance_shares(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The input columns that the model uses, and each one's share of the contributions' size."""
    explainer = Explainer(model)
    rows = _drawn_rows(model, _ROWS if len(explainer.columns) <= MANY_COLUMNS else _WIDE_ROWS)
    coding = model.settings.coding
    scores = score(model.parameters, rows, model.n_neighbors, coding, model.expansion)
    sizes = explainer.sizes(explainer.contributions(rows, scores))
    sizes = sizes if sizes.any() else np.ones(len(sizes))
    return explainer.columns, sizes / sizes.sum()


def _drawn_rows(model: Model, count: int) -> Rows:
    encoder, rng = model.encoder, np.random.default_rng(0)
    slices = model.marginals.slices if model.marginals else _assumed_slices(model)
    dense = np.ascontiguousarray(rng.permuted(slices[np.arange(count) % len(slices)], axis=0))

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
    dense.T[_gaps(encoder, rows)] = 0
    return rows


def _sparse_shares(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The share of the rows that have each sparse feature, and its size in them."""
    encoder, known = model.encoder, model.marginals
    rows, sizes = np.zeros(encoder.n_sparse), np.ones(encoder.n_sparse, np.float32)
    if known:
        rows[known.indices], sizes[known.indices] = known.rows, known.values
    if (uses := model.state.get("online.uses")) is not None and uses.shape == encoder.keys.shape:
        rows += uses[encoder.n_dense :]
    elif not known:  # a fit of format 1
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
    places = (np.arange(_SLICES) + 0.5) / _SLICES
    normal = np.array([[NormalDist().inv_cdf(place)] for place in places]).clip(low, high)
    even = low + np.outer(places, high - low)
    return np.where(encoder.scales[dense] == 1, even, normal).astype(np.float32)


def _gaps(encoder: Encoder, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The dense features and the rows of the cells that a flag marks as missing."""
    dense_keys, cells = encoder.keys[: encoder.n_dense], slice(rows.indptr[0], rows.indptr[-1])
    flagged = ~encoder.keys[encoder.n_dense + rows.indices[cells]]
    is_flag = np.isin(flagged, dense_keys)
    owners = np.repeat(np.arange(len(rows.dense)), np.diff(rows.indptr))
    return np.searchsorted(dense_keys, flagged[is_flag]), owners[is_flag]
