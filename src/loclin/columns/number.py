"""Numbers, as programs and spreadsheets spell them."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import bytes_of, from_numbers, to_floats, to_mask
from loclin.columns.base import Column
from loclin.columns.cells import (
    FEW_STRINGS,
    SPACES,
    BadCell,
    Spelling,
    filled_cells,
    full_matches,
    is_timestamp,
    nearly_all,
    refuse,
    to_seconds,
    without_markers,
)
from loclin.errors import hint

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

_INFINITY = r"[+-]?(?:inf|infinity|∞)"
_SIGNS = "$€£¥₹"
_CURRENCY = f"[{_SIGNS}]"
CURRENCY_CODES = "USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|BRL|MXN|ZAR|Rs|kr"
GROUPING = SPACES + "'\N{RIGHT SINGLE QUOTATION MARK}"
_OTHER_MARK = {".": ",", ",": "."}
DIGITS = {
    mark: rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{GROUPING}]\d{{3}})+"
    rf"|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}})(?:[{mark}]\d*)?|[{mark}]\d+)"
    for mark, other in _OTHER_MARK.items()
}
_NUMBER = {mark: rf"[+-]?{digits}(?:e[+-]?\d+)?%?" for mark, digits in DIGITS.items()}
# Spellings that reading as a number would alter: 007, 19 digits, or 1.10.
ALTERED = r"-?(?:0\d+|\d{16,})|\d+\.\d*[1-9]0+"
# How spreadsheets format a number, and the plain spelling of each.
_FORMATTING = (
    ("\N{MINUS SIGN}", "-"),
    (f"^([-+(]?){_CURRENCY}[{SPACES}]*", r"\1"),
    (rf"[{SPACES}]*(?:{_CURRENCY}|(%))(\)?)$", r"\1\2"),
    (r"^\((.*\d.*)\)$|^(.*\d)-$", r"-\1\2"),
    ("^true$", "1"),
    ("^false$", "0"),
)
# Looser than any spelling of a number, and quick to rule words out.
_MAY_BE = re.compile(r"[\W\de]*|\W*(?:inf|infinity|true|false)\W*", re.IGNORECASE)
LOOKS_NUMERIC = re.compile(
    rf"[-+(\N{{MINUS SIGN}}]?{_CURRENCY}? ?(?:{_NUMBER['.']}|{_NUMBER[',']})"
    rf"\s?(?:{_CURRENCY}|%)?[-)]?|{_INFINITY}|true|false",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class NumberColumn(Column):
    kind: Literal["number"] = "number"
    currency: str | None = None  # the only sign that its cells may have

    example, n_numbers, is_plain, input_type = 0, 1, True, np.float64

    @classmethod
    def infer_from_strings(cls, distinct: pa.Array, counts: np.ndarray) -> Self | None:
        if not nearly_all(are_numbers(distinct), counts):
            return None
        return cls(currency=next((sign for sign in signs_in(distinct) if sign != "%"), None))

    @staticmethod
    def settle(columns: list[pa.Array], spelling: Spelling) -> Spelling:
        return replace(spelling, decimal=spelling.decimal or _decimal_shown(columns))

    def parse(self, cells: pa.Array, spelling: Spelling) -> list[Any]:
        if self.currency and pa.types.is_string(cells.type):
            is_other = pc.match_substring_regex(cells, _CURRENCY.replace(self.currency, ""))
            problem = f"{{}} is not in {self.currency}, as the column's other amounts are"
            refuse(to_mask(is_other), cells, problem, "; convert it, or give its currency a column")
        return [to_numbers(cells, spelling)]

    def parse_one(self, value: Any, spelling: Spelling) -> list[Any]:
        if type(value) is int and abs(value) < 2**53:
            value = float(value)
        if value is None or (isinstance(value, float) and not math.isinf(value)):
            return [math.nan if value is None or value in spelling.missing_numbers else value]
        return super().parse_one(value, spelling)

    def number_nodes(self, g: Graph, cells: Value, spelling: Spelling) -> Value:
        return cells.without(spelling.missing_numbers)


NUMBER = NumberColumn()


def are_numbers(distinct: pa.Array) -> np.ndarray:
    if len(distinct) <= FEW_STRINGS and not any(map(_MAY_BE.fullmatch, distinct.to_pylist())):
        return np.zeros(len(distinct), bool)
    return full_matches(_unformatted(distinct), f"{_NUMBER['.']}|{_NUMBER[',']}|{_INFINITY}")


def signs_in(distinct: pa.Array) -> list[str]:
    """Return the currency and percent signs among these strings, the commonest first."""
    offsets, characters = bytes_of(distinct)
    text = characters[offsets[0] : offsets[-1]].tobytes().decode()
    return sorted((sign for sign in _SIGNS + "%" if sign in text), key=text.count, reverse=True)


def _decimal_shown(columns: Sequence[pa.Array]) -> str | None:
    """Return the decimal mark proved by cells that are numbers under one mark only."""
    texts = [cells for cells in columns if pa.types.is_string(cells.type)]
    if not texts:
        return None
    cells = pa.concat_arrays(texts)
    offsets, text = bytes_of(cells)
    marks = np.flatnonzero(text[offsets[0] : offsets[-1]] | 2 == ord("."))  # and the comma
    sampled = (marks[:: len(marks) // 2000 + 1] + offsets[0]).astype(offsets.dtype)
    rows = np.unique(offsets.searchsorted(sampled, "right") - 1)
    marked = _unformatted(pc.utf8_trim_whitespace(cells.take(from_numbers(rows))))
    lead = int(full_matches(marked, _NUMBER["."]).sum()) - int(
        full_matches(marked, _NUMBER[","]).sum()
    )
    return None if lead == 0 else "." if lead > 0 else ","


def to_numbers(cells: pa.Array, spelling: Spelling) -> np.ndarray:
    """Parse cells of any type to float64, with NaN where missing."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_string(cells.type):
        values = _parse_numbers(cells, spelling)
    elif is_timestamp(cells.type) and cells.null_count < len(cells):
        raise BadCell(0, "expected numbers, found dates")
    elif pa.types.is_temporal(cells.type):
        values = to_seconds(cells)
    else:
        values = to_floats(cells)
    if pa.types.is_float32(cells.type) and spelling.missing:
        values = without_markers(values.astype(np.float32), spelling.missing_numbers).astype(float)
    values = without_markers(values, spelling.missing_numbers)
    advice = "; leave the cell blank if unknown"
    refuse(np.isinf(values), cells, "{} is infinite or too large", advice)
    return values


def _parse_numbers(cells: pa.Array, spelling: Spelling) -> np.ndarray:
    point = spelling.decimal == "." or (spelling.decimal is None and spelling.point_is_decimal)
    if point and not spelling.missing and (values := plain_numbers(cells)) is not None:
        return values
    filled = filled_cells(cells, spelling)
    if point and (values := plain_numbers(filled)) is not None:
        return values
    plain = _unformatted(filled)
    mark = spelling.decimal or _decimal_shown([plain])
    if mark is None and not spelling.comma_is_grouping:
        ambiguous = full_matches(plain, r"[+-]?[1-9]\d{0,2}[.,]\d{3}%?")
        advice = hint(
            "; say which with --decimal . or --decimal ,",
            "; say which with decimal=",
            "; convert the column to numbers",
        )
        refuse(ambiguous, cells, "{} may have a decimal mark or a thousands mark", advice)
    mark = mark or "."
    stray = to_mask(plain.is_valid()) & ~full_matches(plain, f"{_NUMBER[mark]}|{_INFINITY}")
    foreign = stray & full_matches(plain, _NUMBER[_OTHER_MARK[mark]])
    problem = f"{{}} is not a number where the decimal mark is {mark!r}"
    refuse(foreign, cells, problem, hint(" (see --decimal)", in_memory="; mend it"))
    advice = hint("; mend it, or see --missing, --categorical and --ignore")
    refuse(stray, cells, "{} is not a number", advice)
    digits = pc.replace_substring_regex(plain, f"[{_OTHER_MARK[mark]}{GROUPING}%]", "")
    digits = pc.replace_substring(pc.replace_substring(digits, ",", "."), "∞", "inf")
    return to_floats(digits) / np.where(to_mask(pc.ends_with(plain, "%")), 100, 1)


def plain_numbers(cells: pa.Array) -> np.ndarray | None:
    try:
        to_floats(cells[:32])  # Arrow is slow to fail, since it words an error for each bad cell
        return to_floats(cells)
    except pa.ArrowInvalid:
        return None


def _unformatted(text: pa.Array) -> pa.Array:
    text = pc.utf8_lower(text)
    if pc.any(pc.match_substring_regex(text, r"[^-+\d.,e]|-$")).as_py():
        for pattern, replacement in _FORMATTING:
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text
