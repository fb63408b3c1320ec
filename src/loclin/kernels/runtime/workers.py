"""Compiling kernels on the other cores, before a job calls them.

Numba compiles one function at a time in a process, so worker processes fill the disk cache. They
only save time: the job itself compiles whatever they have not begun, or have failed at.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from loclin.kernels.runtime.cache import Cache, writable_folder
from loclin.kernels.runtime.signatures import Version, listed_versions

WORKER_BYTES = 160 * 10**6
_MOST_WORKERS = 8  # with more, the largest kernel alone sets the time
# Not multiprocessing, which would run the user's script again. Numba loads SciPy only to offer it.
_PROGRAM = f"""
import gc, json, sys
gc.disable()
sys.modules["scipy"] = None
from {Version.__module__} import Version
for line in sys.stdin:
    version = Version(*json.loads(line))
    version.kernel.compile(version.signature)
    print("compiled", flush=True)
"""


@contextmanager
def compiling_ahead(n_workers: int, *, everything: bool = False) -> Iterator[None]:
    """Once a kernel is missing, have workers compile those of the default fit, or all."""
    # In a frozen or embedded program, the executable is that program.
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    if n_workers < 1 or not is_python or Cache.on_miss:
        yield
        return
    workers = _Workers(min(n_workers, _MOST_WORKERS), everything)
    Cache.on_miss = workers.wait_for
    try:
        yield
    finally:
        Cache.on_miss = None
        workers.stop()


def code_size(function: Any) -> int:
    """Count the bytecode of a kernel and of all that it calls, which predicts its compile time."""
    code, names = function.py_func.__code__, function.py_func.__globals__
    called = (names.get(name) for name in code.co_names)
    return len(code.co_code) + sum(code_size(each) for each in called if hasattr(each, "py_func"))


class _Workers:
    """Each thread of a pool feeds one process. They take the largest kernels first."""

    def __init__(self, count: int, everything: bool) -> None:
        self._pool, self._everything = ThreadPoolExecutor(count, "loclin-compile"), everything
        self._tasks: dict[str, Future[None]] | None = None
        self._kernels: dict[str, Any] = {}
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._lock, self._is_stopped, self._owner = threading.Lock(), False, os.getpid()

    def wait_for(self, label: str, signature: Any) -> None:
        """Wait if a worker is compiling this version, and otherwise leave it to the caller."""
        if os.getpid() != self._owner:  # a fork has none of the threads
            return
        if self._tasks is None:
            self._tasks = {}
            with suppress(Exception):  # a stale list, or no more threads
                self._start(self._tasks)
        if (task := self._tasks.get(label)) and not task.cancel():
            details = {"dispatcher": self._kernels[label], "args": signature, "return_type": None}
            with event.trigger_event("numba:compile", details):  # a time limit does not count it
                wait([task])

    def stop(self) -> None:
        with self._lock:
            self._is_stopped = True
        for process in self._processes.values():
            process.kill()
        self._pool.shutdown(cancel_futures=True)
        for process in self._processes.values():
            process.communicate()

    def _start(self, tasks: dict[str, Future[None]]) -> None:
        if not writable_folder():
            return
        wanted = [each for each in listed_versions() if self._everything or each.in_default_fit]
        for version in sorted(wanted, key=lambda each: -code_size(each.kernel)):
            kernel = version.kernel
            label = kernel._cache.label(version.signature, kernel.targetctx.codegen())
            if not any(path.exists() for path in kernel._cache.paths(label)):
                self._kernels[label] = kernel
                tasks[label] = self._pool.submit(self._compile, version)

    def _compile(self, version: Version) -> None:
        with self._lock:
            if self._is_stopped:
                return
            if (thread := threading.get_ident()) not in self._processes:
                self._processes[thread] = _new_process()
        process: Any = self._processes[thread]
        process.stdin.write(json.dumps(version).encode() + b"\n")
        while (line := process.stdout.readline()) and line.strip() != b"compiled":
            pass


def _new_process() -> subprocess.Popen[bytes]:
    """Start a worker. It ends with its input, so even a killed parent leaves none for long."""
    settings = {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "NUMBA_CACHE_DIR": numba.config.CACHE_DIR,
        "OPENBLAS_NUM_THREADS": "1",
    }
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | settings,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
