"""The registry of the kinds of column, and inferring a column from its cells."""

import re
from collections import Counter
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.amount import AmountColumn
from loclin.columns.arrow import bytes_of, from_numbers, to_floats
from loclin.columns.category import CATEGORY, CategoryColumn
from loclin.columns.cells import Spelling, full_matches, tally
from loclin.columns.date import DateColumn, is_date
from loclin.columns.number import (
    ALTERED,
    LOOKS_NUMERIC,
    NUMBER,
    NumberColumn,
    are_numbers,
    plain_numbers,
    signs_in,
)
from loclin.columns.tags import TagsColumn
from loclin.columns.text import TextColumn

# A column is of the first kind that fits it. A category fits any strings.
AnyColumn = NumberColumn | DateColumn | AmountColumn | TagsColumn | TextColumn | CategoryColumn
KINDS: dict[str, type[AnyColumn]] = {option.kind: option for option in get_args(AnyColumn)}
_SAMPLED = 2000
_FEWEST_ROWS = 3
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?")
_ALTERED = re.compile(ALTERED)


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
        return AmountColumn(keeps_cell=True) if _would_merge(cells) else NUMBER
    distinct, counts = tally(cells, spelling)
    if not len(distinct):
        return None
    found = (kind.infer_from_strings(distinct, counts) for kind in KINDS.values())
    column = next(filter(None, found))
    if not isinstance(column, NumberColumn):
        return column
    if _are_codes(distinct, counts):
        return CATEGORY
    if len(signs_in(distinct)) > 1:
        return AmountColumn()
    return AmountColumn(keeps_cell=True) if _would_merge(cells) else column


def _would_merge(cells: pa.Array) -> bool:
    """Tell whether two spellings that recur are one number, as 0389 and 389 are."""
    offsets, text = bytes_of(cells)
    sizes = np.diff(offsets)
    starts, ends = offsets[:-1][sizes > 1], offsets[1:][sizes > 1]
    has_point = (text[offsets[0] : offsets[-1]] == ord(".")).any()
    edges = np.append(starts, ends - 1) if has_point else starts
    if not ((text[edges] == ord("0")).any() or sizes.max() >= 16):  # as in most columns
        return False
    distinct, rows = pc.value_counts(cells[:: len(cells) // _SAMPLED + 1]).flatten()
    distinct = distinct.filter(from_numbers(to_floats(rows) >= _FEWEST_ROWS)).drop_null()
    texts = [cell for cell in distinct.to_pylist() if _PLAIN.fullmatch(cell)]
    ways = Counter(map(float, texts))
    return any(ways[float(cell)] > 1 and _ALTERED.fullmatch(cell) for cell in texts)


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
