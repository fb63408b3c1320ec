"""The kinds of column, and which of them some cells are."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import to_floats
from loclin.columns.base import ColumnKind
from loclin.columns.category import CATEGORY
from loclin.columns.cells import Spelling, filled_cells, full_matches
from loclin.columns.date import DATE, is_date
from loclin.columns.number import LOOKS_NUMERIC, NUMBER, plain_numbers
from loclin.columns.text import WORDS

# A column is of the first kind that fits it.
KINDS: dict[str, ColumnKind] = {kind.name: kind for kind in (NUMBER, DATE, WORDS, CATEGORY)}


def is_value(cell: str) -> bool:
    """Whether one cell is a number or a date, in any spelling."""
    return len(cell) < 400 and (bool(LOOKS_NUMERIC.fullmatch(cell)) or is_date(cell))


def infer_kind(cells: pa.Array, spelling: Spelling) -> ColumnKind | None:
    """Of a feature; None if the column is blank."""
    if cells.null_count == len(cells):
        return None
    if not pa.types.is_string(cells.type):
        return next((kind for kind in KINDS.values() if kind.has_type(cells.type)), NUMBER)
    if plain_numbers(cells) is not None:
        return NUMBER
    distinct, counts = tally(cells, spelling)
    if not len(distinct):
        return None
    matching = (kind for kind in KINDS.values() if nearly_all(kind.matches(distinct), counts))
    kind = next(kind for kind in matching if kind.suits(distinct, counts))
    return CATEGORY if kind is NUMBER and _are_codes(distinct, counts) else kind


def tally(cells: pa.Array, spelling: Spelling) -> tuple[pa.Array, np.ndarray]:
    """The distinct strings that are not blank, and the rows of each."""
    written, rows = pc.value_counts(cells).flatten()  # first, since few are left to trim
    encoded = filled_cells(written, spelling).dictionary_encode()
    places = to_floats(encoded.indices)
    is_filled = places == places
    counts = np.bincount(places[is_filled].astype(np.intp), to_floats(rows)[is_filled])
    return encoded.dictionary, counts


def _are_codes(distinct: pa.Array, counts: np.ndarray) -> bool:
    """Whether the few values that are no numbers show all to be codes: 428, 250.83, V57."""
    numbers = NUMBER.matches(distinct)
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


def nearly_all(fits: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the distinct values that do not fit are strays, and not categories like "3+"."""
    strays, total = counts[: len(fits)][~fits].sum(), counts[: len(fits)].sum()
    if 2 * strays >= total:
        return False
    measured = fits.sum() > 20
    return strays <= max(1, total / 50) or (measured and (strays <= total / 10 or sum(~fits) <= 2))
