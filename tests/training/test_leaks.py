import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import datasets

import loclin
from loclin.errors import Concern

pytestmark = pytest.mark.filterwarnings("ignore::loclin.errors.DataWarning")

N = 3000
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(N, 4)), columns=list("abcd"))
VALUE = (2 * X.a + X.b + rng.normal(size=N)).to_numpy()
CHURN, FRAUD, GRADE = VALUE > 2, VALUE > 5.5, np.digitize(VALUE, [-2, 0, 2])
AMOUNT, NOISE, CODE = rng.lognormal(3, 1, N), rng.normal(size=N), rng.integers(12, size=N)
DAYS = np.datetime64("2020-01-01") + np.arange(N)


def named(prefix, numbers):
    return [f"{prefix}{number}" for number in numbers]


def position_when_sorted(y):
    return np.argsort(np.argsort(y, kind="stable"))


def fitted(X, y):
    kind = loclin.LinearRegressor if y.dtype.kind == "f" else loclin.LinearClassifier
    return kind(max_iter=1).fit(X, y)


def leaks_of(model):
    return [note for note in model.model_.notes if "gives the target" in note]


LEAKS = {
    "an amount that follows the outcome": (CHURN, CHURN * AMOUNT),
    "the same with a few mistakes": (CHURN, (CHURN ^ (rng.random(N) < 0.002)) * AMOUNT),
    "the same for a rare class": (FRAUD, FRAUD * AMOUNT),
    "a cell that is filled afterwards": (CHURN, np.where(CHURN, NOISE, np.nan)),
    "a constant that is filled afterwards": (CHURN, np.where(CHURN, 1, np.nan)),
    "a date that is filled afterwards": (CHURN, pd.Series(DAYS).where(CHURN)),
    "a reason": (CHURN, np.where(CHURN, named("r", CODE), "none")),
    "finer classes": (GRADE, named("k", 12 * GRADE + CODE)),
    "classes in another order": (GRADE, np.array([7, 1, 9, 4])[GRADE]),
    "a row number": (CHURN, position_when_sorted(CHURN)),
    "a row number of four classes": (GRADE, position_when_sorted(GRADE)),
    "a row number of values": (VALUE, position_when_sorted(VALUE)),
    "the value in other units": (VALUE, np.exp(VALUE + NOISE / 20)),
    "a few bands of the value": (VALUE, named("b", GRADE)),
    "many bands of the value": (VALUE, named("b", np.floor(2 * VALUE))),
    "a share of a rare claim": (FRAUD * AMOUNT, 0.9 * FRAUD * AMOUNT),
}
HONEST = {
    "a strong predictor of a class": (CHURN, VALUE + NOISE / 3),
    "a strong predictor of a rare class": (FRAUD, VALUE + NOISE / 3),
    "a strong predictor of a value": (VALUE, VALUE + NOISE / 3),
    "a strong category": (VALUE, named("b", np.floor(VALUE + NOISE / 2))),
    "a row number of shuffled rows": (CHURN, np.arange(N)),
    "subjects with one label each": (np.arange(N) // 5 % 2, named("p", np.arange(N) // 5)),
    "the dates of a smooth series": (np.arange(N) + NOISE, DAYS),
}


@pytest.mark.parametrize(("y", "column"), LEAKS.values(), ids=LEAKS)
def test_a_leak_is_named(y, column):
    (note,) = leaks_of(fitted(X.assign(extra=column), y))
    assert isinstance(note, Concern)
    assert note.startswith("Column 'extra' alone")


@pytest.mark.parametrize(("y", "column"), HONEST.values(), ids=HONEST)
def test_an_honest_column_is_not(y, column):
    assert not leaks_of(fitted(X.assign(extra=column), y))


def test_toys_and_easy_tables_are_quiet():
    easy = [datasets.load_iris(return_X_y=True), datasets.load_wine(return_X_y=True)]
    easy.append(datasets.make_blobs(300, 5, centers=[[0] * 5, [20] * 5], random_state=0))
    for table, y in *easy, (X[["a"]], X.a.to_numpy()), (X[["a", "b"]], X.a.to_numpy() > 0):
        assert not leaks_of(fitted(table, y))


def test_several_leaks_are_named_together():
    (note,) = leaks_of(fitted(X.assign(refund=CHURN * AMOUNT, state=named("s", CHURN)), CHURN))
    assert "'refund', 'state'" in note


def test_a_leak_in_wide_sparse_input_is_named():
    wide = sparse.hstack([sparse.random(N, 5000, 0.002, random_state=0), (CHURN * AMOUNT)[:, None]])
    assert "'5000'" in leaks_of(fitted(wide.tocsr(), CHURN))[0]


def test_a_saved_concern_is_still_one(tmp_path):
    model = fitted(X.assign(refund=CHURN * AMOUNT), CHURN)
    model.save(tmp_path / "model")
    expected = [(note, isinstance(note, Concern)) for note in model.model_.notes]
    for copy in loclin.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert [(note, isinstance(note, Concern)) for note in copy.model_.notes] == expected


@pytest.mark.parametrize("column", [position_when_sorted(FRAUD), FRAUD], ids=["row number", "flag"])
def test_the_leak_of_a_rare_class_gets_the_importance(column):
    model = loclin.LocallyLinearClassifier().fit(X.assign(extra=column), FRAUD)
    assert model.feature_importances_[-1] > 0.8
