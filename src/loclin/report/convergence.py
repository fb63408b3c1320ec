"""The convergence plot."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes

from loclin.docstrings import documented
from loclin.model.history import History


@documented
def convergence(
    model: Any, window: int | None = None, ax: Axes | None = None, *, label: str | None = None
) -> Axes:
    """Plot a fit's loss, each row's taken before its update, with the verdict as the title.

    Parameters
    ----------
    model : estimator or History
        A fitted loclin estimator, or its `history_`.
    {curve_window}
    {ax}
    label : str, default=None
        A name for the curve, to draw several on the same axes. Their verdicts go in the legend.

    Returns
    -------
    matplotlib.axes.Axes
        The plot. Its `figure` can be saved or shown.

    Examples
    --------
    >>> import loclin
    >>> model = loclin.LinearClassifier(solver="sgd").fit([[1], [2], [2]] * 50, [0, 0, 1] * 50)
    >>> loclin.plot.convergence(model, window=150).figure.savefig("loss.png")
    """
    history: History = model if isinstance(model, History) else model.history_
    rows, losses = history.curve(window)
    if ax is None:
        ax = pyplot.subplots(figsize=(7, 4), layout="constrained")[1]
    rows_per_pass = history.rows / history.passes if history.passes else 1
    name = f"mean of {history.window_rows(window):,} rows"
    if label is not None:
        name = f"{label}: {history.judge(window)}"
    marker = "." if len(losses) < 20 else None
    (line,) = ax.plot(rows / rows_per_pass, losses, marker=marker, linewidth=1.3, label=name)
    if len(history.held_out):
        passes = np.arange(history.passes - len(history.held_out), history.passes) + 1
        color = None if label is None else line.get_color()
        ax.plot(passes, history.held_out, "--", color=color, label=f"{label or 'rows'} held out")
    if label is None:
        ax.set_title(history.describe(window).capitalize(), loc="left")
    # On a linear axis a steep start would flatten the end, which is what the verdict is about.
    if len(losses) and 0 < 10 * losses.min() < losses.max():
        ax.set_yscale("log")
    ax.set(xlabel="passes" if history.passes else "rows", ylabel="loss before each update")
    ax.grid(alpha=0.25)
    ax.legend(frameon=False)
    return ax
