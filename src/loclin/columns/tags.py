"""Lists such as red|wool: each cell is a category, in case it recurs, and a set of tags."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loclin.columns.arrow import to_floats
from loclin.columns.category import CATEGORY, to_categories
from loclin.columns.cells import Spelling
from loclin.columns.keys import category_keys, first_word_key
from loclin.columns.text import EMPTY, TextColumn, distinct_word_nodes
from loclin.graph import characters as chars
from loclin.kernels.encode.features import HASH_BITS

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value

_SEPARATORS = "|;,"
_SAMPLED, _HEAD = 2000, 1000  # the kind is inferred from this many values, cut to this length
_FEW_VALUES = 20  # so few lists are learned well as categories
_MOST_WORDS = 3  # of a tag, on average
_PLAIN = Spelling()


@dataclass(frozen=True)
class TagsColumn(TextColumn):
    kind: Literal["tags"] = "tags"  # type: ignore[assignment]
    separator: Literal["|", ";", ","] = "|"

    heading, example, normalizes, has_fixed_norm = "Lists of tags", "tag", True, False

    @classmethod
    def infer_from_strings(cls, distinct: pa.Array, counts: np.ndarray) -> Self | None:
        """Accept many lists of short tags, if a tag is in two or more of the lists on average."""
        if len(distinct) <= _FEW_VALUES:
            return None
        sample = distinct[:: len(distinct) // _SAMPLED + 1]
        for separator in _SEPARATORS:
            if 4 * to_floats(pc.match_substring(sample, separator)).sum() >= len(sample):
                lists = ({*map(str.strip, c[:_HEAD].split(separator))} for c in sample.to_pylist())
                tags = [tag for each in lists for tag in each if tag]
                are_short = sum(len(tag.split()) for tag in tags) <= _MOST_WORDS * len(tags)
                if are_short and len(tags) >= 2 * len(set(tags)):
                    return cls(separator=separator)  # type: ignore[arg-type]
        return None

    def parse(self, cells: pa.Array, spelling: Spelling) -> list[Any]:
        return CATEGORY.parse(cells, spelling)

    def parse_one(self, value: Any, spelling: Spelling) -> list[Any]:
        return CATEGORY.parse_one(value, spelling)

    def words(self, texts: pa.Array, slot: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return compressed rows of keys and values. Each tag counts fully, and once."""
        lists = pc.split_pattern(texts, self.separator)
        sizes = np.nan_to_num(to_floats(pc.list_value_length(lists))).astype(np.int64)
        rows = np.repeat(np.arange(len(texts)), sizes)
        hashes = category_keys(to_categories(lists.flatten(), _PLAIN), 0) % 2**HASH_BITS
        order = np.lexsort((hashes, rows))
        rows, hashes = rows[order], hashes[order]
        is_new = (hashes > 0) & (np.diff(hashes, prepend=0) | np.diff(rows, prepend=-1) != 0)
        starts = np.searchsorted(rows[is_new], np.arange(len(texts) + 1))
        return starts, hashes[is_new] + first_word_key(slot), np.ones(starts[-1], np.float32)

    def word_nodes(self, g: Graph, texts: Value, slot: int, spelling: Spelling, name: str) -> Value:
        texts = g.Where(self.missing_nodes(g, texts, spelling), EMPTY, texts)
        closed = g.StringConcat(texts, np.array(self.separator, object))  # so that none is empty
        tags = g.several(2, "StringSplit", closed, delimiter=self.separator)[0]
        distinct, _, inverse = g.several(3, "Unique", tags)
        (hashes,) = self.hash_nodes(
            g, distinct, chars.alphabet_of(chars.usual_characters()), _PLAIN
        )
        return distinct_word_nodes(g, g.Reshape(hashes.take(inverse, 0), g.Shape(tags)), slot)
