import re
import unicodedata
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import loclin
from loclin.columns.cells import Spelling
from loclin.columns.keys import column_of, is_category, is_word
from loclin.columns.kinds import infer_column
from loclin.columns.text import WORDS, TextColumn
from loclin.errors import DataError

NOUNS = ["clerk", "nurse", "driver", "cook", "guard", "judge", "pilot", "baker"]
PAIRS = [(first, second) for first in NOUNS for second in NOUNS]


def keys_of(text, column=WORDS):
    return set(column.words(pa.array([text]), 0)[1].tolist())


def twin(text):
    """For the letters of the property test."""
    text = unicodedata.normalize("NFKC", text).casefold()
    runs = re.findall("[a-z0-9éжω]+", text)
    words = {*runs, *map(" ".join, pairwise(runs))}
    for run in re.findall("[好吃の!😀]+", text):
        words |= {*run, *map("".join, pairwise(run))}
    return words


@settings(deadline=None)  # the first example may compile a kernel
@given(st.lists(st.none() | st.text("abAB7 ,-\néÉЖжΩß好吃の!😀。", max_size=30), max_size=6))
def test_texts_share_the_words_that_a_plain_twin_finds(texts):
    starts, keys, values = WORDS.words(pa.array(["cut off", *texts], pa.string())[1:], 3)
    found = [keys[start:stop] for start, stop in pairwise(starts)]
    expected = [twin(text or "") for text in texts]
    for ours, theirs in zip(found, expected, strict=True):
        shared = [np.isin(ours, other).sum() for other in found]
        assert shared == [len(theirs & other) for other in expected]
    lengths = [np.square(values[start:stop]).sum() for start, stop in pairwise(starts)]
    np.testing.assert_allclose(lengths, [4 * bool(words) for words in expected], rtol=1e-5)
    assert is_word(keys).all()
    assert not is_category(keys).any()
    assert (column_of(keys) == 3).all()


def test_a_words_key_is_the_documented_hash():
    """Model files hold these keys, so they may never change."""
    states, prime = [0xCBF29CE484222325] * 2, 0x100000001B3
    for at, word in enumerate(["grösse", "xl"]):
        for letter in word:
            states[at] = (states[at] ^ ord(letter)) * prime % 2**64
    states.append((states[0] * prime ^ states[1]) * prime % 2**64)
    mixed = [(state ^ state >> 32) * 0x9E3779B97F4A7C15 % 2**64 for state in states]
    keys = [-(2**62) + (each >> 20) for each in mixed]
    assert keys_of("Größe: XL.") == set(keys)
    assert keys_of("Größe: XL.", TextColumn(has_pairs=False)) == set(keys[:2])


@pytest.mark.parametrize(
    ("word", "sentence"),
    [
        ("хорошо", "Очень ХОРОШО, спасибо"),
        ("अच्छा", "यह बहुत अच्छा। धन्यवाद"),
        ("جيد", "هذا جيد، شكرا"),
        ("好吃", "这个很好吃。"),
        ("อร่อย", "อาหารอร่อยมาก"),
        ("배송", "배송이 빨라요"),
        ("café", unicodedata.normalize("NFD", "un café noir")),
    ],
)
def test_a_word_is_found_in_its_sentence_in_any_script(word, sentence):
    assert set() < keys_of(word) < keys_of(sentence)


@pytest.mark.parametrize(("has_pairs", "sizes"), [(False, [2048, 2]), (True, [2049 + 2048, 3])])
def test_a_huge_cell_gives_its_first_words(has_pairs, sizes):
    texts = pa.array([" ".join(map(str, range(9000))), "two words"])
    assert np.diff(TextColumn(has_pairs=has_pairs).words(texts, 0)[0]).tolist() == sizes


@pytest.mark.parametrize(
    ("pattern", "kind"),
    [
        ("Senior {} and {}", "words"),
        ("{} {}", "words"),
        ("这个{}很好吃{}也不错", "words"),
        ("{} wrote to {}@example.org today", "words"),
        ("{}_{}", "text"),
        ("{}.{}@example.org", "text"),
        ("{}@example.org; {}@example.org", "tags"),
        ("https://example.org/{}/{}?q=a+b", "text"),
        ("https://example.org/北京大学图书馆/{}/{}", "text"),
        ("ORD {2} X{2}", "text"),
        ("+47 22 {2} 00", "text"),
    ],
)
def test_phrases_are_free_text_and_ids_and_addresses_are_not(pattern, kind):
    pattern = pattern.replace("{}", "{0}", 1).replace("{}", "{1}", 1)
    cells = pa.array([pattern.format(*pair, at) for at, pair in enumerate(PAIRS)] * 3)
    assert infer_column(cells, Spelling()).kind == kind


def test_a_few_phrases_that_recur_stay_categories():
    answers = ["I do not agree at all", "I agree with most of it"]
    assert infer_column(pa.array(answers * 9), Spelling()).kind == "text"
    assert infer_column(pa.array(answers), Spelling()).kind == "words"


def test_phrases_that_differ_only_in_letter_case_stay_apart():
    phrases = [f"{a} {b} {unit}" for a, b in PAIRS[:30] for unit in ("mW", "MW")]
    model = loclin.LinearRegressor().fit({"x": phrases * 20}, [0, 10] * 600)
    assert model.model_.encoder.schema.kinds == ("words",)
    assert model.predict({"x": phrases}) == pytest.approx([0, 10] * 30, abs=1.5)


def test_columns_can_be_named_as_text_or_as_categories(write):
    path = write("tags,title,y\n" + "".join(f"{a}|{b},{a} {b},1\n" for a, b in PAIRS))
    assert loclin.scan(path).schema.kinds == ("tags", "words")
    named = loclin.scan(path, text="tags", categorical="title")
    assert named.schema.kinds == ("words", "text")
    assert "Free text: 'tags'" in named.notes
    with pytest.raises(DataError, match="target cannot be free text"):
        loclin.scan(path, text="y").schema  # noqa: B018
