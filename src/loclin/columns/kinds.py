"""The registry of the kinds of column, and inferring a column from its cells."""

from typing import get_args

import numpy as np
import pyarrow as pa

from loclin.columns.category import CATEGORY, CategoryColumn
from loclin.columns.cells import Spelling, full_matches, tally
from loclin.columns.date import DateColumn, is_date
from loclin.columns.number import LOOKS_NUMERIC, NUMBER, NumberColumn, are_numbers, plain_numbers
from loclin.columns.text import TextColumn

# A column is of the first kind that fits it. A category fits any strings.
AnyColumn = NumberColumn | DateColumn | TextColumn | CategoryColumn
KINDS: dict[str, type[AnyColumn]] = {option.kind: option for option in get_args(AnyColumn)}


def is_value(cell: str) -> bool:
    """Tell whether one cell is a number or a date, in any spelling."""
    return len(cell) < 400 and (bool(LOOKS_NUMERIC.fullmatch(cell)) or is_date(cell))


def infer_column(cells: pa.Array, spelling: Spelling) -> AnyColumn | None:
    """Return the record of a feature column, or None if all these cells are blank."""
    if cells.null_count == len(cells):
        return None
    if not pa.types.is_string(cells.type):
        return next(filter(None, (kind.infer_from_type(cells) for kind in KINDS.values())), NUMBER)
    if plain_numbers(cells) is not None:
        return NUMBER
    distinct, counts = tally(cells, spelling)
    if not len(distinct):
        return None
    found = (kind.infer_from_strings(distinct, counts) for kind in KINDS.values())
    column = next(filter(None, found))
    return CATEGORY if column == NUMBER and _are_codes(distinct, counts) else column


def _are_codes(distinct: pa.Array, counts: np.ndarray) -> bool:
    """Tell whether the few values that are no numbers show all to be codes: 428, 250.83, V57."""
    numbers = are_numbers(distinct)
    if numbers.all():
        return False
    prefixed = full_matches(distinct, r"[a-z]{1,3}-?\d[a-z\d.]*") & ~numbers
    # After digits, k, m and b stand for thousands and more, and g, h and s for units.
    suffixed = full_matches(distinct, r"\d+(?-i:[AC-FIJNP-RT-Z])\d*") & ~numbers
    is_usual = counts[prefixed].sum() >= 3 or suffixed.sum() >= 3
    if not is_usual or 2 * (prefixed | suffixed).sum() <= (~numbers).sum():
        return False
    # Measurements have decimals, and seldom recur.
    decimals = numbers & ~full_matches(distinct, r"\d+")
    return bool(2 * (decimals & (counts == 1)).sum() < counts[numbers].sum())
