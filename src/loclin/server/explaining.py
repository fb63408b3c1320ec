"""Explanations of the rows of a request."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from loclin.columns.category import as_keyed
from loclin.columns.keys import is_category
from loclin.columns.schema import Schema
from loclin.errors import DataError, SettingsError
from loclin.explain.explanation import Explainer
from loclin.model.model import Model
from loclin.rows.entries import Entries
from loclin.rows.ragged import SparseCells
from loclin.rows.raw import RawBlock


def explanations(model: Model, entries: Entries, label: Any, local: bool) -> list[dict[str, Any]]:
    """As `loclin explain --json` gives them."""
    try:
        explainer = Explainer(model, label, local)
    except SettingsError as error:
        raise DataError(f"label: {error}") from None
    raw = _block_of(entries, model.encoder.schema)
    part = explainer(raw, finite(model.scores(raw)))
    return [asdict(explainer.row(part, row)) for row in range(len(raw))]


def finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise DataError(f"rows[{np.isfinite(scores).all(axis=1).argmin()}]: too large to score")
    return scores


def _block_of(entries: Entries, schema: Schema) -> RawBlock:
    starts, keys, cells = entries[:3]
    numbers = np.zeros((entries.n_rows, len(schema.number_columns)))
    if not schema.features:
        return RawBlock(numbers, sparse=SparseCells(starts, keys, cells))
    rows, is_number = np.repeat(np.arange(entries.n_rows), np.diff(starts)), keys >= 0
    numbers[rows[is_number], keys[is_number] - (schema.index_base or 0)] = cells[is_number]
    places = np.flatnonzero(is_category(keys)).reshape(entries.n_rows, len(schema.text_columns))
    texts = (pa.array(map(entries.text_of, column), pa.string()) for column in places.T.tolist())
    return RawBlock(
        numbers,
        tuple(as_keyed(column, at, schema.exact_keys) for at, column in enumerate(texts)),
        exposure=entries.exposure,
        ignores_case=schema.exact_keys is None,
        word_columns=schema.word_columns,
    )
