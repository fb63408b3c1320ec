"""Fitting the forecast, on a sample, once the other terms are done.

Those terms are held at the last time for later rows. There they have seen only the last season,
know its quirks, and have let the calendar absorb some of any trend. So:

1. The level is estimated apart from the calendar.
2. So are the own levels of series, such as shops, that drift apart.
3. Trees learn from all rows what the held terms and these levels leave.

The first two are least squares on the loss's working responses, so they serve every loss.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loclin.columns.calendar import DAY
from loclin.dataset.dataset import Dataset
from loclin.kernels.records import Rows
from loclin.losses.losses import Loss
from loclin.model.intervals.residual_model import Widening
from loclin.model.model import Terms
from loclin.model.terms.base import score
from loclin.model.terms.crosses import Crosses
from loclin.model.terms.forecast import AT_ONCE, Forecast
from loclin.model_selection.holdout import sample_size
from loclin.model_selection.subjects import find_subjects
from loclin.preprocessing.factors import factors_of
from loclin.preprocessing.later_times import LaterTimes
from loclin.rows.encoded import Block
from loclin.rows.select import take_rows
from loclin.training.deadline import Deadline
from loclin.training.forecast.bins import Bins, group_means, without_spikes
from loclin.training.forecast.correction import Correction, best_shift, fit_correction
from loclin.training.forecast.level import HORIZONS, Changes, Level, fit_level
from loclin.training.forecast.note import note_on
from loclin.training.forecast.series import Series, drifting_series
from loclin.training.forecast.timeline import Timeline, with_values
from loclin.training.solver import HeldOut, Solution

_MOST_ROWS, _FEWEST_ROWS = {"fast": 30_000, "balanced": 100_000, "best": 250_000}, 12
_BINS, _SERIES_BINS, _FEWEST_BINS = 128, 24, 4
_MOST_SCORES, _MOST_BYTES = 32, 12 * 10**6
_STRETCH_ROWS = 40
_BACKFITS = 3
_DENSE_DAYS = 3  # dates that lie further apart on average show no weekly cycle
_SLOW = 0.9  # of a column's deviation lies between the bins
_STEPS = np.append(0, np.geomspace(0.05, 15.5, 47))  # in spans: see `Forecast.steps`
_POWERS = np.linspace(0, 1, 5)  # of the level, with which the other effects may grow
_FARTHEST_RATIO = 10.0


class FittedForecast(NamedTuple):
    term: Forecast
    later_times: LaterTimes
    widening: Widening | None
    held_out: HeldOut | None  # on which to calibrate the intervals that it widens
    note: str


def may_forecast(dataset: Dataset, loss: Loss) -> bool:
    """Linear models follow their own line, and a textbook SVM's scores are no log odds."""
    encoder, settings = dataset.encoder, dataset.settings
    is_flexible = settings.is_default_model or (encoder.holds_ranges and not loss.has_margin)
    return bool(is_flexible and len(encoder.time_features) and encoder.n_scores <= _MOST_SCORES)


def fit_forecast(
    solution: Solution, dataset: Dataset, loss: Loss, deadline: Deadline
) -> FittedForecast | None:
    if not may_forecast(dataset, loss):
        return None
    encoder, terms, extrapolates = dataset.encoder, solution.terms, dataset.settings.extrapolate
    block = _sample(dataset)
    if not (timeline := Timeline.of(encoder, block.rows)):
        return None
    block = take_rows(block, np.flatnonzero((block.weights > 0) & timeline.is_dated(block.rows)))
    bins = Bins.of(timeline.times(block.rows), _SERIES_BINS)
    if len(block.targets) < _FEWEST_ROWS or len(bins.times) < _FEWEST_BINS:
        return None
    block = block._replace(weights=block.weights / block.weights.mean())
    scores = score(terms, block.rows)
    responses, weights = _working_responses(loss, block, scores)
    rows = with_values(block.rows, timeline.features, timeline.lasts)

    levels = _Levels(timeline, rows, bins, weights, extrapolates)
    level, past = levels.shared(terms, responses)
    loadings = _loadings(dataset, loss, block, scores, past)
    residuals = responses - score(terms, rows) - past * loadings
    rows.dense[:, dataset.signs[:, 0]] = 0  # what ignores a constrained column keeps its order
    found = levels.own(residuals)
    block = block._replace(rows=rows)
    correction = fit_correction(dataset, block, responses - residuals, bins, loss, deadline)

    widening = None
    if (held_out := solution.held_out) and not encoder.classes:
        held_out = _without_level(held_out, loss)
        variances = level.variances + sum(own.variances for _, own in found)
        widening = _widening(timeline, variances, correction, held_out, loss)
    term = _term(timeline, level, _lookups(level, found, loadings, weights), correction)
    note = note_on(timeline, level, [series for series, own in found if own.moves])
    return FittedForecast(term, timeline.later_times, widening, held_out, note)


def _sample(dataset: Dataset) -> Block:
    row_bytes = dataset.row_bytes + 16 * dataset.encoder.n_scores
    most = min(_MOST_ROWS[dataset.settings.effort], max(int(_MOST_BYTES / row_bytes), 5000))
    block = dataset.sample(count := min(sample_size(dataset), most))
    if block.groups is None:
        return block
    return find_subjects(dataset, block).masked(dataset).sample(count)  # later groups are new


class _Levels(NamedTuple):
    timeline: Timeline
    rows: Rows  # in random order, and held at the last time
    bins: Bins
    weights: np.ndarray
    extrapolates: bool

    def shared(self, terms: Terms, responses: np.ndarray) -> tuple[Level, np.ndarray]:
        """Return the level, and what it was at each row's time, less the latest."""
        timeline, rows, _, weights, extrapolates = self
        times, seasons, others = self.bins.row_times, timeline.seasons, timeline.other_numbers

        def holding(features: np.ndarray) -> np.ndarray:
            return score(terms, with_values(rows, features, rows.dense[times.argmax(), features]))

        # Held at the last day of the year too, the terms stand for all that does not go by time.
        bins, timeless = Bins.of(times, _BINS), holding(seasons)
        means = bins.means(self._without_cycles(responses - timeless), weights)
        means.values[...] -= np.average(means.values[0], 0, means.weights[0])
        numbers = rows.dense[:, others]
        columns = [group_means(numbers, weights, bins.of_row) / (numbers.std(axis=0) + 1e-9)]
        # The terms may have given a part of the level to a column that changes as slowly.
        if len(slow := others[columns[0].std(axis=0) > _SLOW]):
            owed = (timeless - holding(np.append(seasons, slow))) / (means.values.std() + 1e-9)
            columns.append(group_means(owed, weights, bins.of_row))
        level = fit_level(without_spikes(means), timeline.year, extrapolates, columns)
        return level, bins.at(times, level.past)

    def _without_cycles(self, residuals: np.ndarray) -> np.ndarray:
        """What the held terms miss of the week and the day would hide the level and its spikes."""
        timeline, rows, bins, weights, _ = self
        if len(np.unique(bins.row_times)) * _DENSE_DAYS * DAY < timeline.seconds:
            return residuals
        parts = rows.dense[:, timeline.short_cycles].T
        for groups in [np.unique(part, return_inverse=True)[1] for part in parts] * _BACKFITS:
            level = group_means(residuals, weights, bins.of_row)[bins.of_row]
            residuals = residuals - group_means(residuals - level, weights, groups)[groups]
        return residuals

    def own(self, residuals: np.ndarray) -> list[tuple[Series, Level]]:
        """Find the series that drift, and take their levels out of the residuals, in place."""
        timeline, rows, bins, weights, extrapolates = self
        factors, numbers, found = factors_of(timeline.encoder), timeline.other_numbers, []
        for series in drifting_series(factors, numbers, rows, bins, residuals, weights):
            sizes, of_row = series.sizes(residuals, weights), series.of_row
            # What all series still share is no level, and is left to the trees.
            shared = group_means(residuals, weights, bins.of_row)[bins.of_row]
            means = bins.means((residuals - shared) / sizes[of_row], weights, of_row)
            own = fit_level(means, timeline.year, extrapolates).scaled(sizes, means.weights.sum(1))
            own.latest[len(series.term.keys) if series.term else 0 :] = 0
            residuals -= bins.at(bins.row_times, own.past, of_row) + own.latest[of_row]
            found.append((series, own))
        return found


def _working_responses(
    loss: Loss, block: Block, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the targets and weights of the least squares that is like the loss at these scores."""
    gradients, hessians = loss.derivatives(scores.T, block.targets, block.weights)
    weights = hessians.max(axis=0).astype(float) + 1e-9 * block.weights + 1e-30
    if loss.target_scaling.by_bulk:  # its Hessians follow each residual, so would only add noise
        weights = block.weights * weights.mean()
    return scores - (gradients / weights).T, weights


def _loadings(
    dataset: Dataset, loss: Loss, block: Block, scores: np.ndarray, past: np.ndarray
) -> np.ndarray:
    """Return how far each row moves with the level, (rows, 1).

    Sales grow by a share and not by an amount, so large rows move more. The power of the level with
    which the scores spread tells how much so. Under a log link the level is a factor already.
    """
    target, ones = dataset.encoder.target, np.ones((len(scores), 1))
    zero, latest = -target.center / target.scale, np.mean(scores - past)
    is_amount = block.targets.min() >= zero - 1e-4 and latest > zero
    if target.classes or loss.target_scaling.is_relative or not is_amount:
        return ones
    ratios = np.clip(1 + past / (latest - zero), 1 / _FARTHEST_RATIO, _FARTHEST_RATIO)
    deviations = scores - past - latest
    spreads = np.mean(np.square(deviations * ratios**-_POWERS), axis=0) + 1e-30
    power = _POWERS[np.argmin(np.log(spreads) + 2 * _POWERS * np.log(ratios).mean())]
    return ones + power * deviations / ratios ** ((1 + power) / 2) / (latest - zero)


def _without_level(held_out: HeldOut, loss: Loss) -> HeldOut:
    """The latest rows share one error of the level, which says little of the next one's sign."""
    block, scores = held_out.block, held_out.scores.copy()
    if block.times is None:
        return held_out
    count = int(np.clip(len(scores) // _STRETCH_ROWS, 1, _SERIES_BINS))
    for rows in np.array_split(np.argsort(block.times, kind="stable"), count):
        scores[rows] += best_shift(loss, scores[rows], block.targets[rows], block.weights[rows])
    return held_out._replace(scores=scores)


def _widening(
    timeline: Timeline, variances: np.ndarray, correction: Correction, held_out: HeldOut, loss: Loss
) -> Widening:
    """A later row's error is that of a stretch that was left out, and then that of the level."""

    def mean_square(block: Block, scores: np.ndarray) -> float:
        gradients, hessians = loss.derivatives(scores.T, block.targets, block.weights)
        return float(np.sum(np.square(gradients) / (hessians + 1e-30)) / (hessians.sum() + 1e-30))

    usual = mean_square(held_out.block, held_out.scores) * held_out.optimism**2 + 1e-12
    noise = max(mean_square(correction.held_out, correction.scores), usual)
    ahead, ratios = HORIZONS * timeline.later_span, (noise + variances) / usual
    return Widening(timeline.clock, float(timeline.lasts[0]), ahead, ratios)


def _lookups(
    shared: Level, found: list[tuple[Series, Level]], loadings: np.ndarray, weights: np.ndarray
) -> list[tuple[Crosses, Changes]]:
    """Return what is to come for each series: its own, and its loading's share of the level's."""
    lookups = []
    for (of_row, term), own in found:
        if term:
            shares = group_means(loadings - 1, weights, of_row)
            loadings, changes = loadings - shares[of_row], {0.0: own.latest} | own.changes
            for time, change in shared.changes.items():
                changes[time] = changes.get(time, 0) + shares * change
            lookups.append((term, changes))
    return lookups


def _term(
    timeline: Timeline, level: Level, lookups: list[tuple[Crosses, Changes]], correction: Correction
) -> Forecast:
    shared = {0.0: correction.constant[None]} | level.changes
    times = sorted({*shared}.union(*(changes for _, changes in lookups)))

    def by_part(changes: Changes) -> np.ndarray:
        return np.hstack([changes.get(time, 0 * changes[0]) for time in times], dtype=np.float32)

    terms = (replace(term, weights=by_part(own)[: len(term.keys)]) for term, own in lookups)
    rates = [AT_ONCE, *(min(1 / (time * timeline.later_span), AT_ONCE) for time in times[1:])]
    identity = np.eye(len(correction.constant), dtype=np.float32)
    return Forecast(
        clock=timeline.clock,
        last=float(timeline.lasts[0]),
        rates=np.array(rates, np.float32),
        constants=by_part(shared).reshape(len(times), -1),
        terms=(*terms, correction.trees) if correction.trees else (*terms,),
        steps=(_STEPS * timeline.later_span).astype(np.float32),
        weights=np.pad(np.tile(identity, (len(times), 1)), [(0, len(_STEPS)), (0, 0)]),
    )
