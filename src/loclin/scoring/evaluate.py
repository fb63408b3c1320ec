"""Measuring a model on labelled rows."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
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
from loclin.scoring.metrics import ClassificationMetrics, Metrics, RegressionMetrics
from loclin.scoring.predict import map_parts, map_scores

Watch = Callable[[RawBlock, np.ndarray], None]

_NAMED_LABELS = 10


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
) -> Metrics:
    """Score every row that has a target. `counts` gathers what was missing, unseen or drifted.

    Without a cluster, `watch` is called with each piece of rows and its scores. Rows count by
    their weights, if they have any, unless `weighted` is false.
    """
    source = source.conform(model.encoder.schema, need_target=True)
    decision = decision or decision_for(model)
    measure = partial(_measure, decision, weighted)
    with counting_drift(model, counts) as sample:
        if cluster is None:
            metrics = measure(model, source, counts, sample, threads, progress, watch)
        else:
            metrics, job = _new_metrics(model, decision), (threads, counts, progress, sample)
            part: Any
            for part in map_parts(measure, model, source, cluster, *job):
                metrics.merge(part)
    if not metrics.rows:
        needed = "a target and a weight" if metrics.is_weighted else "a target"
        raise DataError(f"there are no rows with {needed} to measure the model against")
    if isinstance(metrics, ClassificationMetrics) and not metrics.confusion.any():
        raise DataError(
            f"none of the labels occurred in training: found {name_some(metrics.unknown)}, "
            f"but the model knows {name_some(metrics.classes)}"
        )
    return metrics


def _measure(
    decision: Decision,
    weighted: bool,
    model: Model,
    source: Source,
    counts: Counter[str] | None,
    sample: RowSample | None,
    threads: int = 1,
    progress: Progress = silent,
    watch: Watch | None = None,
) -> Metrics:
    metrics, unused = _new_metrics(model, decision), Counter[str]()
    scored = map_scores(model, source, lambda *both: both, threads, counts, progress, sample=sample)
    for raw, scores in scored:
        weights = raw.weights.astype(float) if weighted and raw.weights is not None else None
        metrics.is_weighted |= weights is not None
        n_added = _add_rows(metrics, model, raw, scores, weights)
        unused["rows without a target" + " or a weight" * (weights is not None)] += (
            len(raw) - n_added
        )
        if watch:
            watch(raw, scores)
    if counts is not None:
        counts.update(+unused)
    return metrics


def _new_metrics(model: Model, decision: Decision) -> Metrics:
    if model.is_classifier:
        return ClassificationMetrics(model.encoder.classes, decision)
    return RegressionMetrics(model.readout.loss)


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
