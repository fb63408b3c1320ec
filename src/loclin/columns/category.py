"""Categories: texts that are equal or not, and nothing more.

A model knows a rare category only by its hash, so the ONNX nodes must normalise and hash a string
exactly as `parse` and `keys` do.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal, Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import is_ascii, respelled, strings
from loclin.columns.base import Column
from loclin.columns.cells import FEW_STRINGS, MISSING, SPACES, Spelling, nulled
from loclin.columns.keys import TRUTHS, blank_keys, category_key, category_keys
from loclin.graph import characters as chars
from loclin.graph.hashing import hashed

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

# Matches all that `_normalized` may change, since one search is quicker than its replacements.
_UNUSUAL = rf"  |[{SPACES.strip(' ')}]|^(?:\+\d|-?0\d|-?\d+\.0+$|(?i:true|false)$)"
_MAY_CHANGE = re.compile(rf"[^ -~]|^ | $|{_UNUSUAL}")
composed, decomposed = partial(normalize, "NFC"), partial(normalize, "NFD")


@dataclass(frozen=True)
class CategoryColumn(Column):
    """A cell gives one text. Its `slot` is its place among a row's texts, and part of its key."""

    kind: Literal["text"] = "text"
    folds_case: bool = True
    # The hashes of the model's categories, if some may be of decomposed Unicode (NFD). A text then
    # takes the key of its decomposed form where only that one is known.
    known_hashes: np.ndarray | None = field(default=None, compare=False, repr=False)

    heading, example, input_type = "Categorical", "text", object
    normalizes = True  # a cell is not only trimmed: its spaces and whole numbers get one spelling

    @property
    def texts(self) -> tuple[Self]:
        return (self,)

    @classmethod
    def infer_from_type(cls, cells: pa.Array) -> Self | None:
        return cls() if pa.types.is_dictionary(cells.type) else None

    @classmethod
    def infer_from_strings(cls, distinct: pa.Array, counts: np.ndarray) -> Self | None:
        return cls()

    def parse(self, cells: pa.Array, spelling: Spelling) -> list[Any]:
        return [to_categories(cells, spelling)]

    def parse_one(self, value: Any, spelling: Spelling) -> list[Any]:
        is_whole = type(value) in (int, float) and abs(value) < 1e15 and value == int(value)
        text = str(int(value)) if is_whole else value
        if type(text) is str and is_filled(text, spelling) and not _MAY_CHANGE.search(text):
            return [text]
        return super().parse_one(value, spelling)

    def keys(self, texts: pa.Array, slot: int) -> np.ndarray:
        """Return the key of each parsed text."""
        keys = category_keys(texts, slot, self.folds_case)
        if self.known_hashes is None or is_ascii(texts):
            return keys
        known = self.known_hashes + blank_keys((slot,))
        others = category_keys(respelled(texts, decomposed), slot, self.folds_case)
        return np.where(np.isin(others, known) & ~np.isin(keys, known), others, keys)

    def key(self, text: str | None, slot: int) -> int:
        if text and text.isascii():
            return category_key(text, slot, self.folds_case)
        return int(self.keys(pa.array([text], pa.string()), slot)[0])

    def keys_of_cells(self, cells: list[str], slot: int, spelling: Spelling) -> list[int]:
        return self.keys(self.parse(strings(cells), spelling)[0], slot).tolist()

    def missing_nodes(self, g: Graph, texts: Value, spelling: Spelling) -> Value:
        markers = map(_marker_pattern if self.normalizes else chars.escaped, spelling.missing)
        return chars.matches(g, texts, "|".join([*map(chars.escaped, MISSING), *markers]))

    def hash_nodes(
        self, g: Graph, texts: Value, alphabet: list[str], spelling: Spelling
    ) -> Iterable[Value]:
        """Yield each string's hash, or 0 if it is missing, for each Unicode form to be tried."""
        numbers, letters = chars.characters(g, texts, alphabet), alphabet

        def is_in(chosen: Iterable[str]) -> Value:
            return g.look_up(numbers, dict.fromkeys(map(alphabet.index, chosen), 1), 0) > 0

        is_solid = ~is_in(["", *chars.whitespace()])
        is_kept = (is_solid.running_count() > 0) & (is_solid.running_count(reverse=True) > 0)
        if self.normalizes:
            letters = [" " if letter and letter in SPACES else letter for letter in alphabet]
            is_space = is_in(SPACES)
            is_kept = is_kept & ~(is_space & (chars.shifted(g, is_space, 1) > 0))
            # A whole number loses its plus sign, its leading zeros and its decimals.
            is_digit = is_in("0123456789") & is_in(".").running_count().equals(0)
            is_last_digit = chars.shifted(g, is_digit, -1).equals(0)
            is_significant = (is_in("123456789").running_count() > 0) | is_last_digit
            is_whole = chars.matches(g, texts, r"[-+]?[0-9]+(?:\.0+)?").unsqueeze(1)
            is_kept = is_kept & (~is_whole | (is_digit & is_significant) | is_in("-"))

        if self.folds_case:
            is_folded = is_kept.count(1) > 1
        else:
            is_folded = chars.matches(g, texts, "(?i:true|false)")
        # The folded letters follow the others in one table.
        offsets = is_folded.cast(np.int64).unsqueeze(1) * len(alphabet)
        numbers = g.Where(is_kept, numbers + offsets, 0)
        is_missing = self.missing_nodes(g, texts, spelling)
        for form in [composed] if self.known_hashes is None else [composed, decomposed]:
            encoded = [*map(chars.utf8, [*map(form, letters), *map(_folded, letters)])]
            yield g.Where(is_missing, 0, hashed(g, chars.spelled(g, numbers, encoded, 8)))

    def aliases(self, names: list[str], slot: int, spelling: Spelling) -> dict[int, int]:
        """Map the keys that `hash_nodes` gives, as it folds each letter alone, to the true ones."""
        if not self.folds_case:
            return {}
        words = [*TRUTHS, *(name for name in names if len(name) > 1 and not name.isascii())]
        words += map(decomposed, words.copy())
        folded = strings("".join(map(_folded, word)) for word in words)
        found = category_keys(folded, slot, ignore_case=False).tolist()
        return dict(zip(found, self.keys_of_cells(words, slot, spelling), strict=True))


CATEGORY = CategoryColumn()


def is_filled(text: str, spelling: Spelling) -> bool:
    return text not in MISSING and text not in spelling.missing


def to_labels(cells: pa.Array, spelling: Spelling, na_is_label: bool = False) -> pa.Array:
    """Trim the cells as strings, with null where missing."""
    text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    return nulled(text, pc.is_in(text, _markers(spelling.missing, na_is_label)))


@lru_cache(16)
def _markers(given: tuple[str, ...], na_is_label: bool) -> pa.Array:
    return strings([*(word for word in MISSING if not (na_is_label and word == "NA")), *given])


def to_categories(cells: pa.Array, spelling: Spelling) -> pa.Array:
    """Trim the cells, and give each category one spelling, whichever program wrote it."""
    if pa.types.is_floating(cells.type):  # Arrow would spell a long id as 1.2e+10
        integers = cells.cast(pa.int64(), safe=False)
        whole = pc.equal(integers.cast(cells.type, safe=False), cells)
        cells = pc.if_else(whole, integers.cast(pa.string()), cells.cast(pa.string()))
    cells = cells.cast(pa.string())
    encoded = cells.dictionary_encode()
    few = encoded.dictionary.to_pylist() if len(encoded.dictionary) <= FEW_STRINGS else None
    if few is None or any(map(_MAY_CHANGE.search, few)):
        names = _normalized(encoded.dictionary, spelling)
    elif {*MISSING, *spelling.missing}.isdisjoint(few):  # as in most columns
        return cells
    else:
        names = to_labels(encoded.dictionary, spelling)
    return cells if names.equals(encoded.dictionary) else names.take(encoded.indices)


def _normalized(distinct: pa.Array, spelling: Spelling) -> pa.Array:
    names = respelled(to_labels(distinct, spelling), composed)
    if not pc.any(pc.match_substring_regex(names, _UNUSUAL)).as_py():
        return names
    names = pc.replace_substring_regex(names, f"[{SPACES}]+", " ")
    names = pc.replace_substring_regex(names, r"^(?:\+|(-))?0*(\d+)(?:\.0+)?$", r"\1\2")
    if spelling.missing:  # -999.0 has only now become -999
        names = nulled(names, pc.is_in(names, strings(spelling.missing)))
    truths = pc.match_substring_regex(names, "^(?:true|false)$", ignore_case=True)
    return pc.if_else(truths, pc.utf8_lower(names), names)


def _folded(text: str) -> str:
    return composed(composed(text).casefold())


def variants(letters: set[str]) -> set[str]:
    """Return the characters that may occur in some spelling of texts with these letters."""
    parts = {*"".join(decomposed(_folded(letter)) for letter in letters), *"truefals"}
    alike = {c for c in chars.usual_characters() if parts.issuperset(decomposed(_folded(c)))}
    return {*alike, *chars.whitespace()}


def _marker_pattern(word: str) -> str:
    """Return a pattern for all that is normalised to one of the user's missing markers."""
    if whole := re.fullmatch(r"(-?)(0|[1-9][0-9]*)", word):
        return rf"{whole[1] or '[+]?'}0*{whole[2]}(?:\.0+)?"
    return chars.escaped(word).replace(" ", f"[{SPACES}]+")
