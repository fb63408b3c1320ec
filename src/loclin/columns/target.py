"""What a table's target holds: numbers, perhaps with a unit, or labels."""

import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import to_floats
from loclin.columns.base import Column
from loclin.columns.category import CATEGORY, to_labels
from loclin.columns.cells import SPACES, Spelling, full_matches, nearly_all, refuse, tally
from loclin.columns.kinds import infer_column
from loclin.columns.number import (
    ALTERED,
    CURRENCY_CODES,
    NUMBER,
    are_numbers,
    plain_numbers,
)
from loclin.errors import hint
from loclin.settings import Task

_MANY_AMOUNTS = 20  # a few, such as "36 months" and "60 months", are classes
_SAMPLED = 200
# Before a number only a currency is a unit: "Room 12" is a label.
_AMOUNT = re.compile(
    rf"({CURRENCY_CODES}|Rs\.|kr\.|R\$)\s*[-+]?\d.*|[-+]?\d(?:[\d.,'\s]*\d)?\s*([^\d\s.,][^\d\s]{{0,11}})"
)
_ANSWERS = {"yes", "no", "y", "n", "true", "false", "t", "f"}
# By task, the labels that reading as numbers would alter.
_ALTERED: dict[Task | None, str] = {"classification": ALTERED, None: r"0\d+|-?\d{16,}"}


class Target(NamedTuple):
    column: Column = NUMBER
    unit: str | None = None
    na_is_label: bool = False
    altered: str | None = None  # a pattern of cells that would show the numbers to be labels

    @property
    def is_plain(self) -> bool:
        """Whether a reader may parse the cells as floats, which loses their spelling."""
        return self.column.is_plain and not self.altered

    def guarded(self, head: pa.Array, spelling: Spelling, task: Task | None) -> "Target":
        """Guard against later cells such as 007, if the head's numbers may be labels."""
        if self.column.texts or task == "regression" or not pa.types.is_string(head.type):
            return self
        return self._replace(altered=_altered_pattern(*tally(head, spelling), task))

    def parse(self, cells: pa.Array, spelling: Spelling) -> Any:
        if self.column.texts:
            return to_labels(cells, spelling, self.na_is_label)
        if self.altered and pa.types.is_string(cells.type):
            _refuse_altered(cells, spelling, self.altered)
        return self.column.parse(without_unit(cells, self.unit), spelling)[0]


def infer_target(cells: pa.Array, spelling: Spelling, task: Task | None) -> Target | None:
    """Tell how to read a target column, or return None if all these cells are blank."""
    if cells.null_count == len(cells):
        return None
    if not pa.types.is_string(cells.type):
        if pa.types.is_integer(cells.type) and np.nanmax(np.abs(to_floats(cells))) >= 2**53:
            cells = cells.cast(pa.string())  # a float would lose digits
        elif infer_column(cells, spelling) == NUMBER and not pa.types.is_boolean(cells.type):
            return Target()
        elif pa.types.is_dictionary(cells.type):
            return Target(CATEGORY, na_is_label=_is_na_a_label(cells.cast(pa.string()), spelling))
        else:
            return Target(CATEGORY)
    values = None if task == "classification" else plain_numbers(cells)
    if values is not None and (task or np.any(np.floor(values) < values)):
        return Target()
    distinct, counts = tally(cells, spelling)
    if not len(distinct):
        has_signs = to_labels(cells, spelling).null_count < len(cells)
        return Target(CATEGORY) if has_signs else None
    if nearly_all(are_numbers(distinct) & ~full_matches(distinct, "true|false"), counts):
        altered = _altered_pattern(distinct, counts, task)
        if altered and full_matches(distinct, altered).any():
            return Target(CATEGORY)
        return Target(NUMBER.infer_from_strings(distinct, counts) or NUMBER)
    if task == "regression" or (task is None and len(distinct) > _MANY_AMOUNTS):
        unit = _commonest_unit(distinct)
        if unit and nearly_all(are_numbers(without_unit(distinct, unit)), counts):
            return Target(NUMBER, unit)
    return Target(CATEGORY, na_is_label=_is_na_a_label(cells, spelling))


def _altered_pattern(distinct: pa.Array, counts: np.ndarray, task: Task | None) -> str | None:
    """Return a pattern of the labels that parsing would alter, or None for a quantity."""
    recur = counts.sum() >= 2 * len(counts)
    if task is None and not (recur and full_matches(distinct, r"-?\d+").all()):
        return None
    return _ALTERED.get(task)


def _refuse_altered(cells: pa.Array, spelling: Spelling, pattern: str) -> None:
    """Refuse a label such as 007: the rows above are numbers already, so it would merge with 7."""
    if full_matches(to_labels(cells.unique(), spelling), pattern).any():
        problem = "{} looks like a label, but the targets above it were read as numbers"
        advice = hint(
            "; name the column in --categorical, or for a quantity pass --task regression",
            "; name the column in categorical=, or for a quantity use a regressor",
        )
        refuse(full_matches(to_labels(cells, spelling), pattern), cells, problem, advice)


def _commonest_unit(distinct: pa.Array) -> str | None:
    matches = filter(None, map(_AMOUNT.fullmatch, distinct[:_SAMPLED].to_pylist()))
    units = Counter(match[1] or match[2] for match in matches)
    return max(units, key=units.__getitem__, default=None)


def without_unit(cells: pa.Array, unit: str | None) -> pa.Array:
    if unit is None or not pa.types.is_string(cells.type):
        return cells
    word = f"[{SPACES}]*(?i:{re.escape(unit)})[{SPACES}]*"
    return pc.replace_substring_regex(cells, f"^{word}|{word}$", "")


def _is_na_a_label(cells: pa.Array, spelling: Spelling) -> bool:
    """Tell whether NA is a label: R writes it for gaps, so it must be common, or like the rest."""
    distinct, counts = pc.value_counts(pc.utf8_trim_whitespace(cells).drop_null()).flatten()
    rows = dict(zip(distinct.to_pylist(), counts.to_pylist(), strict=True))
    n_rows = rows.pop("NA", 0)
    rows.pop("", 0)
    if "NA" in spelling.missing or n_rows < 2 or not rows:
        return False
    if {word.lower() for word in rows} <= _ANSWERS:
        return False
    are_alike = all(word.isupper() and 2 <= len(word) <= 5 for word in rows)
    return n_rows >= (0.1 if are_alike else 0.5) * sum(rows.values()) / len(rows)
