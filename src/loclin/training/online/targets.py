"""Users' targets, checked and spelled as a model's classes are."""

import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from loclin.columns.cells import BadCell, quoted
from loclin.columns.ranges import RangeName, check_range
from loclin.columns.schema import Schema
from loclin.errors import DataError, hint
from loclin.preprocessing.labels import UNSEEN, Label, match_labels

MOST_CLASSES = 1000
_LONGEST_LABEL = 1000
_NO_UNICODE = re.compile("[\ud800-\udfff]")  # JSON can spell these, and no file can hold them


def as_values(targets: list[Any], allowed: RangeName | None) -> np.ndarray:
    """Regression targets."""
    try:
        values = np.array(targets, np.float64)
        if values.shape == (len(targets),) and math.isfinite(values.sum()):
            check_range(values, allowed)
            return values
    except BadCell as error:
        raise DataError(error.problem) from None
    except (TypeError, ValueError, OverflowError):
        pass
    bad = next((each for each in targets if not _is_number(each)), targets[0])
    raise DataError(
        f"The model predicts numbers, and the target {quoted(bad)} is no finite number."
    )


def as_labels(targets: list[Any], classes: Sequence[Label]) -> list[Label]:
    """Each target as the class that it spells, or else as a new class of the same type."""
    try:
        distinct = list(dict.fromkeys(targets))
    except TypeError:
        raise DataError("A label must be a text or a number, not a list or a dict.") from None
    given = list(map(_checked, distinct))
    spelled, like = {}, classes[0] if classes else given[0]
    for target, label, number in zip(distinct, given, match_labels(given, classes), strict=True):
        spelled[target] = _typed_as(label, like) if number == UNSEEN else classes[number]
    return [spelled[target] for target in targets]


def is_gap(target: Any, schema: Schema) -> bool:
    """Whether it is one of the user's missing words, which match numbers by value."""
    if isinstance(target, str):
        if target.strip() in schema.missing:
            return True
        try:
            target = float(target)
        except ValueError:
            return False
    return _is_number(target) and target in schema.spelling.missing_numbers


def check_room(labels: list[Label], classes: Sequence[Label]) -> None:
    if len({*labels, *classes}) > max(MOST_CLASSES, len(classes)):
        raise DataError(
            f"The target has more than {MOST_CLASSES:,} labels, the limit for online learning. "
            "Is it the right column, or is this regression?"
        )


def check_whole(labels: list[Label]) -> None:
    """Refuse a fraction, which shows that whole numbers were wrongly guessed to be classes."""
    for label in dict.fromkeys(labels):
        if isinstance(label, float) and not label.is_integer():
            raise DataError(
                f"The target's numbers were taken as classes, but {quoted(label)} looks like a "
                "quantity. Start a new model " + hint("with --task regression.", "as a regressor.")
            )


def whole_as_int(label: Label) -> Label:
    is_whole = isinstance(label, float) and label.is_integer() and abs(label) < 2**53
    return int(label) if is_whole else label


def _is_number(target: Any) -> bool:
    return isinstance(target, Real) and abs(target) < 1e300  # type: ignore[operator]


def _checked(label: Any) -> Label:
    label = label.item() if isinstance(label, np.generic) else label
    if (
        isinstance(label, str)
        and 0 < len(label) <= _LONGEST_LABEL
        and not _NO_UNICODE.search(label)
    ):
        return label
    if _is_number(label) and (isinstance(label, float) or abs(label) <= 2**53):
        return label
    raise DataError(f"A label must be a short text or a finite number, not {quoted(label)}.")


def _typed_as(label: Label, like: Label) -> Label:
    if isinstance(like, str):
        return label if isinstance(label, str) else str(label).removesuffix(".0")
    if isinstance(label, str):
        try:
            label = _checked(float(label))
        except ValueError:
            raise DataError(f"The classes are numbers, but a label is {quoted(label)}.") from None
    if isinstance(like, bool):
        if label not in (0, 1):
            raise DataError(f"The classes are True and False, but a label is {quoted(label)}.")
        return bool(label)
    return whole_as_int(float(label)) if isinstance(like, int) else float(label)
