"""Partial dependence: the mean prediction, with one column set to each of its values in turn."""

import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal

import numpy as np

from loclin.columns.arrow import from_numbers, strings
from loclin.explain.grid import candidates_for, even_points, telling_points
from loclin.model.model import Model
from loclin.rows.keyed import Cells, sample_columns
from loclin.rows.ragged import SparseCells
from loclin.rows.raw import RawBlock
from loclin.rows.select import take_rows

_FEW_VALUES = 31
_COMMONEST = 4  # categories that are shown whatever their rows' predictions
_FEWEST_ROWS = 3  # a rarer value is not shown, since it may name a person
_SCREENING_PASSES = 32  # over the sample: the work of finding where a curve steps
_VECTOR_POINTS, _RANKING_ROWS = 10, 8
_CELLS_AT_ONCE = 2**19


@dataclass(frozen=True)
class Effect:
    name: str  # of the column, and of a date's part
    form: Literal["number", "time", "category", "vector"]
    at: int  # among a row's numbers, or its texts
    values: list[Any]  # rising numbers or seconds since 1970, and then those `apart`; or texts
    predictions: np.ndarray  # (values, outputs): mean predictions, or each class's probability
    n_apart: int = 0  # the last values lie off the curve: placeholders, and None for missing
    placeholders: tuple[float, ...] = ()
    ticks: tuple[str, ...] = ()  # names for the numbers from 0 on

    @property
    def swing(self) -> float:
        return float(np.ptp(self.predictions, axis=0).sum())

    @property
    def curve(self) -> slice:
        return slice(len(self.values) - self.n_apart)

    def count(self, rows: RawBlock) -> np.ndarray:
        """Count the rows that have each value. A number counts for the curve's nearest point."""
        if self.form == "category":
            texts, counts = (
                each.to_pylist() for each in rows.texts[self.at].value_counts().flatten()
            )
            found = dict(zip(texts, counts, strict=True))
            return np.array([found.get(value, 0) for value in self.values])
        cells, points = _numbers(rows, self.at), np.array(self.values[self.curve])
        masks = _apart(cells, self.placeholders)
        filled = cells[~np.any([*masks.values()], axis=0)]
        nearest = np.digitize(filled, points[:-1] / 2 + points[1:] / 2)
        if self.form == "vector":  # each point stands for an equal share of the rows
            nearest = np.arange(len(filled)) % len(points)
        apart = (np.count_nonzero(masks[value]) for value in self.values[len(points) :])
        return np.array([*np.bincount(nearest, minlength=len(points))[: len(points)], *apart])


def effects_of(model: Model, rows: RawBlock, column: int, n_categories: int) -> list[Effect]:
    """Return the effects of a column and of a date's parts, if they vary, the strongest first."""
    varied = (each for each in _effects(model, rows, column, n_categories) if len(each.values) > 1)
    return sorted(varied, key=lambda effect: -effect.swing)


def mean_prediction(model: Model, rows: RawBlock) -> np.ndarray:
    """Return the rows' mean prediction, or each class's mean probability."""
    return _predictions(model, rows).mean(axis=0)


def _predictions(model: Model, rows: RawBlock) -> np.ndarray:
    scores, readout = model.scores(rows), model.readout
    if model.is_classifier:
        return readout.probabilities(scores)
    return readout.predictions(scores)[:, None]


def _effects(model: Model, rows: RawBlock, column: int, n_categories: int) -> Iterator[Effect]:
    schema, name = model.encoder.schema, model.encoder.column_name(column)
    for at in np.flatnonzero(np.equal(schema.text_columns, column)).tolist():
        yield _of_text(model, rows, at, name, n_categories)
    record, first = schema.kind(column), bisect.bisect_left(schema.number_columns, column)
    if not schema.features:
        first = column + (schema.index_base or 0)
    if record.is_vector:
        yield from _of_vector(model, rows, slice(first, first + record.n_numbers), name)
    elif record.n_numbers:
        effect = _of_number(model, rows, first, name)
        yield replace(effect, form="time") if record.is_time else effect
    labels = [part.labels for part in record.calendar] + [()] * len(record.since)
    for number, ticks in enumerate(labels, 1):
        if first + number in model.encoder.keys:
            effect = _of_number(model, rows, first + number, record.number_name(name, number))
            yield replace(effect, ticks=ticks)


def _of_number(model: Model, rows: RawBlock, key: int, name: str) -> Effect:
    at = key if rows.sparse else key - (model.encoder.schema.index_base or 0)
    cells, known = _numbers(rows, at), model.encoder.placeholders
    codes = tuple(float(str(code)) for code in known.values[known.keys == key]) if known else ()
    masks = _apart(cells, codes)
    filled = cells[~np.any([*masks.values()], axis=0)]
    if len(values := np.unique(filled)) > _FEW_VALUES:
        # A few of the rows are enough to show where the curve steps or bends.
        even = even_points(filled)
        tried = candidates_for(model, key, filled, even)
        few = rows.slice(0, max(1, _SCREENING_PASSES * len(rows) // len(tried)))
        values = telling_points(tried, _means_with(model, few, at, tried), even)
    apart = [value for value, has_it in masks.items() if has_it.sum() >= _FEWEST_ROWS]
    means = _means_with(model, rows, at, np.array([*values, *apart], float))
    return Effect(name, "number", at, [*values.tolist(), *apart], means, len(apart), codes)


def _of_vector(model: Model, rows: RawBlock, own: slice, name: str) -> Iterator[Effect]:
    """Rank the rows' vectors by what they do to a few fixed rows, and try each tenth of them."""

    def with_vectors(rows: RawBlock, vectors: np.ndarray) -> np.ndarray:
        numbers = rows.numbers.astype(float)
        numbers[:, own] = vectors
        return _predictions(model, replace(rows, numbers=numbers))

    vectors = rows.numbers[~np.isnan(rows.numbers[:, own.start]), own]
    if len(vectors) < _VECTOR_POINTS * _FEWEST_ROWS:
        return
    fixed = (take_rows(rows, np.full(len(vectors), row)) for row in range(_RANKING_ROWS))
    sums = np.sum([with_vectors(copies, vectors) for copies in fixed], axis=0)
    order = np.argsort(sums[:, sums.std(axis=0).argmax() if sums.shape[1] > 2 else -1])
    parts = (vectors[np.resize(part, len(rows))] for part in np.array_split(order, _VECTOR_POINTS))
    gaps = [None] * (len(rows) - len(vectors) >= _FEWEST_ROWS)
    means = [with_vectors(rows, part).mean(axis=0) for part in chain(parts, np.array(gaps, float))]
    percentiles = (np.arange(_VECTOR_POINTS) + 0.5) * 100 / _VECTOR_POINTS
    yield Effect(name, "vector", own.start, percentiles.tolist() + gaps, np.array(means), len(gaps))


def _numbers(rows: RawBlock, at: int) -> np.ndarray:
    keyed = Cells(rows.sparse, rows.numbers, None)
    return sample_columns(keyed, np.arange(len(rows)), np.array([at]))[:, 0]


@np.errstate(over="ignore")
def _apart(cells: np.ndarray, placeholders: tuple[float, ...]) -> dict[float | None, np.ndarray]:
    """Mark the cells that have each placeholder, and under None those that are missing."""
    singles = cells.astype(np.float32)
    return {**{code: singles == np.float32(code) for code in placeholders}, None: np.isnan(cells)}


def _means_with(model: Model, rows: RawBlock, at: int, values: np.ndarray) -> np.ndarray:
    """Return (values, outputs): the mean predictions, with one number set to each value."""
    n_outputs = len(model.encoder.classes) or 1
    n_cells = len(rows.sparse.values) if rows.sparse else rows.numbers.size
    step = max(1, _CELLS_AT_ONCE // (n_cells + len(rows) * (n_outputs + 16 * len(rows.texts))))
    means = [np.zeros((0, n_outputs))]
    for start in range(0, len(values), step):
        some = values[start : start + step]
        copies = take_rows(rows, np.tile(np.arange(len(rows)), len(some)))
        predictions = _predictions(model, _with_numbers(copies, at, some.repeat(len(rows))))
        means.append(predictions.reshape(len(some), len(rows), -1).mean(axis=1))
    return np.concatenate(means)


def _of_text(model: Model, rows: RawBlock, at: int, name: str, count: int) -> Effect:
    cells = rows.texts[at]
    values = _telling_texts(cells.to_pylist(), _predictions(model, rows), count)

    def mean_with(text: str | None) -> np.ndarray:
        column = cells.filter(cells.is_null()) if text is None else strings([text])
        same = column.take(from_numbers(np.zeros(len(rows), np.int64)))
        texts = (*rows.texts[:at], same, *rows.texts[at + 1 :])
        return mean_prediction(model, replace(rows, texts=texts))

    return Effect(name, "category", at, values, np.array([mean_with(text) for text in values]))


def _telling_texts(
    cells: list[str | None], predictions: np.ndarray, count: int
) -> list[str | None]:
    """Choose the commonest texts, and those whose rows stand out, as rare fraudulent ones do."""
    names = [text for text, _ in Counter(cells).most_common()]
    numbers = {text: number for number, text in enumerate(names)}
    places = np.array([numbers[text] for text in cells])
    sums = np.zeros((len(names), predictions.shape[1]))
    np.add.at(sums, places, predictions - predictions.mean(axis=0))
    sizes = np.bincount(places)
    shown = np.flatnonzero(sizes >= _FEWEST_ROWS)
    standing = np.abs(sums[shown]).sum(axis=1) / np.sqrt(sizes[shown])
    standing[:_COMMONEST] = np.inf
    return [names[n] for n in np.sort(shown[np.argsort(-standing, kind="stable")[:count]])]


def _with_numbers(rows: RawBlock, at: int, cells: np.ndarray) -> RawBlock:
    if not rows.sparse:
        numbers = rows.numbers.astype(float)
        numbers[:, at] = cells
        return replace(rows, numbers=numbers)
    indptr, columns, values = rows.sparse
    every, others = np.arange(len(rows)), columns != at
    owners = np.append(np.repeat(every, np.diff(indptr))[others], every)
    columns = np.append(columns[others], np.full(len(rows), at, columns.dtype))
    values = np.append(values[others], cells.astype(values.dtype))
    order = np.lexsort((columns, owners))
    indptr = np.append(0, np.cumsum(np.bincount(owners)))
    return replace(rows, sparse=SparseCells(indptr, columns[order], values[order]))
