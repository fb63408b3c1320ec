"""The report's charts."""

import base64
import io
import warnings
from collections.abc import Callable
from operator import itemgetter
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from loclin.report.labels import log_ticks, percent_ticks, plain_ticks
from loclin.scoring.ranking import Ranking

_GROUPS, _DECILES = 10, "tenths of the rows"
_POSITIVES_PER_GROUP = 8
_CURVE_POINTS = 400
_RARE = 0.05  # a class with a smaller share gets logarithmic axes
_GUIDE: dict[str, Any] = {"linestyle": "--", "color": "0.45", "linewidth": 0.9}
_DOTS: dict[str, Any] = {"s": 7, "alpha": 0.3, "linewidths": 0, "rasterized": True}
# The browser draws the text, since it has fonts for every script.
_STYLE: Any = {"font.size": 9.5, "svg.hashsalt": "loclin", "svg.fonttype": "none"}


def as_data_url(draw: Callable[[Axes], object], size: tuple[float, float] = (4.6, 3.4)) -> str:
    """Draw an SVG image to embed. It avoids pyplot, which would want a display."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        ax = figure.add_subplot()
        draw(ax)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def roc(rankings: dict[str, Ranking], point: tuple[float, float] | None, ax: Axes) -> None:
    for name, ranking in rankings.items():
        ax.plot(
            *_thinned(np.r_[0, ranking.false_positive_rate], np.r_[0, ranking.recall]), label=name
        )
    ax.plot([0, 1], [0, 1], label="baseline", **_GUIDE)
    ax.set(xlabel="false alarms: share of other rows flagged", ylabel="recall: share found")
    _finish_curves(ax, point, "lower right")


def precision_recall(
    rankings: dict[str, Ranking], point: tuple[float, float] | None, ax: Axes
) -> None:
    for name, ranking in rankings.items():
        found = np.flatnonzero(ranking.positives)
        found = np.r_[found[0], found]
        recall = np.r_[0, ranking.recall[found[1:]]]
        ax.plot(*_thinned(recall, ranking.precision[found]), drawstyle="steps-pre", label=name)
        if len(rankings) == 1:
            ax.plot([0, 1], [ranking.share] * 2, label="baseline", **_GUIDE)
    ax.set(xlabel="recall: share found", ylabel="precision: share of flagged that are right")
    _finish_curves(ax, point, "best")


def calibration(ranking: Ranking, name: str, ax: Axes) -> None:
    """Plot the share of rows that are of a class against their predicted probability."""
    n_groups = int(np.clip(ranking.positives.sum() // _POSITIVES_PER_GROUP, 3, _GROUPS))
    rows, predicted, observed = ranking.calibration(n_groups)
    low, high = _wilson(observed, rows)
    ends = 0.0, min(1.0, 1.1 * max(predicted.max(), high.max()))
    if ranking.share < _RARE:
        least = min(predicted.min(), observed[observed > 0].min())
        ends = max(least, ranking.share / 300) / 2.5, min(1.0, 1.5 * ends[1])
        _log_axes(ax, *ends)
    # A group without positives would fall off a logarithmic axis, so it sits on the edge.
    predicted, shown, low, high = np.clip([predicted, observed, low, high], *ends)
    _against_diagonal(ax, ends, predicted, shown, (low, high), "groups of rows", clip_on=False)
    ax.set(xlim=ends, ylim=ends)
    ax.set(xlabel=f"predicted probability of {name}", ylabel=f"actual share of {name}")
    percent_ticks(ax.xaxis, ax.yaxis)


def reliability(bins: list[dict[str, Any]], ax: Axes) -> None:
    """Plot how often the predicted class was right against its predicted probability."""
    rows, confidence, right = np.array([*map(itemgetter("rows", "confidence", "accuracy"), bins)]).T
    ends = min(*confidence, *right), 1
    _against_diagonal(ax, ends, confidence, right, _wilson(right, rows), "groups of rows")
    ax.set(xlabel="probability given to the predicted class", ylabel="share that were right")
    percent_ticks(ax.xaxis, ax.yaxis)


def predicted_and_actual(targets: np.ndarray, predictions: np.ndarray, name: str, ax: Axes) -> None:
    ax.scatter(predictions, targets, **_DOTS)
    low, middle, high = np.quantile(targets, [0, 0.5, 1])
    ends = predictions.min(), predictions.max()
    is_skewed = high > 10 * low and middle - low < 0.2 * (high - low)  # as prices are
    if is_skewed and low > 0 and ends[0] > low / 10:
        _log_axes(ax, min(low, ends[0]), max(high, ends[1]))
    ax.plot(ends, ends, label="equal", **_GUIDE)
    _label_values(ax, f"predicted {name}", f"actual {name}")
    ax.legend(frameon=False, loc="upper left")


def group_means(targets: np.ndarray, predictions: np.ndarray, name: str, ax: Axes) -> None:
    """Plot the mean target of each decile of the predictions."""
    predicted, actual, deviations, rows = _by_decile(predictions, targets)
    ends, margin = (predicted.min(), predicted.max()), 2 * deviations / rows**0.5
    _against_diagonal(ax, ends, predicted, actual, (actual - margin, actual + margin), _DECILES)
    _label_values(ax, f"mean predicted {name}", f"mean actual {name}")


def coverage(
    targets: np.ndarray, predictions: np.ndarray, name: str, quantile: float, ax: Axes
) -> None:
    """Plot the share of rows that stay below a predicted quantile, in each of its deciles."""
    predicted, shares, _, rows = _by_decile(predictions, targets <= predictions)
    ax.axhline(quantile, label="perfect", **_GUIDE)
    ax.vlines(predicted, *_wilson(shares, rows), alpha=0.45, label="95% range")
    ax.plot(predicted, shares, "o", markersize=5, clip_on=False, label=_DECILES)
    ax.set_ylim(0, 1)
    _label_values(ax, f"mean predicted {name}", "share below the prediction")
    percent_ticks(ax.yaxis)
    ax.legend(frameon=False)


def residuals(targets: np.ndarray, predictions: np.ndarray, name: str, ax: Axes) -> None:
    ax.scatter(predictions, targets - predictions, **_DOTS)
    ax.axhline(0, **_GUIDE)
    _label_values(ax, f"predicted {name}", "actual less predicted")


def residual_counts(targets: np.ndarray, predictions: np.ndarray, name: str, ax: Axes) -> None:
    errors = targets - predictions
    limit = float(np.quantile(np.abs(errors), 0.98)) or float(np.abs(errors).max()) or 1
    ax.hist(errors.clip(-limit, limit), bins=41, range=(-limit, limit))
    _label_values(ax, f"actual less predicted {name}", "rows")


def _by_decile(predictions: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each decile's mean prediction, its values' mean and deviation, and its size."""
    groups = np.array_split(np.argsort(predictions), min(_GROUPS, len(values)))
    found = [[predictions[g].mean(), values[g].mean(), values[g].std(), len(g)] for g in groups]
    return np.array(found).T


def _against_diagonal(
    ax: Axes, ends: tuple, x: np.ndarray, y: np.ndarray, bounds: tuple, label: str, **style: Any
) -> None:
    """Plot points with their confidence intervals, beside the line of perfect calibration."""
    ax.plot(ends, ends, label="perfect", **_GUIDE)
    ax.vlines(x, *bounds, alpha=0.45, label="95% range")
    ax.plot(x, y, "o", markersize=5, label=label, **style)
    ax.legend(frameon=False, loc="upper left")


def _wilson(shares: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Wilson's 95% interval for each share."""
    shrinkage = 1.96**2 / rows
    margin = np.sqrt(shrinkage * (shares * (1 - shares) + shrinkage / 4))
    center = shares + shrinkage / 2
    return (center - margin) / (1 + shrinkage), (center + margin) / (1 + shrinkage)


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep points about evenly spaced along the curve, so that the page stays small."""
    lengths = np.r_[0, np.cumsum(np.abs(np.diff(x)) + np.abs(np.diff(y)))]
    ends = np.searchsorted(lengths, np.linspace(0, lengths[-1], _CURVE_POINTS))
    kept = np.unique(np.r_[ends - 1, ends, len(y) - 1].clip(0, len(y) - 1))
    return x[kept], y[kept]


def _finish_curves(ax: Axes, point: tuple[float, float] | None, corner: Any) -> None:
    if point:
        ax.plot(*point, "o", color="C1", clip_on=False, label="threshold in use")
    ax.set(xlim=(-0.015, 1.015), ylim=(-0.015, 1.015))
    percent_ticks(ax.xaxis, ax.yaxis)
    if len(ax.lines) > 2 and not point:  # many classes leave no corner free
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handlelength=1)
    else:
        ax.legend(loc=corner, framealpha=0.7, edgecolor="none")


def _log_axes(ax: Axes, low: float, high: float) -> None:
    ax.set(xscale="log", yscale="log")
    for axis in (ax.xaxis, ax.yaxis):
        log_ticks(axis, low, high)


def _label_values(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    if ax.get_xscale() == "linear":
        ax.locator_params(nbins=6)
    plain_ticks(ax.xaxis)
    plain_ticks(ax.yaxis)
