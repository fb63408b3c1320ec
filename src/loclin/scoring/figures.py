"""The metrics' names, meanings and formats, which the commands and the report share."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple


class Figure(NamedTuple):
    name: str
    meaning: str
    is_error: bool = True  # so that less is better
    is_share: bool = False  # shown as a percentage


FIGURES = {
    "accuracy": Figure("accuracy", "The share of rows that get the right answer", False, True),
    "log_loss": Figure("log loss", "The error of the probabilities; sure mistakes cost most"),
    "auc": Figure("AUC", "How often a row of a class is ranked above a row that is not", False),
    "average_precision": Figure(
        "average precision", "The share of flagged rows that are right, over all thresholds", False
    ),
    "ece": Figure("calibration error", "The gap between how sure and how often right it is"),
    "deviance": Figure("deviance", "The error that the model was trained to lower"),
    "pinball": Figure("pinball loss", "The error of the quantile that the model predicts"),
    "rmse": Figure("RMSE", "The size of an error, with large ones counting most"),
    "mae": Figure("MAE", "The average size of an error"),
    "r2": Figure("R²", "The share of the variation that is explained", False),
}


def shown_figures(summary: dict[str, Any]) -> dict[str, Figure]:
    return {key: figure for key, figure in FIGURES.items() if summary.get(key) is not None}


def segment_table(summary: dict[str, Any]) -> list[list[str]]:
    """Format the segments' figures: a heading, and a line for each segment."""
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {"rows": ("rows", count)}
    level = percent if "positive" in summary else partial(amount, digits=4)
    columns |= {key: (key, level) for key in ("actual", "predicted")}
    for key, figure in shown_figures(summary).items():
        columns[key] = figure.name, percent if figure.is_share else amount
    columns["flagged_share"] = "flagged", percent
    columns |= {key: (key, percent) for key in ("precision", "recall")}
    columns["cost"] = "cost", count
    segments = summary["segments"]
    shown = {key: each for key, each in columns.items() if key in segments[0] and key != "ece"}
    lines = [[summary["by"], *(name for name, _ in shown.values())]]
    for segment in segments:
        name = f"({segment['kind']})" if segment["value"] is None else segment["value"]
        lines.append([name, *(write(segment[key]) for key, (_, write) in shown.items())])
    return lines


def on_costs(summary: dict[str, Any]) -> str:
    costs = {key: count(value) for key, value in summary["costs"].items()}
    return (
        f"If a false alarm costs {costs['false_alarm']} and a miss {costs['miss']}, the cheapest "
        f"threshold on these rows is {summary['cheapest_threshold']}. Its mistakes cost "
        f"{costs['cheapest']}, against {costs['in_use']} at the threshold in use, and "
        f"{costs['baseline']} at best by flagging all rows or none."
    )


def amount(value: float | None, digits: int = 3) -> str:
    """Format a number with at least this many significant digits."""
    if value is None:
        return "-"
    is_large = 10**digits <= abs(value) < 1e15
    return f"{value:,.0f}" if is_large else f"{value:#.{digits}g}".rstrip(".")


def count(rows: float) -> str:
    """Format a number of rows, or a sum of their weights."""
    return amount(rows) if rows % 1 else f"{rows:,.0f}"


def percent(share: float | None) -> str:
    """Format a share with enough digits that a rare class's shows."""
    if share is None:
        return "-"
    if 0 < share < 1e-6 or 0.9995 <= share < 1:
        return "<0.0001%" if share < 0.5 else ">99.9%"
    return f"{100 * share:.2g}%" if 0 < share < 0.00995 else f"{share:.1%}"
