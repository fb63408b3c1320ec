"""From strings to the sparse features of their categories and words.

The names that the model keeps are looked up. Only other strings are hashed, which is much slower.
"""

import numpy as np

from loclin.columns.arrow import strings
from loclin.columns.category import decomposed, variants
from loclin.columns.keys import blank_keys, column_of, is_blank_category, is_category, is_word
from loclin.columns.text import EMPTY, TEXT_LENGTH
from loclin.graph.builder import Graph, Value
from loclin.graph.characters import alphabet_of, usual_characters
from loclin.preprocessing.encoder import Encoder

_NOT_LISTED = -2


def category_features(g: Graph, cells: Value, encoder: Encoder, slots: list[int]) -> Value:
    """Map the strings (rows, slots) of equal columns to their sparse features, or to -1."""
    schema, keys = encoder.schema, encoder.keys[encoder.n_dense :]
    own = np.flatnonzero(is_category(keys) & np.isin(column_of(keys), slots))
    by_key = dict(zip(keys[own].tolist(), own.tolist(), strict=True))
    unnamed = set(keys[own][~is_blank_category(keys[own])].tolist())
    by_name, aliases, letters = dict[str, int](), dict[int, int](), set[str]()
    for slot in slots:
        column, names = schema.texts[slot], _names_in(encoder, slot)
        listed = [*dict.fromkeys(["", "True", "False", *names, *map(decomposed, names)])]
        found = column.keys_of_cells(listed, slot, schema.spelling)
        by_name |= {f"{slot}:{n}": by_key.get(k, -1) for n, k in zip(listed, found, strict=True)}
        unnamed.difference_update(found)
        letters.update(*names)
        aliases |= column.aliases(names, slot, schema.spelling)
    by_key |= {alias: by_key[key] for alias, key in aliases.items() if key in by_key}
    alphabet = alphabet_of(letters | (usual_characters() if unnamed else variants(letters)))
    prefixes = np.array([f"{slot}:" for slot in slots], object)
    features = g.look_up(g.StringConcat(prefixes, cells), by_name, _NOT_LISTED)

    def with_the_others() -> Value:
        flat = features.reshape(-1)
        places = g.NonZero(flat.equals(_NOT_LISTED)).reshape(-1)
        distinct, _, inverse = g.several(3, "Unique", cells.reshape(-1).take(places, 0))
        bases = g.Gather(blank_keys(tuple(slots)), places % len(slots))
        first, *others = (
            g.look_up(hashes.take(inverse, 0) + bases, by_key, -1)
            for hashes in column.hash_nodes(g, distinct, alphabet, schema.spelling)
        )
        for other in others:
            first = g.Where(first < 0, other, first)
        return g.Reshape(g.ScatterElements(flat, places, first), g.Shape(features))

    return g.if_any(features.equals(_NOT_LISTED), with_the_others, features)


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
    places = g.look_up(cells, {name: at for at, name in enumerate(listed)}, -1)
    of_listed = g.Gather(table, places)

    def with_the_others() -> Value:
        distinct, _, inverse = g.several(3, "Unique", g.Where(places < 0, cells, EMPTY))
        others = column.word_nodes(g, distinct, slot, schema.spelling, name).take(inverse, 0)
        return g.join([g.Where((places < 0).unsqueeze(1), 0, of_listed), others])

    words = g.if_any(places < 0, with_the_others, of_listed)
    is_there = words < 0
    counts = g.Max(is_there.count(1, keepdims=True), 1).cast(np.float64)
    values = (g.value(np.float64(TEXT_LENGTH)) / g.Sqrt(counts)).cast(np.float32)
    return g.look_up(words, by_key, -1), g.Where(is_there, values, 0.0)
