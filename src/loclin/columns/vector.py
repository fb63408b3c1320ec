"""Vectors, such as embeddings: each cell is a list of the same count of numbers."""

from __future__ import annotations

import contextlib
import math
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import (
    LIST_MARK,
    from_numbers,
    spelled_list,
    spelled_out,
    strings,
    to_floats,
    to_mask,
)
from loclin.columns.base import Column
from loclin.columns.cells import (
    BadCell,
    Spelling,
    filled_cells,
    full_matches,
    nearly_all,
    nulled,
    refuse,
    without_markers,
)
from loclin.columns.number import to_numbers

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

_MOST_NUMBERS = 100_000
_WIDE = 8  # lists of so many fractions are hardly anything but vectors
_USUAL = 0.95  # if this share of the lists have one length, the others are mistakes
_SAMPLED = 200
_OPENING, _CLOSING = rf"(?:{LIST_MARK})?\[\s*", r"\s*\]"


@dataclass(frozen=True)
class VectorColumn(Column):
    kind: Literal["vector"] = "vector"
    width: int = 1

    heading, input_type, is_vector = "Vectors", np.float64, True
    n_numbers = input_width = property(lambda self: self.width)
    example = property(lambda self: [0] * self.width)

    def __post_init__(self) -> None:
        if not 0 < self.width <= _MOST_NUMBERS:
            raise ValueError("a vector's width is out of range")

    @classmethod
    def infer_from_type(cls, cells: pa.Array) -> Self | None:
        """Accept lists of numbers, unless they are whole and of varying length, as ids are."""
        if not _are_lists_of_numbers(cells := _unwrapped(cells)):
            return None
        lengths = Counter(pc.list_value_length(cells).drop_null().to_pylist())
        width = commonest_length(lengths)
        is_usual = lengths[width] >= _USUAL * lengths.total()
        fits = is_usual or pa.types.is_floating(cells.type.value_type)
        return cls(width=width) if fits and 0 < width <= _MOST_NUMBERS else None

    @classmethod
    def infer_from_strings(cls, distinct: pa.Array, counts: np.ndarray) -> Self | None:
        """Accept the lists that a reader has spelled out, and long lists of fractions in text."""
        if not to_mask(pc.ends_with(distinct, "]")).any():
            return None
        is_list = full_matches(distinct, rf"{_OPENING}(?:[-+.,\d\se]|nan|null|none)*{_CLOSING}")
        sample = distinct.filter(from_numbers(is_list))[:_SAMPLED]
        lengths = Counter(n or 0 for n in pc.list_value_length(_split(sample)).to_pylist())
        width = commonest_length(lengths)
        has_fractions = full_matches(sample, r"[^.]*\.[\s\S]*").any().item()
        if to_mask(pc.starts_with(sample, LIST_MARK)).any():
            fits = has_fractions or are_vectors(lengths, has_fractions)
        else:
            fits = width >= _WIDE and has_fractions and are_vectors(lengths, has_fractions)
            fits = fits and nearly_all(is_list, counts)
        return cls(width=width) if fits and 0 < width <= _MOST_NUMBERS else None

    def parse(self, cells: pa.Array, spelling: Spelling) -> list[Any]:
        cells = lists = _unwrapped(spelled_out(cells))
        wanted = f"a list of {self.width} numbers"
        if pa.types.is_string(cells.type):
            filled = filled_cells(cells, spelling)
            is_other = to_mask(filled.is_valid()) & ~full_matches(filled, rf"{_OPENING}[\s\S]*\]")
            refuse(is_other, cells, f"expected {wanted}, found {{}}", "")
            lists = _split(filled)
        elif not _are_lists_of_numbers(cells):
            is_filled = ~to_mask(cells.is_null(nan_is_null=True))
            refuse(is_filled, cells, f"expected {wanted}, found {{}}", "")
            return [*np.full((self.width, len(cells)), np.nan)]
        lengths = np.nan_to_num(to_floats(pc.list_value_length(lists)))
        if (is_ragged := (lengths > 0) & (lengths != self.width)).any():
            row = int(is_ragged.argmax())
            raise BadCell(row, f"expected {wanted}, but this one has {lengths[row]:.0f}")
        rows, numbers = np.flatnonzero(lengths), np.full((len(cells), self.width), np.nan)
        try:
            flat = to_numbers(lists.flatten(), Spelling(".", missing=spelling.missing))
        except BadCell as error:
            raise BadCell(int(rows[error.row // self.width]), error.problem) from None
        numbers[rows] = flat.reshape(-1, self.width)
        return [*numbers.T]

    def parse_one(self, value: Any, spelling: Spelling) -> list[Any]:
        if value is None:
            return [math.nan] * self.width
        if hasattr(value, "__len__") and not isinstance(value, str):
            with contextlib.suppress(TypeError, ValueError, OverflowError):
                numbers = np.asarray(value, float)
                if numbers.shape == (self.width,) and not np.isinf(numbers).any():
                    return without_markers(numbers, spelling.missing_numbers).tolist()
            value = spelled_list(value) or value
        return super().parse_one(value, spelling)

    def number_nodes(self, g: Graph, cells: Value, spelling: Spelling) -> Value:
        return cells.without(spelling.missing_numbers)

    def number_name(self, name: str, number: int) -> str:
        return f"{name}[{number}]"


def commonest_length(lengths: Counter[int]) -> int:
    """Return the length that most lists have. Empty ones are gaps, and do not count."""
    return max((n for n in lengths if n > 0), key=lengths.__getitem__, default=0)


def are_vectors(lengths: Counter[int], has_fractions: bool) -> bool:
    """Tell vectors, with perhaps a few mistakes, from lists whose length varies, as of ids."""
    if not (width := commonest_length(lengths)):
        return False
    if not has_fractions:
        return lengths[width] == lengths.total()
    share = lengths[width] / (lengths.total() - lengths[0])
    return share == 1 or (share >= _USUAL and width > 1) or (share > 0.5 and width >= _WIDE)


def _unwrapped(cells: pa.Array) -> pa.Array:
    return cells.storage if isinstance(cells, pa.ExtensionArray) else cells  # such as a tensor


def _are_lists_of_numbers(cells: pa.Array) -> bool:
    if not (pa.types.is_nested(cells.type) and hasattr(cells.type, "value_type")):
        return False
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null
    return any(is_kind(cells.type.value_type) for is_kind in kinds)


def _split(cells: pa.Array) -> pa.Array:
    """Split spelled lists, with commas or as NumPy prints them. An empty one becomes null."""
    inner = pc.replace_substring_regex(cells, f"^{_OPENING}|{_CLOSING}$", "")
    inner = nulled(inner, pc.is_in(inner, strings([""])))
    return pc.split_pattern_regex(inner, r"\s*,\s*|\s+")
