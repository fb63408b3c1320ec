"""Categories: texts that are equal or not, and nothing more.

Spellings that recur, such as mW and MW, are distinct. Any other finds the commonest with the same
folded form: normalised, and in lower case.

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

from loclin.columns.arrow import bytes_of, is_ascii, respelled, strings
from loclin.columns.base import Column
from loclin.columns.cells import FEW_STRINGS, MISSING, SPACES, Spelling, nulled
from loclin.columns.keys import (
    TRUTHS,
    blank_keys,
    category_key,
    category_keys,
    hash_text,
    spelled_key,
    spelled_keys,
)
from loclin.graph import characters as chars
from loclin.graph.hashing import hashed
from loclin.kernels.encode.features import HASH_BITS
from loclin.kernels.hash_table import SPELLING_BITS

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

# Matches all that `_normalized` may change, since one search is quicker than its replacements.
_UNUSUAL = rf"  |[{SPACES.strip(' ')}]|^(?:\+\d|-?0\d|-?\d+\.0+$|(?i:true|false)$)"
_MAY_CHANGE = re.compile(rf"[^ -~]|^ | $|{_UNUSUAL}")
_PLAIN = Spelling()
composed, decomposed = partial(normalize, "NFC"), partial(normalize, "NFD")


@dataclass(frozen=True)
class CategoryColumn(Column):
    """A cell gives one text. Its `slot` is its place among a row's texts, and part of its key."""

    kind: Literal["text"] = "text"
    keeps_spelling: bool = True  # otherwise all spellings of a category are one
    folds_case: bool = True
    # The hashes of the model's categories, if some may be of decomposed Unicode (NFD). A text then
    # takes the key of its decomposed form where only that one is known.
    known_hashes: np.ndarray | None = field(default=None, compare=False, repr=False)

    heading, example, input_type = "Categorical", "text", object
    normalizes = True  # folding gives its spaces and whole numbers one spelling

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
        return [(_as_written if self.keeps_spelling else to_categories)(cells, spelling)]

    def parse_one(self, value: Any, spelling: Spelling) -> list[Any]:
        is_whole = type(value) in (int, float) and abs(value) < 1e15 and value == int(value)
        text = str(int(value)) if is_whole else value
        if type(text) is str and is_filled(text, spelling) and not _MAY_CHANGE.search(text):
            return [text]
        return super().parse_one(value, spelling)

    def keys(self, texts: pa.Array, slot: int) -> np.ndarray:
        """Return the key of each parsed text."""
        if self.keeps_spelling:
            return spelled_keys(texts, slot, self._normalized)
        keys = category_keys(texts, slot, self.folds_case)
        if self.known_hashes is None or is_ascii(texts):
            return keys
        known = self.known_hashes + blank_keys((slot,))
        others = category_keys(respelled(texts, decomposed), slot, self.folds_case)
        return np.where(np.isin(others, known) & ~np.isin(keys, known), others, keys)

    def _normalized(self, texts: pa.Array) -> pa.Array:
        return to_categories(texts, _PLAIN) if self.normalizes else texts

    def key(self, text: str | None, slot: int) -> int:
        if self.keeps_spelling:
            if text and text not in MISSING and not _MAY_CHANGE.search(text):
                return spelled_key(text, slot)
        elif text and text.isascii():
            return category_key(text, slot, self.folds_case)
        return int(self.keys(pa.array([text], pa.string()), slot)[0])

    def keys_of_cells(self, cells: list[str], slot: int, spelling: Spelling) -> list[int]:
        return self.keys(self.parse(strings(cells), spelling)[0], slot).tolist()

    def missing_nodes(
        self, g: Graph, texts: Value, spelling: Spelling, words: Iterable[str] = MISSING
    ) -> Value:
        markers = map(_marker_pattern if self.normalizes else chars.escaped, spelling.missing)
        return chars.matches(g, texts, "|".join([*map(chars.escaped, words), *markers]))

    def spelling_nodes(
        self, g: Graph, texts: Value, alphabet: list[str], spelling: Spelling
    ) -> Value:
        """Return the bits of each string's key that tell its spelling."""
        numbers = chars.characters(g, texts, alphabet)
        numbers = g.Where(chars.trimmed(g, numbers, alphabet), numbers, 0)
        encoded = [
            chars.utf8(composed(letter) if self.normalizes else letter) for letter in alphabet
        ]
        hashes = hashed(g, chars.spelled(g, numbers, encoded, 8))
        bits = g.Max(hashes // 2 ** (HASH_BITS - SPELLING_BITS), 1)
        return g.Where(self.missing_nodes(g, texts, spelling, [""]), 0, bits)

    def hash_nodes(
        self, g: Graph, texts: Value, alphabet: list[str], spelling: Spelling
    ) -> Iterable[Value]:
        """Yield each string's folded hash, or 0 if it is missing, in each Unicode form to try."""
        numbers, letters = chars.characters(g, texts, alphabet), alphabet
        is_in = partial(chars.is_in, g, numbers, alphabet)
        is_kept = chars.trimmed(g, numbers, alphabet)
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
        """Map the hashes that `hash_nodes` gives, as it folds each letter alone, to true keys."""
        if not self.folds_case:
            return {}
        words = [*TRUTHS, *(name for name in names if len(name) > 1 and not name.isascii())]
        words += map(decomposed, words.copy())
        folded = strings("".join(map(_folded, word)) for word in words)
        found = hash_text(folded, HASH_BITS).tolist()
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


def _as_strings(cells: pa.Array) -> pa.Array:
    if not pa.types.is_floating(cells.type):
        return cells.cast(pa.string())
    integers = cells.cast(pa.int64(), safe=False)  # Arrow would spell a long id as 1.2e+10
    whole = pc.equal(integers.cast(cells.type, safe=False), cells)
    texts = pc.if_else(whole, integers.cast(pa.string()), cells.cast(pa.string()))
    return nulled(texts, pc.is_nan(cells))


def _as_written(cells: pa.Array, spelling: Spelling) -> pa.Array:
    """Trim the cells, with null for blanks and for the user's own missing markers."""
    texts = respelled(pc.utf8_trim_whitespace(_as_strings(cells)), composed)
    gaps = strings(["", *spelling.missing])
    if spelling.missing:  # -999.0 is -999
        distinct = texts.unique()
        is_marker = pc.is_in(_normalized(distinct, _PLAIN), gaps)
        gaps = pa.concat_arrays([gaps, distinct.filter(is_marker)])
    elif np.diff(bytes_of(texts)[0]).all():  # as in most columns
        return texts
    return nulled(texts, pc.is_in(texts, gaps))


def to_categories(cells: pa.Array, spelling: Spelling) -> pa.Array:
    """Trim the cells, and give each category one spelling, whichever program wrote it."""
    cells = _as_strings(cells)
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
