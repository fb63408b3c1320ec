"""Training from disk through the `loclin` command: growth with rows, sorted rows, Vowpal Wabbit.

The files are generated in a temporary folder and removed. Full size needs about 13 GB of disk.
"""

import argparse
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet

import loclin
from benchmarks.sets import data_file, load

LOCLIN = str(Path(sys.executable).with_name("loclin"))
VW = [sys.executable, "-m", "vowpalwabbit", "--quiet"]
COEFFICIENTS = np.array([3, -2, 1.5, -1, 0.5, -0.25, 0.1, 0, 0, 0], np.float32)
FLIPPED = 0.1
BATCH = 250_000
TEST_ROWS = 500_000
DISK_BYTES = 13e9

# A child inherits its parent's peak memory, so a small process stands between.
WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024))
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def run(*command):
    done = subprocess.run(
        [sys.executable, "-c", WATCHER, *map(str, command)], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, figures.split())
    return Run(seconds, peak / 1e6, output)


def train(data, model, *options):
    return run(LOCLIN, "train", data, "-o", model, *options)


def accuracy(model, data):
    return 100 * json.loads(run(LOCLIN, "evaluate", model, data, "--json").output)["accuracy"]


def rule(x):
    return x[0] * x[1] + 0.5 * np.sin(3 * x[2]) + x[3] ** 2 + 0.5 * x[4] > 1 / 3


def generate(n_rows, seed):
    """Ten uniform columns, a label that follows a rule of five of them, and a linear amount."""
    rng = np.random.default_rng(seed)
    for start in range(0, n_rows, BATCH):
        size = min(BATCH, n_rows - start)
        x = rng.integers(-9999, 10_000, (10, size), np.int16) / np.float32(10_000)
        label = (rule(x) ^ (rng.random(size, np.float32) < FLIPPED)).astype(np.int8)
        amount = 7 + COEFFICIENTS @ x + rng.standard_normal(size, np.float32)
        yield pa.table({f"x{j}": x[j] for j in range(10)} | {"amount": amount, "label": label})


def write(path, tables):
    tables = iter(tables)
    first = next(tables)
    if path.suffix == ".csv":
        writer = pyarrow.csv.CSVWriter(path, first.schema)
    else:
        options = {"use_dictionary": False, "compression": "none", "write_statistics": False}
        writer = pyarrow.parquet.ParquetWriter(path, first.schema, **options)
    with writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
    return path


def best_accuracy(test):
    table = pyarrow.parquet.read_table(test)
    x = [table[j].to_numpy() for j in range(10)]
    return 100 * np.mean(rule(x) == table["label"].to_numpy())


def show(*rows):
    print()
    for number, row in enumerate(rows):
        print("| " + " | ".join(row) + " |", flush=True)
        if not number:
            print("|" + "---|" * len(row))


def growth(folder, scale):
    test = write(folder / "test.parquet", generate(TEST_ROWS, seed=1))
    best, model, rows, runs = best_accuracy(test), folder / "model", [], []
    for n_rows in (int(10e6 * scale), int(100e6 * scale)):
        data = write(folder / "rows.parquet", generate(n_rows, seed=0))
        runs.append(train(data, model, "--target", "label", "--ignore", "amount"))
        result = f"{accuracy(model, test):.2f}% (best possible {best:.2f}%)"
        rows.append((f"default, {n_rows:,}", *costs(runs[-1]), result))
    linear = train(data, model, "--target", "amount", "--ignore", "label", "--model", "linear")
    error = np.abs(loclin.load(model).coef_ - COEFFICIENTS).max()
    small, large = runs
    ratios = f"{large.seconds / small.seconds:.1f}x", f"{large.megabytes / small.megabytes:.2f}x"
    show(
        ("Model, Parquet rows", "Time", "Peak memory", "Result"),
        *rows,
        ("ten times the rows", *ratios, ""),
        (f"linear, {n_rows:,}", *costs(linear), f"coefficients within {error:.4f}"),
    )


def sorted_rows(folder, scale):
    test = write(folder / "test.parquet", generate(TEST_ROWS, seed=1))
    n_rows, model, rows = int(20e6 * scale), folder / "model", []

    def tables(*labels):
        for table in generate(n_rows, seed=0):
            yield table.drop_columns("amount").filter(np.isin(table["label"].to_numpy(), labels))

    orders = {"shuffled": [(0, 1)], "sorted by label": [(0,), (1,)]}
    for order, groups in orders.items():
        data = write(folder / "rows.csv", (table for group in groups for table in tables(*group)))
        trained = train(data, model, "--memory", "600MB")
        rows.append((order, *costs(trained), f"{accuracy(model, test):.2f}%"))
    show((f"{n_rows:,} CSV rows, --memory 600MB", "Time", "Peak memory", "Accuracy"), *rows)


def against_vowpal_wabbit(ours, theirs, repeats, folder, scale):
    """Covtype, class 2 against the rest. Each program reads its own format, with no cache."""
    X, y, X_test, y_test = load("covtype")
    n_rows = int(len(y) * min(1, 21 * scale))
    copies = max(1, round(21 * scale))
    # Vowpal Wabbit does not shuffle, so it gets shuffled rows, and so do we.
    order = np.random.default_rng(0).permutation(len(y))[:n_rows]
    parts = {"train": (X[order], y[order], copies), "test": (X_test, y_test, 1)}
    for part, (features, labels, count) in parts.items():
        text = io.StringIO()
        for row, label in zip(features.astype(int).tolist(), labels, strict=True):
            cells = " ".join(f"{j}:{cell}" for j, cell in enumerate(row, 1) if cell)
            text.write(f"{1 if label == 2 else -1} | {cells}\n")
        for suffix, bar in (("vw", " | "), ("libsvm", " ")):
            with open(folder / f"{part}.{suffix}", "w") as file:
                file.writelines([text.getvalue().replace(" | ", bar)] * count)

    os.sync()  # or the first runs would share the machine with that writing
    model, rows = folder / "model", []
    options = "--loss_function", "logistic", "-f", folder / "peer", *theirs
    peer = min(run(*VW, "-d", folder / "train.vw", *options) for _ in range(repeats))
    run(*VW, "-d", folder / "test.vw", "-t", "-i", folder / "peer", "-p", folder / "scores")
    score = 100 * np.mean((np.loadtxt(folder / "scores") > 0) == (y_test == 2))
    rows.append((" ".join(["vw", *theirs]), *costs(peer), f"{score:.2f}%", ""))
    train(folder / "test.libsvm", model, "--passes", "1", *ours)  # compiles, if need be
    trained = min(
        train(folder / "train.libsvm", model, "--passes", "1", *ours) for _ in range(repeats)
    )
    score, ratio = accuracy(model, folder / "test.libsvm"), peer.seconds / trained.seconds
    rows.append((" ".join(["loclin", *ours]), *costs(trained), f"{score:.2f}%", f"{ratio:.1f}x"))
    title = f"One pass over {n_rows * copies:,} covtype rows"
    show((title, "Time", "Peak memory", "Accuracy", "Speed-up"), *rows)


def ids(name, codes):
    return pyarrow.compute.binary_join_element_wise(name, pa.array(codes).cast(pa.string()), "")


def mixed_rows(n_rows):
    """Six measurements, two counts, four categories, a true/false column and a label."""
    rng = np.random.default_rng(0)
    for start in range(0, n_rows, BATCH):
        size = min(BATCH, n_rows - start)
        x, is_member = rng.normal(size=(6, size)).round(4), rng.random(size) < 0.3
        sizes = {"plan": 4, "country": 50, "city": 1000, "product": 10_000}
        codes = {name: (count * rng.random(size) ** 3).astype(int) for name, count in sizes.items()}
        is_lost = x[0] + is_member + codes["city"] % 2 + rng.logistic(size=size) > 1
        yield pa.table(
            {f"x{j}": x[j] for j in range(6)}
            | {"age": rng.integers(18, 90, size), "visits": rng.poisson(3, size)}
            | {name: ids(name, codes[name]) for name in sizes}
            | {"member": is_member, "label": pa.array(["kept", "lost"]).take(1 * is_lost)}
        )


def against_arrow(folder, scale):
    """Whole processes. Arrow only reads the file, on all cores."""
    data = write(folder / "rows.csv", mixed_rows(int(5e6 * scale)))
    os.sync()
    read = sys.executable, "-c", "import sys, pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1])", data
    options = "--model", "linear", "--passes", "1"
    runs = [(run(*read), train(data, folder / "model", *options)) for _ in range(3)]
    peer, ours = map(min, zip(*runs, strict=True))
    show(
        (f"A mixed CSV of {data.stat().st_size / 1e6:,.0f} MB", "Time", "Peak memory", "Ratio"),
        ("`pyarrow.csv.read_csv`", *costs(peer), ""),
        ("one linear pass", *costs(ours), f"{ours.seconds / peer.seconds:.2f}x"),
    )


def id_rows(n_rows, counts):
    """Columns of so many ids each. The label follows the first two, and their interaction."""
    rng = np.random.default_rng(0)
    for start in range(0, n_rows, BATCH):
        size = min(BATCH, n_rows - start)
        codes = [rng.integers(count, size=size) for count in counts]
        odds = codes[0] % 3 - 1 + np.sin(codes[1]) + 2 * np.sin(codes[0]) * np.cos(codes[1])
        table = {f"id{j}": ids("k", column) for j, column in enumerate(codes)}
        yield pa.table(table | {"label": 1 * (odds + rng.logistic(size=size) > 0)})


ID_TABLES = {
    "a million ids": (4e6, [1_000_000, 20_000, 300, 24], ["1GB", "600MB"]),
    "100 id columns": (1e5, [5000] * 100, ["1GB"]),
}


def many_ids(folder, scale):
    rows = []
    for name, (n_rows, counts, budgets) in ID_TABLES.items():
        data = write(folder / "rows.csv", id_rows(int(n_rows * scale), counts))
        for memory in budgets:
            trained = train(data, folder / "model", "--memory", memory)
            rows.append((f"{name}, {n_rows * scale:,.0f} rows", memory, *costs(trained)))
    show(("Default model", "--memory", "Time", "Peak memory"), *rows)


def sparse(folder, scale):
    trained = train(data_file("sector", "train"), folder / "model")
    score = accuracy(folder / "model", data_file("sector", "test"))
    show(
        ("Default model", "Time", "Peak memory", "Accuracy"),
        ("sector", *costs(trained), f"{score:.2f}%"),
    )


def costs(measured):
    return f"{measured.seconds:.1f} s", f"{measured.megabytes:,.0f} MB"


PARTS = {
    "growth": growth,
    "sorted": sorted_rows,
    "vw-linear": partial(against_vowpal_wabbit, ["--model", "linear"], [], 3),
    "vw-local": partial(against_vowpal_wabbit, ["--anchors", "512"], ["--nn", "32"], 1),
    "arrow": against_arrow,
    "ids": many_ids,
    "sparse": sparse,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--scale", type=float, default=1, help="a factor on every row count")
    options = parser.parse_args()
    free, needed = shutil.disk_usage(tempfile.gettempdir()).free, DISK_BYTES * options.scale
    if free < needed:
        sys.exit(f"{needed / 1e9:.1f} GB of disk is needed, and {free / 1e9:.1f} GB is free.")
    with tempfile.TemporaryDirectory() as folder:
        # Compiling would count against the first run only.
        data = write(Path(folder, "rows.parquet"), generate(BATCH, seed=0))
        train(data, Path(folder, "model"), "--ignore", "amount")
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Path(folder), options.scale)


if __name__ == "__main__":
    main()
