"""A kind's shortcuts for one value give what its parsing of a column gives."""

import datetime

import numpy as np
import pandas as pd
import pytest

from loclin.columns.arrow import as_column, strings
from loclin.columns.category import CATEGORY
from loclin.columns.cells import BadCell, Spelling
from loclin.columns.date import DateColumn
from loclin.columns.duration import DurationColumn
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
TIMES += [
    *("2024-03-31 02:30", "2024-10-27 02:30", "2024-07-01T12:00Z", "2024-07-01T12:00:00+00:00"),
    *("2024-07-01 12:00-08", "20240701T120000Z", "2024-07-01 12:00 EDT", "2024-03", "0000-00-00"),
    *("2024-07-01 12:00 Asia/Tokyo", "31/Jan/2024", "1709164800", "2024-07-01T12:00:00-0330"),
    *(pd.Timestamp("2024-07-01", tz="UTC"), pd.Period("2024Q3")),
]
CLOCKS = [
    *("13:05:59", "13:05", " 1:05 pm", "-0:00:01.5", "2 days 01:00:00", "3:1", "90", "NA", None),
    *(90, -9, 0.5, datetime.time(13, 5, 59), datetime.timedelta(days=2)),
]
CASES = {
    "category": (CATEGORY, TEXTS + NUMBERS),
    "words": (WORDS, TEXTS),
    "duration": (DurationColumn(), CLOCKS),
    **{f"date in {zone}": (DateColumn(zone=zone), TIMES) for zone in (None, "CET", "+02:00")},
    **{form: (DateColumn(format=form, zone="UTC"), TIMES) for form in ("%d/%b/%Y", "%Y%m%d", "s")},
}


def outcome(parse):
    try:
        return parse()
    except BadCell as error:
        return error.problem


@pytest.mark.parametrize(("kind", "values"), CASES.values(), ids=CASES)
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
