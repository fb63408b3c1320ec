"""The metrics' names, meanings and formats, which the commands and the report share."""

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
