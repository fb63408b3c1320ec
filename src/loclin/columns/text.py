"""Free text: each cell is a category, in case it recurs, and a set of words."""

import re
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import respelled, strings
from loclin.columns.base import ColumnKind
from loclin.columns.category import is_filled, to_labels
from loclin.columns.cells import Spelling
from loclin.columns.keys import bytes_of, read_only, word_keys
from loclin.kernels.encode.tokens import hash_words

TEXT_LENGTH = 2.0  # of a text's values as a vector; at 1, a stream learns its words too slowly
_MOST_WORDS = 2048  # distinct ones of a cell; the rest of it is not read
_SAMPLED, _HEAD = 100, 200  # values, and characters of each, that tell the kind
_MANY_VALUES = 50  # with fewer, each is learned well enough as a category
_PHRASE, _SENTENCE = 2, 4  # words
_ADDRESS = re.compile(r"\S*(?:://|www\.)\S*|\S+@\w\S*")
# About a word: two Han characters, or four of kana, Thai and the scripts near it.
_UNSPACED_WORD = re.compile(r"[\u3400-\u9fff]{2}|[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{4}")


class Words(ColumnKind):
    name, heading, example, n_texts, has_words = "words", "Free text", "some words", 1, True

    def matches(self, distinct: pa.Array) -> np.ndarray:
        return np.ones(len(distinct), bool)

    def suits(self, distinct: pa.Array, counts: np.ndarray) -> bool:
        """Many phrases, or a few sentences that seldom recur."""
        are_many = len(distinct) >= _MANY_VALUES
        if not are_many and 2 * len(distinct) <= counts.sum():
            return False
        sample = distinct[:: len(distinct) // _SAMPLED + 1].to_pylist()
        n_words = sum(_count_words(text[:_HEAD]) for text in sample) / len(sample)
        return n_words >= (_PHRASE if are_many else _SENTENCE)

    def parse(self, cells: pa.Array, spelling: Spelling) -> list[Any]:
        return [to_labels(cells, spelling)]

    def parse_one(self, value: Any, spelling: Spelling) -> list[Any]:
        is_plain = type(value) is str and value.isascii() and value == value.strip()
        if is_plain and is_filled(value, spelling):
            return [value]
        return super().parse_one(value, spelling)


WORDS = Words()


def words_of(texts: pa.Array, text_column: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compressed rows of keys and values. Long texts weigh no more than short ones."""
    if texts.null_count:  # a null may still have bytes
        texts = pc.coalesce(texts, strings([""]).cast(texts.type)[0])
    offsets, characters = bytes_of(respelled(texts, folded))
    sizes = np.minimum(2 * np.diff(offsets), _MOST_WORDS + 3)
    seen = np.zeros((min(4 << int(sizes.max(initial=0)).bit_length(), 2 * _MOST_WORDS), 2), "u8")
    starts, hashes = np.zeros(len(texts) + 1, np.int64), np.empty(sizes.sum(), np.uint64)
    hash_words(read_only(offsets, np.int64), read_only(characters), seen, starts, hashes)
    counts = np.diff(starts)
    values = np.repeat((TEXT_LENGTH / np.sqrt(np.maximum(counts, 1))).astype(np.float32), counts)
    return starts, word_keys(hashes[: starts[-1]], text_column), values


def _count_words(text: str) -> int:
    """Addresses are none, and nor is anything with a digit, such as the parts of an id."""
    spaced, count = _UNSPACED_WORD.subn(" ", _ADDRESS.sub(" ", text))
    parts = (part for part in spaced.split() if not any(map(str.isdigit, part)))
    return count + sum(any(map(str.isalpha, part)) for part in parts)


def folded(text: str) -> str:
    return normalize("NFKC", text).casefold()
