"""From an estimator's arguments to a source, with errors worded as scikit-learn words them."""

import os
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import column_or_1d

from loclin.columns.schema import Schema
from loclin.errors import DataError
from loclin.io.memory.dask_collections import is_collection
from loclin.io.memory.in_memory import as_source
from loclin.io.memory.polars_lazy import is_lazy_frame
from loclin.io.memory.tables import fits_by_position
from loclin.io.source import Source
from loclin.model.model import Model
from loclin.settings import as_words

_FRACTIONAL_CLASSES = 20  # more labels than this, not all whole, are measurements


def training_source(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any = None
) -> Source:
    _refuse_path(X)
    if isinstance(X, Source):
        return as_source(X, y, sample_weight, groups).for_task(estimator._task)
    if y is None:
        name = type(estimator).__name__
        raise DataError(f"{name} requires y to be passed, but the target y is None.")
    is_named = isinstance(y, str)
    if not (is_named or is_lazy_frame(y) or is_collection(y)) and _ndim(y) != 1:
        y = column_or_1d(y, warn=True)
    source = as_source(X, y, sample_weight, groups)
    _check_target(estimator, getattr(source, "target", None), allows_gaps=is_named)
    return source


def _ndim(y: Any) -> int:
    return y.ndim if hasattr(y, "ndim") else np.asarray(y).ndim


def validation_source(estimator: Any, X_val: Any, y_val: Any, y: Any) -> Source | None:
    if X_val is None and y_val is None:
        return None
    y_val = y if y_val is None and isinstance(y, str) else y_val
    if X_val is None or (y_val is None and not isinstance(X_val, Source)):
        raise DataError("X_val and y_val go together, unless X_val is loclin.scan(...).")
    try:
        return training_source(estimator, X_val, y_val, None)
    except DataError as error:
        raise DataError("In X_val and y_val: " + error.args[0]) from None


def scoring_source(estimator: Any, model: Model, X: Any, *, in_order: bool = True) -> Source:
    """Return X as the model reads it. `in_order` means that each row will get its own result."""
    _refuse_path(X)
    source = as_source(X)
    if in_order:
        source.require_order()
    return conformed(estimator, source, model.encoder.schema, model.n_columns)


def conformed(
    estimator: Any, source: Source, schema: Schema, n_columns: int | None, need_target: bool = False
) -> Source:
    # Dense columns without names are matched by position, so their number must be right.
    by_name = schema.named and getattr(source, "header", None)
    n_columns = len(schema.inputs) if schema.side else n_columns
    width: Any = getattr(source, "width", n_columns)
    fits = n_columns in (None, width) or (schema.features and fits_by_position(schema, width))
    if not (fits or by_name or hasattr(source, "matrix")):
        raise DataError(
            f"X has {width} features, but {type(estimator).__name__} is expecting "
            f"{n_columns} features as input."
        )
    if added := [
        word for word in as_words("missing", estimator.missing) if word not in schema.missing
    ]:
        source = source.asking(missing=(*source.request.missing, *added))
    return source.conform(schema, need_target=need_target)


def _refuse_path(X: Any) -> None:
    if isinstance(X, str | os.PathLike):
        raise DataError("X is a path. To read a file, pass loclin.scan(path).")


def _check_target(estimator: Any, target: Any, allows_gaps: bool) -> None:
    """Refuse continuous labels, and gaps in a separate y, where they are usually a bug."""
    if getattr(target, "null_count", 0) and not allows_gaps:
        raise DataError(f"Input y has a gap, first at y[{target.to_pylist().index(None)}].")
    if not isinstance(target, np.ndarray) or target.dtype.kind != "f":
        return
    if (bad := np.isinf(target) if allows_gaps else ~np.isfinite(target)).any():
        found = "NaN" if np.isnan(target[bad.argmax()]) else "infinity"
        raise DataError(f"Input y contains {found}, first at y[{bad.argmax()}].")
    target = target[target == target]
    if is_classifier(estimator) and (target != np.round(target)).any():
        n_labels = len(np.unique(target))
        if n_labels > min(_FRACTIONAL_CLASSES, len(target) / 2):
            raise DataError(
                f"Unknown label type: continuous. {type(estimator).__name__} predicts classes, "
                f"but y holds {n_labels:,} different fractional numbers. Use a regressor."
            )
