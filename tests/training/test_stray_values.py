import numpy as np
import pytest

import loclin
from loclin.dataset.dataset import prepare
from loclin.errors import RangeWarning
from loclin.io.memory.in_memory import as_source
from loclin.settings import Resources, Settings
from loclin.training.stray_values import ranges_without_strays


def flats(n_rows):
    rng = np.random.default_rng(0)
    X = np.c_[rng.uniform(20, 200, n_rows), rng.uniform(0, 80, n_rows)]
    return X, 1500 + 20 * X[:, 0] - 10 * X[:, 1] + rng.normal(0, 50, n_rows)


def narrowed(X, y, **options):
    """Return the ends that move, as (side, column)."""
    with prepare(as_source(X, y), Settings(**options), Resources()) as dataset:
        return np.argwhere(ranges_without_strays(dataset) != dataset.encoder.ranges).tolist()


def test_a_typo_in_training_does_not_let_a_later_one_multiply_the_price():
    X, y = flats(20_000)
    X[7, 0] = 1500
    model = loclin.LocallyLinearRegressor().fit(X, y)
    with pytest.warns(RangeWarning):
        assert model.predict([[1500, 30]])[0] < 1.5 * y.max()
    assert np.std(model.predict(X[8:]) - y[8:]) < 55


def test_only_the_stray_end_moves_and_only_where_ranges_hold():
    X, y = flats(3000)
    X[7:9, 1] = -300, -500
    assert narrowed(X, y) == narrowed(X, y > 3000) == [[0, 1]]
    assert narrowed(X, y, extrapolate=True) == narrowed(X, y, kind="linear") == []


def test_far_values_that_recur_or_move_the_target_keep_their_range():
    X, y = flats(3000)
    X[7:10, 1] = 300, 400, 500
    X[11, 0], y[11] = 600, 13_000
    assert narrowed(np.c_[X, np.arange(3000) == 5], y) == []


@pytest.mark.parametrize("seed", range(4))
def test_a_heavy_tail_that_carries_the_signal_keeps_its_range(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.lognormal(0, 1.5, 3000), rng.normal(size=3000)]
    assert narrowed(X, X.sum(axis=1) + rng.normal(size=3000)) == []
