import unicodedata
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import loclin
from loclin.columns.category import CategoryColumn
from loclin.columns.keys import caseless, category_keys, hash_text

CITIES = ["M\u00fcnchen", "Oslo", "Oslo", "OSLO", "A", "a"] * 20
Y = np.array([0, 10, 10, 10, 20, 30] * 20)


def test_keys_are_those_of_the_caseless_text():
    texts = ["Oslo", "A", "\u00c9", "E\u0301", "Stra\u00dfe", "TRUE", "1", "\u0130z", "", None]
    for chosen in (texts, [text for text in texts if not text or text.isascii()]):
        folded = pa.array([text and caseless(text) for text in chosen])
        # As pandas gives a part of a column.
        part = pa.array(chosen * 9, pa.large_string())[-len(chosen) :].cast(pa.string())
        assert np.array_equal(category_keys(part, 0) + -(2**63), hash_text(folded, 44))


def test_letter_case_and_unicode_form_do_not_split_a_category():
    model = loclin.LinearRegressor().fit({"city": CITIES}, Y)
    assert model.category_coef_.keys() == {f"city={c}" for c in ("M\u00fcnchen", "Oslo", "A", "a")}
    assert "differ only in letter case are one, in: 'city'" in " ".join(model.model_.notes)
    later = ["MU\u0308NCHEN", "oslo", "A", "a"]
    assert model.predict({"city": later}).round().tolist() == [0, 10, 20, 30]
    assert [round(model.predict_one({"city": city})) for city in later] == [0, 10, 20, 30]


def test_true_and_one_are_one_category():
    model = loclin.LinearRegressor().fit({"flag": ["True", "False", "maybe"] * 30}, [5, 1, 9] * 30)
    assert model.predict({"flag": [1, 0]}).round().tolist() == [5, 1]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_exact_keys_of_either_unicode_form_are_found(form):
    """As format 1 has them, depending on the PyArrow that wrote it."""
    model = loclin.LinearRegressor().fit({"city": CITIES}, Y)
    encoder = model.model_.encoder
    names = [unicodedata.normalize(form, encoder.category_names[str(key)]) for key in encoder.keys]
    keys = category_keys(pa.array(names), 0, ignore_case=False)
    column = CategoryColumn(folds_case=False, known_hashes=keys % 2**44)
    encoder = replace(encoder, keys=keys, schema=replace(encoder.schema, columns=(column,)))
    model._adopt(replace(model.model_, encoder=encoder))
    later = ["M\u00fcnchen", "Mu\u0308nchen", "Oslo", "OSLO", "Pune"]
    for found in (model.predict({"city": later}), [model.predict_one([city]) for city in later]):
        assert np.round(found[:3]).tolist() == [0, 0, 10]
        assert found[3] == found[4]


@pytest.mark.parametrize("how", ["fit", "partial_fit", "learn_one"])
def test_a_model_file_holds_no_text_of_fewer_than_three_rows(how, tmp_path):
    names = ["once", "twice", "twice", "thrice", "thrice", *["often"] * 20, "thrice"]
    model = loclin.LocallyLinearRegressor(effort="fast")
    if how == "learn_one":
        for y, name in enumerate(names):
            model.learn_one({"name": name}, y)
    else:
        getattr(model, how)({"name": names}, range(len(names)))
    model.save(tmp_path / "m")
    saved = (tmp_path / "m").read_bytes()
    assert {name for name in names if name.encode() in saved} == {"thrice", "often"}
    assert len(model.model_.encoder.keys) == 4
