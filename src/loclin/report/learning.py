"""The report's convergence chart, in the error that heads the page."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from loclin.model.model import Model
from loclin.report.labels import log_ticks, plain_ticks
from loclin.report.summary import headline_of
from loclin.scoring.figures import FIGURES, amount

_FAR = 100.0  # a target so far from its score that a robust loss parts from the square


class Curve(NamedTuple):
    passes: np.ndarray
    values: np.ndarray
    rows: str  # on which it was taken
    is_headline: bool  # or else the loss that the solver lowered, as a share of its first value


def curve_of(model: Model, mean_weight: float = 1.0) -> Curve:
    """A solver's loss is for a unit of exposure, of which a row has `mean_weight` on average."""
    history = model.history
    rows_a_pass = max(history.rows, 1) / history.passes if history.passes else model.n_rows
    if len(history.reviews):
        rows, losses = history.reviews.T
        values = losses if model.is_classifier else _as_headline(model, losses * mean_weight)
        if values is not None:
            return Curve(rows / rows_a_pass, values, "rows held out in training", True)
    rows, losses = history.curve()
    passes = rows / rows_a_pass
    if (values := _as_headline(model, losses * mean_weight)) is not None:
        return Curve(passes, values, "training rows", True)
    return Curve(passes, 100 * losses / (losses[:1] + 1e-300), "training rows", False)


def draw_curve(model: Model, curve: Curve, figures: dict[str, Any], ax: Axes) -> None:
    marker = "o" if len(curve.values) < 20 else None
    ax.plot(curve.passes, curve.values, marker=marker, markersize=4, label=curve.rows)
    ax.set(xlabel="passes over the training rows", ylabel="training loss, % of its first value")
    if curve.is_headline:
        key = headline_of(model)
        ax.set_ylabel(FIGURES[key].name)
        ours, baseline = figures[key], figures["baseline"].get(key)
        ax.axhline(ours, color="C1", linestyle=":", label=f"this report's rows: {amount(ours)}")
        if baseline is not None:
            ax.axhline(
                baseline, color="0.45", linestyle="--", label=f"baseline: {amount(baseline)}"
            )
    low, high = ax.dataLim.intervaly
    if 0 < 30 * low < high:  # a steep start would flatten the end
        ax.set_yscale("log")
        log_ticks(ax.yaxis, low, high)
    plain_ticks(ax.yaxis)
    ax.set_xlim(left=-0.02 * ax.get_xlim()[1])
    ax.legend(framealpha=0.8, edgecolor="none")


def _as_headline(model: Model, losses: np.ndarray) -> np.ndarray | None:
    """None where the solver's loss is another one."""
    loss, encoder = model.readout.loss, model.encoder
    if not model.is_classifier:
        # A solver's loss is half of `errors`, which one row relates to the user's units.
        score, target = np.zeros((1, 1)), np.array([_FAR])
        error = loss.errors(score, target)
        if loss.figure:
            both = np.r_[loss.link.inverse(score[0]), target]
            prediction, target = both[:, None] * encoder.target.scale + encoder.target.center
            return 2 * losses * loss.measure(prediction, target) / error
        is_squared = error == loss.squared_errors(score, target)
        return np.sqrt(2 * losses) * encoder.target.scale if is_squared else None
    if model.online:  # it records the log loss of its probabilities
        return losses
    # The default model trains with a margin, which inflates the loss.
    return losses if loss.gives_log_odds and not model.settings.is_default_model else None
