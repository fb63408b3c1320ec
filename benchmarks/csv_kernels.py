"""A whole `loclin train` on a CSV file, with the CSV kernels and with Arrow's parser alone."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.parsing import csv_text

RUN = "from loclin.cli.main import main; main()"
PARSERS = {
    "kernels": RUN,
    "Arrow": "import loclin.io.formats.csv as csv; csv.FEW_BYTES = 2**62; " + RUN,
}
JOBS = {"one linear pass": ["--model", "linear", "--passes", "1"], "default": []}


def seconds_of(code, arguments):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=300, help="the size of each file")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    options = parser.parse_args()
    print("| Set | Job | Kernels, s | Arrow, s | Speed-up |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        for name in ("kin40k", "adult"):
            text = csv_text(name)
            path.write_bytes(text * int(np.ceil(options.megabytes * 1e6 / len(text))))
            for job in options.jobs:
                arguments = ["train", path, "-o", Path(folder, "model"), *JOBS[job]]
                runs = [
                    [seconds_of(code, arguments) for code in PARSERS.values()]
                    for _ in range(options.repeats)
                ]
                ours, theirs = np.min(runs, axis=0)
                print(f"| {name} | {job} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f}x |")


if __name__ == "__main__":
    main()
