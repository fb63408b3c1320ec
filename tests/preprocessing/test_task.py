import numpy as np
import pytest

from loclin.dataset.dataset import prepare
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
