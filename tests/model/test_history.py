import numpy as np
import pytest

from loclin.errors import SettingsError
from loclin.model.history import History, Recorder


def recorded(losses, passes=1, window=None):
    recorder = Recorder(window)
    for part in np.array_split(losses, passes):
        recorder.add(part)
        recorder.end_pass()
    return recorder.history()


@pytest.mark.parametrize("window", [1000, 5000, 20_000])
def test_any_window_is_the_weighted_mean_of_its_rows(window):
    rng = np.random.default_rng(0)
    losses, weights = rng.random((2, 200_000))
    recorder = Recorder()
    for rows in np.split(np.arange(200_000), np.sort(rng.integers(200_000, size=40))):
        recorder = Recorder(state=recorder.state())
        recorder.add(losses[rows], weights[rows])
    seen, means = recorder.history().curve(window)
    assert seen.tolist() == list(range(window, 200_001, window))
    wanted = np.average(losses.reshape(-1, window), axis=1, weights=weights.reshape(-1, window))
    np.testing.assert_allclose(means, wanted)


def test_a_given_window_is_kept_and_the_last_takes_the_rest():
    seen, means = recorded(np.arange(23.0), window=7).curve()
    assert (seen.tolist(), means.tolist()) == ([7, 14, 23], [3, 10, 18])


def test_memory_is_bounded():
    recorder = Recorder()
    for _ in range(100):
        recorder.add(np.ones(50_000))
    history = recorder.history()
    assert len(history.losses) <= 2000
    assert history.weights.sum() == history.rows == 5_000_000


def test_verdicts_from_the_curve_alone():
    noise, time = np.random.default_rng(0).exponential(size=40_000), np.linspace(0, 1, 40_000)
    assert recorded(noise * (2 - time)).verdict == "still improving"
    assert recorded(1 + 0.3 * np.sin(time * 75), passes=40).verdict == "oscillating"
    settled = recorded(noise * (1 + np.exp(-30 * time)), window=10)
    assert settled.summary == "too noisy to tell (widen the window)"
    assert settled.judge(window=2000) == "converged"


def test_an_empty_history_has_an_empty_curve():
    assert History().curve()[1].size == 0
    assert History().verdict == "too noisy to tell"


def test_a_window_must_hold_rows():
    with pytest.raises(SettingsError, match="at least 1 row"):
        recorded(np.ones(10)).curve(0)
