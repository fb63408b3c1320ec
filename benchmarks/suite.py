"""Score, fit time, predict time and peak memory of loclin and its peers on the public sets."""

import argparse
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.sparse import issparse
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.svm import SVC, LinearSVC
from xgboost import XGBClassifier, XGBRegressor

from benchmarks import sets
from benchmarks.measure import measure
from loclin import LocallyLinearClassifier, LocallyLinearRegressor

PIXELS = {"usps", "mnist"}


class Contender(NamedTuple):
    classifier: Callable
    regressor: Callable | None
    suits: Callable = lambda name, X: True  # False where it would take many minutes


def both(classifier, regressor, **options):
    return partial(classifier, **options), partial(regressor, **options)


def is_dense(name, X):
    return not issparse(X)


LOCLIN = LocallyLinearClassifier, LocallyLinearRegressor
LIGHTGBM = LGBMClassifier, LGBMRegressor
CONTENDERS = {
    "loclin": Contender(*both(*LOCLIN, random_state=0)),
    "loclin fast": Contender(*both(*LOCLIN, random_state=0, effort="fast")),
    "LightGBM": Contender(*both(*LIGHTGBM, verbose=-1), is_dense),
    "LightGBM large": Contender(
        partial(LGBMClassifier, num_leaves=255, n_estimators=300, reg_lambda=1, verbose=-1),
        partial(LGBMRegressor, num_leaves=255, n_estimators=500, verbose=-1),
        lambda name, X: name == "covtype" or name in sets.REGRESSION,
    ),
    "XGBoost": Contender(
        XGBClassifier, XGBRegressor, lambda name, X: is_dense(name, X) and X.size < 3e7
    ),
    "SVC": Contender(
        partial(SVC, C=10),
        None,
        lambda name, X: is_dense(name, X) and len(X) < 5e4 and X.size < 2e6,
    ),
    "LinearSVC": Contender(LinearSVC, None, lambda name, X: X.size < 5e6 and name not in PIXELS),
    "SGD": Contender(
        *both(SGDClassifier, SGDRegressor, random_state=0), lambda name, X: X.size < 3e7
    ),
}


def prepared(name, split):
    """What the peers get, untimed: one-hot text, standardised columns and numbered classes."""
    X, y, X_test, y_test = split
    if name in sets.REGRESSION:
        y, y_test = (y - y.mean()) / y.std(), (y_test - y.mean()) / y.std()
    else:
        classes, y = np.unique(y, return_inverse=True)
        y_test = np.searchsorted(classes, y_test)
    if issparse(X):
        return sets.Split(X, y, X_test, y_test)
    if isinstance(X, pd.DataFrame):
        X = pd.get_dummies(X, dtype=float)
        X_test = pd.get_dummies(X_test, dtype=float).reindex(columns=X.columns, fill_value=0)
        X, X_test = X.to_numpy(float), X_test.to_numpy(float)
    graded = ~((X == 0) | (X == 1)).all(axis=0)
    center = X.mean(axis=0) * graded
    scale = X.std() if name in PIXELS else np.where(graded, X.std(axis=0), 1)
    X, X_test = (np.ascontiguousarray((rows - center) / scale) for rows in (X, X_test))
    return sets.Split(X, y, X_test, y_test)


def run_set(name, models):
    raw = sets.load(name)
    for_peers, is_regression = prepared(name, raw), name in sets.REGRESSION
    for model in models:
        contender = CONTENDERS[model]
        make = contender.regressor if is_regression else contender.classifier
        if make and contender.suits(name, for_peers.X):
            split = raw if model.startswith("loclin") else for_peers
            yield model, measure(make, split, is_regression)


def show(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def show_set(name, results):
    ours = results["loclin"]
    for model, result in results.items():
        show(
            name if model == "loclin" else "",
            model,
            f"{result.score:.3f}" if name in sets.REGRESSION else f"{result.score:.2f}",
            f"{result.fit:.2f} ({result.fit / ours.fit:.2g}x)",
            f"{1000 * result.predict:,.1f} ({result.predict / ours.predict:,.1f}x)",
            f"{result.megabytes:,.0f}",
            "" if result.calibration is None else f"{result.calibration:.3f}",
        )


def show_totals(table):
    for model in ("loclin", "loclin fast"):
        pairs = [(r[model], r["LightGBM"]) for r in table.values() if {model, "LightGBM"} <= set(r)]
        if pairs:
            ours, theirs = (sum(pair[side].fit for pair in pairs) for side in (0, 1))
            predict = geometric_mean(peer.predict / own.predict for own, peer in pairs)
            print(
                f"\n{model} against LightGBM over {len(pairs)} sets: fit {ours:.1f} s against "
                f"{theirs:.1f} s ({theirs / ours:.1f}x); predict {predict:.1f}x (geometric mean)."
            )


def plot(table, path):
    from matplotlib.figure import Figure

    names = [name for name in table if name in sets.SUITE]
    n_rows = -(-len(names) // 4)
    figure = Figure((12, 2.6 * n_rows + 0.4), layout="constrained")
    marks = {}
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(n_rows, 4, place, title=name, xscale="log")
        is_regression = name in sets.REGRESSION
        axes.set(
            xlabel="fit time, s", ylabel="RMSE / deviation" if is_regression else "accuracy, %"
        )
        axes.tick_params(which="minor", labelbottom=False)
        axes.yaxis.set_inverted(is_regression)
        # The linear peers lie so far below that they would flatten the others.
        for model, color, marker in [
            ("loclin", "C3", "o"),
            ("loclin fast", "C3", "<"),
            ("LightGBM", "C0", "s"),
            ("LightGBM large", "C0", "D"),
            ("XGBoost", "C2", "^"),
            ("SVC", "C7", "X"),
        ]:
            if result := table[name].get(model):
                marks[model] = axes.scatter(result.fit, result.score, 50, color, marker=marker)
        times = [result.fit for result in table[name].values()]
        axes.set_xlim(min(0.08, min(times) / 2), max(12, max(times) * 2))
        axes.margins(y=0.15)
    figure.legend(marks.values(), marks, loc="outside upper center", ncols=6, frameon=False)
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=sets.SUITE + sets.SPARSE)
    parser.add_argument("--models", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--plot", metavar="FILE.png", help="draw the score against the fit time")
    options = parser.parse_args()
    models = dict.fromkeys(["loclin", *options.models])
    show("Set", "Model", "Score", "Fit, s", "Predict, ms", "Memory, MB", "ECE")
    print("|---|---|--:|--:|--:|--:|--:|")
    table = {}
    for name in options.sets:
        table[name] = dict(run_set(name, models))
        show_set(name, table[name])
    show_totals(table)
    if options.plot:
        plot(table, options.plot)


if __name__ == "__main__":
    main()
