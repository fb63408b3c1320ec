"""Counting the categories and words of text columns, and choosing those that a model may keep."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import from_numbers, to_floats
from loclin.columns.keys import column_of, is_free_text, is_word
from loclin.columns.schema import Schema

MAX_CATEGORIES, _MAX_WORDS = 2**18, 2**16
_SMALL_VOCABULARY = 32  # with up to this many categories, even those seen once have a feature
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
        """The keys that were written in several ways."""
        ways = Counter(key for key, _ in self.spellings)
        return np.array([key for key, count in ways.items() if count > 1], np.int64)

    def take(self, kept: np.ndarray) -> "CategoryCounts":
        return replace(self, keys=self.keys[kept], rows=self.rows[kept])

    def commonest(self, count: int) -> "CategoryCounts":
        if len(self.keys) <= count:
            return self
        # Ties fall by the hash alone, so that no column is preferred.
        return self.take(np.sort(np.lexsort((self.keys & 0xFFFFFF, -self.rows))[:count]))


def count_categories(
    texts: Sequence[pa.Array], schema: Schema, words: np.ndarray | None = None
) -> CategoryCounts:
    """Count each key's rows. `words` has the key of each word, once for each row that has it."""
    keys, rows = [np.empty(0, np.int64)], [np.empty(0)]
    if words is not None:
        distinct, counts = np.unique(words, return_counts=True)
        keys, rows = [distinct], [counts.astype(float)]
    spellings: Counter[tuple[int, str]] = Counter()
    for slot, text in enumerate(texts):
        distinct, tallies = pc.value_counts(text).flatten()
        keys.append(schema.texts[slot].keys(distinct, slot))
        rows.append(counts := to_floats(tallies))
        named = np.arange(len(counts))
        if len(named) > _NAMES_A_COLUMN:
            named = named[counts > 1]
            named = named[np.argsort(-counts[named], kind="stable")[:_NAMES_A_COLUMN]]
        names = distinct.take(from_numbers(named)).to_pylist()
        for key, name, count in zip(keys[-1][named].tolist(), names, counts[named], strict=True):
            spellings[key, (name or "")[:LONGEST_NAME]] += int(count)
    return _summed(keys, rows, spellings)


def merge_vocabularies(parts: Sequence[CategoryCounts]) -> CategoryCounts:
    spellings: Counter[tuple[int, str]] = Counter()
    for part in parts:
        if len(spellings) < _MAX_NAMES:
            spellings.update(part.spellings)
    merged = _summed([part.keys for part in parts], [part.rows for part in parts], spellings)
    return merged.commonest(2 * MAX_CATEGORIES)


def recurring(counts: CategoryCounts, schema: Schema) -> tuple[CategoryCounts, CategoryCounts]:
    """Return the categories without ids, which teach nothing, and the words, commonest first."""
    if schema.word_columns:  # anyone can test a hash, so rare text may not have one
        is_free = is_free_text(counts.keys, schema.word_columns)
        counts = counts.take(~is_free | (counts.rows >= FEWEST_NAMED_ROWS))
    are_words = is_word(counts.keys)
    words, categories = counts.take(are_words).commonest(_MAX_WORDS), counts.take(~are_words)
    columns = column_of(categories.keys)
    kept = (categories.rows > 1) | (np.bincount(columns)[columns] <= _SMALL_VOCABULARY)
    by_frequency = np.argsort(-words.rows, kind="stable")
    return categories.take(kept).commonest(MAX_CATEGORIES), words.take(by_frequency)


def _summed(
    keys: list[np.ndarray], rows: list[np.ndarray], spellings: Counter[tuple[int, str]]
) -> CategoryCounts:
    distinct, inverse = np.unique(np.concatenate(keys), return_inverse=True)
    totals = np.bincount(inverse, np.concatenate(rows)).astype(np.int64)
    return CategoryCounts(distinct, totals, spellings)
