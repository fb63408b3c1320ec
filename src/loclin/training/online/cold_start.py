"""The cold start: scales, a projection and the first anchors, from the rows seen so far."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from loclin.columns.keys import is_free_text, is_text
from loclin.columns.schema import Schema
from loclin.dataset.constraints import check_classes, notes_on_constraints, signs_by_key, signs_of
from loclin.kernels.online.arrays import CLIPPED, LOW, REACH, SQUARES, TOTAL
from loclin.kernels.records import Rows
from loclin.losses.losses import loss_of, settled
from loclin.model.history import History
from loclin.model.model import Model, Terms
from loclin.model.terms.basis import Basis
from loclin.model.terms.linear import Linear
from loclin.model.terms.local.term import LocalModels
from loclin.pool import one_blas_thread
from loclin.preprocessing import labels
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.growing import GrowingEncoder
from loclin.preprocessing.labels import Label
from loclin.preprocessing.moments import column_moments, dense_moments
from loclin.preprocessing.notes import notes_on_placeholders
from loclin.preprocessing.scaling import choose_encoder
from loclin.preprocessing.statistics import Statistics, tails_of
from loclin.preprocessing.task import NUMBERS_AS_CLASSES, infer_task
from loclin.preprocessing.vocabulary import CategoryCounts
from loclin.rows.entries import Entries
from loclin.rows.keyed import Cells, sample_columns
from loclin.rows.ragged import SparseCells, slice_ragged
from loclin.settings import Settings, Task
from loclin.training.local.sets import as_term
from loclin.training.local.start import shared_projection, start_set
from loclin.training.online.anchors import blur_anchors
from loclin.training.online.excess import without_typo
from loclin.training.online.state import OnlineState, round_target_range
from loclin.training.online.stops import PERIOD

_FEW_CLIPPED, _MOST_CLIPPED = 8, 60  # values of a column between two stops
_STRAYED = 2.0  # a mean or a deviation beyond this calls for a new scale
_FEWEST_ROWS = 16  # for anchors
_TELLING_ROWS = 64  # from which numbers show whether they are two classes
_NARROW = 128  # in a table up to this width, a column of zeros is kept for what may come
_NEIGHBORS = 6
_SETS = {"fast": 1, "balanced": 2, "best": 4}


def blank_model(
    settings: Settings,
    schema: Schema,
    entries: Entries,
    targets: Sequence[Label],
    known: Sequence[Label],
) -> Model:
    """Make a model that suits these rows and has learned none of them."""
    cells = _numeric_cells(schema, entries)
    task = settings.task or _task_of(schema, cells, targets, bool(settings.monotonic_cst))
    is_guess = not settings.task and task == "classification" and not isinstance(targets[0], str)
    settings = settled(settings, task)
    encoder = _encoder(settings, schema, entries, cells, targets, known)
    terms: Terms = (Linear.constant(np.zeros(encoder.n_scores)),)
    if settings.kind == "local" and len(targets) >= _FEWEST_ROWS:
        with one_blas_thread():
            terms += (_first_anchors(settings, encoder, entries),)
    notes = (NUMBERS_AS_CLASSES,) * is_guess + tuple(notes_on_placeholders(encoder))
    sample = partial(sample_columns, cells, np.arange(entries.n_rows))
    notes += tuple(notes_on_constraints(settings, encoder, sample))
    class_rows = np.zeros(len(encoder.classes))
    return Model(settings, encoder, terms, 1.0, History(), 0, class_rows, notes=notes)


def _numeric_cells(schema: Schema, entries: Entries) -> Cells:
    starts, keys, values = entries[:3]
    numbers = np.zeros((entries.n_rows, len(schema.number_columns)))
    if not schema.features:
        return Cells(SparseCells(starts, keys, values), numbers, None)
    rows, is_number = np.repeat(np.arange(entries.n_rows), np.diff(starts)), keys >= 0
    numbers[rows[is_number], keys[is_number]] = values[is_number]
    return Cells(None, numbers, None)


def _task_of(schema: Schema, cells: Cells, targets: Sequence[Label], is_monotone: bool) -> Task:
    if isinstance(targets[0], str):
        return "classification"
    if is_monotone and len(targets) < _TELLING_ROWS and not {*targets} <= {-1, 0, 1}:
        return "regression"  # as classes, a quantity's third value would be refused
    values = np.array(targets, np.float64)
    sample = partial(sample_columns, cells._replace(target=values), np.arange(len(values)))
    return infer_task(labels.count_labels(values, values, None, len(values)), schema, sample)


def _first_anchors(settings: Settings, encoder: Encoder, entries: Entries) -> LocalModels:
    rows, n_rows = encoder.feature_map.encode(entries), entries.n_rows
    rows = Rows(rows.dense, *slice_ragged(rows[1:], 0, n_rows))
    n_anchors = max(round(n_rows**0.5), settings.n_neighbors or _NEIGHBORS)
    n_anchors = min(n_anchors, settings.n_anchors or n_anchors)
    rng, constrained = np.random.default_rng(settings.seed), signs_of(settings, encoder)[:, 0]
    rows.dense[:, constrained] = 0
    shared, sizes = shared_projection(rows, Basis(), encoder, settings.effort, rng)
    shared[constrained] = 0
    # Whitening scales a constant column most, so it would dominate once it starts to vary.
    varies, dense = rows.dense.any(axis=0), shared[: encoder.n_dense]
    lengths = np.linalg.norm(dense, axis=1) + 1e-9
    dense[~varies] *= np.minimum(lengths[varies].min(initial=np.inf) / lengths[~varies, None], 1)
    prior = np.zeros(encoder.n_scores)
    n_sets = _SETS[settings.effort]
    sets = [start_set(rows, shared, sizes, prior, n_anchors, rng) for _ in range(n_sets)]
    blur_anchors(term := as_term(sets, settings.n_neighbors or _NEIGHBORS), rows)
    return term


def _encoder(
    settings: Settings,
    schema: Schema,
    entries: Entries,
    cells: Cells,
    targets: Sequence[Label],
    known: Sequence[Label],
) -> Encoder:
    """Choose it as a batch fit would, but ready for values that have not been seen yet."""
    keys = entries.keys
    is_regression, n_rows = settings.task == "regression", entries.n_rows
    n_numbers, target = (
        len(schema.number_columns),
        without_typo(np.array(targets if is_regression else [], float)),
    )
    cells = cells._replace(target=target if is_regression else None)
    columns = column_moments(cells)
    if 0 < n_numbers <= _NARROW:
        low, high = (np.where(columns.filled > 0, end, 0) for end in (columns.low, columns.high))
        columns = columns._replace(nonzero=np.maximum(columns.nonzero, 1), low=low, high=high)
    # With its blank, free text has a feature before any word recurs.
    blanks = np.array([text.key(None, at) for at, text in schema.free_texts.items()], np.int64)
    keys = np.append(keys[is_text(keys) & (entries.cells != 0)], blanks)
    texts, counts = np.unique(keys, return_counts=True)
    may_recur = ~is_free_text(texts, schema.word_columns)
    recurring = CategoryCounts(texts, counts + may_recur)
    statistics = Statistics(
        n_rows, columns, recurring, dense_moments(target[:, None]), tails_of(target)
    )
    sample = partial(sample_columns, cells, np.arange(n_rows))
    scaling = loss_of(settings).target_scaling
    ordered = [*signs_by_key(settings, schema)]
    encoder = choose_encoder(
        statistics, schema, settings, sample, scaling, more_may_come=True, ordered=ordered
    )
    classes = () if is_regression else tuple(sorted({*known, *targets}))
    check_classes(settings, classes)
    encoder = encoder.with_target(classes=classes, class_weights=np.ones(len(classes)))
    if not (settings.standardize and settings.fit_intercept):  # or scales could not follow
        return encoder
    limits = np.outer([-REACH, REACH], np.ones(encoder.n_dense))
    return replace(encoder, limits=limits)


def follow_scales(
    growing: GrowingEncoder, state: OnlineState, n_rows: int, tracks_drift: bool
) -> Encoder | None:
    """Standardise afresh the columns, or the target, that n_rows recent rows show to be far off."""
    encoder = growing.base
    round_target_range(state.stream.moments)
    total, squares, low, high, n_clipped, logs = moments = state.stream.moments
    means, ranges = total / n_rows, high - low
    deviations = np.sqrt(np.maximum(squares / n_rows - means**2, 0))
    is_beyond = n_clipped > _MOST_CLIPPED
    is_large = ~is_beyond & ((np.abs(means) > _STRAYED) | (deviations > _STRAYED))
    is_small = (ranges > 0) & (ranges < 0.5) & (not encoder.common_scale)
    # The geometric mean of the clipped values is not swayed by the wildest of them.
    sizes = np.exp(logs / np.maximum(n_clipped, 1)), np.maximum(deviations, 1), ranges / 4
    factors = np.select([is_beyond, is_large, is_small], sizes, 1)
    if _FEW_CLIPPED < n_clipped[-1] <= _MOST_CLIPPED:  # far targets that recur join the deviation
        factors[-1] = np.hypot(factors[-1], sizes[0][-1] * (n_clipped[-1] / PERIOD) ** 0.5)
    shifts = np.where(is_large | is_small, means, 0)
    moments[CLIPPED:] = 0
    if np.all(factors == 1) and not shifts.any():
        return None
    encoder = growing.encoder()
    moments[SQUARES] = (squares - n_rows * shifts**2) / factors**2
    moments[TOTAL] = (total - n_rows * shifts) / factors
    moments[LOW:CLIPPED] = (moments[LOW:CLIPPED] - shifts) / factors
    state.rescale_features(shifts[:-1], factors[:-1], tracks_drift)
    state.rescale_target(shifts[-1], factors[-1])
    centers, scales, dense = encoder.centers.copy(), encoder.scales.copy(), slice(encoder.n_dense)
    centers[dense] += shifts[:-1] * scales[dense]
    scales[dense] *= factors[:-1]
    if encoder.ranges is not None:
        encoder.ranges[:] = (encoder.ranges - shifts[:-1]) / factors[:-1]
    center, scale = encoder.target.center, encoder.target.scale
    return replace(encoder, centers=centers, scales=scales).with_target(
        center=float(center + shifts[-1] * scale), scale=float(scale * factors[-1])
    )
