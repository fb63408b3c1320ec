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
from loclin.columns.cells import Spelling, full_matches, is_blank, tally
from loclin.columns.date import DateColumn
from loclin.columns.date_text import PERIOD, is_date
from loclin.columns.duration import DURATION, DurationColumn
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
from loclin.columns.vector import VectorColumn

# A column is of the first kind that fits it. A category fits any strings.
AnyColumn = (
    NumberColumn
    | DateColumn
    | DurationColumn
    | VectorColumn
    | AmountColumn
    | TagsColumn
    | TextColumn
    | CategoryColumn
)
KINDS: dict[str, type[AnyColumn]] = {option.kind: option for option in get_args(AnyColumn)}
_SAMPLED = 2000
_FEWEST_ROWS = 3
_PLAIN = re.compile(r"-?\d+(?:\.\d+)?")
_ALTERED = re.compile(ALTERED)


def is_value(cell: str) -> bool:
    """Tell whether one cell is a number or a date, in any spelling."""
    if len(cell) >= 400 or PERIOD.fullmatch(cell):  # months often name a wide table's columns
        return False
    return bool(LOOKS_NUMERIC.fullmatch(cell)) or is_date(cell)


def is_quantity(cell: str) -> bool:
    """Tell whether one cell is a value, a period such as 2024-03, or a time of day."""
    return is_value(cell) or (len(cell) < 400 and (is_date(cell) or bool(DURATION.fullmatch(cell))))


def infer_column(cells: pa.Array, spelling: Spelling) -> AnyColumn | None:
    """Return the record of a feature column, or None if all these cells are blank."""
    if cells.null_count == len(cells):
        return None
    if not pa.types.is_string(cells.type):
        return next(filter(None, (kind.infer_from_type(cells) for kind in KINDS.values())), NUMBER)
    if plain_numbers(cells) is not None:
        return _keeping_values_apart(NUMBER, cells, spelling)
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
    return _keeping_values_apart(column, cells, spelling)


def column_of_gaps(cells: pa.Array, spelling: Spelling) -> AnyColumn:
    """Return the record of a column that has shown no value. Its gaps may still differ."""
    are_strings = pa.types.is_string(cells.type)
    return _keeping_values_apart(NUMBER, cells, spelling) if are_strings else NUMBER


def _keeping_values_apart(column: NumberColumn, cells: pa.Array, spelling: Spelling) -> AnyColumn:
    """Give numbers their text too, if two spellings that recur would be one number or one gap."""
    if not _may_have_spellings(cells):
        return column
    distinct, rows = pc.value_counts(cells[:: len(cells) // _SAMPLED + 1]).flatten()
    distinct = distinct.filter(from_numbers(to_floats(rows) >= _FEWEST_ROWS))
    values = plain_numbers(distinct)
    if values is not None and len(np.unique(values.view(np.int64))) == len(values):  # -0 is not 0
        return column
    recurring = CATEGORY.parse(distinct, spelling)[0].unique().to_pylist()
    numbers = [n for cell in recurring if cell and _PLAIN.fullmatch(n := cell.replace(",", "."))]
    ways = Counter(map(float, numbers))
    keeps_cell = any(ways[float(each)] > 1 and _ALTERED.fullmatch(each) for each in set(numbers))
    if not keeps_cell and sum(is_blank(cell or "") for cell in recurring) < 2:
        return column
    has_exponent = full_matches(cells, r".*\de[-+]?\d+ *").any()  # which an amount cannot have
    return column if has_exponent else AmountColumn(keeps_cell=keeps_cell)


def _may_have_spellings(cells: pa.Array) -> bool:
    """Rule out most columns of numbers quickly, by the first and last bytes of their cells."""
    offsets, text = bytes_of(cells)
    sizes = np.diff(offsets)
    firsts, lasts = text[offsets[:-1][sizes > 0]], text[offsets[1:][sizes > 0] - 1]
    has_mark = (text[offsets[0] : offsets[-1]] | 2 == ord(".")).any()  # or a comma
    has_zero = (firsts == ord("0")) | ((lasts == ord("0")) & has_mark)
    has_word = (lasts - np.uint8(ord("0")) > 9).any()
    return bool(has_word or has_zero[sizes[sizes > 0] > 1].any() or sizes.max(initial=0) >= 16)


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
