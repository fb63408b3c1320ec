"""Choosing an encoder from the statistics: which features there are, and how each is scaled."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from loclin.columns.schema import Schema
from loclin.columns.text import TEXT_LENGTH
from loclin.errors import DataError
from loclin.preprocessing import labels
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.feature_map import LARGEST, unlimited
from loclin.preprocessing.moments import Moments
from loclin.preprocessing.placeholders import (
    Placeholders,
    clipped_together,
    is_nines,
    placeholders_in,
)
from loclin.preprocessing.statistics import Statistics
from loclin.preprocessing.target_encoder import TargetEncoder
from loclin.preprocessing.task import Sampler, infer_task
from loclin.preprocessing.vocabulary import recurring
from loclin.settings import Settings

_PIXEL_COLUMNS = 32  # an image has at least this many columns that share one range
_FAINT, _FEWEST_LIT = 10, 10  # no pixel is so many times dimmer than the range, in so many rows
_FOREIGN = 100  # a column this many times larger or smaller than the median one has other units
_SAMPLED_COLUMNS = 512  # placeholders are sought in this many columns at once
_VECTOR_VARIANCE = 4  # the most that a vector's features have together
_WIDEST = 30  # no number of an embedding varies so many times as much as the median one
_SQUASHED = 16  # outliers are extreme if they multiply the standard deviation by this much
_SAME_REACH = 0.25  # a column and the target may then owe their reach to the same rows
_LOPSIDED = 10  # the z-score of the rarer of two values, if 1% of the rows have it


class TargetScaling(NamedTuple):
    """What a loss asks of the scaling of a numeric target."""

    by_bulk: bool = False  # outliers must not set the scale
    # Under a log link the variance goes with the mean to this power, and the mean is the unit.
    variance_power: float | None = None

    @property
    def is_relative(self) -> bool:
        return self.variance_power is not None


class _Scaling(NamedTuple):
    centers: np.ndarray
    scales: np.ndarray
    bounds: np.ndarray  # (2, columns), in the user's units


@np.errstate(all="ignore")
def choose_encoder(
    statistics: Statistics,
    schema: Schema,
    settings: Settings,
    sample: Sampler,
    wanted: TargetScaling,
    more_may_come: bool = False,
    ordered: Sequence[int] = (),
) -> Encoder:
    """Choose an encoder, without classes, by the rows' values and not by their format.

    Each of the `ordered` keys becomes one dense feature that never falls as its number rises.
    """
    n_rows = statistics.n_rows
    task = settings.task or infer_task(statistics.labels, schema, sample)
    columns = statistics.columns.including(ordered).with_zeros(n_rows)
    # A gap between dates is missing where one of them is, which has its own flag.
    flags = ~columns.keys[(columns.missing > 0) & ~np.isin(columns.keys, schema.date_parts)]
    is_local = settings.kind == "local"
    is_used = (columns.nonzero > 0) | np.isin(columns.keys, ordered)
    if not is_local:  # a straight line cannot follow a cycle
        is_used[schema.date_parts] = False
    else:
        is_used[schema.date_parts] &= _shows_cycle(columns, schema, more_may_come)
    columns = columns.take(np.flatnonzero(is_used))
    columns.low[columns.filled == 0] = columns.high[columns.filled == 0] = 0
    vocabulary, words = recurring(statistics.vocabulary, schema, None if more_may_come else n_rows)
    if not len(columns.keys) + len(flags) + len(vocabulary.keys) + len(words.keys):
        columns = _zero_column(statistics, schema)

    is_dense, sparse_scales = _split_columns(columns, n_rows, ordered)
    dense, placeholders = columns.take(is_dense), None
    target = _Scaling(np.zeros(1), np.ones(1), np.array([[-np.inf], [np.inf]]))
    regressed = statistics if task == "regression" else None
    if settings.standardize:
        # A flag would have no place in an order, and no cell holds a date's parts.
        unflagged = [*ordered, *schema.date_parts.tolist()]
        free = dense.take(~np.isin(dense.keys, unflagged))
        if found := Placeholders.of(codes := _find_placeholders(free, sample)):
            sample = partial(_blanked_sample, sample, found)
            _leave_out(found, dense, sample, n_rows)
        scaling, target = _standardize(dense, regressed, settings, sample, target, wanted)
        if not more_may_come:  # a stream restores unit scales
            _scale_vectors(scaling, dense, schema)
        codes += [
            pair for pair in _merged_outliers(dense, scaling, sample) if pair[0] not in unflagged
        ]
        if placeholders := Placeholders.of(codes):
            flags = np.append(flags, placeholders.flags)
    # The local model's rates need a unit target. Under a log link, a scale only moves the bias.
    elif regressed and (is_local or wanted.is_relative):
        _, target = _standardize(
            dense.take(np.arange(0)), regressed, settings, sample, target, wanted
        )
    by_frequency = np.argsort(-columns.nonzero[~is_dense], kind="stable")
    keys = [dense.keys, flags, vocabulary.keys, columns.keys[~is_dense][by_frequency], words.keys]
    scales, centers = np.ones(sum(map(len, keys))), np.zeros(sum(map(len, keys)))
    end = len(scales) - len(words.keys)
    if settings.kind != "local":  # the linear models' default penalty suits texts of norm 1
        scales[end:] = TEXT_LENGTH
    limits = unlimited(len(dense.keys))
    if settings.standardize:
        centers[: len(dense.keys)], scales[: len(dense.keys)] = scaling.centers, scaling.scales
        scales[end - len(by_frequency) : end] = sparse_scales[by_frequency]
        limits = _limits(scaling)
    # Short exposures give extreme rates that are valid, and weigh little.
    if schema.exposure and settings.fit_intercept and statistics.weighted_target:
        target.scales[0] = statistics.weighted_target / statistics.weight

    named = np.intersect1d(vocabulary.keys, np.fromiter(vocabulary.names, np.int64)).tolist()
    holds_ranges = is_local and not settings.extrapolate
    has_no_negative = regressed is not None and bool(statistics.target.low[0] >= 0)
    return Encoder(
        schema=schema,
        target=TargetEncoder(
            task,
            center=float(target.centers[0]),
            scale=float(target.scales[0]),
            is_never_negative=holds_ranges and not wanted.is_relative and has_no_negative,
        ),
        keys=np.concatenate(keys),
        centers=centers,
        scales=scales,
        limits=limits,
        category_names={str(key): vocabulary.names[key] for key in named},
        wide=len(by_frequency) > 0,
        common_scale=len(by_frequency) > 0 or bool(_pixel_like(dense).any()),
        ranges=_ranges(dense, centers, scales, limits),
        holds_ranges=holds_ranges,
        placeholders=placeholders,
    )


def add_classes(
    encoder: Encoder, statistics: Statistics, settings: Settings, from_file: bool
) -> tuple[Encoder, np.ndarray, float]:
    """Return the encoder with its weighted classes, each class's rows, and the total weight."""
    class_rows, total = np.zeros(0, np.int64), float(statistics.weight)
    if encoder.task == "classification" and (seen := statistics.labels):
        classes = labels.classes_of(seen, from_file)
        numbers = labels.match_labels(seen.labels, classes)
        totals = np.bincount(numbers, seen.weights)
        factors = labels.class_weights(settings.class_weight, classes, totals)
        encoder = encoder.with_target(classes=classes, class_weights=factors)
        class_rows, total = (
            np.bincount(numbers, seen.rows).astype(np.int64),
            float(totals @ factors),
        )
    if total == 0:
        raise DataError("Every row has a weight of zero.")
    return encoder, class_rows, total


def _shows_cycle(columns: Moments, schema: Schema, more_may_come: bool) -> np.ndarray:
    """Tell which calendar parts and gaps vary or may yet, the parts over a long enough time."""
    spans, is_long = columns.high - columns.low, []
    for at in schema.times:
        date = schema.kind(schema.number_columns[at])
        for part in date.calendar:
            is_long.append(spans[at] >= part.least_span or (more_may_come and part.is_presumed))
        is_long += [True] * len(date.since)
    return np.array(is_long, bool) & (more_may_come or spans[schema.date_parts] > 0)


def _zero_column(statistics: Statistics, schema: Schema) -> Moments:
    """Make one constant feature, for rows that hold nothing but zeros."""
    if schema.columns and not schema.number_columns:
        raise DataError("No column can be learned from: each holds text that never recurs.")
    return Moments(np.array([schema.index_base or 0]), *np.zeros((7, 1)))._replace(
        filled=np.full(1, float(statistics.n_rows))
    )


def _split_columns(
    columns: Moments, n_rows: int, ordered: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return which numeric columns are dense, and the scales of the others."""
    count = len(columns.keys)
    density = columns.nonzero.sum() / (n_rows * max(count, 1))
    if count <= 128 or density >= (0.25 if count > 1024 else 0.04):
        return np.ones(count, bool), np.ones(0)
    energy = columns.squares + columns.filled * columns.mean**2
    sizes = np.sqrt(energy / columns.nonzero)
    sizes = np.where((sizes > 0) & (sizes < np.inf), sizes, np.maximum(columns.high, -columns.low))
    typical = np.median(sizes[columns.nonzero > 0])
    is_large = sizes > _FOREIGN * typical
    is_dense = (is_large & (columns.nonzero > n_rows / 4)) | np.isin(columns.keys, ordered)
    # A small column stays sparse: it may be a stop word, which must not outweigh the whole text.
    foreign = is_large | (sizes * _FOREIGN < typical)
    # One scale for all gives rows a mean square norm of 1, and keeps rare columns small.
    scales = np.where(foreign, sizes, typical)[~is_dense]
    square_norm = np.sum(columns.nonzero[~is_dense] * (sizes[~is_dense] / scales) ** 2) / n_rows
    return is_dense, scales * np.sqrt(square_norm)


def _standardize(
    columns: Moments,
    regressed: Statistics | None,
    settings: Settings,
    sample: Sampler,
    target: _Scaling,
    wanted: TargetScaling,
) -> tuple[_Scaling, _Scaling]:
    """Return the scaling of the dense columns, and that of the target if it is regressed."""
    scaling = _plain_scaling(columns)
    constant = columns.low == columns.high
    binary, pixels = _binary(columns), _pixel_like(columns)
    reach = np.where(binary | pixels | constant, 0, _reach(columns, scaling))
    binary &= ~pixels
    scaling.centers[binary], scaling.scales[binary] = 0, 1
    if pixels.any():
        scaling.scales[pixels] = np.sqrt(np.mean(scaling.scales[pixels & ~constant] ** 2))
    if settings.fit_intercept:
        # Nothing was learned about other values, so they must not move a row.
        scaling.bounds[:, constant] = columns.low[constant]

    is_robust, is_followed = False, np.zeros(len(reach), bool)
    if regressed:
        target = _plain_scaling(regressed.target)
        target_reach = _reach(regressed.target, target)[0]
        is_robust = wanted.by_bulk and target_reach > 4
        if settings.kind != "local" and 2 * reach.max(initial=0) > target_reach:
            # Where the target goes as far out as a column does, a linear model should follow.
            reach[reach < 2 * target_reach] = 0
        elif wanted == TargetScaling():  # and so should the linear term: see training/capping.py
            is_followed = np.abs(reach / target_reach - 1) < _SAME_REACH
    suspects = np.flatnonzero(reach > 4)
    if len(suspects) or is_robust:
        values = sample(columns.keys[suspects])
        for column, sampled in zip(suspects.tolist(), values.T, strict=False):
            if not is_followed[column]:
                _limit_outliers(scaling, column, sampled)
            # A value that few rows have would lie far out, and outweigh every other column.
            is_lopsided = reach[column] > _LOPSIDED and _n_distinct(sampled) <= 2
            if is_lopsided and settings.kind == "local":
                scaling.scales[column] = columns.high[column] / 2 - columns.low[column] / 2
        if is_robust:
            _scale_by_bulk(target, values[:, -1])
    if regressed and wanted.is_relative:
        has_level = settings.fit_intercept and target.centers[0] > 0
        target.scales[0], target.centers[0] = target.centers[0] if has_level else 1, 0
    if not settings.fit_intercept:
        scaling.centers[:] = target.centers[:] = 0
    return scaling, target


def _scale_vectors(scaling: _Scaling, columns: Moments, schema: Schema) -> None:
    """Let a long vector weigh as a few columns do, in distances and in the linear penalty.

    An embedding's numbers share a unit, and those that vary most matter most, so they share a
    scale too. Numbers of very different sizes have other units.
    """
    for numbers in schema.vectors:
        own = np.isin(columns.keys, numbers) & (columns.low < columns.high)
        scales = scaling.scales[own]
        variances = np.fmin(columns.squares[own] / columns.filled[own] / scales**2, 1)
        if len(scales) >= _PIXEL_COLUMNS:
            typical = np.median(scales)
            is_alike = (scales * _FAINT > typical) & (scales.max() < _WIDEST * typical)
            scales[is_alike] = np.sqrt(np.mean(scales**2))
        scaling.scales[own] = scales * max(variances.sum() / _VECTOR_VARIANCE, 1) ** 0.5


def _plain_scaling(columns: Moments) -> _Scaling:
    deviations = np.sqrt(columns.squares / columns.filled)
    half_ranges = columns.high / 2 - columns.low / 2
    # Squares overflow beyond 1e154 and vanish below 1e-154.
    scales = np.where((deviations > 1e-150) & (deviations < np.inf), deviations, half_ranges)
    centers = np.where(np.isfinite(columns.mean), columns.mean, columns.low + half_ranges)
    constant = half_ranges < 1e-300
    scales[constant] = np.maximum(np.abs(columns.low[constant]), 1)
    centers[constant] = columns.low[constant]
    return _Scaling(centers, scales, np.outer([-np.inf, np.inf], np.ones(len(scales))))


def _reach(columns: Moments, scaling: _Scaling) -> np.ndarray:
    """Return how many standard deviations the farthest value lies from the mean."""
    distance = np.maximum(columns.high - scaling.centers, scaling.centers - columns.low)
    return np.where(np.isfinite(columns.squares), distance / scaling.scales, np.inf)


def _binary(columns: Moments) -> np.ndarray:
    ones = np.abs(columns.mean * columns.filled - columns.nonzero) <= 1e-9 * columns.nonzero
    return (columns.low == 0) & (columns.high == 1) & ones


def _n_distinct(values: np.ndarray) -> int:
    return len(np.unique(values[values == values]))


def _pixel_like(columns: Moments) -> np.ndarray:
    """Mark the columns within a range that most columns span. Their small deviations are noise."""
    graded = ~_binary(columns) & (columns.low < columns.high)
    if graded.sum() >= _PIXEL_COLUMNS:
        low, high = np.median(columns.low[graded]), np.median(columns.high[graded])
        slack = (high - low) / 50
        spanning = graded & (abs(columns.low - low) < slack) & (abs(columns.high - high) < slack)
        if spanning.sum() >= max(_PIXEL_COLUMNS, 0.4 * graded.sum()):
            is_within = (columns.low > low - slack) & (columns.high < high + slack)
            return is_within & ~_is_faint(columns, high - low)
    return np.zeros(len(graded), bool)


def _is_faint(columns: Moments, span: float) -> np.ndarray:
    """Mark the columns that vary in many rows, but little, as a small rate or a flag does.

    A pixel at an image's edge has a small deviation too, but only because few rows light it. With
    x measured from the background, E[x²] / E[x] is a lit value's size however rare those are.
    """
    mean = np.minimum(columns.mean - columns.low, columns.high - columns.mean)
    size = (columns.squares / columns.filled + mean**2) / mean
    return (size * _FAINT < span) & (columns.filled * mean / size >= _FEWEST_LIT)


def _limit_outliers(scaling: _Scaling, column: int, values: np.ndarray) -> None:
    """Clip a column, and scale it by its bulk, if a few values would squash the others."""
    values = np.sort(values[values == values])
    distinct = np.unique(values)
    if len(distinct) < 3:
        return
    # Trimming distinct values, not rows, leaves a column that is mostly zero its real range.
    nearest = np.argsort(np.abs(distinct - values[len(values) // 2]), kind="stable")
    core = distinct[nearest[: -max(1, len(distinct) // 100)]]
    margin = 3 * (core.max() - core.min())
    bounds = core.min() - margin, core.max() + margin
    bounded = np.clip(values, *bounds)
    rare = np.sum(bounded != values) <= max(1, len(values) // 100)
    if rare and 0 < bounded.std() * _SQUASHED < scaling.scales[column]:
        scaling.centers[column], scaling.scales[column] = bounded.mean(), bounded.std()
        scaling.bounds[:, column] = bounds


def _find_placeholders(columns: Moments, sample: Sampler) -> list[tuple[int, float]]:
    """Find the columns' placeholders, sampling only the columns whose moments allow one."""
    below, above = columns.mean - columns.low, columns.high - columns.mean
    is_lopsided = np.maximum(below, above) > 3 * np.minimum(below, above)
    ends = zip(columns.low.tolist(), columns.high.tolist(), strict=True)
    has_nines = np.array([is_nines(low) or is_nines(high) for low, high in ends], bool)
    suspects = columns.keys[(is_lopsided | has_nines) & ~_binary(columns) & ~_pixel_like(columns)]
    sampled = _sampled(suspects, sample)
    return [(key, code) for key, values in sampled for code in placeholders_in(values)]


def _merged_outliers(
    columns: Moments, scaling: _Scaling, sample: Sampler
) -> list[tuple[int, float]]:
    """Find the recurring values that need flags, since clipping would make them one."""
    low, high = scaling.bounds
    clipped = np.flatnonzero((low < high) & np.isfinite(high))
    sampled = zip(clipped, _sampled(columns.keys[clipped], sample), strict=True)
    return [
        (key, value)
        for at, (key, values) in sampled
        for value in clipped_together(values, low[at], high[at])
    ]


def _sampled(keys: np.ndarray, sample: Sampler) -> Iterator[tuple[int, np.ndarray]]:
    for start in range(0, len(keys), _SAMPLED_COLUMNS):
        some = keys[start : start + _SAMPLED_COLUMNS]
        yield from zip(some.tolist(), sample(some).T, strict=False)


def _blanked_sample(sample: Sampler, placeholders: Placeholders, keys: np.ndarray) -> np.ndarray:
    return placeholders.blank(np.append(keys, -1), sample(keys))


def _leave_out(placeholders: Placeholders, columns: Moments, sample: Sampler, n_rows: int) -> None:
    """Change the columns' moments to those of the real values, as far as the sample shows them."""
    keys, places = np.unique(placeholders.keys, return_inverse=True)
    at, values = np.searchsorted(columns.keys, keys), sample(keys)[:, :-1]
    low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
    margins = (high - low) / 4 * (len(values) < n_rows)  # for the rows outside the sample
    is_below = placeholders.values < low[places]
    columns.low[at[places[is_below]]] = (low - margins)[places[is_below]]
    columns.high[at[places[~is_below]]] = (high + margins)[places[~is_below]]
    columns.mean[at] = np.nanmean(values, axis=0)
    columns.squares[at] = np.nanvar(values, axis=0) * columns.filled[at]
    columns.missing[at] += 1


def _scale_by_bulk(target: _Scaling, values: np.ndarray) -> None:
    """Scale the target without its outliers, since Huber's delta is one standard deviation."""
    values = values[values == values]
    bulk = np.clip(values, *np.quantile(values, [0.05, 0.95]))
    if bulk.min() < bulk.max() and 0 < bulk.std() < target.scales[0]:
        target.centers[0], target.scales[0] = bulk.mean(), bulk.std()


def _limits(scaling: _Scaling) -> np.ndarray:
    return np.clip((scaling.bounds - scaling.centers) / scaling.scales, -LARGEST, LARGEST)


def _ranges(
    columns: Moments, centers: np.ndarray, scales: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    ends, pixels = np.stack([columns.low, columns.high]), _pixel_like(columns)
    if pixels.any():  # a pixel may be as bright as any other
        ends[:, pixels] = [[ends[0, pixels].min()], [ends[1, pixels].max()]]
    count = len(columns.keys)
    ends = np.nan_to_num((ends - centers[:count]) * (1 / scales[:count]))  # as the kernels do it
    ends = np.clip(ends, *limits)
    gaps = columns.missing > 0  # encoded as 0
    ends[0, gaps], ends[1, gaps] = np.minimum(ends[0, gaps], 0), np.maximum(ends[1, gaps], 0)
    return ends.astype(np.float32)
