"""The threads that all work shares. Kernels release the GIL, so threads use every core."""

import functools
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")

_PATIENCE_SECONDS = 0.1
_this_thread = threading.local()
_pools: dict[int, ThreadPoolExecutor] = {}


def ordered_map(function: Callable[[T], U], items: Iterable[T], threads: int) -> Iterator[U]:
    """Yield function(item) in the items' order, with at most threads + 1 results under way."""
    items = iter(items)
    head = deque(itertools.islice(items, 2))
    alone = len(head) < 2
    items = itertools.chain((head.popleft() for _ in range(len(head))), items)
    if alone or threads == 1:
        yield from map(function, items)
        return
    pending: deque[tuple[Future[U], list[T]]] = deque()

    def first_result() -> U:
        future, argument = pending.popleft()
        # A pool's thread that waited for a queued call could wait for ever, so it makes the call.
        if hasattr(_this_thread, "pooled") and future.cancel():
            return function(argument.pop())
        return future.result()

    try:
        for argument in ([item] for item in items):  # a list, so that the call can let go of it
            pending.append((_pool(threads).submit(lambda a: function(a.pop()), argument), argument))
            if len(pending) > threads:
                yield first_result()
        while pending:
            yield first_result()
    finally:
        # The caller may close what the running calls read from.
        wait([future for future, _ in pending if not future.cancel()])


def side_by_side(longer: Callable[[], T], shorter: Callable[[], U], threads: int) -> tuple[T, U]:
    """Run two independent jobs. The longer stays on this thread, where a signal can stop it."""
    if threads == 1 or hasattr(_this_thread, "pooled"):
        return longer(), shorter()
    future = _pool(threads).submit(shorter)
    try:
        return longer(), future.result()
    finally:
        wait([future])


def on_idle_threads(function: Callable[[], None]) -> None:
    """Call a function once on each thread of the pools, without waiting long for busy ones."""

    def call(together: threading.Barrier) -> None:
        function()
        with suppress(threading.BrokenBarrierError):
            together.wait(_PATIENCE_SECONDS)  # or one thread would take several calls

    for threads, pool in list(_pools.items()):
        together = threading.Barrier(threads)
        wait([pool.submit(call, together) for _ in range(threads)], _PATIENCE_SECONDS)


def _pool(threads: int) -> ThreadPoolExecutor:
    if threads not in _pools:
        pool = ThreadPoolExecutor(threads, "loclin", setattr, (_this_thread, "pooled", True))
        _pools.setdefault(threads, pool)
    return _pools[threads]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pools.clear)


# Finding the libraries takes longer than a small fit.
_libraries = functools.cache(ThreadpoolController)
_blas_lock, _blas_limit, _n_blas_users = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread, since its rounding depends on the number of threads.

    A limit holds for the whole process, so the first fit sets it and the last one lifts it.
    """
    global _n_blas_users
    with _blas_lock:
        if not _n_blas_users:
            _blas_limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _n_blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _n_blas_users -= 1
            if not _n_blas_users:
                _blas_limit.close()
