"""The report's charts. They hold none of the user's text."""

import base64
import io
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_BINS = 12


def as_data_url(draw: Callable[[Axes], object]) -> str:
    """An SVG image to embed, made without pyplot, which would want a display."""
    with matplotlib.rc_context({"font.size": 9, "svg.hashsalt": "loclin"}):
        figure = Figure((4.4, 3.3), layout="constrained")
        ax = figure.add_subplot()
        draw(ax)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def reliability(bins: list[dict[str, Any]], ax: Axes) -> None:
    """How often the predicted class was right, against the probability that it was given."""
    rows, sure, right = ([each[key] for each in bins] for key in ("rows", "confidence", "accuracy"))
    _diagonal(ax, min(*sure, *right), 1)
    ax.plot(sure, right, linewidth=1)
    ax.scatter(sure, right, 8 + 250 * np.divide(rows, sum(rows)), zorder=3, clip_on=False)
    ax.set(xlabel="probability given to the predicted class", ylabel="share that were right")


def binned_means(targets: np.ndarray, predictions: np.ndarray, ax: Axes) -> None:
    """The mean target of rows with about the same prediction."""
    groups = np.array_split(np.argsort(predictions), min(_BINS, len(targets)))
    predicted, true = np.array([[predictions[g].mean(), targets[g].mean()] for g in groups]).T
    _diagonal(ax, min(*predicted, *true), max(*predicted, *true))
    ax.plot(predicted, true, "o-", linewidth=1, markersize=4)
    ax.set(xlabel="mean prediction", ylabel="mean target")
    ax.locator_params(nbins=6)


def residuals(targets: np.ndarray, predictions: np.ndarray, ax: Axes) -> None:
    ax.scatter(predictions, targets - predictions, 6, alpha=0.35, linewidths=0, rasterized=True)
    ax.axhline(0, color="0.3", linewidth=0.8)
    ax.set(xlabel="prediction", ylabel="target less prediction")
    ax.locator_params(nbins=6)


def residual_counts(targets: np.ndarray, predictions: np.ndarray, ax: Axes) -> None:
    errors = targets - predictions
    largest = float(np.abs(errors).max()) or 1
    ax.hist(errors, bins=41, range=(-largest, largest))
    ax.set(xlabel="target less prediction", ylabel="rows")
    ax.locator_params(nbins=6)


def _diagonal(ax: Axes, low: float, high: float) -> None:
    ax.plot([low, high], [low, high], "--", color="0.5", linewidth=0.8)
