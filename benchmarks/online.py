"""Online learning: accuracy and speed beside River, adding a class, and memory on a long stream.

python -m benchmarks.online [--parts streams class memory] [--scale 1] [--letters AHZ]
"""

import argparse
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

import loclin
from benchmarks.sets import data_file, load
from loclin.training.online.warm_up import WARM_UP_ROWS

PROGRAM = str(Path(sys.executable).with_name("loclin"))


def new_model():
    return loclin.LocallyLinearClassifier(track_drift=True)


def row_by_row(model, rows, labels):
    """Progressive accuracy, and rows a second."""
    hits, start = 0, time.perf_counter()
    for row, label in zip(rows, labels, strict=True):
        hits += model.predict_one(row) == label
        model.learn_one(row, label)
    return hits / len(rows), len(rows) / (time.perf_counter() - start)


def from_file(table, n_before):
    """The same for the rows after n_before, with opening and parsing a plain CSV file counted."""
    with tempfile.TemporaryDirectory() as folder:
        table[n_before:].to_csv(path := Path(folder, "stream.csv"), index=False)
        speeds = []
        for _ in range(5):
            model = new_model()
            if n_before:
                model.partial_fit(table.iloc[:n_before, :-1], table.iloc[:n_before, -1])
            start = time.perf_counter()
            score = loclin.progressive_score(model, loclin.scan(path))
            speeds.append(score.figures["rows"] / (time.perf_counter() - start))
    return score, max(speeds)


def streams(options):
    from river import forest, linear_model, preprocessing

    print("| Stream | Learner | Progressive accuracy | Rows a second | Over the forest |")
    print("|---|---|---|---|---|")
    for name in ("elec2", "weather"):
        table = pd.read_csv(data_file(name, "stream"))
        table = table.head(int(len(table) * min(options.scale, 1)))
        labels = (table.iloc[:, -1] == table.iloc[0, -1]).tolist()
        rows = table.iloc[:, :-1].to_dict("records")
        cold = from_file(table, 0)
        logistic = preprocessing.StandardScaler() | linear_model.LogisticRegression()
        results = {
            "River's adaptive random forest": row_by_row(
                forest.ARFClassifier(seed=0), rows, labels
            ),
            "River's logistic regression": row_by_row(logistic, rows, labels),
            "loclin, from a file": cold,
            "loclin, from a file, after the warm-up": from_file(table, WARM_UP_ROWS),
            "loclin, `predict_one` and `learn_one`": row_by_row(new_model(), rows, labels),
        }
        peer = results["River's adaptive random forest"][1]
        for learner, (accuracy, speed) in results.items():
            print(f"| {name} | {learner} | {accuracy:.2%} | {speed:,.0f} | {speed / peer:.1f} |")
        print(f"| {name} | The last label | {cold[0].figures['last_label_accuracy']:.2%} | | |")
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50_000, 8)), rng.integers(2, size=50_000)
    print(f"| random labels | loclin | {loclin.progressive_score(new_model(), X, y):.2%} | | |")


def new_class(options):
    X, y, X_test, y_test = load("letter")
    figures = {}
    for letter in options.letters:
        model = loclin.LocallyLinearClassifier().fit(X[y != letter], y[y != letter])
        before, old = model.predict(X_test) == y_test, y_test != letter
        after = model.partial_fit(X[y == letter], y[y == letter]).predict(X_test) == y_test
        figures[letter] = before[old].mean() - after[old].mean(), after[~old].mean()
    print(f"| Letter, each of {len(figures)} classes left out in turn | Median | Worst |")
    print("|---|---|---|")
    for name, column, worst in ("Points that the others lose", 0, max), ("Its recall, %", 1, min):
        values = {letter: 100 * own[column] for letter, own in figures.items()}
        letter = worst(values, key=values.get)
        print(f"| {name} | {np.median([*values.values()]):.1f} | {values[letter]:.1f} ({letter}) |")


def memory(options):
    """Each row has numbers, a town, and a visitor's id that never recurs."""
    rng, size = np.random.default_rng(0), int(100_000 * options.scale)
    X = rng.normal(size=(size, 6)).round(3)
    table = pd.DataFrame(X).assign(town=rng.choice(list("abcdefgh"), size), y=X[:, 0] * X[:, 1] > 0)
    lines = table.to_csv(header=False, index=False).splitlines(keepends=True)
    text = "".join(f"v{number}@,{line}" for number, line in enumerate(lines)).encode()
    print("| Rows piped to `loclin learn` | Peak resident MB | Model file MB |")
    print("|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for turns in (10, 100):
            model, peak = Path(folder, str(turns)), 0
            command = [PROGRAM, "learn", model, "-", "--track-drift", "--no-header"]
            command += ["--save-every", "2"]  # so that both runs include saves
            quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
            with psutil.Popen(command, stdin=subprocess.PIPE, **quiet) as process:
                for turn in range(turns):
                    piece = text.replace(b"@", b"-%d" % turn)
                    for start in range(0, len(piece), 2**16):
                        process.stdin.write(piece[start : start + 2**16])
                        peak = max(peak, process.memory_info().rss)
            learned = loclin.load(model).model_.n_rows
            print(f"| {learned:,} | {peak / 1e6:.0f} | {model.stat().st_size / 1e6:.0f} |")


def main() -> None:
    parts = {"streams": streams, "class": new_class, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--scale", type=float, default=1, help="times the rows of each stream")
    parser.add_argument("--letters", default=string.ascii_uppercase, help="to leave out in turn")
    options = parser.parse_args()
    for part in options.parts:
        parts[part](options)
        print(flush=True)


if __name__ == "__main__":
    main()
