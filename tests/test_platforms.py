"""Spilling and the journal with only what Windows has, and syncing as macOS needs it."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

import loclin
from loclin.dataset.spill import SpillFile
from loclin.errors import ResourceError
from loclin.training.online.journal import Journal, recover

UNIX_ONLY = "pread", "preadv", "pwrite", "pwritev", "readv", "writev", "fdatasync", "posix_fadvise"


@pytest.fixture
def windows(monkeypatch):
    def unless_open(call):
        def checked(*paths):
            held = {Path(file.path) for file in psutil.Process().open_files()}
            if held & {Path(path).resolve() for path in paths}:
                raise PermissionError(f"{paths} is in use")
            return call(*paths)

        return checked

    for name in UNIX_ONLY:
        monkeypatch.delattr(os, name, raising=False)
    for name in "fcntl", "resource":
        monkeypatch.setitem(sys.modules, name, None)
    for name in "unlink", "replace":
        monkeypatch.setattr(os, name, unless_open(getattr(os, name)))


def a_model():
    return loclin.LinearClassifier().partial_fit([[0], [1]], ["a", "b"]).model_


def test_threads_share_a_spill_file(windows, tmp_path):
    file, rng = SpillFile(str(tmp_path)), np.random.default_rng(0)
    arrays = [rng.normal(size=(size, 3)).astype("f4") for size in [0, *rng.integers(9999, size=99)]]

    def comes_back(array):
        stored = file.write(array)
        return all(np.array_equal(stored[at:], array[at:]) for at in (0, 7, len(array)))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(comes_back, arrays))
    with pytest.raises(ResourceError, match="cut short"):
        file.read_into(np.empty(2), file.size - 8)
    file.close()


def test_a_journal_is_written_recovered_and_removed(windows, tmp_path):
    journal = Journal(path := tmp_path / "model")
    for _ in range(2):
        journal.restart(a_model())
        journal.append([[2], [3]], ["a", "line\r\nbreak"])
        journal.sync()
    model, n_recovered = recover(path)
    assert n_recovered == 2
    journal.close(model)
    assert not path.with_name("model.journal").exists()
    assert recover(path)[0].n_rows == 4


def test_macos_is_asked_for_a_full_sync(tmp_path, monkeypatch):
    fcntl, asked = pytest.importorskip("fcntl"), []
    journal = Journal(tmp_path / "model")
    with monkeypatch.context() as macos:
        macos.setattr(sys, "platform", "darwin")
        macos.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
        macos.setattr(fcntl, "fcntl", lambda _, command: asked.append(command))
        journal.sync()
    assert asked == [51]
    journal.close(a_model())
