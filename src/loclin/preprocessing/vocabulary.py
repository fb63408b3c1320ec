"""Counting the categories and words of text columns, and choosing those that a model may keep."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from loclin.columns.arrow import dictionary_of, from_numbers
from loclin.columns.keys import column_of, folded_keys, is_blank_category, is_free_text, is_word
from loclin.columns.schema import Schema

MAX_CATEGORIES, _MAX_WORDS = 2**18, 2**16
_MOST_COUNTED = 2**19  # categories, and as many words, while the rows are read
_FEW_ROWS = 100  # a smaller table cannot spare its rare categories
_SMALL_VOCABULARY = 32  # there, up to this many have a feature even if they are seen once
FEWEST_NAMED_ROWS = 3  # a rarer text may be a person's, so no model file holds it
LONGEST_NAME = 100
_MAX_NAMES, _NAMES_A_COLUMN = 2**15, 256


@dataclass(frozen=True, eq=False)
class CategoryCounts:
    keys: np.ndarray  # int64, sorted unless taken in another order
    rows: np.ndarray
    spellings: Counter[tuple[int, str]] = field(default_factory=Counter)  # of the commonest keys

    @cached_property
    def names(self) -> dict[int, str]:
        """By key, the commonest spelling, unless that is rare."""
        ranked = sorted((-rows, spelling) for spelling, rows in self.spellings.items())
        return dict(spelling for rows, spelling in ranked[::-1] if -rows >= FEWEST_NAMED_ROWS)

    @property
    def respelled_keys(self) -> np.ndarray:
        """The keys of the categories that were written in several ways."""
        folded, ways = np.unique(folded_keys(self.keys), return_counts=True)
        return folded[(ways > 1) & ~is_blank_category(folded)]

    def take(self, kept: np.ndarray) -> "CategoryCounts":
        return replace(self, keys=self.keys[kept], rows=self.rows[kept])

    def commonest(self, count: int) -> "CategoryCounts":
        if len(self.keys) <= count:
            return self
        # Ties fall by the hash alone, so that no column is preferred.
        ranks = (self.keys & 0xFFFFFF) - self.rows * 2**24
        last = np.partition(ranks, count - 1)[count - 1]
        is_kept = ranks < last
        is_kept[np.flatnonzero(ranks == last)[: count - is_kept.sum()]] = True
        return self.take(is_kept)


class CodedText(NamedTuple):
    """A column's distinct texts with their keys, and which of them each row has."""

    distinct: pa.Array
    keys: np.ndarray
    places: np.ndarray


def coded_texts(texts: Sequence[pa.Array], schema: Schema) -> list[CodedText]:
    return [
        CodedText(distinct, schema.texts[slot].keys(distinct, slot), places)
        for slot, (distinct, places) in enumerate(map(dictionary_of, texts))
    ]


def count_categories(texts: Sequence[CodedText], words: np.ndarray | None = None) -> CategoryCounts:
    """Count each key's rows. `words` has the key of each word, once for each row that has it."""
    keys, rows = [np.empty(0, np.int64)], [np.empty(0)]
    if words is not None:
        distinct, counts = np.unique(words, return_counts=True)
        keys, rows = [distinct], [counts.astype(float)]
    spellings: Counter[tuple[int, str]] = Counter()
    for text in texts:
        counts = np.bincount(text.places)
        named = np.flatnonzero(counts)
        keys.append(text.keys[named])
        rows.append(counts[named].astype(float))
        if len(named) > _NAMES_A_COLUMN:
            named = np.flatnonzero(counts > 1)
            named = named[np.argsort(-counts[named], kind="stable")[:_NAMES_A_COLUMN]]
        names = text.distinct.take(from_numbers(named)).to_pylist()
        found = zip(text.keys[named].tolist(), names, counts[named].tolist(), strict=True)
        for key, name, count in found:
            spelling = key, (name or "")[:LONGEST_NAME]
            spellings[spelling] = spellings.get(spelling, 0) + count
    return _summed(keys, rows, spellings)


def merge_vocabularies(parts: Sequence[CategoryCounts]) -> CategoryCounts:
    spellings: Counter[tuple[int, str]] = Counter()
    for part in parts:
        if len(spellings) < _MAX_NAMES:
            spellings.update(part.spellings)
    merged = _summed([part.keys for part in parts], [part.rows for part in parts], spellings)
    # Each kind has its own room, or the many rare pairs of words would crowd categories out.
    are_words = is_word(merged.keys)
    kinds = (merged.take(own).commonest(_MOST_COUNTED) for own in (~are_words, are_words))
    keys, rows = map(np.concatenate, zip(*((kind.keys, kind.rows) for kind in kinds), strict=True))
    return replace(merged, keys=keys, rows=rows)


def recurring(
    counts: CategoryCounts, schema: Schema, n_rows: int | None
) -> tuple[CategoryCounts, CategoryCounts]:
    """Return the categories that get features, and the words, commonest first.

    The weight of a category of one or two rows would give those rows' targets away. `n_rows` is
    None in a stream, where any category may yet recur.
    """
    if schema.word_columns:  # anyone can test a hash, so rare text may not have one
        is_free = is_free_text(counts.keys, schema.word_columns)
        counts = counts.take(~is_free | (counts.rows >= FEWEST_NAMED_ROWS))
    are_words = is_word(counts.keys)
    words, categories = counts.take(are_words).commonest(_MAX_WORDS), counts.take(~are_words)
    by_frequency = np.argsort(-words.rows, kind="stable")
    is_large = n_rows is not None and n_rows >= _FEW_ROWS
    return _frequent(categories, is_large), words.take(by_frequency)


def _frequent(counts: CategoryCounts, is_large: bool) -> CategoryCounts:
    """Keep the spellings with enough rows. The commonest comes first, and counts rare ones too."""
    fewest, folded = FEWEST_NAMED_ROWS if is_large else 2, folded_keys(counts.keys)
    counts = counts.take(np.lexsort((-counts.rows, folded)))
    distinct, firsts = np.unique(np.sort(folded), return_index=True)
    is_kept = counts.rows >= fewest
    rows = counts.rows.copy()
    rows[firsts] += np.add.reduceat(rows * ~is_kept, firsts) - (rows * ~is_kept)[firsts]
    columns = column_of(distinct)
    is_small = (np.bincount(columns)[columns] <= _SMALL_VOCABULARY) & (not is_large)
    is_kept[firsts] = (rows[firsts] >= fewest) | is_small
    return replace(counts, rows=rows).take(is_kept).commonest(MAX_CATEGORIES)


def _summed(
    keys: list[np.ndarray], rows: list[np.ndarray], spellings: Counter[tuple[int, str]]
) -> CategoryCounts:
    distinct, inverse = np.unique(np.concatenate(keys), return_inverse=True)
    totals = np.bincount(inverse, np.concatenate(rows)).astype(np.int64)
    return CategoryCounts(distinct, totals, spellings)
