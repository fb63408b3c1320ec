"""Targets: counting labels, matching labels to classes, and class weights."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import dictionary_of
from loclin.columns.keys import caseless, hash_text, positions_in
from loclin.errors import DataError, SettingsError
from loclin.settings import Task

Label = bool | int | float | str

MAX_CLASSES = 10_000
MISSING, UNSEEN = -1, -2
_MAX_INFERRED_CLASSES = 256
_WHOLE_NUMBER = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:\.0+)?")
_KEY_BITS = 52  # a float64 holds such a hash exactly


class LabelCounts(NamedTuple):
    """The distinct labels of some rows. A number is its own key; a text's key is its hash."""

    keys: np.ndarray  # float64, sorted
    labels: list[Label]
    rows: np.ndarray
    weights: np.ndarray


def label_keys(target: np.ndarray | pa.Array) -> np.ndarray:
    """Return a float64 for each row's target, NaN where it is missing."""
    if not isinstance(target, np.ndarray):
        distinct, places = dictionary_of(target)
        hashes = hash_text(distinct, _KEY_BITS)
        return np.where(hashes == 0, np.nan, hashes).take(places)
    if target.dtype.kind in "iu" and len(target) and max(-int(target.min()), target.max()) > 2**53:
        raise DataError("The target has integers beyond 2**53. Give them as strings or floats.")
    return np.add(target, 0.0, dtype=np.float64)  # -0.0 becomes 0.0


def count_labels(
    target: np.ndarray | pa.Array, keys: np.ndarray, weights: np.ndarray | None, limit: int
) -> LabelCounts | None:
    """Count the labels that are not missing, or give None if they are more than the limit."""
    distinct, rows = np.unique(keys, return_counts=True)
    count = len(distinct) - int(np.isnan(distinct[-1:]).sum())
    if count > limit:
        return None
    distinct, rows = distinct[:count], rows[:count]
    totals: np.ndarray = rows.astype(np.float64)
    if isinstance(target, np.ndarray) and weights is None and target.dtype.kind not in "iu":
        return LabelCounts(distinct, distinct.astype(target.dtype).tolist(), rows, totals)
    inverse = positions_in(distinct, keys)
    examples = np.empty(count + 1, np.int64)
    examples[inverse] = np.arange(len(keys))
    if weights is not None:
        totals = np.bincount(inverse + 1, weights, count + 1)[1:]
    if not isinstance(target, np.ndarray):
        labels = [target[row].as_py() for row in examples[:count].tolist()]
        return LabelCounts(distinct, labels, rows, totals)
    return LabelCounts(distinct, target[examples[:count]].tolist(), rows, totals)


def merge_labels(left: LabelCounts, right: LabelCounts) -> LabelCounts:
    both = np.concatenate([left.keys, right.keys])
    keys, first, inverse = np.unique(both, return_index=True, return_inverse=True)
    labels = left.labels + right.labels
    rows = np.bincount(inverse, np.concatenate([left.rows, right.rows])).astype(np.int64)
    weights = np.bincount(inverse, np.concatenate([left.weights, right.weights]))
    return LabelCounts(keys, [labels[index] for index in first], rows, weights)


def label_limit(task: Task | None, is_text: bool) -> int:
    """Return how many distinct labels are worth counting."""
    if task == "regression":
        return 0
    return MAX_CLASSES if task or is_text else _MAX_INFERRED_CLASSES


def classes_of(counts: LabelCounts, from_file: bool) -> tuple[Label, ...]:
    """Sort the labels into classes. A file has no types, so whole numbers in it are integers."""
    labels = counts.labels
    if from_file:
        labels = [*dict.fromkeys(unified(labels, counts.rows.tolist()))]
    if len(labels) == 1:
        raise DataError(
            f"The target has only one class, {labels[0]!r}: a classifier needs at least two."
        )
    if from_file and all(isinstance(x, float) and x.is_integer() for x in labels):
        return tuple(int(label) for label in labels)
    return tuple(sorted(labels))


def unified(labels: list[Label], rows: Sequence[int] | None = None) -> list[Label]:
    """Give a file's labels their commonest spellings. By default each label is one row."""
    if not labels or not isinstance(labels[0], str):
        return labels
    counts = Counter(labels) if rows is None else dict(zip(labels, rows, strict=True))
    commonest: dict[str, Label] = {}
    ranked = sorted(counts, key=lambda label: (-counts[label], label))
    spelled = {label: commonest.setdefault(_form(str(label)), label) for label in ranked}
    return [spelled[label] for label in labels]


def match_labels(labels: Sequence[Label], classes: Sequence[Label]) -> np.ndarray:
    """Return each label's class number, or UNSEEN.

    Spellings of one label match: Yes and yes; +1, 1, 1.0 and True. The texts 007 and 7 do not,
    but either matches the number 7.
    """
    numbers = {label: number for number, label in enumerate(classes)}
    if others := set(labels) - numbers.keys():
        has_texts = bool(classes) and isinstance(classes[0], str)
        for by_form in (True, False):
            if alike := [x for x in others if by_form == (has_texts and isinstance(x, str))]:
                key: Any = _form if by_form else _value
                known = {key(label): at for at, label in reversed([*enumerate(classes)])}
                numbers |= {label: known.get(key(label), UNSEEN) for label in alike}
    return np.array([numbers[label] for label in labels], np.int64)


@functools.lru_cache(MAX_CLASSES)
def _form(label: str) -> str:
    text = caseless(label.strip())
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def _value(label: Label) -> Label:
    if not isinstance(label, str):
        return label
    text = _form(label)
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return text


def class_weights(
    wanted: Literal["balanced"] | dict[str, float] | None,
    classes: Sequence[Label],
    totals: np.ndarray,
) -> np.ndarray:
    """Return a factor for each class, given the total sample weight of each."""
    factors = np.ones(len(classes))
    if wanted == "balanced":
        present = totals > 0
        factors[present] = totals.sum() / (present.sum() * totals[present])
    elif isinstance(wanted, dict):
        numbers = match_labels(list(wanted), classes)
        # A fold may lack a rare class, so spare names are fine once every class has its weight.
        if UNSEEN in numbers and len(set(numbers) - {UNSEEN}) < len(classes):
            raise SettingsError(
                f"class_weight names {list(wanted)[np.argmin(numbers)]!r}, which is not a class. "
                f"The classes are {', '.join(map(repr, classes[:20]))}."
            )
        factors[numbers[numbers >= 0]] = np.array(list(wanted.values()))[numbers >= 0]
    return factors
