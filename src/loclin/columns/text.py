"""Free text: each cell is a category, in case it recurs, and a set of words and their pairs."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import bytes_of, respelled, strings
from loclin.columns.category import CategoryColumn, is_filled, to_labels
from loclin.columns.cells import Spelling, quoted
from loclin.columns.keys import first_word_key, read_only, word_keys
from loclin.graph import characters as chars
from loclin.graph.hashing import PRIME, START, finished
from loclin.kernels.encode.tokens import LETTER, UNSPACED, hash_words, sort_of

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

TEXT_LENGTH = 2.0  # the L2 norm of a cell's word values; at 1, a stream learns words too slowly
_MOST_WORDS = 2048  # a cell is read only up to this many distinct words, or twice that with pairs
_SAMPLED, _HEAD = 100, 200  # the kind is inferred from this many values, cut to this length
_MANY_VALUES = 50  # with fewer, each is learned well enough as a category
_PHRASE, _SENTENCE = 2, 4  # the least mean number of words
_ADDRESS = re.compile(r"\S*(?:://|www\.)\S*|\S+@\w\S*")
# About a word: two Han characters, or four of kana, Thai and the scripts near it.
_UNSPACED_WORD = re.compile(r"[\u3400-\u9fff]{2}|[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{4}")
_SORTS, _UNIT_BITS = 4, 23  # in ONNX, a character is its code point times _SORTS, plus its sort
EMPTY = np.array("", object)


@dataclass(frozen=True)
class TextColumn(CategoryColumn):
    kind: Literal["words"] = "words"  # type: ignore[assignment]
    has_pairs: bool = True  # two adjacent words count as one more word, as in "not good"

    heading, example, normalizes = "Free text", "some words", False
    has_fixed_norm = True  # a long text weighs no more than a short one

    @classmethod
    def infer_from_type(cls, cells: pa.Array) -> None:
        return None

    @classmethod
    def infer_from_strings(cls, distinct: pa.Array, counts: np.ndarray) -> Self | None:
        """Accept many phrases, or a few sentences that seldom recur."""
        are_many = len(distinct) >= _MANY_VALUES
        if not are_many and 2 * len(distinct) <= counts.sum():
            return None
        sample = distinct[:: len(distinct) // _SAMPLED + 1].to_pylist()
        n_words = sum(_count_words(text[:_HEAD]) for text in sample) / len(sample)
        return cls() if n_words >= (_PHRASE if are_many else _SENTENCE) else None

    def parse(self, cells: pa.Array, spelling: Spelling) -> list[Any]:
        return [to_labels(cells, spelling)]

    def parse_one(self, value: Any, spelling: Spelling) -> list[Any]:
        is_plain = type(value) is str and value.isascii() and value == value.strip()
        if is_plain and is_filled(value, spelling):
            return [value]
        return super().parse_one(value, spelling)

    def words(self, texts: pa.Array, slot: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return compressed rows of keys and values. Long texts weigh no more than short ones."""
        if texts.null_count:  # a null may still have bytes
            texts = pc.coalesce(texts, strings([""]).cast(texts.type)[0])
        offsets, characters = bytes_of(respelled(texts, folded))
        most = _MOST_WORDS << self.has_pairs
        sizes = np.minimum(2 * np.diff(offsets), most + 3)
        room = min(4 << int(sizes.max(initial=0)).bit_length(), 2 * most)
        seen = np.zeros((room, 2), np.uint64)
        starts, hashes = np.zeros(len(texts) + 1, np.int64), np.empty(sizes.sum(), np.uint64)
        text = read_only(offsets, np.int64), read_only(characters)
        hash_words(*text, self.has_pairs, seen, starts, hashes)
        counts = np.diff(starts)
        values = (TEXT_LENGTH / np.sqrt(np.maximum(counts, 1))).astype(np.float32)
        return starts, word_keys(hashes[: starts[-1]], slot), np.repeat(values, counts)

    def word_nodes(self, g: Graph, texts: Value, slot: int, spelling: Spelling, name: str) -> Value:
        """Return the keys of `words` as (texts, words), with 0 wherever there is none."""
        alphabet = chars.alphabet_of(chars.usual_characters())
        texts = g.Where(self.missing_nodes(g, texts, spelling), EMPTY, texts)
        numbers = chars.characters(g, texts, alphabet)
        is_long = (numbers > 0).count(1, keepdims=True) >= chars.MOST_CHARACTERS
        is_bad = is_long | numbers.equals(alphabet.index(chars.FOREIGN))
        problem = "is too long, or has a character beyond Unicode's basic plane"
        numbers = numbers + g.refuse(is_bad, f"a cell of {quoted(name)} {problem}", np.int64)
        units = [[_unit(each) for each in folded(letter)] for letter in alphabet]
        found = chars.spelled(g, numbers, units, _UNIT_BITS)
        codes, sorts = found // _SORTS, found % _SORTS
        is_letter, is_unspaced = sorts.equals(LETTER), sorts.equals(UNSPACED)
        goes_on = is_letter & (chars.shifted(g, is_letter, 1) > 0)

        ends_run = is_letter & chars.shifted(g, is_letter, -1).equals(0)

        def step(at: Value, state: Value, last: Value) -> list[Value | bool]:
            state = g.BitwiseXor(g.Where(goes_on.take(at), state, START), codes.take(at)) * PRIME
            return [True, state, g.Where(ends_run.take(at), state, last), state, last]

        first = g.zeros(g.Shape(texts), np.int64), np.int64
        scanned = g.loop(g.Shape(codes).take(1, 0), step, [first] * 2, [np.int64] * 2)
        states, lasts = map(g.Transpose, scanned[2:])
        ends_pair = is_unspaced & (chars.shifted(g, is_unspaced, 1) > 0)
        pairs = g.BitwiseXor(chars.shifted(g, states, 1), codes)
        if self.has_pairs:
            ends_pair = ends_pair | (ends_run & ~lasts.equals(0))
            pairs = g.Where(ends_run, g.BitwiseXor(lasts * PRIME, states), pairs)
        ends, states = g.join([is_unspaced | ends_run, ends_pair]), g.join([states, pairs * PRIME])
        return distinct_word_nodes(g, g.Where(ends, finished(g, states), 0), slot)


def distinct_word_nodes(g: Graph, hashes: Value, slot: int) -> Value:
    """Turn rows of hashes, with 0 for none, into keys that a row has once."""
    hashes = g.Pad(hashes, [0, 0, 0, 1])
    hashes = g.several(2, "TopK", hashes, g.ReduceMax((hashes > 0).count(1)) + 1)[0]
    is_first = (hashes > 0) & ~hashes.equals(chars.shifted(g, hashes, 1))
    return g.Where(is_first, hashes + first_word_key(slot), 0)


WORDS = TextColumn()


def _unit(character: str) -> int:
    code = max(ord(character), 1)  # 0 would be no character
    return code * _SORTS + sort_of.py_func(code)  # type: ignore[attr-defined]


def _count_words(text: str) -> int:
    """Count a text's words, leaving out addresses and anything with a digit, such as an id."""
    spaced, count = _UNSPACED_WORD.subn(" ", _ADDRESS.sub(" ", text))
    parts = (part for part in spaced.split() if not any(map(str.isdigit, part)))
    return count + sum(any(map(str.isalpha, part)) for part in parts)


def folded(text: str) -> str:
    return normalize("NFKC", text).casefold()
