"""A kind's shortcuts for one value give what its parsing of a column gives."""

import datetime

import numpy as np
import pandas as pd
import pytest

from loclin.columns.arrow import as_column, strings
from loclin.columns.category import CATEGORY
from loclin.columns.cells import BadCell, Spelling
from loclin.columns.date import DateColumn
from loclin.columns.keys import category_key, category_keys
from loclin.columns.text import WORDS

TEXTS = ["Oslo", "A", " a b", "a  b", "007", "+7", "7.0", "TRUE", "NA", "", "-9", "x\x1f", "\u00c9"]
NUMBERS = [7, -7.0, -0.0, 0.5, -9, True, 10**15, 1e20, np.nan]
TIMES = [
    *("2024-02-29", "2023-02-29", "1969-12-31T23:59", "2024-01-02 24:00:00", "0001-01-01", ""),
    *("2024-01-02T03:04:05.25+01:00", "01/02/2024", "13/02/2024", "2 Jan 2024", " 2024-01-02"),
    *(datetime.date(1900, 3, 1), datetime.datetime(2400, 2, 29, 23), pd.NaT),
    pd.Timestamp("2024-03-31 01:30", tz="Asia/Tokyo"),
    *(20240229, 1709164800000, 45351.0, -9, np.nan, None),  # a number could be in any unit
]
CASES = [(CATEGORY, TEXTS + NUMBERS), (WORDS, TEXTS), (DateColumn(), TIMES)]


def outcome(parse):
    try:
        return parse()
    except BadCell as error:
        return error.problem


@pytest.mark.parametrize(("kind", "values"), CASES, ids=["category", "words", "date"])
@pytest.mark.parametrize(
    "spelling", [Spelling(), Spelling(date_order="mdy"), Spelling(missing=("-9", "2024-02-29"))]
)
def test_one_value_is_parsed_as_in_a_column(kind, values, spelling):
    def in_a_column(value):
        return outcome(lambda: [p.tolist()[0] for p in kind.parse(as_column([value]), spelling)])

    def alone(value):
        return outcome(lambda: kind.parse_one(value, spelling))

    np.testing.assert_equal([*map(alone, values)], [*map(in_a_column, values)])


@pytest.mark.parametrize("ignore_case", [True, False])
def test_one_text_has_the_key_that_it_has_in_a_column(ignore_case):
    expected = category_keys(strings(TEXTS), 3, ignore_case).tolist()
    assert [category_key(text, 3, ignore_case) for text in TEXTS] == expected
