import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone

import loclin

X = np.random.default_rng(0).normal(size=(1500, 3))
y = X[:, 0] + X[:, 1] * X[:, 2]
PATIENCE = 120  # seconds; only a failing test waits


def unpickled(model):
    return pickle.loads(pickle.dumps(model))


class Stalling(dict):
    """A row that keeps its reader waiting."""

    def __init__(self, row):
        super().__init__(row)
        self.is_read, self.may_go_on = threading.Event(), threading.Event()

    def _stall(self):
        self.is_read.set()
        self.may_go_on.wait()

    def get(self, *args):
        self._stall()
        return super().get(*args)

    def __getitem__(self, key):
        self._stall()
        return super().__getitem__(key)

    def items(self):
        self._stall()
        return super().items()


@pytest.mark.parametrize(
    "twin", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_model_that_is_learning_stalls_no_other(twin):
    busy = loclin.LinearRegressor().partial_fit({"a": X[:, 0]}, y)
    other, row = twin(busy), Stalling({"a": 1.0})
    expected = busy.predict({"a": [1.0]})[0]
    with ThreadPoolExecutor(2) as pool:
        try:
            pool.submit(busy.learn_one, row, 5.0)
            assert row.is_read.wait(PATIENCE)
            found = pool.submit(other.predict_one, {"a": 1.0}).result(PATIENCE)
        finally:
            row.may_go_on.set()
    assert found == pytest.approx(expected, abs=1e-5)
    assert (busy.model_.n_rows, other.model_.n_rows) == (len(y) + 1, len(y))


def test_first_calls_at_once_lose_no_rows():
    model, start = clone(loclin.LocallyLinearRegressor()), threading.Barrier(4)

    def learn(thread):
        start.wait()
        model.partial_fit(X, y) if thread else model.learn_one(X[0], y[0])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(learn, range(4)))
    assert model.model_.n_rows == 3 * len(y) + 1
