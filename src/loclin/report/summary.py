"""What an evaluation shows, in plain sentences."""

from typing import Any, NamedTuple

import numpy as np

from loclin.errors import Concern, for_command_line
from loclin.model.model import Model
from loclin.scoring.figures import FIGURES, amount, count, percent
from loclin.scoring.ranking import Ranking

_FEW_ROWS = 100
_NAMED_COLUMNS = 3
_RARE = 0.02  # for a class with a smaller share, quote the top 1% of rows and not the top 10%


class Summary(NamedTuple):
    purpose: str
    findings: list[str]
    warnings: list[str]


class Values(NamedTuple):
    """What the report needs of a regression beyond its metrics."""

    targets: np.ndarray  # of a sample of the rows, drawn by their weights, in random order
    predictions: np.ndarray
    actual_total: float  # of all rows
    predicted_total: float
    share_below: float  # of the rows, whose target is at most the prediction
    mean_weight: float  # that the exposure gives a row


def quantile_of(model: Model) -> float | None:
    """Return the quantile that the model predicts, or None if it predicts a mean."""
    return model.readout.loss.parameter if headline_of(model) == "pinball" else None


def headline_of(model: Model) -> str:
    """Return the key of the metric that a model is judged by."""
    return "log_loss" if model.is_classifier else model.readout.loss.figure or "rmse"


def summarize(
    model: Model,
    figures: dict[str, Any],
    details: Ranking | Values | None,
    importance: dict[str, float],
) -> Summary:
    """Describe an evaluation. A ranking in `details` is that of the positive class."""
    ranking = details if isinstance(details, Ranking) else None
    schema, rows = model.encoder.schema, figures["rows"]
    target = _quoted(schema.target) if schema.named and schema.target else "the target"
    warnings: list[str] = [
        for_command_line(note) for note in model.notes if isinstance(note, Concern)
    ]
    key = headline_of(model)
    if figures[key] >= figures["baseline"].get(key, np.inf):
        warnings.append(
            f"On these rows the model's {FIGURES[key].name} is no better than that of a model "
            "that ignores the columns."
        )
    if "positive" in figures:
        positive = _quoted(figures["positive"])
        purpose = f"This model estimates the chance that {target} is {positive}."
        findings = _on_ranking(ranking, positive) if ranking else []
        findings += _on_decisions(figures, positive) + _on_accuracy(figures)
        # With weights, their number is estimated from their share.
        if ranking and (n := round(ranking.share * (rows - figures["unknown_rows"]))) < _FEW_ROWS:
            few = f"about {n}" if figures["weighted"] else n
            warnings.append(f"Only {few} rows are {positive}, so figures about them are rough.")
    elif not isinstance(details, Values):
        purpose = f"This model predicts which of {len(figures['classes']):,} classes {target} is."
        findings = _on_accuracy(figures) + _on_classes(figures)
    elif (quantile := quantile_of(model)) is not None:
        often = f"{100 * quantile:g}% of cases"
        purpose = f"This model predicts a level that {target} stays below in {often}."
        findings = [f"It does so in {percent(details.share_below)} of these rows."]
        findings += _on_errors(figures, key)
    else:
        purpose = f"This model predicts {target}."
        findings = _on_errors(figures, key) + _on_totals(details)
    if rows < _FEW_ROWS:
        warnings.append(f"With only {rows} rows to measure it on, all figures are rough.")
    total, prefix = sum(importance.values()), "" if schema.named else "column "
    leading = [
        f"{prefix + name if prefix else _quoted(name)} ({size / total:.0%})"
        for name, size in list(importance.items())[:_NAMED_COLUMNS]
        if size > 0.02 * total
    ]
    if leading:
        findings.append(f"It relies most on {_listed(leading)}.")
    purpose += f" It learned from {_rows(model.n_rows)}, and is measured here on {_rows(rows)}."
    if figures["weighted"]:
        purpose += " Each counts by its weight, so the counts below are sums of weights."
    return Summary(purpose, findings, warnings)


def _on_ranking(ranking: Ranking, positive: str) -> list[str]:
    rows, top = ranking.positives + ranking.negatives, 0.01 if ranking.share < _RARE else 0.1
    found = float(np.interp(top, np.r_[0, rows.cumsum() / rows.sum()], np.r_[0, ranking.recall]))
    return [
        f"{count(ranking.positives.sum())} rows ({percent(ranking.share)}) are {positive}. "
        f"The model expected {rows @ ranking.probabilities:,.0f}.",
        f"The {top:.0%} of rows that it rates highest hold {found:.0%} of them, "
        f"{float(f'{found / top:.2g}'):g} times as many as a random pick.",
    ]


def _on_decisions(figures: dict[str, Any], positive: str) -> list[str]:
    (line,) = (each for each in figures["thresholds"] if each["threshold"] == figures["threshold"])
    start = f"At a threshold of {100 * line['threshold']:g}% it flags"
    if not line["flagged"]:
        return [f"{start} no row. Choose a lower one from the table of thresholds."]
    if line["recall"] is None:
        return [f"{start} {_rows(line['flagged'])}, though none is {positive}."]
    return [
        f"{start} {_rows(line['flagged'])}. Of those, {percent(line['precision'])} "
        f"are {positive}, and so it finds {percent(line['recall'])} of all that are."
    ]


def _on_accuracy(figures: dict[str, Any]) -> list[str]:
    ours, baseline = figures["accuracy"], figures["baseline"]
    digits = 2 if baseline["accuracy"] > 0.98 else 1
    sentence = (
        f"It is right on {ours:.{digits}%} of rows. Always answering "
        f"{_quoted(baseline['prediction'])} is right on {baseline['accuracy']:.{digits}%}"
    )
    is_moot = baseline["accuracy"] > 0.9 and ours < baseline["accuracy"] + 0.01
    return [sentence + (", so accuracy says little here." if is_moot else ".")]


def _on_classes(figures: dict[str, Any]) -> list[str]:
    found = sorted((each for each in figures["classes"] if each["rows"]), key=lambda c: c["recall"])
    if found[0]["recall"] == found[-1]["recall"]:
        return []
    worst, best = (
        f"{percent(each['recall'])} of the rows of {_quoted(each['label'])}"
        for each in (found[0], found[-1])
    )
    return [f"At best it finds {best}, and at worst {worst}."]


def _on_errors(figures: dict[str, Any], key: str) -> list[str]:
    baseline = figures["baseline"]
    if key != "rmse" and baseline.get(key):  # it was not trained to make residuals small
        gain = 1 - figures[key] / baseline[key]
        return [
            f"Its {FIGURES[key].name}, the error that it was trained to lower, is "
            f"{percent(abs(gain))} {'lower' if gain > 0 else 'higher'} than that of a model that "
            "ignores the columns."
        ]
    findings = [
        f"Its predictions miss by {amount(figures['mae'])} on average. Always predicting the mean, "
        f"{amount(baseline['prediction'])}, would miss by {amount(baseline['mae'])}."
    ]
    if (figures["r2"] or 0) > 0:
        findings.append(f"It explains {percent(figures['r2'])} of the variation between rows.")
    return findings


def _on_totals(values: Values) -> list[str]:
    findings = []
    if values.targets.min() >= 0 < values.actual_total:
        gap = values.predicted_total / values.actual_total - 1
        findings.append(
            f"Its predictions add up to {amount(values.predicted_total)}, which is "
            f"{abs(gap):.1%} {'above' if gap > 0 else 'below'} the actual total."
        )
    if len(values.targets) >= _FEW_ROWS:
        tenths = np.array_split(values.targets[np.argsort(values.predictions, kind="stable")], 10)
        findings.append(
            f"The tenth of the rows that it rates highest average {amount(tenths[-1].mean())}, "
            f"and the lowest tenth {amount(tenths[0].mean())}."
        )
    return findings


def _rows(number: float) -> str:
    return f"{count(number)} row{'s' * (number != 1)}"


def _quoted(name: object) -> str:
    return f"\N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(items[:-1]), items[-1])))
