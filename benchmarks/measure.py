"""Timing a model in a process of its own, so that its peak memory is its own too. Needs Linux."""

import ctypes
import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

WARM_UP_ROWS = 300


class Result(NamedTuple):
    score: float  # accuracy in %, or RMSE over the training target's standard deviation
    fit: float  # seconds
    predict: float  # seconds for the test rows
    megabytes: float  # by which the fit raised the process's peak resident memory
    calibration: float | None


def best_time(job, patience=1.0):
    """The shortest of up to 30 runs, as many as start within the patience, and the result."""
    times = []
    while not times or (len(times) < 30 and sum(times) < patience):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def calibration_error(probabilities, hits):
    """Expected calibration error of the top class, in 15 bins of equal width."""
    confidence = probabilities.max(axis=1)
    bins = np.minimum(confidence * 15, 14).astype(int)
    return float(np.abs(np.bincount(bins, confidence - hits)).sum() / len(hits))


_job = None


def measure(make_model, split, is_regression):
    global _job
    _job = make_model, split, is_regression  # a forked child inherits it uncopied
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(_measure).result()


def _measure():
    make_model, (X, y, X_test, y_test), is_regression = _job
    # A small fit loads the compiled code. Two classes keep it short.
    few = np.random.default_rng(0).permutation(len(y))[:WARM_UP_ROWS]
    rows = X.iloc[few] if hasattr(X, "iloc") else X[few]
    make_model().fit(rows, y[few] if is_regression else few % 2).predict(rows)

    # Freed memory that stays resident would hide the fit's own, as would an earlier peak.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = psutil.Process().memory_info().rss
    fit, model = best_time(lambda: make_model().fit(X, y))
    megabytes = (peak_bytes() - before) / 1e6
    predict, predictions = best_time(lambda: model.predict(X_test))
    if is_regression:
        error = np.sqrt(np.mean((predictions - y_test) ** 2)) / y.std()
        return Result(float(error), fit, predict, megabytes, None)
    hits, calibration = predictions == y_test, None
    if hasattr(model, "predict_proba"):
        calibration = calibration_error(model.predict_proba(X_test), hits)
    return Result(100 * float(hits.mean()), fit, predict, megabytes, calibration)
