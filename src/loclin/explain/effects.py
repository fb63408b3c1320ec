"""Partial dependence: the mean prediction, with one column set to each of its values in turn."""

import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from loclin.columns.arrow import from_numbers, strings
from loclin.model.model import Model
from loclin.rows.keyed import Cells, sample_columns
from loclin.rows.ragged import SparseCells
from loclin.rows.raw import RawBlock

_POINTS, _TAIL = 21, 0.02  # quantiles, and the share of rows left beyond each end
_FEW_VALUES = 31
_CATEGORIES = 8
_FEWEST_ROWS = 3  # a rarer value is not shown, since it may name a person


@dataclass(frozen=True)
class Effect:
    name: str  # of the column, and of a date's part
    form: Literal["number", "time", "category"]
    values: list[Any]  # numbers, seconds since 1970, or texts with None for missing
    predictions: np.ndarray  # (values, outputs): mean predictions, or each class's probability
    if_missing: np.ndarray | None = None  # (outputs,), for a number that is often missing
    ticks: tuple[str, ...] = ()  # names for the numbers from 0 on

    @property
    def swing(self) -> float:
        return float(np.ptp(self.predictions, axis=0).sum())


def effect_of(model: Model, rows: RawBlock, column: int) -> Effect | None:
    """Return a column's effect (a date's strongest part's), or None if it does not vary."""
    varied = [each for each in _effects(model, rows, column) if len(each.values) > 1]
    return max(varied, key=lambda effect: effect.swing, default=None)


def mean_prediction(model: Model, rows: RawBlock) -> np.ndarray:
    """Return the rows' mean prediction, or each class's mean probability."""
    return _predictions(model, rows).mean(axis=0)


def _predictions(model: Model, rows: RawBlock) -> np.ndarray:
    scores, readout = model.scores(rows), model.readout
    if model.is_classifier:
        return readout.probabilities(scores)
    return readout.predictions(scores)[:, None]


def _effects(model: Model, rows: RawBlock, column: int) -> Iterator[Effect]:
    schema, name = model.encoder.schema, model.encoder.column_name(column)
    name = name if schema.named else f"column {name}"
    for at in np.flatnonzero(np.equal(schema.text_columns, column)).tolist():
        yield _of_text(model, rows, at, name)
    record, first = schema.kind(column), bisect.bisect_left(schema.number_columns, column)
    if not schema.features:
        first = column + (schema.index_base or 0)
    if record.n_numbers:
        effect = _of_number(model, rows, first, name)
        yield replace(effect, form="time") if record.is_time else effect
    for number, part in enumerate(record.calendar, 1):
        if first + number in model.encoder.keys:
            effect = _of_number(model, rows, first + number, record.number_name(name, number))
            yield replace(effect, ticks=part.labels)


def _of_number(model: Model, rows: RawBlock, at: int, name: str) -> Effect:
    keyed = Cells(rows.sparse, rows.numbers, None)
    cells = sample_columns(keyed, np.arange(len(rows)), np.array([at]))[:, 0]
    if placeholders := model.encoder.placeholders:
        cells = placeholders.blank(np.array([at]), cells)
    filled = cells[~np.isnan(cells)]
    values = np.unique(filled)
    if len(values) > _FEW_VALUES:
        shares = np.linspace(_TAIL, 1 - _TAIL, _POINTS)
        middle = np.unique(np.quantile(filled, shares, method="nearest"))
        values = middle if len(middle) > 2 else np.unique(np.quantile(values, shares))
    means = [mean_prediction(model, _with_number(rows, at, value)) for value in values]
    if_missing = None
    if len(cells) - len(filled) >= max(_FEWEST_ROWS, _TAIL * len(cells)):
        if_missing = mean_prediction(model, _with_number(rows, at, np.nan))
    return Effect(name, "number", values.tolist(), np.array(means), if_missing)


def _of_text(model: Model, rows: RawBlock, at: int, name: str) -> Effect:
    cells = rows.texts[at]
    values = _telling_texts(cells.to_pylist(), _predictions(model, rows))

    def mean_with(text: str | None) -> np.ndarray:
        column = cells.filter(cells.is_null()) if text is None else strings([text])
        same = column.take(from_numbers(np.zeros(len(rows), np.int64)))
        texts = (*rows.texts[:at], same, *rows.texts[at + 1 :])
        return mean_prediction(model, replace(rows, texts=texts))

    return Effect(name, "category", values, np.array([mean_with(text) for text in values]))


def _telling_texts(cells: list[str | None], predictions: np.ndarray) -> list[str | None]:
    """Choose the commonest texts, and those whose rows stand out, as rare fraudulent ones do."""
    names = [text for text, _ in Counter(cells).most_common()]
    numbers = {text: number for number, text in enumerate(names)}
    places = np.array([numbers[text] for text in cells])
    sums = np.zeros((len(names), predictions.shape[1]))
    np.add.at(sums, places, predictions - predictions.mean(axis=0))
    sizes = np.bincount(places)
    shown = np.flatnonzero(sizes >= _FEWEST_ROWS)
    standing = np.abs(sums[shown]).sum(axis=1) / np.sqrt(sizes[shown])
    standing[: _CATEGORIES // 2] = np.inf
    return [names[n] for n in shown[np.argsort(-standing, kind="stable")[:_CATEGORIES]]]


def _with_number(rows: RawBlock, at: int, value: float) -> RawBlock:
    if not rows.sparse:
        numbers = rows.numbers.copy()
        numbers[:, at] = value
        return replace(rows, numbers=numbers)
    indptr, columns, values = rows.sparse
    every, others = np.arange(len(rows)), columns != at
    owners = np.append(np.repeat(every, np.diff(indptr))[others], every)
    columns = np.append(columns[others], np.full(len(rows), at, columns.dtype))
    values = np.append(values[others], np.full(len(rows), value, values.dtype))
    order = np.lexsort((columns, owners))
    indptr = np.append(0, np.cumsum(np.bincount(owners)))
    return replace(rows, sparse=SparseCells(indptr, columns[order], values[order]))
