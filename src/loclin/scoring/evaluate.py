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
from loclin.scoring.decisions import Decision, decision_for
from loclin.scoring.drift import counting_drift
from loclin.scoring.metrics import ClassificationMetrics, Metrics, RegressionMetrics
from loclin.scoring.predict import map_parts, map_scores

Watch = Callable[[RawBlock, np.ndarray], None]

_NAMED_LABELS = 10
_UNWEIGHTED = "rows whose weight the figures ignore"


def evaluate(
    model: Model,
    source: Source,
    threads: int,
    counts: Counter[str] | None = None,
    progress: Progress = silent,
    cluster: Any = None,
    watch: Watch | None = None,
    decision: Decision | None = None,
) -> Metrics:
    """Score every row that has a target. `counts` gathers what was missing, unseen or drifted.

    Without a cluster, `watch` is shown each piece of rows with its scores.
    """
    source = source.conform(model.encoder.schema, need_target=True)
    decision = decision or decision_for(model)
    measure = partial(_measure, decision)
    with counting_drift(model, counts) as sample:
        if cluster is None:
            metrics = measure(model, source, counts, sample, threads, progress, watch)
        else:
            metrics, job = new_metrics(model, decision), (threads, counts, progress, sample)
            part: Any
            for part in map_parts(measure, model, source, cluster, *job):
                metrics.merge(part)
    if not metrics.rows:
        raise DataError("there are no rows with a target to measure the model against")
    if isinstance(metrics, ClassificationMetrics) and not metrics.confusion.any():
        raise DataError(
            f"none of the labels occurred in training: found {name_some(metrics.unknown)}, "
            f"but the model knows {name_some(metrics.classes)}"
        )
    return metrics


def _measure(
    decision: Decision,
    model: Model,
    source: Source,
    counts: Counter[str] | None,
    sample: RowSample | None,
    threads: int = 1,
    progress: Progress = silent,
    watch: Watch | None = None,
) -> Metrics:
    metrics, n_rows = new_metrics(model, decision), 0
    scored = map_scores(model, source, lambda *both: both, threads, counts, progress, sample=sample)
    for raw, scores in scored:
        add_rows(metrics, model, raw, scores)
        n_rows += len(raw)
        if counts is not None and raw.weights is not None and (raw.weights != 1).any():
            counts[_UNWEIGHTED] += int(np.count_nonzero(raw.weights != 1))
        if watch:
            watch(raw, scores)
    if counts is not None and n_rows > metrics.rows:
        counts["rows without a target"] += n_rows - metrics.rows
    return metrics


def new_metrics(model: Model, decision: Decision) -> Metrics:
    classes = model.encoder.classes
    return (
        ClassificationMetrics(classes, decision)
        if model.is_classifier
        else RegressionMetrics(model.readout.loss)
    )


def add_rows(metrics: Metrics, model: Model, raw: RawBlock, scores: np.ndarray) -> None:
    """Count scored rows, leaving out those whose target is missing."""
    target = raw.target
    if target is None:
        raise DataError("the rows have no target to measure the model against")
    if isinstance(metrics, RegressionMetrics):
        if not isinstance(target, np.ndarray):
            raise DataError("the model predicts numbers, but the target holds text")
        known = ~np.isnan(model.encoder.target.values(target))
        exposure = None if raw.exposure is None else raw.exposure[known]
        metrics.add(target[known], model.readout.predictions(scores[known]), exposure)
        return
    truth = model.encoder.target.class_numbers(target)
    if (unseen := truth == UNSEEN).any():
        labels = target.tolist()
        metrics.add_unknown(_spelling(labels[row]) for row in np.flatnonzero(unseen))
    truth, scores = truth[truth >= 0], scores[truth >= 0]
    metrics.add(truth, scores, model.readout.probabilities(scores))


def name_some(labels: Iterable[object]) -> str:
    names = [repr(str(label)) for label in labels]
    return ", ".join(names[:_NAMED_LABELS]) + (", ..." if len(names) > _NAMED_LABELS else "")


def _spelling(label: object) -> str:
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)
