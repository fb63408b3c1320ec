"""Every feature has a 64-bit key, which says what it is made from.

A numeric column's key is its number, and its missing flag's key is the complement of that. The flag
for its n-th placeholder, from 0, has the complement of that number plus 2⁶⁰ + n·2⁵².
A category's key is the bits 100, then its text column's number, then a hash of its folded text.
Where spellings are kept apart it starts with 101, and the last bits hash the text as written.
A word's key is made like a category's, after the bits 110.
"""

import functools
from collections.abc import Callable
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from loclin.columns import arrow
from loclin.columns.arrow import bytes_of, is_ascii, respelled
from loclin.columns.cells import MISSING
from loclin.kernels.encode.features import (
    FNV_PRIME,
    FNV_START,
    HASH_BITS,
    MIXER,
    PLACEHOLDER,
    RANK_SHIFT,
    WORD,
    hash_spellings,
    hash_strings,
)
from loclin.kernels.hash_table import SPELLED, SPELLING_BITS, fill_table, look_up, look_up_features

_ALL_BITS = 2**64 - 1
TRUTHS = {"true": "1", "false": "0"}
_FIRST_CATEGORY, _FIRST_SPELLED, _FIRST_WORD = -(2**63), SPELLED << 61, WORD << 61
SPELLING = 2**SPELLING_BITS - 1  # the bits of a key that tell a category's spellings apart


def read_only(array: np.ndarray, dtype: type | None = None) -> np.ndarray:
    """Return a contiguous read-only view, so that a kernel compiles once for any user's array."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def hash_text(strings: pa.Array, bits: int, lowered: bool = False) -> np.ndarray:
    """Hash each string to an int64, which is 0 for nulls only. Only ASCII can be lowered."""
    hashes = np.empty(len(strings), np.uint64)
    if len(strings):
        offsets, characters = bytes_of(strings)
        if lowered:
            offsets, characters = _lowered(offsets, characters)
        hash_strings(read_only(offsets, np.int64), read_only(characters), hashes)
        hashes = np.maximum(hashes >> np.uint64(64 - bits), np.uint64(1))
        _zero_nulls(hashes, strings)
    return hashes.view(np.int64)


def _zero_nulls(hashes: np.ndarray, strings: pa.Array) -> None:
    if strings.null_count:
        valid = np.unpackbits(np.frombuffer(strings.buffers()[0], np.uint8), bitorder="little")
        hashes *= valid[strings.offset : strings.offset + len(strings)]


def _lowered(offsets: np.ndarray, characters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lower ASCII strings other than single letters. Arrow's ascii_lower misreads some slices."""
    offsets, characters = offsets - offsets[0], characters[offsets[0] : offsets[-1]]
    is_capital = characters - np.uint8(ord("A")) < 26
    is_capital[offsets[:-1][offsets[1:] - offsets[:-1] == 1]] = False
    return offsets, characters + is_capital.view(np.uint8) * np.uint8(ord("a") - ord("A"))


def table_of(keys: np.ndarray, room: int = 0) -> np.ndarray:
    """Build a hash table from each 64-bit key to its position, with room for so many more."""
    table = np.full((max(256, 2 << (len(keys) + room).bit_length()), 2), -1)
    fill_table(read_only(keys.view(np.int64)), table)
    return table


def positions_in(distinct: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Find each key among the distinct ones, or give -1, much faster than a binary search."""
    found = np.empty(len(keys), np.int64)
    look_up(read_only(keys).view(np.int64), table_of(distinct), found)
    return found


def features_in(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return each key's feature, or else that of its category's first spelling, or else -1."""
    features = np.empty(len(keys), np.int64)
    look_up_features(read_only(keys, np.int64), table, features)
    return features


def category_keys(strings: pa.Array, text_column: int, ignore_case: bool = True) -> np.ndarray:
    hashes = _caseless_hashes(strings) if ignore_case else hash_text(strings, HASH_BITS)
    return hashes + (_FIRST_CATEGORY + (text_column << HASH_BITS))


def category_key(text: str, text_column: int, ignore_case: bool = True) -> int:
    """Return what `category_keys` does for one text, without Arrow's overhead."""
    folded = _hash(caseless(text) if ignore_case else text, HASH_BITS)
    return _FIRST_CATEGORY + (text_column << HASH_BITS) + folded


def _hash(text: str, bits: int) -> int:
    state = FNV_START
    for byte in text.encode():
        state = (state ^ byte) * FNV_PRIME & _ALL_BITS
    return max(((state ^ state >> 32) * MIXER & _ALL_BITS) >> 64 - bits, 1)


def spelled_keys(
    strings: pa.Array, text_column: int, normalized: Callable[[pa.Array], pa.Array]
) -> np.ndarray:
    """Return keys that keep spellings apart. `normalized` does all the folding but that of case."""
    hashes, is_unusual = np.empty(len(strings), np.int64), np.empty(len(strings), bool)
    offsets, characters = bytes_of(strings)
    arrays = read_only(offsets, np.int64), read_only(characters), _special_table()
    hash_spellings(*arrays, hashes, is_unusual)
    if len(rows := np.flatnonzero(is_unusual)):
        encoded = strings.take(arrow.from_numbers(rows)).dictionary_encode("encode")
        folded = _caseless_hashes(normalized(encoded.dictionary)) & ~SPELLING
        places = np.from_dlpack(encoded.indices).astype(np.intp)
        hashes[rows] = folded[places] + (hashes[rows] & SPELLING)
    _zero_nulls(hashes, strings)
    return hashes + (_FIRST_SPELLED + (text_column << HASH_BITS))


def spelled_key(text: str, text_column: int) -> int:
    """Return what `spelled_keys` does for one text that needs no normalising."""
    folded = _hash(caseless(text), HASH_BITS) & ~SPELLING
    return _FIRST_SPELLED + (text_column << HASH_BITS) + folded + _hash(text, SPELLING_BITS)


@functools.cache
def _special_table() -> np.ndarray:
    words = sorted({word.lower() for word in (*MISSING, *TRUTHS) if word})
    return table_of(hash_text(arrow.strings(words), HASH_BITS))


def folded_keys(keys: np.ndarray) -> np.ndarray:
    """Return keys that are equal for all spellings of a category."""
    return np.where(keys >> 61 == SPELLED, keys & ~SPELLING, keys)


def other_spellings(keys: np.ndarray) -> np.ndarray:
    """Return the key of another spelling of each category. Other keys stay as they are."""
    return np.where(keys >> 61 == SPELLED, keys ^ 1, keys)


def blank_keys(text_columns: tuple[int, ...]) -> np.ndarray:
    return _FIRST_CATEGORY + (np.array(text_columns, np.int64) << HASH_BITS)


def word_keys(hashes: np.ndarray, text_column: int) -> np.ndarray:
    keys = (hashes >> np.uint64(64 - HASH_BITS)).view(np.int64)
    keys += first_word_key(text_column)
    return keys


def first_word_key(text_column: int) -> int:
    return _FIRST_WORD + (text_column << HASH_BITS)


def caseless(text: str) -> str:
    """Fold a text's letter case. Single letters, as in grades and codes, keep theirs."""
    text = normalize("NFC", text)
    folded = normalize("NFC", text.casefold()) if len(text) > 1 else text
    return TRUTHS.get(folded, folded)


def _caseless_hashes(strings: pa.Array) -> np.ndarray:
    """Hash the `caseless` form of each string, with no Python call for ASCII text."""
    if is_ascii(strings):
        hashes = hash_text(strings, HASH_BITS, lowered=True)
    else:
        encoded = strings.dictionary_encode("encode")
        distinct = hash_text(respelled(encoded.dictionary, caseless), HASH_BITS, lowered=True)
        hashes = distinct[np.from_dlpack(encoded.indices).astype(np.intp)]
    for word, digit in _truth_hashes():
        if (is_word := hashes == word).any():
            hashes[is_word] = digit
    return hashes


@functools.cache
def _truth_hashes() -> list[list[int]]:
    return [hash_text(arrow.strings(pair), HASH_BITS).tolist() for pair in TRUTHS.items()]


def is_category(keys: np.ndarray) -> np.ndarray:
    return keys < _FIRST_WORD


def is_word(keys: np.ndarray) -> np.ndarray:
    return keys >> 61 == WORD


def is_text(keys: np.ndarray) -> np.ndarray:
    """Tell which keys are categories or words."""
    return keys < _FIRST_WORD // 2


def is_level(keys: np.ndarray) -> np.ndarray:
    """Tell which keys are categories or missing flags. A row has at most one for each column."""
    return (keys < 0) & ~is_word(keys)


def is_free_text(keys: np.ndarray, word_columns: tuple[int, ...]) -> np.ndarray:
    """Tell which keys are words, or whole cells of free text, which may be single words."""
    is_there = (column_of(keys)[:, None] == np.array(word_columns, np.int64)).any(axis=1)
    return is_there & is_text(keys) & ~is_blank_category(keys)


def column_of(keys: np.ndarray) -> np.ndarray:
    """Return each key's place among a row's numbers or, for a category or word, its texts."""
    text_columns = (keys & 2**61 - 1) >> HASH_BITS
    numbers = np.where(keys < -PLACEHOLDER, ~keys % 2**RANK_SHIFT, np.maximum(keys, ~keys))
    return np.where(is_text(keys), text_columns, numbers)


def flagged_keys(keys: np.ndarray) -> np.ndarray:
    """Return the key of the number that each flag is for, and -1 for other features."""
    return np.where((keys < 0) & ~is_text(keys), column_of(keys), -1)


def is_placeholder(keys: np.ndarray) -> np.ndarray:
    return (keys < -PLACEHOLDER) & ~is_text(keys)


def is_blank_category(keys: np.ndarray) -> np.ndarray:
    return keys & (2**HASH_BITS - 1) == 0


def is_gap_category(keys: np.ndarray) -> np.ndarray:
    """Tell which categories are blanks, or words for a gap such as NA."""
    return is_category(keys) & (keys & (2**HASH_BITS - 1 - SPELLING) == 0)
