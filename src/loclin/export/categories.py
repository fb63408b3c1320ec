"""From the strings of categories to their features.

The names that the model keeps are looked up. Any other string is respelled and hashed as
columns/category.py and columns/keys.py do it, since a rare category is known only by its hash.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache, partial
from unicodedata import normalize

import numpy as np
import pyarrow.compute as pc

from loclin.columns.arrow import strings
from loclin.columns.category import CATEGORY, as_keyed
from loclin.columns.cells import MISSING, SPACES
from loclin.columns.keys import (
    TRUTHS,
    blank_keys,
    category_keys,
    column_of,
    is_blank_category,
    is_category,
)
from loclin.columns.schema import Schema
from loclin.graph.builder import Graph, Value
from loclin.graph.characters import (
    FOREIGN,
    alphabet_of,
    characters,
    shifted,
    spelled,
    usual_characters,
)
from loclin.graph.hashing import hashed
from loclin.preprocessing.encoder import Encoder

_NOT_LISTED = -2
_composed, _decomposed = partial(normalize, "NFC"), partial(normalize, "NFD")


def category_features(g: Graph, cells: Value, encoder: Encoder, columns: list[int]) -> Value:
    """For the strings (rows, columns) of text columns of one kind, each one's feature or -1."""
    schema, keys = encoder.schema, encoder.keys[encoder.n_dense :]
    own = np.flatnonzero(is_category(keys) & np.isin(column_of(keys), columns))
    by_key = dict(zip(keys[own].tolist(), own.tolist(), strict=True))
    respells = schema.kind(schema.text_columns[columns[0]]) is CATEGORY  # phrases are only trimmed
    unnamed = set(keys[own][~is_blank_category(keys[own])].tolist())
    by_name, aliases, letters = dict[str, int](), dict[int, int](), set[str]()
    for column in columns:
        names = names_in(encoder, column)
        listed = [*dict.fromkeys(["", "True", "False", *names, *map(_decomposed, names)])]
        found = _keys_of(listed, column, schema)
        by_name |= {f"{column}:{n}": by_key.get(k, -1) for n, k in zip(listed, found, strict=True)}
        unnamed.difference_update(found)
        letters.update(*names)
        if schema.exact_keys is None:
            aliases |= _aliases(names, column, schema)
    by_key |= {alias: by_key[key] for alias, key in aliases.items() if key in by_key}
    alphabet = alphabet_of(letters | (usual_characters() if unnamed else _variants(letters)))
    prefixes = np.array([f"{column}:" for column in columns], object)
    features = g.look_up(g.StringConcat(prefixes, cells), by_name, _NOT_LISTED)

    def with_the_others() -> Value:
        flat = features.reshape(-1)
        places = g.NonZero(flat.equals(_NOT_LISTED)).reshape(-1)
        distinct, _, inverse = g.several(3, "Unique", cells.reshape(-1).take(places, 0))
        bases = g.Gather(blank_keys(tuple(columns)), places % len(columns))
        first, *others = (
            g.look_up(hashes.take(inverse, 0) + bases, by_key, -1)
            for hashes in _hashes(g, distinct, alphabet, schema, respells)
        )
        for other in others:
            first = g.Where(first < 0, other, first)
        return g.Reshape(g.ScatterElements(flat, places, first), g.Shape(features))

    return g.if_any(features.equals(_NOT_LISTED), with_the_others, features)


def names_in(encoder: Encoder, column: int) -> list[str]:
    keys = encoder.keys[is_category(encoder.keys) & (column_of(encoder.keys) == column)]
    return [name for key in keys.tolist() if (name := encoder.category_names.get(str(key)))]


def _keys_of(texts: list[str], column: int, schema: Schema) -> list[int]:
    (parsed,) = schema.kind(schema.text_columns[column]).parse(strings(texts), schema.spelling)
    keyed = as_keyed(parsed, column, schema.exact_keys)
    return category_keys(keyed, column, schema.exact_keys is None).tolist()


def _folded(text: str) -> str:
    return _composed(_composed(text).casefold())


def _aliases(names: list[str], column: int, schema: Schema) -> dict[int, int]:
    """Keys that the graph comes to, as it folds each character alone, and the keys they mean."""
    words = [*TRUTHS, *(name for name in names if len(name) > 1 and not name.isascii())]
    words += map(_decomposed, words.copy())
    folded = strings("".join(map(_folded, word)) for word in words)
    found = category_keys(folded, column, ignore_case=False).tolist()
    return dict(zip(found, _keys_of(words, column, schema), strict=True))


def _variants(letters: set[str]) -> set[str]:
    """The characters that may occur in some spelling of texts with these letters."""
    parts = {*"".join(_decomposed(_folded(letter)) for letter in letters), *"truefals"}
    alike = {each for each in usual_characters() if parts.issuperset(_decomposed(_folded(each)))}
    return {*alike, *_whitespace()}


@cache
def _whitespace() -> str:
    """What is trimmed from a cell's ends."""
    spaces = sorted(filter(str.isspace, usual_characters()))
    trimmed = pc.utf8_trim_whitespace(strings(spaces)).to_pylist()
    return "".join(space for space, rest in zip(spaces, trimmed, strict=True) if not rest)


def is_missing(g: Graph, texts: Value, markers: Iterable[str], respells: bool = False) -> Value:
    patterns = *map(_literal, MISSING), *map(_marker if respells else _literal, markers)
    return _matches(g, texts, "|".join(patterns))


def _matches(g: Graph, texts: Value, pattern: str) -> Value:
    return g.RegexFullMatch(texts, pattern=f"[{_whitespace()}]*(?:{pattern})[{_whitespace()}]*")


def _hashes(
    g: Graph, texts: Value, alphabet: list[str], schema: Schema, respells: bool
) -> Iterable[Value]:
    """Of each string, with 0 where it is missing. Format 1 has one for each Unicode form."""
    numbers, letters = characters(g, texts, alphabet), alphabet

    def is_in(chosen: Iterable[str]) -> Value:
        return g.look_up(numbers, dict.fromkeys(map(alphabet.index, chosen), 1), 0) > 0

    is_solid = ~is_in(["", *_whitespace()])
    is_kept = (is_solid.running_count() > 0) & (is_solid.running_count(reverse=True) > 0)
    if respells:
        letters = [" " if letter and letter in SPACES else letter for letter in alphabet]
        is_space = is_in(SPACES)
        is_kept = is_kept & ~(is_space & (shifted(g, is_space, 1) > 0))
        # A whole number loses its plus sign, its leading zeros and its decimals.
        is_digit = is_in("0123456789") & is_in(".").running_count().equals(0)
        counts = (is_in("123456789").running_count() > 0) | shifted(g, is_digit, -1).equals(0)
        is_whole = _matches(g, texts, r"[-+]?[0-9]+(?:\.0+)?").unsqueeze(1)
        is_kept = is_kept & (~is_whole | (is_digit & counts) | is_in("-"))

    forms: list[Callable[[str], str]] = [_composed]
    if schema.exact_keys is None:
        is_folded = is_kept.count(1) > 1
    else:
        is_folded, forms = _matches(g, texts, "(?i:true|false)"), [_composed, _decomposed]
    numbers = g.Where(is_kept, numbers + is_folded.cast(np.int64).unsqueeze(1) * len(alphabet), 0)
    is_gap = is_missing(g, texts, schema.missing, respells)
    for form in forms:
        encoded = [*map(_utf8, [*map(form, letters), *map(_folded, letters)])]
        yield g.Where(is_gap, 0, hashed(g, spelled(g, numbers, encoded, 8)))


def _utf8(text: str) -> bytes:
    """These two stand for a byte that no text has, so that their strings match nothing."""
    return b"\xff" if text in ("\0", FOREIGN) else text.encode()


def _literal(text: str) -> str:
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", text)


def _marker(word: str) -> str:
    """A pattern for the user's word for a gap, and for all that is respelled to it."""
    if whole := re.fullmatch(r"(-?)(0|[1-9][0-9]*)", word):
        return rf"{whole[1] or '[+]?'}0*{whole[2]}(?:\.0+)?"
    return _literal(word).replace(" ", f"[{SPACES}]+")
