import numpy as np
import pytest

from loclin.dataset.dataset import prepare
from loclin.errors import Concern
from loclin.io.memory.in_memory import as_source
from loclin.settings import Resources, Settings
from loclin.training.online.learner import Learner
from loclin.training.online.stream import pieces_of


@pytest.mark.parametrize("first", [0, 1, 18])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_whole_numbers_are_a_quantity_if_neighbours_are_alike(first, task):
    rng = np.random.default_rng(first)
    y = rng.integers(40, size=1100)
    X = np.c_[y / 10, np.sin(y / 9)] if task == "regression" else rng.normal(size=(40, 2))[y]
    source = as_source(X + rng.normal(size=X.shape), y + first)
    dataset, learner = (
        prepare(source, Settings(), Resources()),
        Learner(Settings(kind="linear"), source.schema),
    )
    for piece in pieces_of(learner, source):
        learner.learn(*piece)
    assert dataset.encoder.task == learner.settings.task == task
    for notes in (dataset.notes, learner.model().notes):
        assert any("use a regressor" in note for note in notes) == (task == "classification")


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (range(18, 76), "regression"),
        (range(1, 40), "classification"),
        (np.arange(30) ** 2, "classification"),
    ],
)
def test_without_a_telling_column_the_numbering_decides(values, task):
    rng = np.random.default_rng(0)
    source = as_source(rng.normal(size=(2000, 2)), rng.choice(values, 2000))
    assert prepare(source, Settings(), Resources()).encoder.task == task


def many_labels(kind):
    rng = np.random.default_rng(0)
    if kind in ("prices", "round prices", "claims"):
        X = rng.normal(size=(3000, 4)) + rng.normal(size=(3000, 1))
        y = np.exp(X.mean(axis=1) / 3 + rng.normal(size=3000) / 5)
        if kind == "claims":
            return rng.normal(size=X.shape), np.round(y * 1e4) * (rng.random(3000) < 0.45)
        return X, np.round(y * (1e5 if kind == "prices" else 700))
    shares = 1 / np.arange(1, 50_001)
    y = {
        "even": np.arange(7000) % 1400,
        "pairs": np.arange(2800) % 1400,
        "long tail": rng.choice(50_000, 5000, p=shares / shares.sum()),
    }[kind]
    return rng.normal(size=(50_000, 4))[y] + rng.normal(size=(len(y), 4)) / 2, y


@pytest.mark.parametrize("kind", ["prices", "round prices", "claims", "even", "pairs", "long tail"])
def test_a_classifier_warns_of_a_quantity_and_not_of_many_true_classes(kind):
    dataset = prepare(as_source(*many_labels(kind)), Settings(task="classification"), Resources())
    assert len(dataset.encoder.classes) > 1000
    concerns = [note for note in dataset.notes if isinstance(note, Concern)]
    is_quantity = kind in ("prices", "round prices", "claims")
    assert ["use a regressor" in note for note in concerns] == [True] * is_quantity
