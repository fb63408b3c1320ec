"""The report: one HTML page that needs no other file, no network and no script."""

import os
from collections import Counter
from functools import partial
from importlib import resources
from itertools import islice
from typing import Any

import jinja2
import numpy as np

from loclin.columns.kinds import KINDS
from loclin.dataset.reservoir import Reservoir, RowSample
from loclin.explain.explanation import Explainer
from loclin.explain.overview import Overview
from loclin.io.source import Source
from loclin.kernels.records import Rows
from loclin.model.file.atomic import replacing
from loclin.model.model import Model
from loclin.model.terms.changes import Coordinates
from loclin.progress import Progress, notes_on_counts, printable
from loclin.report import charts
from loclin.report.labels import as_label
from loclin.report.learning import curve_of, draw_curve
from loclin.report.panels import Panels
from loclin.report.summary import Values, headline_of, quantile_of, summarize
from loclin.report.used import used_settings
from loclin.rows.raw import RawBlock
from loclin.scoring.decisions import Decision
from loclin.scoring.evaluate import evaluate
from loclin.scoring.figures import amount, count, on_costs, percent, segment_table, shown_figures
from loclin.scoring.means import Means
from loclin.scoring.metrics import ClassificationMetrics, commonest_mistakes
from loclin.scoring.ranking import Ranking
from loclin.version import __version__

_LISTED_COLUMNS = 20
_EFFECTS = 6
_CURVES = 10  # classes, the commonest first
_WIDEST_CONFUSION = 30  # with more classes the commonest mistakes say more
_POINTS = 20_000  # enough for the means of a target that is mostly 0
_DOTS = 3000


class _Assessment(Overview):
    """What a report needs of the scored rows beyond the metrics, gathered in bounded memory."""

    def __init__(self, model: Model) -> None:
        super().__init__(Explainer(model))
        self._model, self.sample = model, RowSample(model.encoder)
        self._pairs = Reservoir[np.ndarray](_POINTS)  # of a target, its prediction and its weight
        self._means = Means(4)

    def add(self, raw: RawBlock, scores: np.ndarray) -> None:
        super().add(raw, scores)
        self.sample.add(raw)
        if not self._model.is_classifier:
            predictions = self._model.readout.predictions(scores)
            targets = np.asarray(raw.target)
            # The deviance of a total is that of its rate, times this power of the exposure.
            power = 2 - (self._model.readout.loss.target_scaling.variance_power or 2)
            sizes = np.ones(len(raw)) if raw.exposure is None else raw.exposure**power
            weights = np.ones(len(raw)) if raw.weights is None else raw.weights.astype(float)
            known = ~np.isnan(targets) & (weights > 0)
            terms = np.c_[targets, predictions, targets <= predictions, sizes]
            self._means.add(terms[known].T, weights[known])
            self._pairs.offer(np.c_[targets, predictions, weights], known)

    def _split(self, rows: Rows, scores: np.ndarray) -> Coordinates:
        return self._explainer.effects(rows, scores)

    @property
    def values(self) -> Values:
        sums, n_rows = self._means.sums, self._means.weights[0]
        pairs, weights = np.asarray(self._pairs.rows)[:, :2], np.asarray(self._pairs.rows)[:, 2]
        if np.ptp(weights):
            pairs = np.random.default_rng(0).choice(pairs, len(pairs), p=weights / weights.sum())
        return Values(pairs[:, 0], pairs[:, 1], *sums[:2], *sums[2:] / n_rows)


def write_report(
    path: str | os.PathLike[str],
    model: Model,
    title: str,
    source: Source,
    threads: int,
    counts: Counter[str],
    progress: Progress,
    *,
    trained_on: bool = False,
    decision: Decision | None = None,
    by: str | None = None,
) -> dict[str, Any]:
    """Measure a model on labelled rows, write the page, and return the figures."""
    assessment = _Assessment(model)
    job = model, source, threads, counts, progress
    evaluation = evaluate(*job, watch=assessment.add, decision=decision, by=by)
    progress("Drawing", None)
    metrics, figures, importance = evaluation.metrics, evaluation.summary(), assessment.importance
    positive = None
    details: Ranking | Values | None = None
    if isinstance(metrics, ClassificationMetrics):
        drawings = _class_charts(metrics, figures)
        if len(metrics.classes) == 2:
            positive = metrics.decision.positive
            details = metrics.ranks.rankings().get(positive)
    else:
        details = assessment.values
        drawings = _value_charts(model, details)
    curve = curve_of(model, details.mean_weight if isinstance(details, Values) else 1.0)
    drawings["convergence"] = partial(draw_curve, model, curve, figures)
    html = _template().render(
        title=title,
        version=__version__,
        model=model,
        trained_on=trained_on,
        plain=summarize(model, figures, details, importance),
        summary=figures,
        figures=shown_figures(figures),
        on_costs=on_costs(figures) if "costs" in figures else None,
        segments=segment_table(figures) if "segments" in figures else None,
        headline=headline_of(model),
        curve=curve,
        quantile=quantile_of(model),
        # Of the training rows, the model's own notes say all. Their rare values are not new ones.
        remarks=[] if trained_on else notes_on_counts(counts),
        n_far=assessment.n_far,
        importance=dict(islice(importance.items(), _LISTED_COLUMNS)),
        total_importance=sum(importance.values()) or 1,
        n_unlisted=len(importance) - _LISTED_COLUMNS,
        mistakes=commonest_mistakes(figures, 20) if model.is_classifier else None,
        shows_matrix=len(model.encoder.classes) <= _WIDEST_CONFUSION,
        kinds=_columns_by_kind(model),
        settings=used_settings(model),
        charts={name: charts.as_data_url(draw) for name, draw in drawings.items()},
        effects=_effects(model, assessment, positive),
    )
    with replacing(path) as draft:
        draft.write_text(html, "utf-8", "backslashreplace")
    return figures


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    # Escaping leaves the characters that would reverse the direction of the page's own text.
    environment.finalize = lambda value: printable(str(value))
    environment.filters |= {"count": count, "percent": percent, "figure": amount}
    page = resources.files("loclin.report").joinpath("page.html")
    return environment.from_string(page.read_text("utf-8"))


def _columns_by_kind(model: Model) -> dict[str, list[str]]:
    schema = model.encoder.schema
    kinds: dict[str, list[str]] = {}
    for name, kind in zip(schema.features, schema.kinds, strict=True):
        if not KINDS[kind].heading:  # the notes list the others
            kinds.setdefault(kind, []).append(name)
    return kinds


def _class_charts(metrics: ClassificationMetrics, figures: dict[str, Any]) -> dict[str, Any]:
    drawings: dict[str, Any] = {"calibration": partial(charts.reliability, figures["calibration"])}
    found = sorted(metrics.ranks.rankings().items(), key=lambda each: -each[1].share)[:_CURVES]
    found.sort(key=lambda each: each[0])
    # The space keeps a label such as "_a" in the legend.
    rankings = {f" {as_label(metrics.classes[n], 16)}": ranking for n, ranking in found}
    on_roc = on_precision = None
    if found and len(metrics.classes) == 2:
        ((positive, ranking),) = found
        name = as_label(metrics.classes[positive], 16)
        drawings["calibration"] = partial(charts.calibration, ranking, f"\u201c{name}\u201d")
        rankings = {"model": ranking}
        own, other = figures["classes"][positive], figures["classes"][1 - positive]
        on_roc = 1 - other["recall"], own["recall"]
        on_precision = None if own["precision"] is None else (own["recall"], own["precision"])
    if rankings:
        drawings["roc"] = partial(charts.roc, rankings, on_roc)
        drawings["precision"] = partial(charts.precision_recall, rankings, on_precision)
    return drawings


def _value_charts(model: Model, values: Values) -> dict[str, Any]:
    schema = model.encoder.schema
    name = as_label(schema.target if schema.named and schema.target else "value", 24)
    targets, predictions, quantile = values.targets, values.predictions, quantile_of(model)
    every, few = (targets, predictions, name), (targets[:_DOTS], predictions[:_DOTS], name)
    return {
        "actual": partial(charts.predicted_and_actual, *few),
        "calibration": partial(charts.group_means, *every)
        if quantile is None
        else partial(charts.coverage, *every, quantile),
        "residuals": partial(charts.residuals, *few),
        "residual_counts": partial(charts.residual_counts, *every),
    }


def _effects(model: Model, assessment: _Assessment, label: int | None) -> dict[str, str]:
    """Draw the effect of each important column, and return the images by name."""
    if (rows := assessment.sample.rows) is None:
        return {}
    panels = Panels(model, rows, assessment.ranked_columns, _EFFECTS, label)
    return {
        panels.title(effect): charts.as_data_url(partial(panels.draw, effect), (4.6, 2.8))
        for effect in panels.effects
    }
