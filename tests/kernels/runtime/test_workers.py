import runpy
import sys
import time
from types import ModuleType

import numba
import psutil
import pytest

from loclin.kernels.runtime import workers
from loclin.kernels.runtime.signatures import Version

SOURCE = """
from loclin.kernels.runtime.jit import kernel
@kernel
def twice(x): return 2 * x
@kernel
def thrice(x): return 3 * x
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Give two new kernels and an empty cache. Only `thrice` is listed for the workers."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.syspath_prepend(tmp_path)
    module = ModuleType("multiples")
    module.__file__ = str(path := tmp_path / "multiples.py")
    monkeypatch.setitem(sys.modules, "multiples", module)
    path.write_text(SOURCE)
    vars(module).update(runpy.run_path(str(path), run_name="multiples"))
    listed = [Version("multiples:thrice", True, ["int64"])]
    monkeypatch.setattr(workers, "listed_versions", lambda: listed)
    before = psutil.Process().children()
    yield module
    assert psutil.Process().children() == before


def test_a_kernel_that_a_worker_has_begun_is_not_compiled_again(module):
    with workers.compiling_ahead(2):
        assert module.twice(5) == 10
        time.sleep(0.1)
        assert module.thrice(5) == 15
    assert (module.twice.stats.cache_misses.total(), module.thrice.stats.cache_hits.total()) == (
        1,
        1,
    )


def test_the_job_compiles_what_a_worker_fails_at(module, tmp_path):
    (tmp_path / "multiples.py").unlink()
    with workers.compiling_ahead(2):
        assert (module.twice(5), module.thrice(5)) == (10, 15)
    assert module.thrice.stats.cache_misses.total() == 1


def test_an_interrupt_ends_the_workers(module):
    before = len(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt), workers.compiling_ahead(2):  # noqa: PT012
        module.twice(5)
        while len(psutil.Process().children()) == before:
            time.sleep(0.01)
        raise KeyboardInterrupt


def test_a_frozen_program_is_not_run_again(module, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/opt/shop/shop")
    monkeypatch.setattr(workers, "_Workers", None)
    with workers.compiling_ahead(2):
        assert module.thrice(5) == 15
