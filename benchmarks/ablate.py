"""What each special case of the default fit is worth, on rows held out of the training files.

A case is switched off by setting constants of its module. Each row gives the error and the time
without it over those with it, as geometric means over the tables whose predictions it changes.
`--steps` shows instead how the error jumps where the fit changes its method.
"""

import argparse
import importlib
import time
import warnings
from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import sets
from benchmarks.tables import error_of, make_model, show, warm_up

NEVER = 1e30
CASES = {
    "Folds for few rows": ("model_selection.holdout", "_FOLDS=NEVER"),
    "More folded rows for rare events": ("model_selection.holdout", "_MOST_FOLDED_FACTOR=1"),
    "Three boosters for many categories": ("training.effort", "_MANY_CATEGORIES=NEVER"),
    "More boosters just past the folds": ("training.ensemble.tree_part", "_BOOSTERS_PAST_FOLDS=0"),
    "Scarce labels move P slowly": ("training.local.recipe", "_FEW_ROWS=1"),
    "Normal scores for heavy tails": ("training.local.bases", "_HEAVY_TAILED=NEVER"),
    "But not for a pile of equal values": ("training.local.bases", "_FEWEST_KNOTS=0"),
    "Principal components of wide rows": ("training.local.bases", "_KEPT_VARIANCE=2"),
    "Noise on columns of one kind": ("training.local.space", "_NOISE=0"),
    "Idle columns are left out of z": ("training.local.relevance", "_MOSTLY_IDLE=1"),
    "Trees seek splits side by side": ("training.trees.boosting", "_MOST_AT_ONCE=1"),
    "Trees see pairs of categories": ("training.trees.split_inputs", "_MOST_CROSSED=0"),
    "Trees see random slopes": ("training.trees.random_slopes", "_CLEAR=NEVER"),
    "Interactions of categories": ("training.interactions.fit", "_FEWEST_ROWS=NEVER"),
    "A leading linear term is solved": ("training.ensemble.fit", "_LEADING_SHARE=NEVER"),
    "Small shares are pruned": ("training.ensemble.blender", "_SMALL_SHARE=0"),
    "Long tails weigh less in validation": ("losses.losses", "_TAIL=NEVER"),
    "Rare classes get their count": ("training.balance", "_RARE=0"),
}
STEPS = {4000: None, 200_000: ["fremtpl2_freq", "covtype"]}


@cache
def table(name):
    if name in sets.SUITE:
        return sets.load(name)[:2], name in sets.REGRESSION
    return sets.load_table(name)[:2], sets.table_index().task[name] == "regression"


def run(name, seed, most_rows, n_training=None):
    """Return the error on a quarter of the rows, or on all that are left, and the fit's time."""
    (X, y), is_regression = table(name)
    order = np.random.default_rng(seed).permutation(len(y))
    n_tested = min(len(y) // 4, len(y) - (n_training or 0) * 1.02)
    tested, trained = np.split(order, [int(n_tested)])
    trained = np.sort(trained[:most_rows])
    model, start = make_model("loclin", is_regression, [], 1, seed), time.process_time()
    model.fit(X.take(trained, axis=0), y[trained])
    seconds = time.process_time() - start
    method = model.predict if is_regression else model.predict_proba
    classes = None if is_regression else model.classes_
    return error_of(method(X.take(tested, axis=0)), y[tested], classes), seconds


def summarize(label, ratios):
    """`ratios` has, for each table, each seed's pair of ratios."""
    if not ratios:
        return show(label, "0", "", "", "")
    logs = {name: np.log(each) for name, each in ratios.items()}
    every = np.vstack(list(logs.values()))
    (error, seconds), spread = np.exp(every.mean(axis=0)), every[:, 0].std() / len(every) ** 0.5
    most = max(logs, key=lambda name: abs(logs[name][:, 0].mean()))
    extreme = f"{most}, {np.exp(logs[most][:, 0].mean()):.2f}"
    show(label, str(len(logs)), f"{error:.3f} ± {spread:.3f}", f"{seconds:.2f}", extreme)


def ablate(label, module, settings, options, baseline):
    ratios, module = {}, importlib.import_module(f"loclin.{module}")
    for name in options.tables:
        for seed in options.seeds:
            before = baseline(name, seed, options.rows)
            with ExitStack() as stack:
                for constant, value in (each.split("=", 1) for each in settings.split()):
                    stack.enter_context(patch.object(module, constant, eval(value)))
                after = run(name, seed, options.rows)
            if after[0] == before[0] and name not in ratios:
                break
            ratios.setdefault(name, []).append(np.divide(after, before))
    summarize(label, ratios)


def step(n_rows, names, seeds):
    ratios = {}
    for name in (name for name in names if len(table(name)[0][1]) > 1.1 * n_rows):
        for seed in seeds:
            below, above = (run(name, seed, n_rows + more, n_rows) for more in (0, 1))
            ratios.setdefault(name, []).append(np.divide(above, below))
    summarize(f"One row past {n_rows:,}", ratios)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="words of their names, or 'MODULE NAME=VALUE'")
    parser.add_argument("--tables", nargs="+", default=list(sets.table_index().index))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--rows", type=int, default=20_000, help="the most to train on")
    parser.add_argument("--steps", nargs="+", type=int, choices=STEPS)
    options, baseline = parser.parse_args(), cache(run)
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    warm_up("loclin", 1)
    show("Case", "Tables", "Error", "Time", "Most changed")
    print("|---|--:|--:|--:|---|")
    for n_rows in options.steps or ():
        step(n_rows, STEPS[n_rows] or options.tables, options.seeds)
    for wanted in options.cases or [""] * (not options.steps):
        own = {wanted: wanted.split(" ", 1)} if "=" in wanted else {}
        for label, case in (own or {k: v for k, v in CASES.items() if wanted in k}).items():
            ablate(label, *case, options, baseline)


if __name__ == "__main__":
    main()
