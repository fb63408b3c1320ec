"""Columns' effects over a source of any size: sampling its rows, and tabulating the effects."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import from_numbers, strings
from loclin.columns.cells import nulled
from loclin.dataset.reservoir import RowSample
from loclin.errors import DataError, SettingsError
from loclin.explain.effects import Effect, effects_of
from loclin.explain.explanation import Explainer
from loclin.explain.overview import Overview
from loclin.io.source import Source
from loclin.model.model import Model
from loclin.pool import ordered_map
from loclin.preprocessing.labels import UNSEEN, match_labels
from loclin.rows.raw import RawBlock
from loclin.rows.select import take_rows
from loclin.scoring.decisions import decision_for
from loclin.scoring.predict import map_parts

Columns = Sequence[str | int] | None
Tables = dict[str, dict[str, list[Any]]]

_CATEGORIES = 50


def sample_of(model: Model, source: Source, threads: int, cluster: Any = None) -> RowSample:
    readers = threads if cluster is None else 1

    def fill(model: Model, part: Source, _: Any, sample: Any) -> None:
        for block in part.blocks(readers):
            sample.add(block)

    sample = RowSample(model.encoder)
    list(map_parts(fill, model, source, cluster, threads, sample=sample))
    return sample


def chosen_columns(model: Model, rows: RawBlock | None, columns: Columns) -> list[int]:
    """Return the positions of the named columns, or of all, the most important first."""
    if rows is None:
        raise DataError("X has no rows.")
    if columns is not None:
        named = [columns] if isinstance(columns, str | int) else columns
        return [_position(model, column) for column in named]
    overview = Overview(Explainer(model))
    overview.add(rows, model.scores(rows))
    return [*dict.fromkeys([*overview.ranked_columns, *range(len(model.encoder.schema.features))])]


def _position(model: Model, column: str | int) -> int:
    features = model.encoder.schema.features
    if column in features:
        return features.index(column)
    if isinstance(column, int | np.integer) and 0 <= column < (model.n_columns or np.inf):
        return int(column)
    raise SettingsError(f"the model has no column {column!r}")


def class_number(model: Model, label: Any) -> int | None:
    """Return the number of the named class, or of the positive of two."""
    classes = model.encoder.classes
    if label is None:
        return decision_for(model).positive if len(classes) == 2 else None
    if (number := int(match_labels([label], classes)[0])) == UNSEEN:
        raise SettingsError(f"the model has no class {label!r}")
    return number


def effect_tables(
    model: Model,
    source: Source,
    columns: Columns,
    top: int,
    label: Any,
    threads: int,
    cluster: Any = None,
    sample: RowSample | None = None,
) -> Tables:
    """Tabulate the named or the `top` columns. Give `sample` if the source has been read."""
    output = class_number(model, label) if model.is_classifier or label is not None else 0
    sample = sample or sample_of(model, source, threads, cluster)
    positions = chosen_columns(model, rows := sample.rows, columns)
    assert rows is not None
    positions = positions[:top] if columns is None else positions
    found: dict[str, tuple[int, Effect]] = {}
    by_column = ordered_map(lambda at: effects_of(model, rows, at, _CATEGORIES), positions, threads)
    for column, own in zip(positions, by_column, strict=True):
        for effect in own:
            found.setdefault(effect.name, (column, effect))
    effects, readers = [effect for _, effect in found.values()], threads if cluster is None else 1

    def count(model: Model, part: Source, *_: Any) -> list[np.ndarray]:
        blocks = map(_filled, part.blocks(readers))
        return _summed([each.count(raw) for each in effects] for raw in blocks)

    if source.repeatable and sample.n_seen > len(rows):
        counts = _summed(map_parts(count, model, source, cluster, threads))
    else:
        counts = [np.rint(each.count(rows) * sample.n_seen / len(rows)) for each in effects]
    return {
        effect.name: {
            "value": _shown(model, column, effect),
            "prediction": effect.predictions[:, slice(None) if output is None else output].tolist(),
            "rows": n_rows.astype(int).tolist(),
        }
        for (column, effect), n_rows in zip(found.values(), counts, strict=True)
    }


def _filled(raw: RawBlock) -> RawBlock:
    return raw if raw.blank is None else take_rows(raw, np.flatnonzero(~raw.blank))


def _summed(lists: Iterator[list[np.ndarray]]) -> list[np.ndarray]:
    sums: list[Any] = []
    for arrays in lists:
        sums = [a + b for a, b in zip_longest(sums, arrays, fillvalue=0)]
    return sums


def _shown(model: Model, column: int, effect: Effect) -> list[Any]:
    if effect.form != "time" and not effect.ticks:
        return effect.values
    show = model.encoder.schema.kind(column).show
    return [
        None if value is None else effect.ticks[int(value)] if effect.ticks else show(value)
        for value in effect.values
    ]


def as_one_table(model: Model, tables: Tables) -> pa.Table:
    """Stack the tables for a file. Values become text, and each class gets its own column."""
    values, predictions, rows = (
        [cell for table in tables.values() for cell in table[key]]
        for key in ("value", "prediction", "rows")
    )
    texts = strings(f"{v}".removesuffix(".0") if isinstance(v, float) else v or "" for v in values)
    means, names = np.array(predictions, float), ["prediction"]
    if means.ndim == 2:
        names = [f"proba_{label}" for label in model.encoder.classes]
    columns = [
        strings(name for name, table in tables.items() for _ in table["value"]),
        nulled(texts, from_numbers(np.array([value is None for value in values], bool))),
        *map(from_numbers, [*np.atleast_2d(means.T), np.array(rows, np.int64)]),
    ]
    return pa.Table.from_arrays(columns, names=["column", "value", *names, "rows"])
