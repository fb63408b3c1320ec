import itertools

import numpy as np
import pyarrow as pa

from loclin.columns.category import CATEGORY, to_categories
from loclin.columns.cells import Spelling
from loclin.columns.keys import category_keys


def test_among_words_a_sign_and_none_are_words(values, read):
    assert values("-", "none", "?", "some") == ["-", "none", "?", "some"]
    assert read("1,-\n2,+\n3,\n") == [[1, "-"], [2, "+"], [3, None]]


def test_categories_that_are_mostly_numbers(values):
    assert values(*["0", "1", "2", "3+"] * 5) == ["0", "1", "2", "3+"] * 5


def test_a_category_is_read_as_written_unless_it_is_declared_missing(values):
    cells = "7", " 7.0", "007", "TRUE", "e\u0301", "NA", "-9.0"
    assert values(*cells, categorical="x", missing="-9") == [
        *("7", "7.0", "007", "TRUE", "\u00e9", "NA", None)
    ]


def test_the_spellings_of_a_category_share_its_folded_key():
    parts = ["", " ", "\u00a0", "-", "+", "0", "7", ".", ".0", "A", "a", "TRUE", "NA", "\u00c9"]
    cells = pa.array(map("".join, itertools.product(parts, repeat=3)))
    (texts,) = CATEGORY.parse(cells, Spelling())
    keys = CATEGORY.keys(texts, 3)
    folded = category_keys(to_categories(cells, Spelling()), 3)
    assert np.array_equal(keys % 2**44 >> 12, folded % 2**44 >> 12)
    assert len(set(keys)) == len(texts.unique())
    assert [CATEGORY.key(text, 3) for text in texts[::7].to_pylist()] == keys[::7].tolist()
