"""Monotone constraints beside LightGBM's, and what they cost.

Each constrained column is swept over its quantiles and far beyond them, for every test row. A
violation is a row whose prediction moves the wrong way anywhere along one of them.
"""

import argparse
import time

import numpy as np
from sklearn.metrics import mean_poisson_deviance

import loclin
from benchmarks import sets
from benchmarks.losses import held_out
from benchmarks.tables import error_of, helped, show

EXPOSURE = "Exposure"
# For heloc, the signs are those of the probability of "Good".
CONSTRAINTS = {
    "fremtpl2_freq": {"BonusMalus": 1},
    "miami_housing": dict.fromkeys(
        ["LND_SQFOOT", "TOT_LVG_AREA", "SPEC_FEAT_VAL", "structure_quality"], 1
    )
    | dict.fromkeys(["OCEAN_DIST", "WATER_DIST", "age", "avno60plus"], -1),
    "heloc": dict.fromkeys(
        [
            "ExternalRiskEstimate",
            "MSinceOldestTradeOpen",
            "MSinceMostRecentTradeOpen",
            "AverageMInFile",
            "NumSatisfactoryTrades",
            "PercentTradesNeverDelq",
            "MSinceMostRecentDelq",
            "MSinceMostRecentInqexcl7days",
        ],
        1,
    )
    | dict.fromkeys(
        [
            "NumTrades60Ever/DerogPubRec",
            "NumTrades90Ever/DerogPubRec",
            "NumTradesOpeninLast12M",
            "NumInqLast6M",
            "NumInqLast6Mexcl7days",
            "NetFractionRevolvingBurden",
            "NetFractionInstallBurden",
            "NumBank/NatlTradesWHighUtilization",
        ],
        -1,
    ),
}


def ours(split, name, signs, seed):
    """Return a function that predicts a table, and the test rows as it takes them."""
    options = {"monotonic_cst": signs, "random_state": seed, "n_jobs": 1}
    if name == "heloc":
        model = loclin.LocallyLinearClassifier(**options).fit(split.X, split.y)
        return model.predict_proba, split.X_test
    if EXPOSURE in split.X:
        options |= {"loss": "poisson", "exposure": EXPOSURE}
    return loclin.LocallyLinearRegressor(**options).fit(split.X, split.y).predict, split.X_test


def lightgbm(split, name, signs, seed):
    from lightgbm import LGBMClassifier, LGBMRegressor

    X, y, X_test, _ = helped(split, [], [])
    X.columns = X_test.columns = split.X.columns
    names = [column for column in X if column != EXPOSURE]
    options = {"random_state": seed, "n_jobs": 1, "verbose": -1}
    if signs:
        options["monotone_constraints"] = [signs.get(column, 0) for column in names]
    if name == "heloc":
        return LGBMClassifier(**options).fit(X, y).predict_proba, X_test
    if EXPOSURE not in X:
        return LGBMRegressor(**options).fit(X, y).predict, X_test
    model = LGBMRegressor(objective="poisson", **options)
    model.fit(X[names], y / X[EXPOSURE], sample_weight=X[EXPOSURE])
    return lambda rows: rows[EXPOSURE].to_numpy() * model.predict(rows[names]), X_test


def violations(predict, rows, signs, n_values):
    is_wrong = np.zeros(len(rows), bool)
    for column, sign in signs.items():
        values = np.unique(rows[column])
        if len(values) > n_values:
            values = np.unique(np.quantile(rows[column], np.linspace(0, 1, n_values)))
        values = np.union1d(values, [-1e9, -999, 9999, 1e9])
        curves = np.array([predict(rows.assign(**{column: value})) for value in values])
        curves = curves.reshape(len(values), len(rows), -1)[..., -1]
        is_wrong |= (sign * np.diff(curves, axis=0) < 0).any(axis=0)
    return int(is_wrong.sum())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=CONSTRAINTS, default=list(CONSTRAINTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--values", type=int, default=120, help="The most in a sweep; 0 for none.")
    parser.add_argument("--held-out", action="store_true", help=held_out.__doc__)
    options = parser.parse_args()

    show("Table", "Model", "Constrained", "Test error, by seed", "Mean", "Fit, s", "Violations")
    print("|---|---|---|--:|--:|--:|--:|")
    for name in options.tables:
        whole, wanted = sets.load_table(name), CONSTRAINTS[name]
        for model, fit in {"loclin": ours, "LightGBM": lightgbm}.items():
            for signs in wanted, None:
                errors, seconds = [], []
                for seed in options.seeds:
                    split = held_out(whole, seed) if options.held_out else whole
                    start = time.process_time()
                    predict, rows = fit(split, name, signs, seed)
                    seconds.append(time.process_time() - start)
                    y, classes = np.asarray(split.y_test), np.unique(split.y)
                    errors.append(
                        mean_poisson_deviance(y, predict(rows))
                        if EXPOSURE in rows
                        else error_of(predict(rows), y, classes if name == "heloc" else None)
                    )
                wrong = ""
                if options.values and fit is ours:  # for the last seed
                    wrong = (
                        f"{violations(predict, rows, wanted, options.values):,} of {len(rows):,}"
                    )
                figures = ", ".join(f"{error:.4f}" for error in errors), f"{np.mean(errors):.4f}"
                show(name, model, "yes" if signs else "no", *figures, f"{min(seconds):.1f}", wrong)


if __name__ == "__main__":
    main()
