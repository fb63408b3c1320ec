"""The effect plots: how the prediction moves with each important column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from loclin.dataset.reservoir import RowSample
from loclin.errors import DataError, SettingsError
from loclin.estimators.inputs import scoring_source
from loclin.explain.explanation import Explainer
from loclin.explain.overview import Overview
from loclin.model.model import Model
from loclin.preprocessing.labels import UNSEEN, match_labels
from loclin.report.panels import Panels
from loclin.scoring.decisions import decision_for

_PANELS_PER_ROW = 3


def effects(
    model: Any,
    X: Any,
    columns: Sequence[str | int] | None = None,
    *,
    top: int = 6,
    label: Any = None,
) -> Figure:
    """Plot the mean prediction over X, with one column set to each of its values in turn.

    Parameters
    ----------
    model : a fitted estimator
    X : rows, as for `predict`
        A sample of a few thousand is used.
    columns : names, or positions from 0, optional
        By default the `top` most important.
    label : a class, optional
        Whose probability to draw. By default the positive of two, or those that move most.
    """
    fitted: Model = model.model_
    sample = RowSample(fitted.encoder)
    for block in scoring_source(model, fitted, X).blocks():
        sample.add(block)
    if (rows := sample.rows) is None:
        raise DataError("X has no rows.")
    if columns is None:
        overview = Overview(Explainer(fitted))
        overview.add(rows, fitted.scores(rows))
        positions = overview.ranked_columns
    else:
        named = [columns] if isinstance(columns, str | int) else columns
        positions, top = [_position(fitted, column) for column in named], len(named)
    panels = Panels(fitted, rows, positions, top, _class_number(fitted, label))
    if not (count := len(panels.effects)):
        raise DataError("None of these columns has two values in X to compare.")
    down = -(-count // _PANELS_PER_ROW)
    across = -(-count // down)
    figure = pyplot.figure(figsize=(4 * across, 3 * down), layout="constrained")
    for place, effect in enumerate(panels.effects, 1):
        panels.draw(effect, figure.add_subplot(down, across, place))
    return figure


def _position(model: Model, column: str | int) -> int:
    features = model.encoder.schema.features
    if column in features:
        return features.index(column)
    if isinstance(column, int | np.integer) and 0 <= column < (model.n_columns or np.inf):
        return int(column)
    raise SettingsError(f"the model has no column {column!r}")


def _class_number(model: Model, label: Any) -> int | None:
    classes = model.encoder.classes
    if label is None:
        return decision_for(model).positive if len(classes) == 2 else None
    if (number := int(match_labels([label], classes)[0])) == UNSEEN:
        raise SettingsError(f"the model has no class {label!r}")
    return number
