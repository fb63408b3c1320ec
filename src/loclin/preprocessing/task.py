"""Whether a target holds classes or a quantity, where the user has not said."""

from collections.abc import Callable

import numpy as np

from loclin.columns.schema import Schema
from loclin.errors import Concern, hint
from loclin.preprocessing.labels import LabelCounts
from loclin.settings import Task

_IF_QUANTITY = hint("For a quantity: --task regression.", "For a quantity, use a regressor.")
NUMBERS_AS_CLASSES = "The target's numbers are taken as classes. " + _IF_QUANTITY
_FEW_LABELS = 12
_MOST_COLUMNS = 64
_MOST_SINGLES = 0.9  # of the labels; in a long tail of true classes, 0.6 to 0.8 have one row

# Given numeric columns' keys, a float64 (rows, keys + 1) sample whose last column is the target.
Sampler = Callable[[np.ndarray], np.ndarray]


def infer_task(counts: LabelCounts | None, schema: Schema, sample: Sampler) -> Task:
    """Take text as classes, and whole numbers that recur too, unless they act as a quantity."""
    if counts is None or schema.target_unit or np.any(counts.keys != np.round(counts.keys)):
        return "regression"
    distinct = len(counts.keys)
    if distinct <= 2 or isinstance(counts.labels[0], str):
        return "classification"
    # Many labels need more evidence. A long tail of values seen once is the mark of a count.
    rows_a_label = 2 if distinct <= 10 else 5
    recur = counts.rows.sum() >= rows_a_label * distinct
    if not recur or np.sum(counts.rows == 1) > max(1, distinct // 50):
        return "regression"
    if distinct <= _FEW_LABELS or not schema.features:
        return "classification"
    votes = _votes(schema, sample)
    is_quantity = votes.mean() > 0.5 if len(votes) else _is_spread_like_a_quantity(counts)
    return "regression" if is_quantity else "classification"


def notes_on_task(counts: LabelCounts | None, schema: Schema, sample: Sampler) -> list[str]:
    """Warn of numeric classes that are mostly rare, unless they look like a long tail of codes."""
    if counts is None or isinstance(counts.labels[0], str):
        return []
    n_labels, n_rare = len(counts.rows), int(np.sum(counts.rows < 3))
    if n_rare <= max(_FEW_LABELS, n_labels / 2):
        return []
    if np.mean(counts.rows == 1) <= _MOST_SINGLES:
        votes = _votes(schema, sample)
        if 2 * votes.sum() <= len(votes):
            return []
    found = f"The target's {n_labels:,} different numbers are taken as classes, "
    return [Concern(found + f"but {n_rare:,} of them have only one or two rows. " + _IF_QUANTITY)]


def _votes(schema: Schema, sample: Sampler) -> np.ndarray:
    columns = np.arange(len(schema.number_columns))
    return _smooth_columns(sample(columns[:: len(columns) // _MOST_COLUMNS + 1]))


@np.errstate(all="ignore")
def _smooth_columns(sample: np.ndarray) -> np.ndarray:
    """Tell, for each column that separates labels, whether adjacent labels have like means.

    This is von Neumann's ratio of successive differences to variance, with noise taken from both.
    """
    votes = []
    for column in sample[:, :-1].T:
        is_filled = column == column
        _, labels, rows = np.unique(sample[is_filled, -1], return_inverse=True, return_counts=True)
        values, n_labels = column[is_filled], len(rows)
        if not _FEW_LABELS < n_labels < len(values):
            continue
        means = np.bincount(labels, values) / rows
        noise = np.square(values - means[labels]).sum() / (len(values) - n_labels)
        spread = rows @ np.square(means - values.mean()) / (n_labels - 1) - noise
        steps = np.mean(np.diff(means) ** 2 / (1 / rows[1:] + 1 / rows[:-1])) - noise
        if spread > 5 * noise * np.sqrt(2 / n_labels) and np.ptp(values):
            votes.append(steps < 0.3 * spread)
    return np.array(votes)


def _is_spread_like_a_quantity(counts: LabelCounts) -> bool:
    """Tell whether evenly spaced labels start at neither 0 nor 1 or vary smoothly in size."""
    steps = np.diff(counts.keys)
    if np.mean(steps == steps.min()) < 0.8:
        return False
    is_curved = np.mean(np.diff(counts.rows) ** 2) < counts.rows.var() / 2
    is_uneven = counts.rows.var() > 2 * counts.rows.mean()
    return counts.keys[0] not in (0, 1) or bool(is_curved and is_uneven)
