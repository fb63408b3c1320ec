"""Error against rows on generated problems of known truth, beside LightGBM and Vowpal Wabbit.

Times are processor seconds on one thread, but Vowpal Wabbit's are elapsed.
"""

import argparse
import runpy
import subprocess
import tempfile
import time
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from threadpoolctl import threadpool_limits

import loclin
from benchmarks.scale import VW
from benchmarks.sets import data_folder

FULL_ROWS = {"rules": 1_500_000, "boxes": 1_500_000, "pairs": 1_500_000, "clicks": 3_000_000}
MEASURES = {"pairs": "RMSE", "clicks": "AUC"}
TEST_ROWS = 200_000
VW_OPTIONS = {"vw -q": "-q ::", "vw --lrq": "--lrq {pairs}"}


def generator(name):
    return runpy.run_path(str(data_folder() / "problems.py"))[name]


def measured(name, predictions, y, truth):
    if name in MEASURES:
        return (
            roc_auc_score(y, predictions)
            if y.dtype == bool
            else np.sqrt(np.mean((predictions - y) ** 2))
        )
    return log_loss(y, predictions) / log_loss(y, truth)


def run_estimator(model, X, y, X_test):
    suffix = "Classifier" if y.dtype == bool else "Regressor"
    if model == "loclin":
        estimator = getattr(loclin, "LocallyLinear" + suffix)(n_jobs=1)
    else:
        import lightgbm

        estimator = getattr(lightgbm, "LGBM" + suffix)(n_jobs=1, reg_lambda=10, verbose=-1)
    start = time.process_time()
    estimator.fit(X, y)
    seconds = time.process_time() - start
    if y.dtype == bool:
        return estimator.predict_proba(X_test)[:, 1], seconds
    return estimator.predict(X_test), seconds


def run_vowpal_wabbit(model, X, y, X_test):
    """It makes one pass, with a namespace for each column and all their pairs."""
    letters = "abcdefgh"[: X.shape[1]]
    pairs = " --lrq ".join(f"{a}{b}8" for a, b in combinations(letters, 2))
    options = VW_OPTIONS[model].format(pairs=pairs).split()
    with tempfile.TemporaryDirectory() as folder:
        train, test, weights, scores = (Path(folder, name) for name in ("a", "b", "c", "d"))
        for path, rows, labels in (train, X, 2 * y - 1), (test, X_test, 1):
            cells = {"label": labels}
            for letter, (name, column) in zip(letters, rows.items(), strict=True):
                cells |= {letter: f"|{letter}", name: column}
            pd.DataFrame(cells).to_csv(path, sep=" ", header=False, index=False)
        start, shared = time.perf_counter(), [*VW, "--loss_function", "logistic"]
        subprocess.run([*shared, "-b", "24", *options, "-d", train, "-f", weights], check=True)
        seconds = time.perf_counter() - start
        subprocess.run([*shared, "-t", "-i", weights, "-d", test, "-p", scores], check=True)
        return np.loadtxt(scores), seconds


def warm_up():
    for name in FULL_ROWS:
        X, y, _ = generator(name)(30_000)
        run_estimator("loclin", X, y, X[:9])


def plot(results, path):
    import matplotlib.pyplot as plt

    names = dict.fromkeys(name for name, _ in results)
    figure, axes = plt.subplots(
        1, len(names), figsize=(3.2 * len(names), 3.2), layout="constrained", squeeze=False
    )
    for ax, name in zip(axes[0], names, strict=True):
        for (problem, model), by_size in results.items():
            if problem == name:
                errors = np.array([np.mean(each) for each in by_size.values()])
                ax.semilogx(
                    list(by_size), 1 - errors if name == "clicks" else errors, "o-", label=model
                )
        label = MEASURES.get(name, "log loss over the truth's").replace("AUC", "1 − AUC")
        ax.set(title=name, xlabel="rows", ylabel=label)
    axes[0, -1].legend()
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(FULL_ROWS))
    parser.add_argument(
        "--shares", nargs="+", type=float, default=[0.01, 0.1, 1], help="of the rows"
    )
    parser.add_argument("--worlds", nargs="+", type=int, default=[0])
    parser.add_argument("--models", nargs="+", default=["loclin", "LightGBM", *VW_OPTIONS])
    parser.add_argument("--plot", type=Path)
    options, results = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    warm_up()
    print("| Problem | World | Rows | Model | Result | Seconds |\n|---|--:|--:|---|--:|--:|")
    for name in options.names:
        models = [each for each in options.models if name == "clicks" or each not in VW_OPTIONS]
        for world in options.worlds:
            X_test, *answers = generator(name)(TEST_ROWS, 1, world)
            for n_rows in (round(share * FULL_ROWS[name]) for share in options.shares):
                X, y, _ = generator(name)(n_rows, 0, world)
                for model in models:
                    run = run_vowpal_wabbit if model in VW_OPTIONS else run_estimator
                    with threadpool_limits(1):
                        predictions, seconds = run(model, X, y, X_test)
                    result = measured(name, predictions, *answers)
                    results.setdefault((name, model), {}).setdefault(n_rows, []).append(result)
                    cells = name, world, f"{n_rows:,}", model, f"{result:.3f}", f"{seconds:.1f}"
                    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
