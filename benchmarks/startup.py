"""How long the command line takes to start: help, the first run's compilation, and warm runs.

python -m benchmarks.startup [--repeats N] [--table FILE]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

PROGRAM = str(Path(sys.executable).with_name("loclin"))
PEER = [sys.executable, "-c", "import sklearn.svm"]
TRAIN = "train rows.csv -o model --test rows.csv"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--table", type=Path, help="Time only first runs, on this file.")
    options = parser.parse_args()
    repeats, table = options.repeats, options.table
    with tempfile.TemporaryDirectory() as folder:
        X = np.random.default_rng(0).normal(size=(1000, 10))
        rows = np.column_stack([X, X[:, 0] * X[:, 1] > 0])
        np.savetxt(Path(folder, "rows.csv"), rows, "%.4g", ",")
        # An empty kernel cache makes the first run a true one. An installed package has bytecode.
        environment = os.environ | {
            "NUMBA_CACHE_DIR": str(Path(folder, "kernels")),
            "PYTHONDONTWRITEBYTECODE": "",
        }

        def run(command: list[str], times: int) -> tuple[float, bool]:
            seconds, compiled = [], False
            for _ in range(times):
                start = time.perf_counter()
                done = subprocess.run(
                    command, cwd=folder, env=environment, capture_output=True, check=True
                )
                seconds.append(time.perf_counter() - start)
                compiled |= b"Compiling" in done.stderr
            return statistics.median(seconds), compiled

        peer, _ = run(PEER, repeats)
        firsts = []
        for cache in range(3 * bool(table)):
            environment["NUMBA_CACHE_DIR"] = str(Path(folder, f"kernels-{cache}"))
            firsts.append(run([PROGRAM, "train", str(table.absolute()), "-o", "first"], 1)[0])
        if table:
            first = statistics.median(firsts)
            print(f"First `loclin train` on {table}: {first:.2f} s, {first / peer:.2f} imports.")
            return
        print("| Command, on 1,000 rows | Seconds | Over importing scikit-learn's SVM | Compiled |")
        print("|---|---|---|---|")
        for name, line, times in [
            ("`loclin train`, first run", TRAIN, 1),
            ("`loclin train`", TRAIN, repeats),
            ("`loclin predict`", "predict model rows.csv", repeats),
            ("`loclin info`", "info model", repeats),
            ("`loclin --help`", "--help", repeats),
        ]:
            seconds, compiled = run([PROGRAM, *line.split()], times)
            print(
                f"| {name} | {seconds:.2f} | {seconds / peer:.2f} | {'yes' if compiled else 'no'} |"
            )


if __name__ == "__main__":
    main()
