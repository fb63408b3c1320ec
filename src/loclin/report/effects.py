"""The effect plots: how the prediction moves with each important column."""

from collections.abc import Sequence
from typing import Any

from matplotlib import pyplot
from matplotlib.figure import Figure

from loclin.docstrings import documented
from loclin.errors import DataError
from loclin.estimators.inputs import scoring_source
from loclin.explain.tables import chosen_columns, class_number, sample_of
from loclin.model.model import Model
from loclin.report.panels import Panels

_PANELS_PER_ROW = 3


@documented
def effects(
    model: Any,
    X: Any,
    columns: Sequence[str | int] | None = None,
    *,
    top: int = 6,
    label: Any = None,
) -> Figure:
    """Plot the mean prediction over X, with one column set to each of its values in turn.

    This is the partial dependence, on a sample of up to 3,000 rows. The estimator's own `effects`
    gives the numbers.

    Parameters
    ----------
    {fitted}
    {X}
    {effect_columns}
    top : int, default=6
        How many columns to draw if `columns` is None.
    label : class label, default=None
        The class whose probability to draw. By default the positive of two, or else the five that
        move most.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each column, all on one scale.

    Examples
    --------
    >>> import loclin
    >>> flats = {"rooms": [1, 2, 3, 4] * 25, "price": [100, 200, 300, 400] * 25}
    >>> model = loclin.LinearRegressor().fit(flats, "price")
    >>> loclin.plot.effects(model, flats).savefig("effects.png")
    """
    fitted: Model = model.model_
    rows = sample_of(fitted, scoring_source(model, fitted, X, in_order=False), 1).rows
    positions = chosen_columns(fitted, rows, columns)
    assert rows is not None
    top = top if columns is None else len(positions)
    panels = Panels(fitted, rows, positions, top, class_number(fitted, label))
    if not (count := len(panels.effects)):
        raise DataError("None of these columns has two values in X to compare.")
    down = -(-count // _PANELS_PER_ROW)
    across = -(-count // down)
    figure = pyplot.figure(figsize=(4 * across, 3 * down), layout="constrained")
    for place, effect in enumerate(panels.effects, 1):
        panels.draw(effect, figure.add_subplot(down, across, place))
    return figure
