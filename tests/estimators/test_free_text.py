import pickle

import numpy as np
import pandas as pd
import pytest

import loclin
from loclin.columns.arrow import strings
from loclin.columns.keys import category_keys, is_word
from loclin.columns.text import WORDS
from loclin.errors import DataError
from tests.twins import trees_of

GOOD, BAD = ["great", "lovely", "perfect", "好吃"], ["awful", "itchy", "broken", "难闻"]
CLASSIFIERS = [loclin.LocallyLinearClassifier, loclin.LinearClassifier]


def reviews(n_rows, seed=0):
    """One word of each review tells its label, and no review recurs."""
    rng = np.random.default_rng(seed)
    filler = ["".join(word) for word in np.random.default_rng(9).choice([*"abcdefgh"], (300, 5))]
    y = rng.integers(2, size=n_rows)
    words = np.c_[rng.choice(filler, (n_rows, 6)), np.array([BAD, GOOD])[y, np.arange(n_rows) % 4]]
    texts = [" ".join(row) for row in rng.permuted(words, axis=1)]
    return pd.DataFrame({"size": rng.normal(size=n_rows), "review": texts}), y


@pytest.fixture(scope="module")
def fitted():
    return loclin.LocallyLinearClassifier().fit(*reviews(1500))


def learned(kind, way, X, y):
    if way == "fit":
        return kind().fit(X, y)
    if way == "partial_fit":
        return kind().partial_fit(X, y)
    model = kind().fit(X[:300], y[:300]) if way == "fit, then learn_one" else kind()
    first = 300 * (way != "learn_one")
    for row, label in zip(X[first:].to_dict("records"), y[first:], strict=True):
        model.learn_one(row, label)
    return model


@pytest.mark.parametrize("way", ["fit", "partial_fit", "learn_one", "fit, then learn_one"])
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_words_are_learned_and_no_rare_one_is_saved(kind, way, tmp_path):
    X, y = reviews(700)
    X.loc[[0, 400], "review"] += " Zanzibar"
    X.loc[[1, 401], "review"] = "Quentin"
    X.loc[[402, 403, 404], "review"] += " thrice"
    model = learned(kind, way, X, y)
    model.save(tmp_path / "model")
    X_new, y_new = reviews(300, seed=1)
    assert model.score(X_new, y_new) > 0.95
    again = loclin.load(tmp_path / "model")
    np.testing.assert_array_equal(again.predict_proba(X_new), model.predict_proba(X_new))
    assert [again.predict_one(row) for row in X_new[:20].to_dict("records")] == [
        *model.predict(X_new[:20])
    ]
    *rare, common = WORDS.words(strings(["zanzibar", "quentin", "thrice"]), 0)[1]
    rare.append(WORDS.words(strings([X.review[402]]), 0)[1][-1])  # a pair that ends in "thrice"
    for saved in (tmp_path / "model").read_bytes(), pickle.dumps(model):
        assert common.tobytes() in saved
        assert b"Quentin" not in saved
        for key in *rare, *category_keys(strings(["Quentin"]), 0):
            assert key.tobytes() not in saved


@pytest.mark.parametrize("way", ["fit", "partial_fit", "learn_one"])
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_not_counts_against_the_word_that_follows_it(kind, way):
    """Both labels have the same words, so only their order tells."""
    X, y = reviews(900)
    rests = reviews(900, seed=1)[0].review
    X["review"] = np.where(y, "not bad but good ", "not good but bad ") + rests
    model = learned(kind, way, X[:700], y[:700])
    assert model.score(X[700:], y[700:]) > 0.95
    for review, label in ("Not good", 0), ("Not bad", 1):
        assert model.predict_one({"size": 0, "review": review}) == label


def test_a_text_column_alone_will_do():
    (X, y), (X_new, y_new) = reviews(600), reviews(200, seed=1)
    model = loclin.LocallyLinearRegressor().fit(X[["review"]], 10.0 * y + 0.5)
    assert model.score(X_new[["review"]], 10.0 * y_new + 0.5) > 0.9


def test_a_title_is_a_category_and_lends_its_words_to_new_titles():
    rng = np.random.default_rng(0)
    ranks, jobs = (
        {"Junior": 0, "Senior": 20, "Chief": 50},
        [2 * job for job in "abcdefghijklmnopqrst"],
    )
    pay = {f"{rank} {job}": ranks[rank] + 2 * at for rank in ranks for at, job in enumerate(jobs)}
    pay["Junior aa"] = 70  # which its words do not tell
    expected = [pay.pop("Chief kk"), 70]
    titles = rng.choice(list(pay), 3000)
    y = np.array([pay[title] for title in titles]) + rng.normal(size=3000)
    model = loclin.LocallyLinearRegressor().fit(pd.DataFrame({"title": titles}), y)
    found = model.predict(pd.DataFrame({"title": ["Chief kk", "Junior aa"]}))
    np.testing.assert_allclose(found, expected, atol=8)
    reason = model.explain(pd.DataFrame({"title": ["Chief kk"]}))[0].reasons[0]
    assert (reason.value, reason.typical) == ("Chief kk", None)


def test_idle_text_reaches_neither_z_nor_the_trees(fitted):
    X, _ = reviews(1500)
    model = loclin.LocallyLinearRegressor().fit(X, np.sin(3 * X["size"])).model_
    n_words = is_word(model.encoder.keys).sum()
    assert model.local.projection.shape[1] < n_words
    assert fitted.model_.local.projection.shape[1] > n_words
    trees = trees_of(model)
    assert not trees or (trees.inputs.word_inputs < 0).all()


def test_explanations_credit_the_text_against_none(fitted):
    X, y = reviews(50, seed=1)
    explanation = fitted.explain(X)
    assert next(iter(explanation.importance)) == "review"
    assert ((explanation.contributions[:, 1] > 0) == y).mean() > 0.9
    typical = pd.DataFrame([explanation.typical])
    np.testing.assert_allclose(
        explanation.baselines, fitted.decision_function(typical)[0], atol=1e-3
    )
    assert explanation[0].reasons[0].value == X.review[0]


def test_sentences_in_which_no_word_recurs_are_refused():
    X = pd.DataFrame({"review": ["a very good film", "one rather bad play"]})
    with pytest.raises(DataError, match="never recurs"):
        loclin.LinearClassifier().fit(X, ["yes", "no"])


def _misleading_start(n_rows):
    """The first review looks like a category, and the first shop like a sentence."""
    X, y = reviews(n_rows)
    X = X.assign(shop=np.where(np.arange(n_rows) % 2, "Oslo", "Newcastle upon  Tyne and Wear"))
    X.loc[:5, "review"] = "ok"
    return list(zip(X.to_dict("records"), y.tolist(), strict=True))


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_the_warm_up_corrects_the_kinds_of_the_first_row(classifier):
    model, rows = classifier(), _misleading_start(400)
    model.learn_one(*rows[0])
    assert model.model_.encoder.schema.kinds == ("number", "text", "words")
    for row, label in rows[1:300]:
        model.learn_one(row, label)
    assert model.model_.encoder.schema.kinds == ("number", "words", "text")
    assert np.mean([model.predict_one(row) == label for row, label in rows[300:]]) > 0.9


def test_kinds_are_corrected_alike_after_a_save_that_keeps_texts_private(tmp_path):
    whole, cut, rows = loclin.LinearClassifier(), loclin.LinearClassifier(), _misleading_start(70)
    for number, (row, label) in enumerate(rows):
        if number == 10:
            cut.save(tmp_path / "cut")
            for saved in (tmp_path / "cut").read_bytes(), pickle.dumps(cut):
                assert rows[8][0]["review"].encode() not in saved
            cut = loclin.load(tmp_path / "cut")
        whole.learn_one(row, label)
        cut.learn_one(row, label)
    whole.save(tmp_path / "whole")
    cut.save(tmp_path / "cut")
    assert cut.model_.encoder.schema.word_columns == (0,)
    assert (tmp_path / "cut").read_bytes() == (tmp_path / "whole").read_bytes()
