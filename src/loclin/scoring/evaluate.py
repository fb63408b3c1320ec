"""Measuring a model on labelled rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from loclin.dataset.reservoir import RowSample
from loclin.errors import DataError
from loclin.io.source import Source
from loclin.model.model import Model
from loclin.preprocessing.labels import UNSEEN
from loclin.progress import Progress, silent
from loclin.rows.raw import RawBlock
from loclin.rows.select import take_rows
from loclin.scoring.decisions import Decision, decision_for
from loclin.scoring.drift import counting_drift
from loclin.scoring.figures import FIGURES
from loclin.scoring.means import ratio
from loclin.scoring.metrics import ClassificationMetrics, Metrics, RegressionMetrics
from loclin.scoring.predict import map_parts, map_scores
from loclin.scoring.ranking import BINS
from loclin.scoring.segments import SegmentFinder, Segments

Scored = Iterator[tuple[RawBlock, np.ndarray]]
Watch = Callable[[RawBlock, np.ndarray], None]

_NAMED_LABELS = 10
_SEGMENT_BINS = 2**14  # for ranking; there may be dozens of segments
_SURVEYED_CELLS = 2**22  # of a pipe


class Evaluation:
    """The metrics of all rows, and of each segment that has rows."""

    def __init__(self, model: Model, decision: Decision, by: str | None) -> None:
        self._classes, self._loss, self._decision = (
            model.encoder.classes,
            model.readout.loss,
            decision,
        )
        self.by, self.segments = by, Segments(())
        self.metrics = self._new_metrics(BINS)
        self._by_segment: dict[int, Metrics] = {}

    def add(
        self, model: Model, raw: RawBlock, scores: np.ndarray, weights: np.ndarray | None
    ) -> int:
        """Count the rows that have a target and a weight, and return their number."""
        self.metrics.is_weighted |= weights is not None
        if self.by is not None:
            found = self.segments.of(raw)
            slim = replace(raw, numbers=raw.numbers[:, :0], texts=(), sparse=None, kept=None)
            for segment in np.unique(found).tolist():
                own = take_rows((slim, scores, weights), np.flatnonzero(found == segment))
                _add_rows(self._of(segment), model, *own)
        return _add_rows(self.metrics, model, raw, scores, weights)

    def merge(self, other: "Evaluation") -> None:
        self.segments = other.segments
        pairs: list[Any] = [(self.metrics, other.metrics)]
        pairs += [(self._of(at), each) for at, each in other._by_segment.items()]
        for ours, theirs in pairs:
            ours.merge(theirs)

    def summary(self) -> dict[str, Any]:
        segments = [
            self.segments.describe(at) | _in_brief(metrics)
            for at, metrics in sorted(self._by_segment.items())
            if metrics.rows
        ]
        return self.metrics.summary() | ({"by": self.by, "segments": segments} if segments else {})

    def _of(self, segment: int) -> Metrics:
        if segment not in self._by_segment:
            self._by_segment[segment] = self._new_metrics(_SEGMENT_BINS)
        return self._by_segment[segment]

    def _new_metrics(self, n_bins: int) -> Metrics:
        if self._classes:
            return ClassificationMetrics(self._classes, self._decision, n_bins)
        return RegressionMetrics(self._loss)


def _in_brief(metrics: Metrics) -> dict[str, Any]:
    summary = metrics.summary()
    brief = {key: summary[key] for key in ("rows", *FIGURES, "baseline") if key in summary}
    if "positive" in summary or isinstance(metrics, RegressionMetrics):
        brief["actual"], brief["predicted"] = metrics.levels.values()
    if "positive" in summary:
        (line,) = (n for n in summary["thresholds"] if n["threshold"] == summary["threshold"])
        brief["flagged_share"] = ratio(line["flagged"], metrics.levels.weights[0])
        brief |= {key: line[key] for key in ("precision", "recall", "cost") if key in line}
    return brief


def evaluate(
    model: Model,
    source: Source,
    threads: int,
    counts: Counter[str] | None = None,
    progress: Progress = silent,
    cluster: Any = None,
    watch: Watch | None = None,
    decision: Decision | None = None,
    weighted: bool = True,
    by: str | None = None,
) -> Evaluation:
    """Score every row that has a target. `counts` gathers what was missing, unseen or drifted.

    Without a cluster, `watch` is called with each piece of rows and its scores. Rows count by
    their weights, if they have any, unless `weighted` is false. `by` names the segments' column.
    """
    schema, segments = model.encoder.schema, None
    keep = [] if by is None else [by]
    source = source.conform(schema, need_target=True, keep=keep).asking(keep_option="--by")
    if by is not None and source.repeatable:
        finder, work = SegmentFinder(), partial(_survey, threads if cluster is None else 1)
        for found in map_parts(work, model, source, cluster, threads):
            finder.merge(found)
        segments = finder.segments(schema)
    decision = decision or decision_for(model)
    measure = partial(_measure, decision, weighted, by, segments)
    with counting_drift(model, counts) as sample:
        if cluster is None:
            evaluation = measure(model, source, counts, sample, threads, progress, watch)
        else:
            evaluation, job = Evaluation(model, decision, by), (threads, counts, progress, sample)
            for part in map_parts(measure, model, source, cluster, *job):
                evaluation.merge(part)
    metrics = evaluation.metrics
    if not metrics.rows:
        needed = "a target and a weight" if metrics.is_weighted else "a target"
        raise DataError(f"there are no rows with {needed} to measure the model against")
    if isinstance(metrics, ClassificationMetrics) and not metrics.confusion.any():
        raise DataError(
            f"none of the labels occurred in training: found {name_some(metrics.unknown)}, "
            f"but the model knows {name_some(metrics.classes)}"
        )
    return evaluation


def _survey(threads: int, model: Model, source: Source, *_: Any) -> SegmentFinder:
    finder = SegmentFinder()
    for block in source.blocks(threads):
        finder.add(block)
    return finder


def _survey_head(model: Model, scored: Scored) -> tuple[Segments, Scored]:
    """Settle the segments by the first rows of a pipe, which cannot be read twice."""
    finder, head, n_cells = SegmentFinder(), [], 0
    for raw, scores in scored:
        finder.add(raw)
        head.append((raw, scores))
        n_cells += raw.numbers.size + len(raw) * (1 + len(raw.texts)) + scores.size
        if n_cells > _SURVEYED_CELLS:
            break
    return finder.segments(model.encoder.schema), chain(head, scored)


def _measure(
    decision: Decision,
    weighted: bool,
    by: str | None,
    segments: Segments | None,
    model: Model,
    source: Source,
    counts: Counter[str] | None,
    sample: RowSample | None,
    threads: int = 1,
    progress: Progress = silent,
    watch: Watch | None = None,
) -> Evaluation:
    evaluation, unused = Evaluation(model, decision, by), Counter[str]()
    scored = map_scores(model, source, lambda *both: both, threads, counts, progress, sample=sample)
    if by is not None:
        evaluation.segments, scored = (
            (segments, scored) if segments else _survey_head(model, scored)
        )
    for raw, scores in scored:
        weights = raw.weights.astype(float) if weighted and raw.weights is not None else None
        n_added = evaluation.add(model, raw, scores, weights)
        unused["rows without a target" + " or a weight" * (weights is not None)] += (
            len(raw) - n_added
        )
        if watch:
            watch(raw, scores)
    if counts is not None:
        counts.update(+unused)
    return evaluation


def _add_rows(
    metrics: Metrics, model: Model, raw: RawBlock, scores: np.ndarray, weights: np.ndarray | None
) -> int:
    """Count the scored rows that have a target and a weight, and return their number."""
    if (target := raw.target) is None:
        raise DataError("the rows have no target to measure the model against")
    has_weight = weights is None or weights > 0
    if isinstance(metrics, RegressionMetrics):
        if not isinstance(target, np.ndarray):
            raise DataError("the model predicts numbers, but the target holds text")
        known = np.flatnonzero(~np.isnan(target) & has_weight)
        predictions = model.readout.predictions(scores)
        metrics.add(*take_rows((target, predictions, raw.exposure, weights), known))
        return len(known)
    truth = model.encoder.target.class_numbers(target)
    if len(unseen := np.flatnonzero((truth == UNSEEN) & has_weight)):
        labels = map(_spelling, take_rows(target, unseen).tolist())
        metrics.add_unknown(labels, take_rows(weights, unseen))
    known = np.flatnonzero((truth >= 0) & has_weight)
    truth, scores, weights = take_rows((truth, scores, weights), known)
    metrics.add(truth, scores, model.readout.probabilities(scores), weights)
    return len(truth) + len(unseen)


def name_some(labels: Iterable[object]) -> str:
    names = [repr(str(label)) for label in labels]
    return ", ".join(names[:_NAMED_LABELS]) + (", ..." if len(names) > _NAMED_LABELS else "")


def _spelling(label: object) -> str:
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)
