"""Finding a column that alone gives the target away, as one that is filled in afterwards does.

Rows are sorted by a column, and each row's target is compared with its neighbour's. Their mean
difference, over that of two random rows, estimates the share of the target's variation that the
column leaves unexplained: of the Gini impurity for classes, and of the ranks' variance for values.
It fits nothing, so it finds a relation of any shape, and many distinct values gain nothing.
"""

import numpy as np

from loclin.columns.cells import listed
from loclin.columns.keys import column_of, is_category
from loclin.dataset.dataset import Dataset
from loclin.errors import Concern, hint
from loclin.kernels.records import Rows
from loclin.preprocessing.encoder import Encoder
from loclin.rows.encoded import Block
from loclin.rows.select import take_rows

_SAMPLE_ROWS, _SAMPLE_BYTES = 2000, 16 * 10**6
_WANTED_RARE_ROWS = 40  # outside the commonest class; the sample grows to hold so many
_FEWEST_ROWS, _FEWEST_RARE_ROWS, _ROWS_A_CLASS = 50, 10, 5
_SCREENED_ROWS = 128  # all columns are sorted over so few rows, and only suspects over the sample
_SPARSE_SHARE = 0.1  # a sparse feature that fewer of those rows have cannot explain them
# The unexplained share below which a column is a suspect, and then a leak. Strong honest
# predictors leave more: petal width leaves about 0.1 of the iris species.
_SUSPECT, _OF_CLASSES, _OF_VALUES = 0.3, 0.03, 0.005
_OF_BANDS = 0.1  # for a column that is itself a function of the target, such as a price band
_ROWS_A_LEVEL = 20  # with fewer, categories are ids of subjects rather than a record of the outcome


def rows_for_leaks(dataset: Dataset) -> int:
    """Return the size of the sample that `notes_on_leaks` should be given."""
    n_rare = dataset.n_rows - dataset.class_counts.max(initial=0)
    wanted = max(_SAMPLE_ROWS, _WANTED_RARE_ROWS * dataset.n_rows / max(n_rare, 1))
    return int(min(wanted, _SAMPLE_BYTES / dataset.row_bytes))


def notes_on_leaks(encoder: Encoder, sample: Block) -> tuple[str, ...]:
    """Warn of the columns that give the target away in a sample of rows, in random order."""
    columns = _leaking_columns(encoder, sample)
    # Where half of the columns would do, the task is easy, as with a toy of one or two columns.
    if not columns or 2 * len(columns) >= len(np.unique(encoder.feature_columns)):
        return ()
    names = listed([encoder.column_name(column) for column in columns], 5)
    subject = "Column" if len(columns) == 1 else "Each of the columns"
    return (
        Concern(
            f"{subject} {names} alone gives the target almost exactly. If it would not be known "
            "at the time of a prediction, as with a later record or a number given to sorted rows, "
            "every score is too good: leave it out with " + hint("--ignore.", "ignore=[...].")
        ),
    )


def _leaking_columns(encoder: Encoder, sample: Block) -> list[int]:
    targets, has_classes = sample.targets, bool(encoder.classes)
    variable_of = _variables(encoder)
    if not len(suspects := _suspects(encoder, sample, variable_of)):
        return []
    values = _values(encoder, sample.rows, variable_of, suspects)
    pairs = zip(values, is_category(encoder.keys[suspects]), strict=True)
    leaks = [_gives_away(*pair, targets, has_classes) for pair in pairs]
    return np.unique(encoder.feature_columns[suspects[leaks]]).tolist()


def _suspects(encoder: Encoder, sample: Block, variable_of: np.ndarray) -> np.ndarray:
    """Screen all variables on a few rows, at most half of which have the commonest target."""
    targets, n_classes = sample.targets, len(encoder.classes)
    middle = len(targets) // 2
    usual = np.bincount(targets.astype(int)).argmax() if n_classes else np.sort(targets)[middle]
    common, rare = np.flatnonzero(targets == usual), np.flatnonzero(targets != usual)
    if len(rare) < _FEWEST_RARE_ROWS or len(targets) < max(_FEWEST_ROWS, _ROWS_A_CLASS * n_classes):
        return rare[:0]
    count = max(_SCREENED_ROWS, _ROWS_A_CLASS * n_classes)
    common = common[: count // 2]
    # Ties keep the rows' order, which therefore must not follow the target.
    screened = np.random.default_rng(0).permutation(np.append(common, rare[: count - len(common)]))
    rows = take_rows(sample.rows, screened)

    uses = np.bincount(variable_of[encoder.n_dense + rows.indices], minlength=len(variable_of))
    is_tested = uses >= _SPARSE_SHARE * len(screened)
    is_tested[: encoder.n_dense] = True
    if not n_classes:  # a series that follows its dates closely is only smooth
        is_tested[encoder.time_features] = is_tested[encoder.is_date_part] = False
    tested = np.flatnonzero(is_tested)
    values = _values(encoder, rows, variable_of, tested)
    unexplained = _unexplained(values, targets[screened], n_classes > 0)
    # Categories come in no order, so each step from one to the next is like a random pair.
    are_levels = is_category(encoder.keys[tested])
    steps = np.count_nonzero(np.diff(np.sort(values[are_levels])), axis=1) / len(screened)
    unexplained[are_levels] -= np.minimum(steps, _SUSPECT)
    return tested[unexplained < _SUSPECT]


def _variables(encoder: Encoder) -> np.ndarray:
    """Number each feature's variable: itself or, for a category, one category of its column."""
    variable_of, levels = np.arange(len(encoder.keys)), np.flatnonzero(is_category(encoder.keys))
    slots = column_of(encoder.keys[levels])
    chosen = np.zeros(slots.max(initial=0) + 1, np.intp)
    chosen[slots] = levels
    variable_of[levels] = chosen[slots]
    return variable_of


def _values(
    encoder: Encoder, rows: Rows, variable_of: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """Return (wanted variables, rows), in which a category is its feature's number plus one."""
    values = np.zeros((len(wanted), len(rows.dense)), np.float32)
    dense = wanted[wanted < encoder.n_dense]
    values[: len(dense)] = rows.dense.T[dense]
    if len(dense) < len(wanted):
        entries = slice(rows.indptr[0], rows.indptr[-1])
        features = encoder.n_dense + rows.indices[entries]
        places = np.full(len(variable_of), -1)
        places[wanted] = np.arange(len(wanted))
        places = places[variable_of[features]]
        owners = np.repeat(np.arange(len(rows.dense)), np.diff(rows.indptr))
        cells = np.where(is_category(encoder.keys[features]), features + 1, rows.values[entries])
        values[places[places >= 0], owners[places >= 0]] = cells[places >= 0]
    return values


def _gives_away(
    values: np.ndarray, are_levels: bool, targets: np.ndarray, has_classes: bool
) -> bool:
    distinct, codes = np.unique(values, return_inverse=True)
    has_few_values = _ROWS_A_LEVEL * len(distinct) <= len(values)
    if are_levels and has_few_values:  # their order means nothing, so put like ones together
        means = np.bincount(codes, targets) / np.bincount(codes)
        values = np.argsort(np.argsort(means))[codes]
    (unexplained,) = _unexplained(values[None], targets, has_classes)
    if has_classes:
        return bool(unexplained < _OF_CLASSES)
    if has_few_values and _OF_VALUES <= unexplained < _OF_BANDS:
        return bool(_unexplained(targets[None], codes, True)[0] < _OF_CLASSES)
    return bool(unexplained < _OF_VALUES)


def _unexplained(values: np.ndarray, targets: np.ndarray, has_classes: bool) -> np.ndarray:
    """Estimate the share of the targets' variation that each line of `values` leaves."""
    order = np.argsort(values, axis=1, kind="stable")
    if has_classes:
        shares = np.bincount(targets.astype(int)) / len(targets)
        # Even a perfect order changes class once for each class but the first.
        changes = np.count_nonzero(np.diff(targets[order]), axis=1) - np.count_nonzero(shares) + 1
        return changes / (len(targets) * (1 - shares @ shares))
    ordered = np.sort(targets)
    ranks = np.searchsorted(ordered, targets) + np.searchsorted(ordered, targets, "right")
    return np.square(np.diff(ranks[order])).mean(axis=1) / (2 * ranks.var())
