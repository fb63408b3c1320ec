import itertools
import threading

import numpy  # noqa: F401 (loads a BLAS)
import pytest
from threadpoolctl import threadpool_limits

from loclin import pool
from loclin.pool import _libraries, one_blas_thread, ordered_map


def test_results_keep_their_order_when_nested():
    def inner(count):
        return sum(ordered_map(abs, range(-count, 0), 2))

    assert list(ordered_map(inner, range(30), 2)) == [n * (n + 1) // 2 for n in range(30)]


def test_it_reads_only_a_little_ahead():
    items = itertools.count()
    assert list(itertools.islice(ordered_map(str, items, 3), 2)) == ["0", "1"]
    assert next(items) <= 6


def test_the_first_error_in_order_is_raised():
    with pytest.raises(ValueError, match="'b'"):
        list(ordered_map(int, ["1", "b", "c"], 2))


def test_overlapping_fits_hold_blas_to_one_thread_and_then_restore_it():
    def threads():
        return {library["num_threads"] for library in _libraries().select(user_api="blas").info()}

    with threadpool_limits(2, "blas"):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == {1}
        second.__exit__(None, None, None)
        assert threads() == {2}


def test_each_idle_thread_is_called_once(monkeypatch):
    monkeypatch.setattr(pool, "_pools", {})
    monkeypatch.setattr(pool, "_PATIENCE_SECONDS", 60)
    called = []
    list(pool.ordered_map(abs, range(9), 3))
    pool.on_idle_threads(lambda: called.append(threading.get_ident()))
    assert len(set(called)) == len(called) == 3


def test_a_map_inside_a_map_uses_the_idle_threads():
    together = threading.Barrier(4)

    def inner(_):
        return sorted(ordered_map(lambda _: together.wait(60), range(2), 6))

    assert sorted(itertools.chain(*ordered_map(inner, range(2), 6))) == [0, 1, 2, 3]


def test_two_jobs_run_at_once_and_the_longer_stays_on_the_calling_thread():
    together = threading.Barrier(2)

    def job():
        together.wait(60)
        return threading.get_ident()

    longer, shorter = pool.side_by_side(job, job, 2)
    assert longer == threading.get_ident() != shorter
