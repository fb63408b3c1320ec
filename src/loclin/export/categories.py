"""From strings to the sparse features of their categories and words.

The names that the model keeps are looked up. Only other strings are hashed, which is much slower.
"""

import numpy as np

from loclin.columns.arrow import strings
from loclin.columns.category import decomposed, variants
from loclin.columns.keys import (
    SPELLING,
    column_of,
    features_in,
    is_blank_category,
    is_category,
    is_word,
    table_of,
)
from loclin.columns.text import EMPTY, TEXT_LENGTH
from loclin.graph.builder import Graph, Value
from loclin.graph.characters import alphabet_of, usual_characters
from loclin.kernels.encode.features import HASH_BITS
from loclin.preprocessing.encoder import Encoder

_NOT_LISTED = -2
_NULL = "None"  # what ONNX Runtime makes of Python's None


def category_features(g: Graph, cells: Value, encoder: Encoder, slots: list[int]) -> Value:
    """Map the strings (rows, slots) of equal columns to their sparse features, or to -1."""
    schema, keys = encoder.schema, encoder.keys[encoder.n_dense :]
    own = np.flatnonzero(is_category(keys) & np.isin(column_of(keys), slots))
    table, column = table_of(keys), schema.texts[slots[0]]
    unnamed = set(keys[own][~is_blank_category(keys[own])].tolist())
    # A slot and a folded hash find a category's first feature, and a spelling the others.
    divisor = SPELLING + 1 if column.keeps_spelling else 1
    places = ((column_of(keys[own]) << HASH_BITS) + keys[own] % 2**HASH_BITS) // divisor
    by_hash = dict(zip(places[::-1].tolist(), own[::-1].tolist(), strict=True))
    firsts = np.array([by_hash[place] for place in places.tolist()], np.int64)
    spellings = (firsts * divisor + keys[own] % divisor)[firsts != own]
    by_spelling = dict(zip(spellings.tolist(), own[firsts != own].tolist(), strict=True))
    by_name, letters = dict[str, int](), set[str]()
    for slot in slots:
        names, base = _names_in(encoder, slot), slot << HASH_BITS
        listed = [*dict.fromkeys(["", "True", "False", *names, *map(decomposed, names)])]
        found = column.keys_of_cells(listed, slot, schema.spelling)
        features = features_in(table, np.array(found)).tolist()
        by_name |= {f"{slot}:{name}": at for name, at in zip(listed, features, strict=True)}
        if _is_null(encoder, slot):
            by_name[f"{slot}:{_NULL}"] = features[0]
        unnamed.difference_update(found)
        letters.update(*names)
        for alias, key in column.aliases(names, slot, schema.spelling).items():
            if (place := (base + key % 2**HASH_BITS) // divisor) in by_hash:
                by_hash[(base + alias) // divisor] = by_hash[place]
    alphabet = alphabet_of(letters | (usual_characters() if unnamed else variants(letters)))
    prefixes = np.array([f"{slot}:" for slot in slots], object)
    of_listed = g.look_up(g.StringConcat(prefixes, cells), by_name, _NOT_LISTED)

    def with_the_others() -> Value:
        flat = of_listed.reshape(-1)
        places = g.NonZero(flat.equals(_NOT_LISTED)).reshape(-1)
        distinct, _, inverse = g.several(3, "Unique", cells.reshape(-1).take(places, 0))
        bases = g.Gather(np.array(slots) << HASH_BITS, places % len(slots))
        first, *others = (
            g.look_up((hashes.take(inverse, 0) + bases) // divisor, by_hash, -1)
            for hashes in column.hash_nodes(g, distinct, alphabet, schema.spelling)
        )
        for other in others:
            first = g.Where(first < 0, other, first)
        if by_spelling:
            bits = column.spelling_nodes(g, distinct, alphabet, schema.spelling).take(inverse, 0)
            exact = g.look_up(first * divisor + bits, by_spelling, -1)
            first = g.Where(exact < 0, first, exact)
        return g.Reshape(g.ScatterElements(flat, places, first), g.Shape(of_listed))

    return g.if_any(of_listed.equals(_NOT_LISTED), with_the_others, of_listed)


def _is_null(encoder: Encoder, slot: int) -> bool:
    """Tell whether "None" can only be a gap, since the column has no such category."""
    key = encoder.schema.texts[slot].keys_of_cells([_NULL], slot, encoder.schema.spelling)
    return bool(encoder.feature_map.find(np.array(key))[0] < 0)


def _names_in(encoder: Encoder, slot: int) -> list[str]:
    keys = encoder.keys[is_category(encoder.keys) & (column_of(encoder.keys) == slot)]
    return [name for key in keys.tolist() if (name := encoder.category_names.get(str(key)))]


def word_features(g: Graph, cells: Value, encoder: Encoder, slot: int) -> tuple[Value, Value]:
    """Map strings (rows,) to their words' sparse features or -1, and values, as (rows, words)."""
    schema, keys = encoder.schema, encoder.keys[encoder.n_dense :]
    column, name = schema.free_texts[slot], schema.features[schema.text_columns[slot]]
    own = np.flatnonzero(is_word(keys) & (column_of(keys) == slot))
    by_key = dict(zip(keys[own].tolist(), own.tolist(), strict=True))
    listed = [*dict.fromkeys(["", *_names_in(encoder, slot)])]
    (parsed,) = column.parse(strings(listed), schema.spelling)
    starts, found, _ = column.words(parsed, slot)
    table = np.zeros((len(listed), np.diff(starts).max() + 1), np.int64)  # 0 is no word
    for row, part in zip(table, np.split(found, starts[1:-1]), strict=True):
        row[: len(part)] = part
    nulls = {_NULL: 0} if _is_null(encoder, slot) else {}
    places = g.look_up(cells, {name: at for at, name in enumerate(listed)} | nulls, -1)
    of_listed = g.Gather(table, places)

    def with_the_others() -> Value:
        distinct, _, inverse = g.several(3, "Unique", g.Where(places < 0, cells, EMPTY))
        others = column.word_nodes(g, distinct, slot, schema.spelling, name).take(inverse, 0)
        return g.join([g.Where((places < 0).unsqueeze(1), 0, of_listed), others])

    words = g.if_any(places < 0, with_the_others, of_listed)
    is_there = words < 0
    counts = g.Max(is_there.count(1, keepdims=True), 1).cast(np.float64)
    values = (g.value(np.float64(TEXT_LENGTH)) / g.Sqrt(counts)).cast(np.float32)
    values = g.Where(is_there, values if column.has_fixed_norm else 1.0, 0.0)
    return g.look_up(words, by_key, -1), values
