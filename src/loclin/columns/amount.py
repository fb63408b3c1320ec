"""Amounts with a unit, such as 71.5 kg or ¥500: each cell gives its number, and its unit as text.

Any other cell gives no number and is its own text, so nothing is refused and nothing is merged.
"""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import spelled_list, strings
from loclin.columns.base import Column
from loclin.columns.category import CATEGORY, CategoryColumn
from loclin.columns.cells import SPACES, Spelling
from loclin.columns.number import CURRENCY_CODES, DIGITS, GROUPING, NUMBER, to_numbers
from loclin.graph import characters as chars

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

_MINUS = "-(\N{MINUS SIGN}"
# Before a number only a currency is a unit: "Room 12" is a label.
_BEFORE = f"{CURRENCY_CODES}|[A-Z]{{0,2}}[$¢-¥₠-₿]"
_AFTER = rf"(?:[^-+.,:@()\d\s{GROUPING}][^()\d\s]{{0,11}}|[a-z/]{{0,8}}m[23])(?: [a-z]{{1,6}})?"
_SAMPLED, _LONGEST = 200, 100
_FEW_VALUES = 20  # so few, such as "36 months" and "60 months", are learned well as categories
_RECURRING = 5  # and so are values with so many rows each
_NO_UNIT = "no unit"


def _pattern(digits: str) -> str:
    sign, gap = f"([{_MINUS}+]?)", f"[{SPACES}]*"
    return rf"{sign}({_BEFORE})?{gap}{sign}({digits}){gap}({_AFTER})?\)?"


_ANY_MARK = _pattern("|".join(DIGITS.values()))
_AMOUNT = re.compile(_ANY_MARK, re.ASCII)


@dataclass(frozen=True)
class AmountColumn(Column):
    kind: Literal["amount"] = "amount"
    unit: str = _NO_UNIT  # of a bare number
    keeps_cell: bool = False  # the text is the whole cell, which may be a code with its own effect

    heading, example, n_numbers, input_type = "Numbers with a unit or a spelling", "1", 1, object

    @property
    def texts(self) -> tuple[CategoryColumn]:
        return (CATEGORY,)

    @classmethod
    def infer_from_strings(cls, distinct: pa.Array, counts: np.ndarray) -> Self | None:
        """Accept many numbers in few units, unless they are codes such as 12A."""
        cells = distinct[:: len(distinct) // _SAMPLED + 1].to_pylist()
        amounts = [(number, unit) for number, unit in map(_split, cells) if number]
        units = {unit for _, unit in amounts}
        n_with_unit = sum(bool(unit) for _, unit in amounts)
        are_many = len(distinct) > _FEW_VALUES and len(amounts) >= 0.9 * len(cells)
        if not are_many or 2 * n_with_unit < len(amounts) or 4 * len(units) > len(amounts):
            return None
        are_whole = all(number.isdigit() for number, _ in amounts)
        may_be_codes = are_whole and bool(counts.sum() >= _RECURRING * len(counts))
        if len(units) == 1:
            return cls(unit=units.pop(), keeps_cell=may_be_codes)
        has_letters = are_whole and sum(len(unit) == 1 and unit.isalpha() for unit in units) > 2
        is_money = any(re.fullmatch(_BEFORE, unit) for unit in units)
        return cls() if is_money or not (may_be_codes or has_letters) else None

    @staticmethod
    def settle(columns: list[pa.Array], spelling: Spelling) -> Spelling:
        columns = [cells for cells in columns if not pa.types.is_nested(cells.type)]
        heads = (cells.cast(pa.string()).drop_null().unique()[:_SAMPLED] for cells in columns)
        numbers = (_split(cell.strip())[0] for head in heads for cell in head.to_pylist())
        return NUMBER.settle([strings(numbers)], spelling) if columns else spelling

    def parse(self, cells: pa.Array, spelling: Spelling) -> list[Any]:
        if self == OPEN and pa.types.is_nested(cells.type):
            cells = strings(spelled_list(cell) or "" for cell in cells.to_pylist())
        (texts,) = CATEGORY.parse(cells, spelling)
        encoded, are_floats = texts.dictionary_encode(), pa.types.is_floating(cells.type)
        pairs = [self._parts(text, are_floats) for text in encoded.dictionary.to_pylist()]
        numbers, units = (strings(p[at] for p in pairs).take(encoded.indices) for at in (0, 1))
        return [to_numbers(cells if are_floats else numbers, spelling), units]

    def parse_one(self, value: Any, spelling: Spelling) -> list[Any]:
        if type(value) is str and spelling.decimal != "," and not spelling.missing:
            (text,) = CATEGORY.parse_one(value, spelling)
            number, unit = self._parts(text) if text else ("", None)
            if re.fullmatch(r"-?\d*\.?\d*", number):
                return [float(number) if number else math.nan, unit]
        return super().parse_one((self == OPEN and spelled_list(value)) or value, spelling)

    def _parts(self, cell: str, is_float: bool = False) -> tuple[str, str]:
        number, unit = (cell, "") if is_float else _split(cell)
        return number, cell if self.keeps_cell or not number else unit or self.unit

    def number_nodes(self, g: Graph, cells: Value, spelling: Spelling) -> Value:
        mark, texts = spelling.decimal or ".", cells.reshape(-1)
        is_amount = chars.matches(g, texts, _pattern(DIGITS[mark]))
        is_foreign = chars.matches(g, texts, _ANY_MARK) & ~is_amount
        translation = {digit: digit for digit in "0123456789"} | {mark: "."}
        digits = g.Where(is_amount, _part_nodes(g, texts, translation), np.array("NaN", object))
        is_negative = chars.matches(g, texts, rf"[^\d.,]*[{_MINUS}].*")
        values = digits.cast(np.float64) * g.Where(is_negative, np.float64(-1), np.float64(1))
        values = values + g.refuse(is_foreign, f"an amount's decimal mark must be {mark!r}")
        return g.Reshape(values.without(spelling.missing_numbers), g.Shape(cells))

    def text_nodes(self, g: Graph, cells: Value, spelling: Spelling) -> Value:
        if self.keeps_cell:
            return cells
        texts = cells.reshape(-1)
        units = _part_nodes(g, texts, None)
        units = g.Where(chars.matches(g, units, ""), np.array(self.unit, object), units)
        has_unit = chars.matches(g, texts, _ANY_MARK) & ~CATEGORY.missing_nodes(g, texts, spelling)
        return g.Reshape(g.Where(has_unit, units, texts), g.Shape(cells))


# A column of a kind not yet known takes any cell. It learns numbers and categories at once, and
# keeps each cell as text to be read again.
OPEN = AmountColumn(unit="", keeps_cell=True)


def _split(cell: str) -> tuple[str, str]:
    """Return a cell's signed number and its unit. Both are empty if it is no amount."""
    if len(cell) > _LONGEST or not (match := _AMOUNT.fullmatch(cell)):
        return "", ""
    first, before, second, digits, after = match.groups("")
    return "-" * any(sign in _MINUS for sign in first + second) + digits, before + after


def _part_nodes(g: Graph, texts: Value, translation: dict[str, str] | None) -> Value:
    """Return each amount's number, with its characters spelled anew, or else its unit."""
    distinct, _, inverse = g.several(3, "Unique", texts)
    alphabet = chars.alphabet_of(chars.usual_characters())
    numbers = chars.characters(g, distinct, alphabet)

    def is_in(letters: str) -> Value:
        return chars.is_in(g, numbers, alphabet, letters)

    has_begun = is_in("0123456789.,").running_count() > 0
    has_ended = (has_begun & ~is_in("0123456789.," + GROUPING)).running_count() > 0
    if translation:
        places = {alphabet.index(old): alphabet.index(new) for old, new in translation.items()}
        numbers = g.Where(has_ended, 0, g.look_up(numbers, places, 0))
    else:
        is_unit = (has_ended & ~is_in(")")) | (~has_begun & ~is_in(_MINUS + "+" + SPACES))
        numbers = g.Where(is_unit, numbers, 0)
    return chars.joined(g, numbers, alphabet).take(inverse, 0)
