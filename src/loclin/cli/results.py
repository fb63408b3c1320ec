"""Metrics and facts about a model, as the commands print them."""

import os
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loclin.cli.terminal import cell, show_table
from loclin.errors import SettingsError
from loclin.progress import say
from loclin.scoring.figures import FIGURES, count, on_costs, percent, shown_figures

if TYPE_CHECKING:
    from loclin.cli.comparison import Trial
    from loclin.model.model import Model

_WIDEST_CONFUSION = 12  # with more classes the commonest mistakes say more
_MISTAKES = 10


def refuse_overwriting(output: Path, inputs: Iterable[str | Path]) -> None:
    for path in inputs:
        if output.is_file() and os.path.exists(path) and output.samefile(path):
            raise SettingsError(f"{output} is an input; give the output another name")


def check_report(report: Path, model_file: Path, inputs: Iterable[str]) -> None:
    """Refuse now what would fail only after the work is done."""
    from loclin.model.file.atomic import check_writable

    if not (find_spec("matplotlib") and find_spec("jinja2")):
        raise SettingsError(
            "--report needs Matplotlib and Jinja: install loclin with its plot extra"
        )
    if report.suffix.lower() not in (".html", ".htm"):
        raise SettingsError(f"--report must name an .html file, not {report}")
    if report.resolve() == model_file.resolve():
        raise SettingsError(f"{report} is the model; give the report another name")
    check_writable(report)
    refuse_overwriting(report, inputs)


def describe(model: "Model") -> dict[str, Any]:
    """A model's main facts, as plain values."""
    history = model.history
    return {
        "model": model.settings.kind,
        "task": model.encoder.task,
        "loss": model.settings.loss,
        "solver": history.solver,
        "rows": model.n_rows,
        "anchors": model.n_anchors,
        "neighbors": model.local.n_neighbors if model.local else 0,
        "anchor_sets": model.local.n_sets if model.local else 0,
        "passes": history.passes,
        "verdict": history.verdict,
    }


def say_unknown_labels(summary: dict[str, Any]) -> None:
    from loclin.scoring.evaluate import name_some

    if rows := summary.get("unknown_rows"):
        names = name_some(summary["unknown_labels"])
        say(f"Labels that never occurred in training count as mistakes: {names} (rows: {rows:,}).")


def show_figures(summary: dict[str, Any]) -> None:
    baseline = summary["baseline"]
    lines: list[list[object]] = [["", "model", "baseline"], ["rows", summary["rows"], ""]]
    for key, figure in shown_figures(summary).items():
        pair = summary[key], baseline.get(key)
        lines.append([figure.name, *(f"{x:.2%}" if figure.is_share else x for x in pair)])
    show_table(lines)
    _say_if_weighted(summary)
    answer = baseline.get("rate", baseline.get("prediction"))
    answer = repr(str(answer)) if "accuracy" in summary else cell(answer)
    each = " for each unit of exposure" if "rate" in baseline else ""
    say(f"The baseline ignores the columns, and always predicts {answer}{each}.")
    if "thresholds" in summary and summary["accuracy"] <= baseline["accuracy"]:
        say("Its accuracy is no worse, so judge the model by average precision and by threshold.")


def show_folds(cv: dict[str, Any]) -> None:
    lines: list[list[object]] = [[f"{len(cv['folds'])} folds", "mean", "deviation", "baseline"]]
    for key, figure in shown_figures(cv).items():
        values = cv[key], cv["std"][key], cv["baseline"].get(key)
        lines.append([figure.name, *(f"{x:.2%}" if figure.is_share else x for x in values)])
    show_table(lines)
    _say_if_weighted(cv)


def _say_if_weighted(summary: dict[str, Any]) -> None:
    if summary["weighted"]:
        say("Each row counts by its weight.")


def show_thresholds(summary: dict[str, Any]) -> None:
    if "thresholds" not in summary:
        return
    lines = (
        [
            f"{each['threshold']:g}" + " (in use)" * (each["threshold"] == summary["threshold"]),
            each["flagged"],
            percent(each["precision"]),
            percent(each["recall"]),
            None if each["lift"] is None else f"{each['lift']:,.1f}",
            *([count(each["cost"])] if "cost" in each else []),
        ]
        for each in summary["thresholds"]
    )
    print()
    heading = f"threshold for {str(summary['positive'])!r}"
    has_costs = "costs" in summary
    show_table([[heading, "flagged", "precision", "recall", "lift", *["cost"] * has_costs], *lines])
    if has_costs:
        print(on_costs(summary))


def show_classes(summary: dict[str, Any]) -> None:
    from loclin.scoring.metrics import commonest_mistakes

    classes, confusion = summary["classes"], summary["confusion"]
    labels = [str(each["label"]) for each in classes]
    print()
    figures = ("rows", "precision", "recall", "f1")
    lines = (
        [label, *map(each.get, figures), each["share"]]
        for label, each in zip(labels, classes, strict=True)
    )
    show_table([["class", *figures, "baseline precision"], *lines])
    if len(labels) <= _WIDEST_CONFUSION:
        print()
        lines = ([label, *row] for label, row in zip(labels, confusion, strict=True))
        show_table([["true \\ predicted", *labels], *lines])
        return
    if commonest := commonest_mistakes(summary, _MISTAKES):
        print()
        show_table([["true", "mistaken for", "rows"], *commonest], left=2)


def show_trials(trials: Iterable["Trial"], figure: str) -> None:
    lines = (
        [
            each.name,
            each.rows,
            f"{each.score:.2%}" if figure == "accuracy" else each.score,
            f"{each.fit_seconds:,.2f} s",
            f"{each.predict_seconds * 1e3:,.1f} ms",
            f"{each.bytes / 1e3:,.0f} kB",
        ]
        for each in trials
    )
    show_table([["model", "rows", FIGURES[figure].name, "fit", "predict", "size"], *lines])
