"""Finding the columns whose distribution has drifted since training.

A numeric column's distance is the Kolmogorov-Smirnov statistic, and a categorical one's is the
share of rows that left or joined its categories, or have new ones. Both sides are samples, so a
distance counts only if it exceeds the Dvoretzky-Kiefer-Wolfowitz bound on chance, and is large
enough to matter.
"""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from loclin.columns.keys import (
    column_of,
    flagged_keys,
    is_blank_category,
    is_category,
    is_free_text,
    is_gap_category,
    is_word,
)
from loclin.dataset.reservoir import RowSample
from loclin.errors import SettingsError
from loclin.io.source import Source
from loclin.model.marginals import Marginals
from loclin.model.model import Model
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.vocabulary import FEWEST_NAMED_ROWS
from loclin.progress import DRIFT, Drifted, by_column
from loclin.rows.keyed import Cells, cells_of, sample_columns
from loclin.rows.raw import RawBlock

_LEAST_DISTANCE = 0.1
_FALSE_ALARMS = 1e-3  # bounds the probability that any column is named wrongly
_ROUNDING = 1e-5  # the relative difference allowed between equal values after encoding
_STANDARD_ERRORS = 2  # a change in a category's share within this many standard errors is chance


class _Change(NamedTuple):
    feature: int
    cells: str  # in words
    training: float  # the share of such cells
    now: float
    distance: float


def drift_in(model: Model, source: Source, threads: int) -> dict[str, dict[str, Any]]:
    """Describe the drifted columns of a source that conforms to the model."""
    counts: Counter[Any] = Counter()
    with counting_drift(model, counts) as sample:
        if sample is None:
            raise SettingsError(
                "Drift is measured against the rows of a fit, but this model learned most of its "
                "rows online, or comes from loclin 0.1.0. Train it again."
            )
        for block in source.blocks(threads):
            sample.add(block)
    return by_column(counts).get(DRIFT, {})


@contextmanager
def counting_drift(model: Model, counts: Counter[Any] | None) -> Iterator[RowSample | None]:
    """Yield a sample to fill, and then count each column that has drifted, the farthest first.

    The sample is None if the model has had no batch fit, or has learned most of its rows online.
    """
    encoder, known = model.encoder, model.marginals
    if counts is None or known is None or model.n_rows > 2 * known.n_rows:
        yield None
        return
    yield (sample := RowSample(encoder))
    if (raw := sample.rows) is None:
        return
    cells = cells_of(raw)
    changes = [*_in_numbers(encoder, known, cells), *_in_levels(encoder, known, raw, cells)]
    for change in sorted(changes, key=lambda change: -change.distance):
        column = encoder.column_name(int(encoder.feature_columns[change.feature]))
        shares = round(float(change.training), 2), round(float(change.now), 2)
        counts[Drifted(column, change.cells, *shares)] = 1  # a column's first change stays


def _threshold(known: Marginals, n_training: Any, n_now: Any) -> Any:
    n_tests = 2 * known.slices.shape[1] + len(known.indices) + 1
    with np.errstate(divide="ignore"):
        variance = np.divide(1, n_training) + np.divide(1, n_now)
    by_chance = np.sqrt(variance * math.log(2 * n_tests / _FALSE_ALARMS) / 2)
    return np.maximum(by_chance, _LEAST_DISTANCE)


def _in_numbers(encoder: Encoder, known: Marginals, cells: Cells) -> Iterator[_Change]:
    dense, n_rows = slice(encoder.n_dense), len(cells.numbers)
    keys, centers, scales = encoder.keys[dense], encoder.centers[dense], encoder.scales[dense]
    base = encoder.schema.index_base or 0
    if encoder.placeholders:
        cells = encoder.placeholders.blank_cells(cells, base)
    values = sample_columns(cells, np.arange(n_rows), keys - base * (not cells.sparse))[:, :-1]
    values = np.clip((values - centers) / scales, *encoder.limits)
    n_filled = np.count_nonzero(values == values, axis=0)

    flagged = flagged_keys(encoder.keys[encoder.n_dense + known.indices])
    gaps, is_flag = np.zeros(len(keys)), np.isin(flagged, keys)
    np.add.at(gaps, np.searchsorted(keys, flagged[is_flag]), known.shares[is_flag])
    distances = np.abs(1 - n_filled / n_rows - gaps)
    for j in np.flatnonzero(distances > _threshold(known, known.n_sampled, n_rows)).tolist():
        if not encoder.is_date_part[j]:
            yield _Change(j, "missing", gaps[j], 1 - n_filled[j] / n_rows, distances[j])

    # Even with ties, at most the rows up to a slice's end lie below its mean, and likewise above.
    ends = known.slice_ends[:, None]
    slack = _ROUNDING * (1 + np.abs(known.slices)) + np.abs(centers / scales) * 2.0**-23
    counts = [(values < edges).sum(axis=0) for edges in known.slices - slack]
    counts += [(values > edges).sum(axis=0) for edges in known.slices + slack]
    now = np.array(counts) / np.maximum(n_filled, 1)
    excess = now - np.vstack([ends[1:], 1 - ends[:-1]])
    limit = _threshold(known, np.round(known.n_sampled * (1 - gaps).clip(0)), n_filled)
    has_drifted = (excess.max(axis=0) > limit) & ~encoder.is_date_part[dense]
    has_drifted[encoder.time_features] = False  # every forecast has later dates
    for j in np.flatnonzero(has_drifted).tolist():
        worst = int(excess[:, j].argmax())
        is_above, at = divmod(worst, len(known.slices))
        edge, below = known.slices[at, j] * scales[j] + centers[j], ends[at : at + 2].mean()
        shown = _shown(encoder, j, edge, np.ptp(known.slices[:, j]) * scales[j] or scales[j])
        side = (f"above {shown}", 1 - below) if is_above else (f"below {shown}", below)
        yield _Change(j, *side, now[worst, j], excess[worst, j])


def _shown(encoder: Encoder, feature: int, value: float, spread: float) -> str:
    rounded = round(float(value), 3 - math.floor(math.log10(spread))) + 0.0
    kind = encoder.schema.kind(int(encoder.feature_columns[feature]))
    shown = kind.show(rounded, spread)
    if kind.is_vector:
        return f"{shown:.12g} in {encoder.feature_name(feature)}"
    return shown if isinstance(shown, str) else f"{shown:.12g}"


def _in_levels(
    encoder: Encoder, known: Marginals, raw: RawBlock, cells: Cells
) -> Iterator[_Change]:
    """Compare the shares of categories, and in wide input the shares of non-zero numbers."""
    rows, keys = encoder.encode(raw, None, cells), encoder.keys[encoder.n_dense :]
    entries = slice(rows.indptr[-1])
    now = np.bincount(rows.indices[entries], rows.values[entries] != 0, len(keys)) / len(raw)
    training = np.zeros(len(keys))
    training[known.indices] = known.shares
    if cells.categories is not None:
        yield from _in_new_categories(encoder, known, cells.categories, training, now)
    is_gap_of_number = np.isin(flagged_keys(keys), encoder.keys[: encoder.n_dense])
    is_left_out = is_word(keys) | is_free_text(keys, encoder.schema.word_columns) | is_gap_of_number
    now[is_left_out] = training[is_left_out] = 0

    # Many small categories may each have lost too little to count alone.
    variances = training * (1 - training).clip(0) * (1 / known.n_sampled + 1 / len(raw))
    lost = np.maximum(training - now - _STANDARD_ERRORS * np.sqrt(variances), 0)
    columns = np.unique(encoder.feature_columns[encoder.n_dense :], return_inverse=True)[1]
    gaps = np.abs(now - training)
    distances = np.maximum(gaps, np.bincount(columns, lost)[columns])
    drifted = np.flatnonzero(distances > _threshold(known, known.n_sampled, len(raw)))
    drifted = drifted[np.argsort(-gaps[drifted], kind="stable")]
    for j in drifted[np.unique(columns[drifted], return_index=True)[1]]:
        feature = encoder.n_dense + j
        yield _Change(feature, _level(encoder, feature), training[j], now[j], distances[j])


def _in_new_categories(
    encoder: Encoder, known: Marginals, cells: np.ndarray, training: np.ndarray, now: np.ndarray
) -> Iterator[_Change]:
    """Compare the shares of the filled cells that have no feature, given those of the features."""
    keys = encoder.keys[encoder.n_dense :]
    for slot in encoder.used_text_columns.tolist():
        own = np.flatnonzero(is_category(keys) & (column_of(keys) == slot))
        filled = 1 - is_gap_category(cells[:, slot]).mean()
        before = max(1 - training[own].sum(), 0)
        after = filled - now[own[~is_gap_category(keys[own])]].sum()
        # Like rows have more such cells than training's, each of which helped its own category
        # to a feature. The excess is at most the rows of the categories that only just got one.
        n_marginal = np.count_nonzero(training[own] * known.n_sampled < FEWEST_NAMED_ROWS + 0.5)
        excess = after - before - FEWEST_NAMED_ROWS * n_marginal / known.n_rows
        if excess > _threshold(known, known.n_sampled, len(cells)):
            yield _Change(encoder.n_dense + own[0], "new categories", before, after, after - before)


def _level(encoder: Encoder, feature: int) -> str:
    key = encoder.keys[feature]
    if key >= 0:
        return "not zero"
    if not is_category(key) or is_blank_category(key):
        return "missing"
    name = encoder.category_names.get(str(key))
    return "a category that was rare" if name is None else repr(name)
