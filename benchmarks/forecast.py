"""Errors on rows later than the training rows.

On four tables whose test rows are the latest quarter: RMSE over the test target's deviation, as a
geometric mean over the seeds. On hourly bike rentals, from the timestamp alone: R² on the last
three months.
"""

import argparse
import warnings
from statistics import geometric_mean

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.metrics import r2_score

from benchmarks import sets
from benchmarks.tables import error_of, helped, show
from loclin import LocallyLinearRegressor
from loclin.errors import RangeWarning

MONTHS_AHEAD = 3
PEERS = ["LightGBM", "CatBoost"]


def past_and_future():
    whole = sets.load_table("bike_sharing")
    rows = pd.concat([whole.X, whole.X_test], ignore_index=True)
    moments = pd.to_datetime(rows.dteday) + pd.to_timedelta(rows.hr, unit="h")
    order = moments.argsort().to_numpy()
    moments, y = moments.iloc[order], np.concatenate([whole.y, whole.y_test])[order]
    months = moments.dt.to_period("M")
    past = (months <= months.max() - MONTHS_AHEAD).to_numpy()
    X = pd.DataFrame({"timestamp": moments.astype(str)})
    return sets.Split(X[past], y[past], X[~past], y[~past])


def score(model, split):
    return r2_score(split.y_test, model.fit(split.X, split.y).predict(split.X_test))


def later_tables(seeds):
    index, ratios = sets.table_index("later"), []
    show("Table", *PEERS, "loclin", "Over the better tree's", "Within 90% intervals")
    print("|---|--:|--:|--:|--:|--:|")
    for name, peers in index[PEERS].iterrows():
        X, y, X_test, y_test = sets.load_table(name, "later")
        errors, covered = [], []
        for seed in seeds:
            model = LocallyLinearRegressor(random_state=seed).fit(X, y)
            lower, upper = model.predict_interval(X_test).T
            errors.append(error_of(model.predict(X_test), y_test, None))
            covered.append(np.mean((lower <= y_test) & (y_test <= upper)))
        ratios.append(geometric_mean(errors) / peers.min())
        figures = (f"{each:.3f}" for each in (*peers, geometric_mean(errors)))
        show(name, *figures, f"{ratios[-1]:.2f}", f"{np.mean(covered):.0%}")
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}; worst {max(ratios):.2f}.\n")


def bike_rentals(seeds):
    raw = past_and_future()
    with_calendar = helped(raw, dates=["timestamp"], text=[])
    first = raw.X_test.timestamp.iloc[0]
    print(f"Trained on {len(raw.y):,} hours; R² on the {len(raw.y_test):,} from {first}.\n")
    show("Seed", "loclin", "LightGBM with month, weekday and hour added")
    print("|---|--:|--:|")
    for seed in seeds:
        ours = score(LocallyLinearRegressor(random_state=seed), raw)
        theirs = score(LGBMRegressor(random_state=seed, n_jobs=1, verbose=-1), with_calendar)
        show(str(seed), f"{ours:.3f}", f"{theirs:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    seeds = parser.parse_args().seeds
    # Later rows are bound to have some values beyond the training rows' range.
    with warnings.catch_warnings(action="ignore", category=RangeWarning):
        later_tables(seeds)
        bike_rentals(seeds)


if __name__ == "__main__":
    main()
