"""Bringing a model that an earlier release saved up to the current format.

A step changes the document and its arrays in place, from one format to the next. It knows the
two formats' fields and imports no record, so that it stays true when the records change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from loclin.model.migrations.to_column_records import make_column_records
from loclin.model.migrations.to_format_2 import add_fields

Document = dict[str, Any]
Tensors = dict[str, np.ndarray]


_STEPS: list[list[Callable[[Document, Tensors], None]]] = [[add_fields], [make_column_records]]
FORMAT = len(_STEPS) + 1


def migrate(model: Document, tensors: Tensors, format: int) -> None:
    for step in _STEPS[format - 1 :]:
        for part in step:
            part(model, tensors)
