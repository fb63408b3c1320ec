"""Coverage and width of prediction intervals, beside conformalised LightGBM quantiles.

LightGBM fits both quantiles with its defaults on four fifths of the training rows, and the other
fifth moves them apart (Romano, Patterson and Candès, 2019). Its intervals keep to the target's
sign too. The fifths of the test rows go by each model's own predictions.
"""

import argparse
import time
from functools import partial
from statistics import geometric_mean

import numpy as np
import pandas as pd

import loclin
from benchmarks import sets
from benchmarks.losses import held_out
from benchmarks.tables import helped, show
from loclin.estimators import base
from loclin.training import fit

FEWEST_ROWS = 4000


def ours(kind, split, about, coverage, seed):
    model = kind(random_state=seed, n_jobs=1).fit(split.X, split.y)
    return model.predict(split.X_test), model.predict_interval(split.X_test, coverage)


def lightgbm(split, about, coverage, seed):
    from lightgbm import LGBMRegressor

    X, y, X_test, _ = helped(split, about.dates, about.text)
    is_held = np.random.default_rng([seed, 1]).random(len(y)) < 0.2
    make = partial(LGBMRegressor, objective="quantile", n_jobs=1, verbose=-1)
    ends = [make(alpha=0.5 + side * coverage / 2).fit(X[~is_held], y[~is_held]) for side in (-1, 1)]
    low, high = (end.predict(X[is_held]) for end in ends)
    beyond = np.sort(np.maximum(low - y[is_held], y[is_held] - high))
    margin = beyond[int(np.ceil(coverage * (len(beyond) + 1))) - 1]
    bounds = np.column_stack([end.predict(X_test) for end in ends]) + np.array([-margin, margin])
    return bounds.mean(axis=1), np.maximum(bounds, 0) if y.min() >= 0 else bounds


MODELS = {
    "Default": partial(ours, loclin.LocallyLinearRegressor),
    "Linear": partial(ours, loclin.LinearRegressor),
    "Fixed anchors": partial(ours, partial(loclin.LocallyLinearRegressor, solver="lbfgs")),
}


def judged(predictions, bounds, y):
    """The coverage, its least in a fifth of the predictions, and the mean width."""
    is_inside = (bounds[:, 0] <= y) & (y <= bounds[:, 1])
    fifths = np.array_split(is_inside[np.argsort(predictions)], 5)
    return is_inside.mean(), min(map(np.mean, fifths)), np.maximum(np.diff(bounds), 0).mean()


def clocked(function, seconds):
    def run(*arguments, **options):
        start, result = time.process_time(), function(*arguments, **options)
        seconds.append(time.process_time() - start)
        return result

    return run


def main():
    index = sets.table_index().query("task == 'regression'")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="default: the large ones with varied targets")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["Default"])
    parser.add_argument("--coverage", type=float, default=0.9)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--held-out", action="store_true", help=held_out.__doc__)
    options = parser.parse_args()

    spent, fits = [], []
    fit.fit_residual_model, fit.unseen_rows = (
        clocked(f, spent) for f in (fit.fit_residual_model, fit.unseen_rows)
    )
    base.fit = clocked(fit.fit, fits)
    ratios = {model: [] for model in options.models}
    headings = "Covered", "In the worst fifth", "Width over LightGBM's", "Share of the fit's time"
    show("Table", "Model", *headings)
    print("|---|---|--:|--:|--:|--:|")
    for name in options.tables or index.index[index.rows > FEWEST_ROWS]:
        split = sets.load_table(name)
        if not options.tables and pd.Series(split.y).value_counts(normalize=True).max() > 0.5:
            continue
        split = held_out(split, options.seed) if options.held_out else split
        task = split, index.loc[name], options.coverage, options.seed
        covered, worst, peers_width = judged(*lightgbm(*task), split.y_test)
        for model in options.models:
            spent.clear()
            *shares, width = judged(*MODELS[model](*task), split.y_test)
            ratios[model].append(width / peers_width)
            cells = f"{ratios[model][-1]:.2f}", f"{sum(spent) / fits[-1]:.0%}"
            show(name, model, *(f"{share:.1%}" for share in shares), *cells)
        show(name, "LightGBM", f"{covered:.1%}", f"{worst:.1%}", "1", "")
    for model, found in ratios.items():
        show("Geometric mean", model, "", "", f"{geometric_mean(found):.2f}", "")


if __name__ == "__main__":
    main()
