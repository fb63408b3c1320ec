"""Error and time of loclin and boosted trees on tables as people have them.

The error is 1 − AUC for two classes, log loss for more, and RMSE over the test target's deviation
for regression.
"""

import argparse
import json
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import numpy as np
import pandas as pd
from numba.core import event
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from benchmarks import sets
from loclin.errors import LoclinError

EFFORTS = {"loclin": "balanced", "loclin fast": "fast", "loclin best": "best"}
PEERS = ["LightGBM", "CatBoost", "ChimeraBoost"]
MODELS = [*EFFORTS, *PEERS]
TEXT_COLUMNS = 50
LEAST_PROBABILITY = 1e-15  # also what a label that training never saw is given
LEFT_OUT_OF_TIMES = "isolet"  # LightGBM is so slow on it that it would flatter us


class Result(NamedTuple):
    error: float | None  # None where loclin refused the table
    fit: float | None = None  # seconds; None where the error comes from index.csv
    predict: float | None = None  # seconds for the test rows


def make_model(model, is_regression, categories, threads, seed):
    """Each with its defaults. Only the libraries that are run need to be installed."""
    if model in EFFORTS:
        module, prefix = "loclin", "LocallyLinear"
        options = {"effort": EFFORTS[model], "n_jobs": threads}
    elif model == "LightGBM":
        module, prefix = "lightgbm", "LGBM"
        options = {"n_jobs": threads, "verbose": -1}
    else:
        module, prefix = model.lower(), model
        options = {"thread_count": threads, "cat_features": categories or None}
        if model == "CatBoost":
            options |= {"logging_level": "Silent", "allow_writing_files": False}
    kind = getattr(import_module(module), prefix + ("Regressor" if is_regression else "Classifier"))
    return kind(random_state=seed, **options)


def helped(split, dates, text):
    """What the peers get, untimed: calendar columns, reduced TF-IDF and numbered categories."""
    rows, n_train = pd.concat([split.X, split.X_test], ignore_index=True), len(split.X)
    columns = []
    for name, column in rows.items():
        if name in dates:
            moment = pd.to_datetime(column)
            seconds = (moment - pd.Timestamp(0)).dt.total_seconds()
            columns += [seconds, moment.dt.month, moment.dt.day_of_week, moment.dt.hour]
        elif name in text:
            words = column.fillna("")
            reduce = make_pipeline(TfidfVectorizer(), TruncatedSVD(TEXT_COLUMNS, random_state=0))
            columns += map(pd.Series, reduce.fit(words[:n_train]).transform(words).T)
        elif pd.api.types.is_numeric_dtype(split.X[name]):
            columns.append(column.astype(float))
        else:
            # A blank is a category of its own, since CatBoost takes no missing ones.
            codes, _ = pd.factorize(column, use_na_sentinel=False)
            columns.append(pd.Series(codes, dtype="category"))
    # LightGBM refuses some characters in names.
    rows = pd.DataFrame({f"x{place}": column for place, column in enumerate(columns)})
    return split._replace(X=rows[:n_train], X_test=rows[n_train:])


def timed(job, clock):
    """The seconds of one warm run, or the best of three when under a second, and the result."""
    times, compiled = [], []
    with event.install_timer("numba:compiler_lock", compiled.append):
        start, result = clock(), job()
        seconds = clock() - start
    if not compiled:  # else it needed a kernel that the warm-up did not
        times.append(seconds)
    while not times or (len(times) < 3 and min(times) < 1):
        start, result = clock(), job()
        times.append(clock() - start)
    return min(times), result


def error_of(predictions, y, classes):
    if classes is None:
        return np.sqrt(np.mean((predictions - y) ** 2)) / y.std()
    is_label = y[:, None] == np.asarray(classes)
    if len(classes) == 2:
        return 1 - roc_auc_score(is_label[:, 1], predictions[:, 1])
    return -np.log((predictions * is_label).sum(axis=1).clip(LEAST_PROBABILITY)).mean()


def run_model(model, split, is_regression, threads, seed):
    X, y, X_test, y_test = split
    categories = list(X.select_dtypes("category"))
    make = partial(make_model, model, is_regression, categories, threads, seed)
    # One thread's processor time is little changed by other work on the machine.
    clock = time.process_time if threads == 1 else time.perf_counter
    with threadpool_limits(threads):
        fit, fitted = timed(lambda: make().fit(X, y), clock)
        method = fitted.predict if is_regression else fitted.predict_proba
        options = {"thread_count": threads} if model == "CatBoost" else {}
        predict, predictions = timed(lambda: method(X_test, **options), clock)
    error = error_of(predictions, y_test, None if is_regression else fitted.classes_)
    return Result(float(error), fit, predict)


def warm_up(model, threads):
    """Load the compiled code for categories, regression, and two and more classes."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    X["kind"] = pd.Categorical(rng.integers(5, size=len(X)))
    amount = (X.a * X.b + X.c).to_numpy()
    for y in (amount, np.digitize(amount, [0]), np.digitize(amount, [-0.5, 0.5])):
        with threadpool_limits(threads):
            make_model(model, y is amount, ["kind"], threads, 0).fit(X, y).predict(X)


def run_table(name, about, options, reused):
    results = {peer: Result(about[peer]) for peer in PEERS if pd.notna(about[peer])}
    results |= {peer: Result(**reused[peer]) for peer in PEERS if peer in reused}
    raw = sets.load_table(name)
    for_peers = helped(raw, about.dates, about.text) if set(PEERS) & set(options.models) else None
    for model in options.models:
        split = raw if model in EFFORTS else for_peers
        try:
            run = partial(run_model, model, split, about.task == "regression", options.threads)
            runs = map(run, options.seeds if model == "loclin" else options.seeds[:1])
            results[model] = Result(*map(geometric_mean, zip(*runs, strict=True)))
        except LoclinError as refusal:
            print(f"{model} refused {name}: {refusal}", file=sys.stderr)
            results[model] = Result(None)
    return results


def ratios(table, model, other, figure="error"):
    """By table, where both have the figure."""
    pairs = {
        name: (getattr(results[model], figure), getattr(results[other], figure))
        for name, results in table.items()
        if {model, other} <= set(results)
    }
    return {name: ours / theirs for name, (ours, theirs) in pairs.items() if ours and theirs}


def show(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def show_header(scored, clocked):
    headings = [
        *scored,
        *(f"Over {peer}" for peer in PEERS),
        *(f"{model} fit, s" for model in clocked),
        *(f"{model} predict, ms" for model in clocked),
    ]
    show("Table", *headings)
    print("|---|" + "--:|" * len(headings))


def show_table(name, results, scored, clocked):
    def error_cell(result):
        if result is None:
            return ""
        if result.error is None:
            return "refused"
        return f"{result.error:#.4g}" + ("†" if result.fit is None else "")

    over = [ratios({name: results}, "loclin", peer).get(name) for peer in PEERS]
    times = [results.get(model, Result(None)) for model in clocked]
    show(
        name,
        *(error_cell(results.get(model)) for model in scored),
        *(f"{ratio:.3f}" if ratio else "" for ratio in over),
        *(f"{result.fit:.2f}" if result.fit else "" for result in times),
        *(f"{1000 * result.predict:,.1f}" if result.predict else "" for result in times),
    )


def show_summary(table):
    def show_mean(label, model, other, figure="error"):
        found = ratios(table, model, other, figure)
        if figure == "fit" and other == "LightGBM":
            found.pop(LEFT_OUT_OF_TIMES, None)
            label += f", without {LEFT_OUT_OF_TIMES}"
        if found:
            show(label, f"{geometric_mean(found.values()):.3f}", str(len(found)))

    def show_names(label, names, total):
        show(label, f"{len(names)}: {', '.join(names)}" if names else "0", str(total))

    show("Figure (ratios are geometric means)", "Value", "Tables")
    print("|---|--:|--:|")
    for peer in PEERS:
        if over := ratios(table, "loclin", peer):
            show_mean(f"Error over {peer}'s", "loclin", peer)
            show("Its median", f"{median(over.values()):.3f}", str(len(over)))
            show(f"Won against {peer}", str(sum(r < 1 for r in over.values())), str(len(over)))
            worse = [name for name, ratio in over.items() if ratio > 1.1]
            show_names(f"Over 10% worse than {peer}", worse, len(over))
        show_mean(f"Fit time over {peer}'s", "loclin", peer, "fit")
        show_mean(f"Predict time over {peer}'s", "loclin", peer, "predict")
    refused = [name for name, results in table.items() if results["loclin"].error is None]
    show_names("Refused", refused, len(table))
    show_mean("`fast`: error over LightGBM's", "loclin fast", "LightGBM")
    show_mean("`fast`: fit time over LightGBM's", "loclin fast", "LightGBM", "fit")
    show_mean("`best`: error over the default's", "loclin best", "loclin")
    show_mean("`best`: fit time over the default's", "loclin best", "loclin", "fit")


def plot(table, path):
    from matplotlib.figure import Figure

    over = pd.Series(ratios(table, "loclin", "CatBoost")).sort_values(ascending=False)
    figure = Figure((8, 0.22 * len(over) + 1), layout="constrained")
    axes = figure.add_subplot(xlabel="loclin's error over CatBoost's (below 1, loclin wins)")
    bars = axes.barh(over.index, over - 1, left=1, color=np.where(over < 1, "C0", "C1"))
    axes.bar_label(bars, [f"{ratio:.2f}" for ratio in over], padding=3, fontsize=9)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.use_sticky_edges = False
    axes.margins(x=0.1, y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def save(table, options):
    """Without what came from index.csv, so that the file holds only measurements."""
    tables = {
        name: {
            model: result._asdict()
            for model, result in results.items()
            if model in EFFORTS or result.fit is not None
        }
        for name, results in table.items()
    }
    saved = {"threads": options.threads, "seeds": options.seeds, "tables": tables}
    options.save.write_text(json.dumps(saved, indent=1))


def main():
    index = sets.table_index()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(index.index))
    parser.add_argument(
        "--models", nargs="+", choices=MODELS, help="default: all, or ours with --reuse"
    )
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--seeds", nargs="+", type=int, default=[0, 1, 2], help="others than loclin take the first"
    )
    parser.add_argument("--save", type=Path, metavar="FILE.json", help="keep the results")
    parser.add_argument(
        "--reuse", type=Path, metavar="FILE.json", help="take the peers that are not run from it"
    )
    parser.add_argument("--plot", metavar="FILE.png", help="draw the error over CatBoost's")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(index.index):
        parser.error(f"index.csv does not list {', '.join(sorted(unknown))}")
    reused = {}
    if options.reuse:
        saved = json.loads(options.reuse.read_text())
        if saved["threads"] != options.threads:
            parser.error(f"{options.reuse} was timed with --threads {saved['threads']}")
        if options.save and options.save.resolve() == options.reuse.resolve():
            parser.error("--save would overwrite the file of --reuse")
        reused = saved["tables"]
    chosen = {"loclin", *(options.models or (EFFORTS if options.reuse else MODELS))}
    options.models = [model for model in MODELS if model in chosen]
    scored = [model for model in MODELS if model in chosen or model in PEERS]
    timed_before = {peer for results in reused.values() for peer in PEERS if peer in results}
    clocked = [model for model in MODELS if model in chosen | timed_before]

    for model in options.models:
        warm_up(model, options.threads)
    show_header(scored, clocked)
    table = {}
    for name in options.tables:
        table[name] = run_table(name, index.loc[name], options, reused.get(name, {}))
        show_table(name, table[name], scored, clocked)
        if options.save:  # after each table, so that a stopped run keeps what it has
            save(table, options)
    clock = "processor time on one thread" if options.threads == 1 else "elapsed time"
    print(f"\nTimes are {clock}. † marks an error taken from index.csv, not run here.\n")
    show_summary(table)
    if options.plot:
        plot(table, options.plot)


if __name__ == "__main__":
    main()
