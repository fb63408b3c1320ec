"""The decision-boundary plot."""

from typing import Any

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.axes import Axes

from loclin.docstrings import documented
from loclin.errors import DataError
from loclin.explain.units import anchor_values
from loclin.io.memory.in_memory import as_source
from loclin.model.model import Model
from loclin.progress import printable
from loclin.rows.raw import RawBlock

_GRID = 300
_MOST_POINTS = 3000
_MOST_IN_LEGEND = 10
_OUTLINE: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.4}

_Paint = tuple[Any, list[tuple[object, Any]]]  # the dots' colours, and the legend's entries


@documented
def boundary(model: Any, X: Any, y: Any = None, ax: Axes | None = None) -> Axes:
    """Plot what a model of two numeric columns predicts, with its anchors as crosses.

    Parameters
    ----------
    {fitted}
    X : table or array of shape (n_rows, 2)
        The rows that the plot spans. Up to 3,000 are drawn as dots.
    y : array of shape (n_rows,) or str, default=None
        Their targets, or the name of that column of `X`, to colour the dots.
    {ax}

    Returns
    -------
    matplotlib.axes.Axes
        The plot. Its `figure` can be saved or shown.

    Examples
    --------
    >>> import loclin
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(200, noise=0.2, random_state=0)
    >>> model = loclin.LocallyLinearSVC(n_anchors=8, n_neighbors=2).fit(X, y)
    >>> loclin.plot.boundary(model, X, y).figure.savefig("boundary.png")
    """
    fitted: Model = model.model_
    schema = fitted.encoder.schema
    if len(schema.features) != 2 or not (schema.kind(0).is_plain and schema.kind(1).is_plain):
        raise DataError("A boundary plot needs a model that was trained on two numeric columns.")
    source = as_source(X, y).conform(schema, need_target=False)
    blocks = list(source.blocks())
    points = np.vstack([np.zeros((0, 2)), *(block.numbers for block in blocks)])
    drawn = np.flatnonzero(np.isfinite(points).all(axis=1))
    if not len(drawn):
        raise DataError("X has no row with both of its numbers.")
    if ax is None:
        ax = pyplot.subplots(figsize=(6, 4.5), layout="constrained")[1]

    low, high = points[drawn].min(axis=0), points[drawn].max(axis=0)
    margin = 0.08 * np.where(high > low, high - low, 1)
    grid = np.array(np.meshgrid(*np.linspace(low - margin, high + margin, _GRID).T))
    drawn = np.random.default_rng(0).permutation(drawn)[:_MOST_POINTS]
    targets = None
    if blocks[0].target is not None:
        read: Any = fitted.encoder.target.class_numbers if fitted.is_classifier else np.asarray
        targets = np.concatenate([read(block.target) for block in blocks])[drawn]
    paint = _paint_classes if fitted.is_classifier else _paint_values
    colors, keys = paint(ax, fitted, grid, targets)
    ax.scatter(points[drawn, 0], points[drawn, 1], s=12, c=colors, **_OUTLINE)

    # Every set of anchors covers the same region, so one is enough.
    places = (anchor_values(fitted, 0, anchor) for anchor in range(fitted.n_anchors))
    if known := [(place.get(0), place.get(1)) for place in places]:
        left, height = np.array(known, float).T
        crosses = ax.scatter(left, height, s=34, c="black", marker="X", **_OUTLINE)
        keys.append(("anchors", crosses))
    ax.set(xlim=grid[0, 0, [0, -1]], ylim=grid[1, [0, -1], 0])
    texts = [ax.xaxis.label, ax.yaxis.label]
    if keys:
        texts += ax.legend([key for _, key in keys], [""] * len(keys), fontsize="small").get_texts()
    # Matplotlib would read a formula between two dollar signs, and skip a label such as "_a".
    for text, words in zip(texts, [*schema.features, *(name for name, _ in keys)], strict=True):
        text.set(text=printable(str(words)), parse_math=False, usetex=False)
    return ax


def _scores(model: Model, grid: np.ndarray) -> np.ndarray:
    return model.scores(RawBlock(grid.reshape(2, -1).T.copy()))


def _paint_classes(ax: Axes, model: Model, grid: np.ndarray, targets: np.ndarray | None) -> _Paint:
    classes, scores = model.encoder.classes, _scores(model, grid)
    few = len(classes) <= _MOST_IN_LEGEND
    numbers = np.arange(len(classes))
    palette = colormaps["tab10"](numbers) if few else colormaps["turbo"](numbers / len(classes))
    scores = np.c_[-scores, scores] if len(classes) == 2 else scores
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    for number in np.unique(scores.argmax(axis=1)):
        score = scores[:, number]
        lead = (score - np.where(score == best, second, best)).reshape(_GRID, -1)
        ax.contourf(*grid, lead, [0, np.inf], colors=[palette[number]], alpha=0.18)
        if lead.min() < 0 < lead.max():
            ax.contour(*grid, lead, [0], colors="0.25", linewidths=0.8)
    named = enumerate(classes if few else ())
    keys: list[Any] = [(label, ax.scatter([], [], 20, palette[[n]])) for n, label in named]
    if targets is None:
        return "0.4", keys
    return np.where(targets[:, None] >= 0, palette[targets.clip(0)], (0.4, 0.4, 0.4, 1)), keys


def _paint_values(ax: Axes, model: Model, grid: np.ndarray, targets: np.ndarray | None) -> _Paint:
    predictions = model.readout.predictions(_scores(model, grid))
    filled = ax.contourf(*grid, predictions.reshape(_GRID, -1), 16)
    ax.figure.colorbar(filled, ax=ax, label="prediction")
    return "0.4" if targets is None else filled.to_rgba(targets), []
