"""What the kinds of column share in reading cells: blanks, spellings and faults."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import strings, to_floats, to_mask

MISSING = (
    *("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
# Among numbers these too mean "no value", in any letter case. Among words they are words.
_NO_NUMBER = {
    *map(str.lower, MISSING),
    *("none", "nat", "-nan", "n.a.", ".", "-", "--", "\N{EN DASH}", "\N{EM DASH}"),
}
_PLAIN_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
FEW_STRINGS = 200  # Python matches this many strings before Arrow has compiled a pattern


class BadCell(Exception):
    """A cell that cannot be read. The reader that catches it knows the file and the line."""

    def __init__(self, row: int, problem: str, advice: str = "", column: int = 0) -> None:
        self.row, self.problem, self.advice, self.column = row, problem, advice, column


@dataclass(frozen=True)
class Spelling:
    """How an input writes its values. None where it has not shown that yet."""

    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()  # the user's own markers
    point_is_decimal: bool = True  # how to read 1.234 while the decimal mark is unknown
    comma_is_grouping: bool = True  # how to read 1,234 until then

    @cached_property
    def missing_numbers(self) -> frozenset[float]:
        """The user's markers that are numbers, which match by value: -999 is also -999.0."""
        words = (word.replace(self.decimal or ".", ".").strip() for word in self.missing)
        return frozenset(float(word) for word in words if _PLAIN_NUMBER.fullmatch(word))


def without_markers(values: np.ndarray, markers: Collection[float]) -> np.ndarray:
    """Replace the markers among floats with NaN."""
    if not markers:
        return values
    with np.errstate(over="ignore"):
        return np.where(np.isin(values, np.array([*markers], values.dtype)), np.nan, values)


def quoted(text: object) -> str:
    """Quote a user's text for a message, shortened and with control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def is_blank(cell: str) -> bool:
    return cell.lower() in _NO_NUMBER


def to_seconds(cells: pa.Array) -> np.ndarray:
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    ticks = cells.view(pa.int32() if cells.type.bit_width == 32 else pa.int64())
    return to_floats(ticks) / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit]


def filled_cells(cells: pa.Array, spelling: Spelling) -> pa.Array:
    text = pc.utf8_trim_whitespace(cells)
    return nulled(text, pc.is_in(pc.utf8_lower(text), _blanks(spelling.missing)))


@lru_cache(16)
def _blanks(given: tuple[str, ...]) -> pa.Array:
    return strings([*_NO_NUMBER, *map(str.lower, given)])


def nulled(text: pa.Array, unwanted: pa.Array) -> pa.Array:
    return pc.if_else(unwanted, pa.nulls(len(text), pa.string()), text)


def full_matches(text: pa.Array, pattern: str) -> np.ndarray:
    return to_mask(pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True))


def tally(cells: pa.Array, spelling: Spelling) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct strings that are not blank, and the rows of each."""
    written, rows = pc.value_counts(cells).flatten()  # so only distinct strings are trimmed
    encoded = filled_cells(written, spelling).dictionary_encode()
    places = to_floats(encoded.indices)
    is_filled = places == places
    counts = np.bincount(places[is_filled].astype(np.intp), to_floats(rows)[is_filled])
    return encoded.dictionary, counts


def nearly_all(fits: np.ndarray, counts: np.ndarray) -> bool:
    """Tell whether the distinct values that do not fit are strays, not categories like "3+"."""
    strays, total = counts[: len(fits)][~fits].sum(), counts[: len(fits)].sum()
    if 2 * strays >= total:
        return False
    measured = fits.sum() > 20
    return strays <= max(1, total / 50) or (measured and (strays <= total / 10 or sum(~fits) <= 2))


def refuse(bad: np.ndarray, cells: pa.Array, problem: str, advice: str) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise BadCell(row, problem.format(quoted(str(cells[row].as_py()).strip())), advice)


def is_timestamp(dtype: pa.DataType) -> bool:
    return pa.types.is_date(dtype) or pa.types.is_timestamp(dtype)


def listed(names: Sequence[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more
