"""Where the default model's time goes, and how near the search comes to the core's peak."""

import time
from collections import deque
from functools import partial
from unittest.mock import patch

import numba
import numpy as np

from benchmarks import sets
from benchmarks.measure import best_time
from loclin import LocallyLinearClassifier, LocallyLinearRegressor
from loclin.kernels.local.forward import points
from loclin.kernels.local.neighbors import nearest
from loclin.kernels.runtime.simd import LANES, splat, total
from loclin.model.terms.base import score
from loclin.training.local.sets import SetStepper, as_term


@numba.njit
def multiply_and_add(x, rounds):
    """Ten independent sums, enough to keep every multiply unit busy."""
    a, b, c, d, e = splat(1), splat(2), splat(3), splat(4), splat(5)
    f, g, h, i, j = splat(6), splat(7), splat(8), splat(9), splat(10)
    for _ in range(rounds):
        a, b, c, d, e = a * x + x, b * x + x, c * x + x, d * x + x, e * x + x
        f, g, h, i, j = f * x + x, g * x + x, h * x + x, i * x + x, j * x + x
    return total(a + b + c + d + e + f + g + h + i + j)


def peak_flops(rounds=20_000_000):
    multiply_and_add(np.float32(0.5), 1)
    return 20 * LANES * rounds / best_time(lambda: multiply_and_add(np.float32(0.5), rounds))[0]


def watch_fit(name):
    """The share of a one-thread fit spent in learning steps, and a late step's arguments."""
    X, y, *_ = sets.load(name)
    kind = LocallyLinearRegressor if name in sets.REGRESSION else LocallyLinearClassifier
    kind(max_iter=1).fit(X[:5000], y[:5000])
    # Keeping every step's rows would slow the fit, as regions are copies.
    step, seconds, calls = SetStepper.__call__, [], deque(maxlen=39)

    def timed(stepper, own, block, *rest):
        start = time.perf_counter()
        losses = step(stepper, own, block, *rest)
        seconds.append(time.perf_counter() - start)
        calls.append((stepper, own, block))
        return losses

    with patch.object(SetStepper, "__call__", timed):
        start = time.perf_counter()
        kind(n_jobs=1).fit(X, y)
    share = sum(seconds) / (time.perf_counter() - start)
    return share, *max(reversed(calls), key=lambda call: len(call[2].targets))


def profile(name, peak):
    share, stepper, own, block = watch_fit(name)
    z, term, k = (
        points(own.projection, block.rows),
        as_term([own], stepper.n_neighbors),
        stepper.n_neighbors,
    )
    project, search, predict, learn = (
        best_time(job)[0] / len(z) * 1e9
        for job in (
            lambda: points(own.projection, block.rows),
            lambda: nearest(z, term.anchors[0], k),
            lambda: score([term], block.rows),
            lambda: stepper(own, block, (0.1, 0.1), [0]),
        )
    )
    n_anchors = len(own.anchors) - 1
    flops = 2e9 * n_anchors * stepper.used_width / search
    stages = project, search, predict - project - search, learn - predict
    cells = " | ".join(f"{stage:.0f}" for stage in stages)
    size = f"{n_anchors} x {stepper.used_width}"
    return f"| {name} | {size} | {share:.0%} | {cells} | {flops / peak:.0%} |"


def threads():
    """Runs take turns, so that a busy spell of the machine falls on both."""
    X, y, *_ = sets.load("covtype")
    fits = [partial(LocallyLinearClassifier(n_jobs=n_jobs).fit, X, y) for n_jobs in (1, 2)]
    one, two = np.min([[best_time(fit)[0] for fit in fits] for _ in range(3)], axis=0)
    print(f"\ncovtype fits in {one:.1f} s on one thread and {two:.1f} s on two ({one / two:.2f}x).")


def main():
    peak = peak_flops()
    print(
        f"One core peaks at {peak / 1e9:.0f} GFLOP/s in float32. Stages are in ns a row and set.\n"
    )
    print(
        "| Set | Anchors x width | Steps' share of the fit | Project | "
        "Search | Code and score | Update | Search's share of peak |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for name in ("letter", "mnist", "covtype", "casp"):
        print(profile(name, peak), flush=True)
    threads()


if __name__ == "__main__":
    main()
