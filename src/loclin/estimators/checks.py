"""Checks of Python input that files do not need, worded as scikit-learn words them."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import column_or_1d

from loclin.data.sources.base import Source
from loclin.errors import DataError

_FRACTIONAL_CLASSES = 20  # more labels than this, not all whole, are measurements


def check_target(estimator: Any, y: Any) -> Any:
    """The target as one column. Unlike a file's, it may have no gaps: that is usually a bug."""
    name = type(estimator).__name__
    if y is None:
        raise DataError(f"{name} requires y to be passed, but the target y is None.")
    values = np.asarray(y)
    if values.ndim != 1:
        y = values = column_or_1d(values, warn=True)
    if values.dtype.kind == "f":
        if not np.isfinite(values).all():
            found = "NaN" if np.isnan(values).any() else "infinity"
            raise DataError(
                f"Input y contains {found}, first at y[{np.isfinite(values).argmin()}]."
            )
        if is_classifier(estimator) and (values != np.round(values)).any():
            n_labels = len(np.unique(values))
            if n_labels > min(_FRACTIONAL_CLASSES, len(values) / 2):
                raise DataError(
                    f"Unknown label type: continuous. {name} predicts classes, but y holds "
                    f"{n_labels:,} different fractional numbers. Use a regressor."
                )
    return y


def check_width(estimator: Any, source: Source, X: Any) -> None:
    """Columns without names are matched by position, so their number must be right."""
    expected = getattr(estimator, "n_features_in_", None)
    if expected is None or not source.in_memory:
        return
    by_name = estimator.model_.encoder.schema.named and getattr(source, "header", None)
    width = getattr(source, "width", expected)
    if width != expected and not by_name and not hasattr(X, "tocsr"):
        raise DataError(
            f"X has {width} features, but {type(estimator).__name__} is expecting {expected} "
            "features as input."
        )
