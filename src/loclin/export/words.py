"""From phrases, such as job titles, to the features of their words, as columns/text.py has them.

The words of the phrases that the model names are looked up. Others are split and hashed.
"""

import numpy as np

from loclin.columns.arrow import strings
from loclin.columns.cells import quoted
from loclin.columns.keys import column_of, is_blank_category, is_category, is_word, word_keys
from loclin.columns.text import TEXT_LENGTH, WORDS, folded, words_of
from loclin.export.categories import is_missing, names_in
from loclin.graph.builder import Graph, Value
from loclin.graph.characters import (
    FOREIGN,
    MOST_CHARACTERS,
    alphabet_of,
    characters,
    shifted,
    spelled,
    usual_characters,
)
from loclin.graph.hashing import PRIME, START, finished
from loclin.kernels.encode.tokens import LETTER, UNSPACED, sort_of
from loclin.model.model import Model
from loclin.preprocessing.encoder import Encoder

_SORTS = 4  # a character is its code point times this, plus its sort
_CHARACTER_BITS = 23
_EMPTY = np.array("", object)


def are_phrases(model: Model, position: int) -> bool:
    """Whether most of a column's cells recurred. Sentences would be too slow, and too long."""
    encoder, marginals = model.encoder, model.marginals
    if marginals is None:
        return False
    features = marginals.indices + encoder.n_dense
    keys = encoder.keys[features]
    is_own = is_category(keys) & (encoder.feature_columns[features] == position)
    blank = marginals.shares[is_own & is_blank_category(keys)].sum()
    return bool(2 * (marginals.shares[is_own].sum() - blank) > 1 - blank)


def word_features(g: Graph, cells: Value, encoder: Encoder, column: int) -> tuple[Value, Value]:
    """For strings (rows,): their words' sparse features or -1, and values. Both (rows, words)."""
    keys = encoder.keys[encoder.n_dense :]
    own = np.flatnonzero(is_word(keys) & (column_of(keys) == column))
    by_key = dict(zip(keys[own].tolist(), own.tolist(), strict=True))
    listed = [*dict.fromkeys(["", *names_in(encoder, column)])]
    (parsed,) = WORDS.parse(strings(listed), encoder.schema.spelling)
    starts, found, _ = words_of(parsed, column)
    table = np.zeros((len(listed), np.diff(starts).max() + 1), np.int64)  # 0 is no word
    for row, part in zip(table, np.split(found, starts[1:-1]), strict=True):
        row[: len(part)] = part
    places = g.look_up(cells, {name: at for at, name in enumerate(listed)}, -1)
    of_listed = g.Gather(table, places)

    def with_the_others() -> Value:
        distinct, _, inverse = g.several(3, "Unique", g.Where(places < 0, cells, _EMPTY))
        others = _word_keys(g, distinct, encoder, column).take(inverse, 0)
        return g.join([g.Where((places < 0).unsqueeze(1), 0, of_listed), others])

    words = g.if_any(places < 0, with_the_others, of_listed)
    is_there = words < 0
    counts = g.Max(is_there.count(1, keepdims=True), 1).cast(np.float64)
    values = (g.value(np.float64(TEXT_LENGTH)) / g.Sqrt(counts)).cast(np.float32)
    return g.look_up(words, by_key, -1), g.Where(is_there, values, 0.0)


def _word_keys(g: Graph, texts: Value, encoder: Encoder, column: int) -> Value:
    """(texts, words), each once, with 0 in between. As `kernels.words.hash_words`."""
    schema, alphabet = encoder.schema, alphabet_of(usual_characters())
    numbers = characters(g, g.Where(is_missing(g, texts, schema.missing), _EMPTY, texts), alphabet)
    is_long = (numbers > 0).count(1, keepdims=True) >= MOST_CHARACTERS
    name = quoted(schema.features[schema.text_columns[column]])
    problem = f"a cell of {name} is too long, or has a character beyond Unicode's basic plane"
    numbers = numbers + g.refuse(
        is_long | numbers.equals(alphabet.index(FOREIGN)), problem, np.int64
    )
    units = [[_unit(each) for each in folded(letter)] for letter in alphabet]
    found = spelled(g, numbers, units, _CHARACTER_BITS)
    codes, sorts = found // _SORTS, found % _SORTS
    is_letter, is_unspaced = sorts.equals(LETTER), sorts.equals(UNSPACED)
    goes_on = is_letter & (shifted(g, is_letter, 1) > 0)

    def step(at: Value, state: Value) -> list[Value | bool]:
        state = g.BitwiseXor(g.Where(goes_on.take(at), state, START), codes.take(at)) * PRIME
        return [True, state, state]

    first = g.zeros(g.Shape(texts), np.int64), np.int64
    states = g.Transpose(g.loop(g.Shape(codes).take(1, 0), step, [first], [np.int64])[1])
    ends_word = is_unspaced | (is_letter & shifted(g, is_letter, -1).equals(0))
    ends_pair = is_unspaced & (shifted(g, is_unspaced, 1) > 0)
    pairs = g.BitwiseXor(shifted(g, states, 1), codes) * PRIME
    ends = g.join([ends_word, ends_pair])
    hashes = g.Where(ends, finished(g, g.join([states, pairs])), 0)
    hashes = g.several(2, "TopK", hashes, g.ReduceMax(ends.count(1)) + 1)[0]
    is_first = (hashes > 0) & ~hashes.equals(shifted(g, hashes, 1))
    return g.Where(is_first, hashes + word_keys(np.zeros(1, np.uint64), column), 0)


def _unit(character: str) -> int:
    code = max(ord(character), 1)  # 0 would be no character
    return code * _SORTS + sort_of.py_func(code)  # type: ignore[attr-defined]
