"""Drawing columns' effects, one to a panel."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from loclin.explain.effects import Effect, effects_of, mean_prediction
from loclin.model.model import Model
from loclin.report.labels import as_label, log_ticks, percent_ticks, plain_ticks
from loclin.rows.raw import RawBlock

_MOST_CLASSES, _CATEGORIES = 5, 8
_RARE = 0.05  # a smaller mean probability gets a logarithmic axis
_APART = 0.09  # of a panel's width: the room for each value that lies off the curve
_SKEWED = 0.15  # of the range: with the median below it, a logarithmic axis shows more


class Panels:
    """The effects of the first `count` columns that vary, drawn to one scale."""

    def __init__(
        self, model: Model, rows: RawBlock, columns: Iterable[int], count: int, label: int | None
    ) -> None:
        found = (effects_of(model, rows, at, _CATEGORIES) for at in islice(columns, 4 * count))
        self.effects: list[Effect] = list(islice((own[0] for own in found if own), count))
        self._model, self._label, self._mean = model, label, mean_prediction(model, rows)

    def title(self, effect: Effect) -> str:
        return effect.name if self._model.encoder.schema.named else f"column {effect.name}"

    def draw(self, effect: Effect, ax: Axes) -> None:
        outputs, classes = self._outputs(effect), self._model.encoder.classes
        is_curve = effect.form != "category"
        (self._curves if is_curve else self._dots)(effect, outputs, ax)
        own, shared = (ax.xaxis, ax.yaxis) if is_curve else (ax.yaxis, ax.xaxis)
        side: Any = "y" if is_curve else "x"
        low, high = self._extremes()
        if classes and self._label is not None and self._mean[self._label] < min(_RARE, high / 8):
            low, high = max(low, high / 3000) / 1.4, min(1.4 * high, 1)
            ax.set(**{f"{side}scale": "log"})
            log_ticks(shared, low, high)
        else:
            low = 0 if classes else low
            margin = 0.06 * (high - low) or 1
            low, high = low - margin * (not classes), high + margin
            ax.locator_params(side, nbins=5)
        ax.set(**{f"{side}lim": (low, high)})
        (percent_ticks if classes else plain_ticks)(shared)
        own.set_label_text(
            as_label(self.title(effect)) + ", percentile" * (effect.form == "vector")
        )
        shared.set_label_text(self._quantity(outputs))
        if len(outputs) == 1:
            line = ax.axhline if is_curve else ax.axvline
            line(self._mean[outputs[0]], color="0.55", linestyle="--", linewidth=0.8)
        keys = [(line, name) for line in ax.lines if (name := str(line.get_label()))[0] == " "]
        if keys:
            corner = 1 + _APART * (effect.n_apart + 0.3), 1
            place: Any = {"loc": "upper left", "bbox_to_anchor": corner, "handlelength": 1}
            ax.legend(*zip(*keys, strict=True), fontsize="small", handletextpad=0.2, **place)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)

    def _quantity(self, outputs: list[int]) -> str:
        schema, classes = self._model.encoder.schema, self._model.encoder.classes
        target = as_label(schema.target, 20) if schema.named and schema.target else None
        if not classes:
            return f"predicted {target or 'value'}"
        if len(outputs) > 1:
            return "probability"
        label = as_label(classes[outputs[0]], 14)
        return f"probability of {target} = {label}" if target else f"probability of {label}"

    def _curves(self, effect: Effect, outputs: list[int], ax: Axes) -> None:
        values = np.array(effect.values[effect.curve])
        places = values.astype("datetime64[s]") if effect.form == "time" else values
        apart = effect.values[len(values) :]
        beside, right = 1 + _APART * np.arange(1, 1 + len(apart)), ax.get_yaxis_transform()
        for output, style in zip(outputs, self._styles(outputs), strict=True):
            on_curve, off_curve = np.split(effect.predictions[:, output], [len(values)])
            (line,) = ax.plot(places, on_curve, ".-", linewidth=1.4, markersize=4, **style)
            marks: Any = {"color": line.get_color(), "transform": right, "clip_on": False}
            if apart:
                ax.plot(beside, off_curve, "D", markersize=5, **marks)
        for x, value in zip(beside, apart, strict=True):
            text = "missing" if value is None else f"{value:.10g}"
            ax.plot(
                [x, x], [0, 1], ":", color="0.7", transform=ax.transAxes, clip_on=False, zorder=1
            )
            ax.text(x, -0.02, text, rotation=90, ha="center", va="top", transform=ax.transAxes)
        if not len(values):
            ax.set_xticks([])
        elif effect.form == "time":
            ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))
            ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        elif effect.ticks:
            shown = values[:: len(values) // 8 + 1].astype(int)
            ax.set_xticks(shown, [effect.ticks[value] for value in shown])
        else:
            _number_axis(ax, values)

    def _dots(self, effect: Effect, outputs: list[int], ax: Axes) -> None:
        order = np.argsort(effect.predictions[:, outputs[0]])
        places, heights = np.arange(len(order)), effect.predictions[order]
        for output, style in zip(outputs, self._styles(outputs), strict=True):
            ax.plot(heights[:, output], places, "o", **style)
        if len(outputs) == 1:
            ax.hlines(places, self._mean[outputs[0]], heights[:, outputs[0]], linewidth=2)
        names = ("(missing)" if effect.values[n] is None else effect.values[n] for n in order)
        ax.set_yticks(places, [as_label(name, 26) for name in names])
        ax.set_ylim(-0.6, len(order) - 0.4)

    def _styles(self, outputs: list[int]) -> list[dict[str, Any]]:
        """Style each class. A leading space keeps a label such as "_a" in the legend."""
        if len(outputs) == 1:
            return [{}]
        classes = self._model.encoder.classes
        colors = outputs if len(classes) <= 10 else range(len(outputs))
        return [
            {"label": f" {as_label(classes[output], 16)}", "color": f"C{color}"}
            for output, color in zip(outputs, colors, strict=True)
        ]

    def _outputs(self, effect: Effect) -> list[int]:
        if self._label is not None:
            return [self._label]
        return sorted(np.argsort(-np.ptp(effect.predictions, axis=0))[:_MOST_CLASSES].tolist())

    def _extremes(self) -> tuple[float, float]:
        heights = []
        for effect in self.effects:
            every = np.vstack([effect.predictions, self._mean])
            heights += every[:, self._outputs(effect)].ravel().tolist()
        return min(heights), max(heights)


def _number_axis(ax: Axes, values: np.ndarray) -> None:
    low, high = values[0], values[-1]
    if len(values) <= 4:
        ax.set_xticks(values)
    elif low > 0 and high > 20 * low and np.median(values) - low < _SKEWED * (high - low):
        ax.set_xscale("log")
        log_ticks(ax.xaxis, low, high)
    else:
        is_long = max(-low, high) > 1000 * (high - low)
        ax.locator_params("x", nbins=3 if is_long else 5, integer=bool(np.all(values % 1 == 0)))
    plain_ticks(ax.xaxis)
