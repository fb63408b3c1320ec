"""The clock here counts the rows that learners step over, so no test depends on the machine."""

from types import SimpleNamespace

import numpy as np
import pytest
from numba import njit

from loclin import LinearClassifier, LinearRegressor, LocallyLinearRegressor
from loclin.errors import SettingsError
from loclin.training import deadline
from loclin.training.convex.problem import Objective
from loclin.training.convex.steps import AdaGrad, Descent, rate_at
from loclin.training.local.sets import SetStepper
from loclin.training.trees.boosting import _Booster


@pytest.fixture
def clock(monkeypatch):
    """A learner takes a second for every million rows, times the clock's `slowness`."""
    clock = SimpleNamespace(time=0.0, slowness=lambda: 1, multipliers=[], rates=[])
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: clock.time))
    monkeypatch.setattr(deadline.event.TimingListener, "done", False)  # compiling is no work

    def charge(owner, name, rows, watch=lambda *arguments: None):
        work = getattr(owner, name)

        def charged(*arguments):
            result = work(*arguments)
            clock.time += rows(*arguments) / 1e6 * clock.slowness()
            watch(*arguments)
            return result

        monkeypatch.setattr(owner, name, charged)

    def note_rate(stepper, state, *_):
        clock.rates.append(rate_at(state, int(state["updates"]) - 1))

    charge(
        SetStepper,
        "__call__",
        lambda *a: len(a[2].targets),
        lambda *a: clock.multipliers.append(a[3]),
    )
    charge(_Booster, "add_trees", lambda booster, count, _: count * len(booster._targets) / 5)
    charge(Objective, "accumulate", lambda *a: len(a[2]))
    for stepper in (AdaGrad, Descent):
        charge(stepper, "__call__", lambda *a: len(a[3]), note_rate)
    return clock


def waves(n_rows):
    X = np.random.default_rng(0).uniform(-2, 2, size=(n_rows, 3))
    return X, np.sin(3 * X[:, 0]) * X[:, 1] + X[:, 2]


@pytest.mark.parametrize(("limit", "slows_down"), [(0.3, False), (0.6, True)])
def test_the_default_model_is_annealed_in_time(clock, limit, slows_down):
    clock.slowness = lambda: 2 if slows_down and clock.time > limit / 2 else 1
    X, y = waves(5000)
    model = LocallyLinearRegressor(time_limit=limit, tol=None, n_jobs=1).fit(X, y)
    assert 0.5 * limit < clock.time <= limit
    assert clock.multipliers[-1][1] == pytest.approx(0.02)
    assert model.score(X, y) > 0.95
    assert f"limit of {limit} s shortened" in model.model_.notes[-1]


@pytest.mark.parametrize("kind", [LocallyLinearRegressor, LinearRegressor])
def test_time_to_spare_changes_nothing(kind):
    X, y = waves(1000)
    free, limited = (kind(time_limit=limit).fit(X, y) for limit in (None, 1e6))
    np.testing.assert_array_equal(free.predict(X), limited.predict(X))
    assert limited.model_.notes == free.model_.notes


@pytest.mark.parametrize("options", [{}, {"loss": "poisson"}, {"validation": "last"}])
def test_no_time_at_all_still_gives_a_model(options):
    X, y = waves(5000)
    model = LocallyLinearRegressor(time_limit=1e-9, **options).fit(X, y + 4)
    assert model.score(X, y + 4) > 0.6


@pytest.mark.parametrize(
    ("solver", "passes"),
    [
        ("auto", 60),
        ("sgd", 6),
        ("sgd", 20),
        ("adagrad", 6),
        ("minibatch", 6),
        ("lbfgs", 99),
        ("gd", 99),
    ],
)
def test_every_solver_ends_in_time_near_its_optimum(clock, solver, passes):
    X, y = waves(130_000)
    limit = 0.75 if solver in ("lbfgs", "gd") else 0.3
    model = LinearClassifier(solver=solver, max_iter=passes, time_limit=limit, n_jobs=1).fit(
        X, y > 0
    )
    assert 0.5 * limit < clock.time <= limit
    assert model.history_.verdict == "still improving"
    assert model.history_.solver == solver.replace("auto", "adagrad")
    if passes == 6:  # more are shared among replicas, whose average needs no fading
        assert 0 <= clock.rates[-1] < 0.05 * max(clock.rates)
    assert model.score(X, y > 0) > LinearClassifier(n_jobs=1).fit(X, y > 0).score(X, y > 0) - 0.005


def test_compiling_takes_none_of_the_time():
    with deadline.counting_down(1000) as limit:
        start, real_start = limit.now(), deadline.time.monotonic()
        njit(lambda x: x + 1)(1)
        assert limit.now() - start < deadline.time.monotonic() - real_start


@pytest.mark.parametrize("limit", [0, -1, "5s", np.nan])
def test_a_limit_is_a_positive_number(limit):
    with pytest.raises(SettingsError, match="time_limit must be a positive number"):
        LinearRegressor(time_limit=limit).fit(*waves(10))
