"""Phrases that recur are exported with their words, which new phrases borrow from."""

import numpy as np
import pytest

import loclin
from loclin.columns.text import TextColumn
from tests.export.rows import SMALL
from tests.twins import trees_of

RANKS = ["Senior", "Junior", "Chief", "\u00c9l\u00e8ve", "\u4e3b\u4efb", "Acting  co-", "007"]
JOBS = ["nurse", "Stra\u00dfe cook", "of\ufb01cer II", "\u770b\u8b77\u5e2b", "clerk!", "\U0001f600"]
TEAMS = ["", "North", "south east", "West (2)"]


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    ranks, jobs, teams = (rng.integers(len(each), size=900) for each in (RANKS, JOBS, TEAMS))
    titles = [
        f"{RANKS[r]} {JOBS[j]} {TEAMS[t]}" for r, j, t in zip(ranks, jobs, teams, strict=True)
    ]
    X = {"title": titles, "age": rng.normal(size=900), "team": np.take(TEAMS, teams)}
    y = (ranks > 2) * (X["age"] > 0) * 5 + jobs + rng.normal(size=900) / 5
    return loclin.LocallyLinearRegressor(**SMALL).fit(X, y)


def rows(titles):
    return {
        "title": titles,
        "age": np.linspace(-2, 2, len(titles)),
        "team": ["North"] * len(titles),
    }


def test_known_and_new_phrases(assert_agrees, model):
    assert model.model_.encoder.schema.kinds == ("words", "number", "text")
    assert trees_of(model.model_).inputs.word_inputs.size
    rng, parts = np.random.default_rng(1), [*RANKS, *JOBS, *TEAMS, "NA", "new", "\u3000", ","]
    known = [f"{rank} {job} {team}" for rank in RANKS for job in JOBS for team in TEAMS]
    drawn = [rng.choice([" ", ""]).join(rng.choice(parts, rng.integers(5))) for _ in range(300)]
    titles = known + [title.upper() for title in known] + drawn
    assert_agrees(model, rows(titles))


def test_an_older_model_has_no_pairs_of_words(assert_agrees, monkeypatch):
    monkeypatch.setattr("loclin.io.inference.WORDS", older := TextColumn(has_pairs=False))
    titles = [f"{rank} {job}" for job in JOBS for rank in RANKS] * 5
    model = loclin.LinearRegressor(text=["title"]).fit({"title": titles}, [*map(len, titles)])
    assert model.model_.encoder.schema.columns == (older,)
    assert_agrees(model, {"title": [f"{title} North" for title in titles]})


def test_pythons_none_has_no_words(assert_agrees):
    titles = [f"{job} none {rank}" for job in JOBS for rank in RANKS] * 5
    model = loclin.LinearRegressor(text=["title"]).fit(
        {"title": [*titles, *[""] * 9]}, [9] * len(titles) + [0] * 9
    )
    assert_agrees(model, {"title": [None, titles[0]]})


def test_a_cell_that_cannot_be_read_is_an_error(run, model):
    exported = model.to_onnx()
    for title in ("nurse " * 200, "nurse \U00020000"):
        with pytest.raises(Exception, match="a cell of 'title' is too long, or has a character"):
            run(exported, rows([title]))
