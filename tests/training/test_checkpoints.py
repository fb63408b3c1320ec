import signal
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_moons

from loclin.errors import ModelFileError
from loclin.io.memory.in_memory import as_source
from loclin.model.file import storage as file
from loclin.settings import Resources, Settings
from loclin.training import checkpoints
from loclin.training.ensemble import fit as ensemble
from loclin.training.fit import fit
from loclin.training.trees.stages import Stages

X, Y = make_moons(600, noise=0.3, random_state=0)
SGD = Settings(kind="linear", solver="sgd", max_iter=6, tol=None)


def at_third_step(action):
    steps = []

    def progress(stage, fraction):
        if stage == "Training":
            steps.append(fraction)
            if len(steps) == 3:
                action()

    return progress


def run(settings, path, y=Y, **options):
    return fit(as_source(X, y), settings, Resources(), checkpoint=path, **options)


def stop(settings, path, number=signal.SIGINT):
    with pytest.raises(KeyboardInterrupt):
        run(settings, path, progress=at_third_step(lambda: signal.raise_signal(number)))


def assert_resumes(settings, path, y=Y):
    unbroken_steps, resumed_steps = [], []
    unbroken = run(settings, None, y, progress=lambda *step: unbroken_steps.append(step))
    resumed = run(settings, path, y, resume=True, progress=lambda *step: resumed_steps.append(step))
    file.save(unbroken, path.with_name("unbroken"))
    file.save(resumed, path.with_name("resumed"))
    assert path.with_name("resumed").read_bytes() == path.with_name("unbroken").read_bytes()
    assert len(resumed_steps) < len(unbroken_steps)


@pytest.mark.parametrize(
    "settings",
    [Settings(), SGD, Settings(kind="svc", coding="reconstruction", n_anchors=8, n_neighbors=3)],
    ids=lambda settings: settings.kind,
)
def test_after_ctrl_c_resuming_gives_the_same_file(settings, tmp_path):
    handler = signal.getsignal(signal.SIGINT)
    stop(settings, tmp_path / "checkpoint")
    assert signal.getsignal(signal.SIGINT) is handler
    assert_resumes(settings, tmp_path / "checkpoint")


@pytest.mark.parametrize(
    ("owner", "stage", "y"),
    [(Stages, "grow", np.floor(2 * X).sum(axis=1)), (ensemble, "refit_linear", X.sum(axis=1))],
)
def test_ctrl_c_after_the_local_models_fit_saves_at_once(owner, stage, y, tmp_path, monkeypatch):
    method = getattr(owner, stage)

    def interrupted(*arguments):
        if stage == "grow" and arguments[1] < np.inf:  # the first trees, before the local models
            return method(*arguments)
        signal.raise_signal(signal.SIGINT)
        method(*arguments)
        pytest.fail("the stage ran to its end")

    with monkeypatch.context() as patch:
        patch.setattr(owner, stage, interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(Settings(), tmp_path / "checkpoint", y)
    assert_resumes(Settings(), tmp_path / "checkpoint", y)


def test_after_a_crash_the_last_periodic_checkpoint_serves(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL_SECONDS", 0)
    with pytest.raises(ZeroDivisionError):
        run(SGD, tmp_path / "checkpoint", progress=at_third_step(lambda: 1 / 0))
    assert_resumes(SGD, tmp_path / "checkpoint")


def test_ctrl_c_before_the_first_step_does_not_wait(tmp_path):
    with checkpoints.CheckpointWriter(tmp_path / "checkpoint", SGD, ""):  # noqa: SIM117
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_other_data_or_settings_are_refused(tmp_path):
    stop(SGD, path := tmp_path / "checkpoint", signal.SIGTERM)
    with pytest.raises(ModelFileError, match="seed was 0, and is now 1"):
        run(replace(SGD, seed=1), path, resume=True)
    with pytest.raises(ModelFileError, match="other data"):
        run(SGD, path, y=np.roll(Y, 1), resume=True)
    with pytest.raises(ModelFileError, match="without --cluster"):
        fit(as_source(X, Y), SGD, Resources(cluster="local"), checkpoint=path, resume=True)
    with pytest.raises(ModelFileError, match="not a model"):
        file.load(path)
