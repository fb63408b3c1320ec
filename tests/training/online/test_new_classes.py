import warnings

import numpy as np
import pytest

import loclin
from loclin.errors import DataError
from loclin.io.memory.in_memory import as_source

X = np.random.default_rng(0).normal(size=(1100, 2))
Y = np.where(X[:, 0] > 0, "Yes", "No")
MANY = [f"order {number}" for number in range(11)]


def trained(start="fit"):
    return getattr(loclin.LinearClassifier(), start)(X, Y)


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("labels", [[0, 1], ["Ja", "Nei"], ["Yes", *MANY]], ids=str)
def test_strange_labels_are_refused_unless_named(start, labels):
    model, rows = trained(start), X[: len(labels)]
    before = model.predict_proba(X)
    with pytest.raises(DataError, match="name them in classes="):
        model.partial_fit(rows, labels)
    np.testing.assert_array_equal(model.predict_proba(X), before)
    with warnings.catch_warnings(action="error"):
        model.partial_fit(rows, labels, classes=labels)
    assert set(model.classes_) == {"Yes", "No", *map(str, labels)}


def test_labels_are_judged_over_all_blocks():
    model, rows, labels = trained(), np.zeros((40_000, 200)), np.repeat(["0", "1"], [39_999, 1])
    model.fit(rows[:2], ["Yes", "No"])
    assert len(list(as_source(rows, labels).blocks(1))) > 1
    with pytest.raises(DataError, match="None of these labels"):
        model.partial_fit(rows, labels)
    assert model.model_.n_rows == 2


def test_each_new_class_is_announced():
    model = trained()
    with warnings.catch_warnings(record=True, action="always") as notes:
        model.partial_fit(X[:11], ["Yes", *MANY[:10]]).partial_fit(X[:2], ["Maybe"] * 2)
        model.learn_one(X[0], "Never")
    expected = [f"New class: {label!r}." for label in [*MANY[:10], "Maybe", "Never"]]
    assert [(str(note.message), note.filename) for note in notes] == [
        (e, __file__) for e in expected
    ]


def test_a_cold_start_takes_any_labels_in_silence():
    with warnings.catch_warnings(action="error"):
        model = loclin.LinearClassifier().partial_fit(X[:100], Y[:100]).partial_fit(X[:11], MANY)
    assert len(model.classes_) == 13
