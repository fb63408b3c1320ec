"""Bringing a model that an earlier release saved up to the current format.

A step changes the document and its arrays in place, from one format to the next. It knows the
two formats' fields and builds no saved record, so that it stays true when the records change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from loclin.model.migrations.to_column_records import make_column_records
from loclin.model.migrations.to_format_2 import add_fields
from loclin.model.migrations.to_terms import make_terms, type_state, type_warm_up_file

Document = dict[str, Any]
Tensors = dict[str, np.ndarray]


def _add_reading_options(model: Document, tensors: Tensors) -> None:
    model["settings"] |= {"categorical": [], "text": [], "ignore": [], "missing": []}
    model["settings"] |= {"monotonic_cst": None, "dates": None, "time": None}
    model["encoder"]["schema"]["time"] = None


# For each format, by the name of the saved record, what brings it to the next.
_STEPS: list[dict[str, list[Callable[[Document, Tensors], None]]]] = [
    {"model": [add_fields]},
    {
        "model": [make_terms, type_state, make_column_records, _add_reading_options],
        "warm-up": [type_warm_up_file],
    },
]
FORMAT = len(_STEPS) + 1


def migrate(name: str, record: Document, tensors: Tensors, format: int) -> None:
    for steps in _STEPS[format - 1 :]:
        for step in steps.get(name, []):
            step(record, tensors)
