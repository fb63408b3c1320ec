import numpy as np
import pytest
from sklearn.utils.class_weight import compute_sample_weight

from loclin.dataset.dataset import prepare
from loclin.errors import DataError, SettingsError
from loclin.io.memory.in_memory import as_source
from loclin.preprocessing.labels import MAX_CLASSES, UNSEEN, match_labels
from loclin.settings import Resources, Settings


def prepared(y, weights=None, **settings):
    X = np.arange(len(y), dtype=float)[:, None]
    return prepare(as_source(X, y, weights), Settings(shuffle=False, **settings), Resources())


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["a", "b", "c"], "classification"),
        ([True, False], "classification"),
        ([-1.0, 1.0, 1.0], "classification"),
        (np.arange(6000) % 105, "classification"),
        ([0] * 50 + [1] * 50 + [2], "classification"),
        (np.arange(200) * 20, "regression"),
        ([2, 4, 6, 8], "regression"),
        ([0.5, 1.5] * 9, "regression"),
        (np.arange(60_000) % 3000, "regression"),
        (np.random.default_rng(0).geometric(0.1, 2000), "regression"),
    ],
)
def test_the_task_is_inferred(y, task):
    assert prepared(y).encoder.task == task


@pytest.mark.parametrize("y", [[7, -2, 7], [1.0, -0.0, 0.0], [True, False], ["é", "b", "01", "1"]])
def test_classes_are_the_users_labels_in_order(y):
    dataset = prepared(y)
    classes = dataset.encoder.classes
    assert list(classes) == sorted(set(y))
    assert {type(label) for label in classes} == {type(y[0])}
    assert [classes[int(number)] for number in dataset.blocks[0].targets] == y


def test_spellings_of_one_value_match():
    assert list(match_labels(["+1", "1.0", 1.0, "-1", "2"], (-1, 1))) == [1, 1, 1, 0, UNSEEN]
    assert list(match_labels(["TRUE", "false"], (False, True))) == [1, 0]
    assert list(match_labels([1.0, ">50K."], ("1", ">50K"))) == [0, UNSEEN]


def test_balanced_weights_are_scikit_learns():
    y = np.array([0] * 30 + [1] * 7 + [2] * 3)
    dataset = prepared(y, class_weight="balanced")
    np.testing.assert_allclose(dataset.blocks[0].weights, compute_sample_weight("balanced", y))
    assert dataset.total_weight == pytest.approx(40)


def test_class_weights_multiply_sample_weights():
    dataset = prepared([1, 2, 2], [1, 2, 0.5], class_weight={"2.0": 4})
    assert list(dataset.blocks[0].weights) == [1, 8, 2]
    assert dataset.total_weight == 11
    with pytest.raises(SettingsError, match="'3', which is not a class"):
        prepared([1, 2, 2], class_weight={3: 4})


@pytest.mark.parametrize(
    ("y", "settings", "message"),
    [
        (["a", "a"], {}, "only one class, 'a'"),
        (["a", "b"], {"task": "regression"}, "numeric target"),
        ([f"id{row}" for row in range(MAX_CLASSES + 1)], {}, "more than 10,000"),
        ([2**60, 2**60 + 1], {}, r"beyond 2\*\*53"),
        ([0, 1], {"class_weight": {0: 0, 1: 0}}, "weight of zero"),
    ],
)
def test_unusable_targets_are_refused(y, settings, message):
    with pytest.raises(DataError, match=message):
        prepared(y, **settings)
