import unicodedata
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import loclin
from loclin.columns.category import CategoryColumn
from loclin.columns.keys import caseless, category_keys, first_word_key, hash_text
from loclin.preprocessing.vocabulary import CategoryCounts, merge_vocabularies

CITIES = ["M\u00fcnchen", "Oslo", "Oslo", "Oslo", "A", "a"] * 20
Y = np.array([0, 10, 10, 10, 20, 30] * 20)


def test_keys_are_those_of_the_caseless_text():
    texts = ["Oslo", "A", "\u00c9", "E\u0301", "Stra\u00dfe", "TRUE", "1", "\u0130z", "", None]
    for chosen in (texts, [text for text in texts if not text or text.isascii()]):
        folded = pa.array([text and caseless(text) for text in chosen])
        # As pandas gives a part of a column.
        part = pa.array(chosen * 9, pa.large_string())[-len(chosen) :].cast(pa.string())
        assert np.array_equal(category_keys(part, 0) + -(2**63), hash_text(folded, 44))


def test_a_rare_or_new_spelling_finds_its_category():
    model = loclin.LinearRegressor().fit({"city": [*CITIES, "OSLO", "OSLO"]}, [*Y, 10, 10])
    assert model.category_coef_.keys() == {f"city={c}" for c in ("M\u00fcnchen", "Oslo", "A", "a")}
    later = ["MU\u0308NCHEN", "oslo", "A", "a"]
    assert model.predict({"city": later}).round().tolist() == [0, 10, 20, 30]
    assert [round(model.predict_one({"city": city})) for city in later] == [0, 10, 20, 30]


def learned(how, X, y, estimator=loclin.LinearRegressor):
    if how != "learn_one":
        return getattr(estimator(), how)(X, y)
    model = estimator()
    for cells, target in zip(zip(*X.values(), strict=True), y, strict=True):
        model.learn_one(dict(zip(X, cells, strict=True)), target)
    return model


@pytest.mark.parametrize("how", ["fit", "partial_fit", "learn_one"])
@pytest.mark.parametrize(
    ("usual", "other", "new"),
    [("mW", "MW", "Mw"), ("0389", "389", "389.0"), ("NA", None, "?"), (None, "NA", "NULL")],
)
def test_spellings_that_recur_stay_apart_and_a_new_one_finds_the_commonest(how, usual, other, new):
    model = learned(how, {"code": ["V57", usual, usual, other] * 100}, [0, 10, 10, 20] * 100)
    later = [usual, other, new]
    for found in (model.predict({"code": later}), [model.predict_one([code]) for code in later]):
        np.testing.assert_allclose(found, [10, 20, 10], atol=3)


def test_a_stream_parts_two_spellings_only_if_it_has_both():
    model = loclin.LinearRegressor().fit({"city": CITIES}, Y)
    model.partial_fit({"city": ["OSLO"] * 5}, [10] * 5)
    assert model.predict({"city": ["OSLO", "Oslo"]}) == pytest.approx(10, abs=0.5)
    model.partial_fit({"city": ["Oslo", "OSLO"] * 500}, [10, 25] * 500)
    assert model.predict({"city": ["Oslo", "OSLO"]}) == pytest.approx([10, 25], abs=2)


def test_a_spelling_joins_a_stream_at_the_same_row_however_it_is_cut():
    whole, singly = (loclin.LinearRegressor().fit({"city": CITIES}, Y) for _ in range(2))
    cities, y = ["OSLO", "OSLO", "Oslo", "OSLO"], [20, 20, 10, 20]
    whole.partial_fit({"city": cities}, y)
    for city, target in zip(cities, y, strict=True):
        singly.learn_one([city], target)
    assert np.array_equal(whole.predict({"city": cities}), singly.predict({"city": cities}))


@pytest.mark.parametrize("estimator", [loclin.LinearRegressor, loclin.LocallyLinearRegressor])
def test_a_category_of_one_or_two_rows_leaves_nothing(estimator):
    titles = ["Chief", "Deputy", "Deputy", *["Clerk", "Cook"] * 60]
    model = estimator().fit({"title": titles}, [900, 500, 500, *[10, 20] * 60])
    assert len(model.model_.encoder.keys) == 2
    assert len(set(model.predict({"title": ["Chief", "Deputy", "Never seen"]}))) == 1


def test_a_small_table_keeps_its_rare_categories():
    model = loclin.LinearRegressor().fit({"size": ["S", "M", "M", "L"]}, [1, 2, 2, 3])
    assert np.all(np.diff(model.predict({"size": ["S", "M", "L"]})) > 0.3)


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
    column = CategoryColumn(keeps_spelling=False, folds_case=False, known_hashes=keys % 2**44)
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


def test_many_words_do_not_crowd_out_the_count_of_a_category():
    key = category_keys(pa.array(["Oslo"]), 0)
    keys = np.append(key, first_word_key(1) + np.arange(1, 600_000))
    part = CategoryCounts(keys, np.where(keys == key, 1, 2))
    merged = merge_vocabularies([merge_vocabularies([part])] * 3)
    assert (merged.keys[0], merged.rows[0]) == (key[0], 3)
    assert len(merged.keys) < len(keys)
