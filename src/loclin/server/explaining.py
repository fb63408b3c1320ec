"""Explanations of the rows of a request."""

from dataclasses import asdict
from typing import Any

import numpy as np

from loclin.errors import DataError, SettingsError
from loclin.explain.explanation import Explainer
from loclin.model.model import Model
from loclin.rows.entries import Entries, block_of


def explanations(model: Model, entries: Entries, label: Any, local: bool) -> list[dict[str, Any]]:
    """Explain each row, as `loclin explain --json` does."""
    try:
        explainer = Explainer(model, label, local)
    except SettingsError as error:
        raise DataError(f"label: {error}") from None
    raw = block_of(entries, model.encoder.schema)
    part = explainer(raw, finite(model.scores(raw)))
    return [asdict(explainer.row(part, row)) for row in range(len(raw))]


def finite(scores: np.ndarray) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise DataError(f"rows[{np.isfinite(scores).all(axis=1).argmin()}]: too large to score")
    return scores
