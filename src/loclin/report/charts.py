"""The report's charts."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from loclin.report.labels import log_ticks, percent_ticks, plain_ticks
from loclin.scoring.ranking import Ranking

_GROUPS = 10
_POSITIVES_A_GROUP = 8
_CURVE_POINTS = 400
_RARE = 0.05  # of the rows: then probabilities are drawn on logarithmic axes
_GUIDE: dict[str, Any] = {"linestyle": "--", "color": "0.45", "linewidth": 0.9}
_DOTS: dict[str, Any] = {"s": 7, "alpha": 0.3, "linewidths": 0, "rasterized": True}
# The browser draws the text, since it has fonts for every script.
_STYLE: Any = {"font.size": 9.5, "svg.hashsalt": "loclin", "svg.fonttype": "none"}


def as_data_url(draw: Callable[[Axes], object], size: tuple[float, float] = (4.6, 3.4)) -> str:
    """An SVG image to embed, made without pyplot, which would want a display."""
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
    """The share of rows that are of a class, against the probability that they were given."""
    n_groups = int(np.clip(ranking.positives.sum() // _POSITIVES_A_GROUP, 3, _GROUPS))
    rows, predicted, observed = ranking.calibration(n_groups)
    low, high = _wilson(observed, rows)
    ends = 0.0, min(1.0, 1.1 * max(predicted.max(), high.max()))
    if ranking.share < _RARE:
        least = min(predicted.min(), observed[observed > 0].min())
        ends = max(least, ranking.share / 300) / 2.5, min(1.0, 1.5 * ends[1])
        ax.set(xscale="log", yscale="log")
        for axis in (ax.xaxis, ax.yaxis):
            log_ticks(axis, *ends)
    # A group without positives would fall off a logarithmic axis, so it sits on the edge.
    predicted, shown, low, high = np.clip([predicted, observed, low, high], *ends)
    ax.plot(ends, ends, label="perfect", **_GUIDE)
    ax.vlines(predicted, low, high, alpha=0.45, label="95% range")
    ax.plot(predicted, shown, "o", markersize=5, clip_on=False, label="groups of rows")
    ax.set(xlim=ends, ylim=ends)
    ax.set(xlabel=f"predicted probability of {name}", ylabel=f"actual share of {name}")
    _percent_axes(ax)
    ax.legend(frameon=False, loc="upper left")


def reliability(bins: list[dict[str, Any]], ax: Axes) -> None:
    """How often the predicted class was right, against the probability that it was given."""
    rows, sure, right = (
        np.array([each[key] for each in bins]) for key in ("rows", "confidence", "accuracy")
    )
    ends = min(*sure, *right), 1
    ax.plot(ends, ends, label="perfect", **_GUIDE)
    ax.vlines(sure, *_wilson(right, rows), alpha=0.45, label="95% range")
    ax.plot(sure, right, "o", markersize=5, label="groups of rows")
    ax.set(xlabel="probability given to the predicted class", ylabel="share that were right")
    _percent_axes(ax)
    ax.legend(frameon=False, loc="upper left")


def predicted_and_actual(targets: np.ndarray, predictions: np.ndarray, name: str, ax: Axes) -> None:
    ax.scatter(predictions, targets, **_DOTS)
    low, high = min(targets.min(), predictions.min()), max(targets.max(), predictions.max())
    if is_skewed(targets, predictions):
        ax.set(xscale="log", yscale="log")
        for axis in (ax.xaxis, ax.yaxis):
            log_ticks(axis, low, high)
    ends = predictions.min(), predictions.max()
    ax.plot(ends, ends, label="equal", **_GUIDE)
    ax.set(xlabel=f"predicted {name}", ylabel=f"actual {name}")
    _plain_axes(ax)
    ax.legend(frameon=False, loc="upper left")


def group_means(targets: np.ndarray, predictions: np.ndarray, name: str, ax: Axes) -> None:
    """The mean target of rows with about the same prediction."""
    groups = np.array_split(np.argsort(predictions), min(_GROUPS, len(targets)))
    predicted = np.array([predictions[g].mean() for g in groups])
    actual, reach = np.array(
        [[targets[g].mean(), targets[g].std() / len(g) ** 0.5] for g in groups]
    ).T
    ends = predicted.min(), predicted.max()
    ax.plot(ends, ends, label="perfect", **_GUIDE)
    ax.vlines(predicted, actual - 2 * reach, actual + 2 * reach, alpha=0.45, label="95% range")
    ax.plot(predicted, actual, "o", markersize=5, label="tenths of the rows")
    ax.set(xlabel=f"mean predicted {name}", ylabel=f"mean actual {name}")
    _plain_axes(ax)
    ax.legend(frameon=False, loc="upper left")


def coverage(
    targets: np.ndarray, predictions: np.ndarray, name: str, quantile: float, ax: Axes
) -> None:
    """The share of rows that stay below a predicted quantile, among like predictions."""
    groups = np.array_split(np.argsort(predictions), min(_GROUPS, len(targets)))
    predicted, shares, rows = np.array(
        [[predictions[g].mean(), np.mean(targets[g] <= predictions[g]), len(g)] for g in groups]
    ).T
    ax.axhline(quantile, label="perfect", **_GUIDE)
    ax.vlines(predicted, *_wilson(shares, rows), alpha=0.45, label="95% range")
    ax.plot(predicted, shares, "o", markersize=5, clip_on=False, label="tenths of the rows")
    ax.set(xlabel=f"mean predicted {name}", ylabel="share below the prediction", ylim=(0, 1))
    _plain_axes(ax)
    percent_ticks(ax.yaxis)
    ax.legend(frameon=False)


def residuals(targets: np.ndarray, predictions: np.ndarray, name: str, ax: Axes) -> None:
    ax.scatter(predictions, targets - predictions, **_DOTS)
    ax.axhline(0, **_GUIDE)
    ax.set(xlabel=f"predicted {name}", ylabel="actual less predicted")
    _plain_axes(ax)


def residual_counts(targets: np.ndarray, predictions: np.ndarray, name: str, ax: Axes) -> None:
    errors = targets - predictions
    reach = float(np.quantile(np.abs(errors), 0.98)) or float(np.abs(errors).max()) or 1
    ax.hist(errors.clip(-reach, reach), bins=41, range=(-reach, reach))
    ax.set(xlabel=f"actual less predicted {name}", ylabel="rows")
    _plain_axes(ax)


def is_skewed(targets: np.ndarray, predictions: np.ndarray) -> bool:
    """Whether, as with prices, logarithmic axes spread the rows better."""
    low, middle, high = np.quantile(targets, [0, 0.5, 1])
    is_positive = low > 0 and predictions.min() > low / 10
    return bool(is_positive and high > 10 * low and middle - low < 0.2 * (high - low))


def _wilson(shares: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The 95% interval of each share."""
    pull = 1.96**2 / rows
    reach = np.sqrt(pull * (shares * (1 - shares) + pull / 4))
    return (shares + pull / 2 - reach) / (1 + pull), (shares + pull / 2 + reach) / (1 + pull)


def _thinned(across: np.ndarray, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points about evenly spaced along the curve, so that the page stays small."""
    lengths = np.r_[0, np.cumsum(np.abs(np.diff(across)) + np.abs(np.diff(up)))]
    ends = np.searchsorted(lengths, np.linspace(0, lengths[-1], _CURVE_POINTS))
    kept = np.unique(np.r_[ends - 1, ends, len(up) - 1].clip(0, len(up) - 1))
    return across[kept], up[kept]


def _finish_curves(ax: Axes, point: tuple[float, float] | None, corner: Any) -> None:
    if point:
        ax.plot(*point, "o", color="C1", clip_on=False, label="threshold in use")
    ax.set(xlim=(-0.015, 1.015), ylim=(-0.015, 1.015))
    _percent_axes(ax)
    if len(ax.lines) > 2 and not point:  # many classes leave no corner free
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handlelength=1)
    else:
        ax.legend(loc=corner, framealpha=0.7, edgecolor="none")


def _percent_axes(ax: Axes) -> None:
    percent_ticks(ax.xaxis)
    percent_ticks(ax.yaxis)


def _plain_axes(ax: Axes) -> None:
    if ax.get_xscale() == "linear":
        ax.locator_params(nbins=6)
    plain_ticks(ax.xaxis)
    plain_ticks(ax.yaxis)
