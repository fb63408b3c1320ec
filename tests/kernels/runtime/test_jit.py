import os
import runpy
import sys
from types import ModuleType

import numba
import pytest

from loclin.kernels.runtime import cache


@pytest.fixture
def first_run(tmp_path, monkeypatch):
    """Defines a kernel anew, as another process would, and gives how many types it compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    module = ModuleType("doubling")
    module.__file__ = str(path := tmp_path / "doubling.py")
    monkeypatch.setitem(sys.modules, "doubling", module)
    path.write_text(
        "from loclin.kernels.runtime.jit import kernel\n@kernel\ndef twice(x): return 2 * x\n"
    )

    def first_run():
        twice = runpy.run_path(str(path), run_name="doubling")["twice"]
        assert (twice(3), twice(0.25)) == (6, 0.5)
        return twice.stats.cache_misses.total()

    assert (first_run(), first_run()) == (2, 0)
    return first_run


def test_crossed_files_are_compiled_again(first_run, tmp_path):
    one, other = tmp_path.rglob("*.nbc")
    code = one.read_bytes()
    one.write_bytes(other.read_bytes())
    other.write_bytes(code)
    assert (first_run(), first_run()) == (2, 0)


def test_empty_files_are_compiled_again(first_run, tmp_path):
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(b"")
    assert (first_run(), first_run()) == (2, 0)


def test_the_time_of_a_source_does_not_count(first_run, tmp_path):
    os.utime(tmp_path / "doubling.py", (0, 0))
    assert first_run() == 0


def test_a_later_folder_is_used_if_the_first_is_not_writable(first_run, tmp_path, monkeypatch):
    blocked = tmp_path / "doubling.py" / "cache"  # no permission would stop the superuser
    monkeypatch.setattr(cache, "folders", lambda: [blocked, tmp_path / "other"])
    assert (first_run(), first_run()) == (2, 0)


def test_with_no_writable_folder_the_mend_is_named_once(first_run, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "doubling.py"))
    cache._warn_once.cache_clear()
    assert first_run() == 2
    assert caplog.text.count("Set NUMBA_CACHE_DIR") == 1
