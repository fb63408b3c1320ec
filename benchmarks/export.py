"""Whether ONNX Runtime agrees with loclin on the tables, and the time that one row takes.

python -m benchmarks.export [TABLE ...] [--models FOLDER] [--kind linear] [--no-latency] [--million]

A row agrees if each probability, or its value over the training target's deviation, is within
0.001. "Spoiled" rows have a tenth of their cells missing, and a tenth of their categories unseen.
Times are medians over test rows, in microseconds on one thread. LightGBM's booster gets each row
as an array of floats, with its categories numbered; `predict_one` gets a dict of raw values, and
where all columns are numbers the same array. With --million, the test rows are repeated up to a
million and scored in one call, and in calls of 10,000 rows.
"""

import argparse
import time
import warnings
from pathlib import Path
from statistics import geometric_mean

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd

import loclin
from benchmarks import sets
from benchmarks.tables import helped, make_model, show

TOLERANCE = 1e-3
TIMED_ROWS, ROWS_A_TURN = 1000, 100
MILLION, PIECE = 10**6, 10**4
TIMED = "LightGBM", "`predict_one`, dict", "`predict_one`, array", "ONNX"
KINDS = {"local": "LocallyLinear", "linear": "Linear"}


def fitted(name, split, is_regression, options):
    path = options.models and options.models / f"{name}.loclin"
    if path and path.exists():
        return loclin.load(path)
    kind = getattr(loclin, KINDS[options.kind] + ("Regressor" if is_regression else "Classifier"))
    model = kind().fit(split.X, split.y)
    if path:
        model.save(path)
    return model


def booster_for(name, split, is_regression, options):
    path = options.models and options.models / f"{name}.lightgbm"
    if path and path.exists():
        return lightgbm.Booster(model_file=path)
    booster = make_model("LightGBM", is_regression, [], 1, 0).fit(split.X, split.y).booster_
    if path:
        booster.save_model(path)
    return booster


def session_of(exported):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(exported, options)


def feed_of(session, X, dates):
    feed = {}
    for each in session.get_inputs():
        column = X[each.name]
        if each.type == "tensor(string)":
            cells = np.array(["" if pd.isna(cell) else str(cell) for cell in column], object)
        elif each.name in dates:
            cells = (pd.to_datetime(column) - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        else:
            cells = pd.to_numeric(column).to_numpy(float)
        feed[each.name] = cells[:, None]
    return feed


def spoiled(X, session):
    rng, X = np.random.default_rng(0), X.copy()
    for each in session.get_inputs():
        column, draws = X[each.name], rng.random(len(X))
        if each.type == "tensor(string)":
            column = column.astype(object).mask(draws > 0.9, "Never seen")
        X[each.name] = column.mask(draws < 0.1)
    return X


def agreement(model, session, X, dates, deviation):
    """The share of rows that agree."""
    found = session.run(None, feed_of(session, X, dates))
    if deviation:
        return np.mean(np.abs(found[0] - model.predict(X)) <= TOLERANCE * deviation)
    is_close = np.abs(found[1] - model.predict_proba(X)).max(axis=1) <= TOLERANCE
    return np.mean(is_close & (found[0] == model.predict(X)))


def microseconds(jobs):
    """The median of each (function, rows). No row is given twice, and the jobs take turns."""
    times = [[] for _ in jobs]
    for start in range(0, TIMED_ROWS, ROWS_A_TURN):
        for (function, rows), own in zip(jobs, times, strict=True):
            for row in rows[start : start + ROWS_A_TURN]:
                before = time.perf_counter()
                function(row)
                own.append(time.perf_counter() - before)
    return np.array([1e6 * np.median(own) if own else np.nan for own in times])


def latencies(name, about, split, model, session, options):
    for_peer = helped(split, about.dates, about.text)
    booster = booster_for(name, for_peer, about.task == "regression", options)
    rows = for_peer.X_test[:TIMED_ROWS].apply(lambda c: c.cat.codes if c.dtype == "category" else c)
    arrays, X = np.ascontiguousarray(rows, float), split.X_test[:TIMED_ROWS]
    feed = feed_of(session, X, about.dates)
    feeds = [{name: cells[[at]] for name, cells in feed.items()} for at in range(len(X))]
    is_numeric = all(map(pd.api.types.is_numeric_dtype, X.dtypes))
    return microseconds(
        [
            (lambda row: booster.predict(row, num_threads=1), list(arrays[:, None])),
            (model.predict_one, X.to_dict("records")),
            (model.predict_one, list(arrays) if is_numeric else []),
            (lambda row: session.run(None, row), feeds),
        ]
    )


def batch_seconds(session, feed):
    """Time a million rows in one call and in pieces, after a call that warms up."""
    feed = {name: np.resize(cells, (MILLION, 1)) for name, cells in feed.items()}
    session.run(None, {name: cells[:PIECE] for name, cells in feed.items()})
    for size in (MILLION, PIECE):
        before = time.process_time()
        for start in range(0, MILLION, size):
            session.run(None, {name: cells[start : start + size] for name, cells in feed.items()})
        yield time.process_time() - before


def main():
    index = sets.table_index()
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("tables", nargs="*", default=[*index.index[~index.text.astype(bool)]])
    parser.add_argument("--models", type=Path, help="a folder that keeps the fitted models")
    parser.add_argument("--kind", choices=KINDS, default="local")
    parser.add_argument("--no-latency", action="store_true")
    parser.add_argument("--million", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", loclin.errors.RangeWarning)

    timed = [] if options.no_latency else [f"{label}, µs" for label in TIMED]
    batched = ["One call, s", "In pieces, s"] * options.million
    show("Table", "Rows that agree", "When spoiled", "File, kB", *timed, *batched)
    print("|---|" + "--:|" * (3 + len(timed) + len(batched)))
    least, ratios = 1.0, []
    for name in options.tables:
        about, split = index.loc[name], sets.load_table(name)
        model = fitted(name, split, about.task == "regression", options)
        try:
            exported = model.to_onnx().SerializeToString()
        except loclin.LoclinError as refusal:
            show(name, f"refused: {refusal}")
            continue
        session, deviation = session_of(exported), about.task == "regression" and split.y.std()
        shares = [
            agreement(model, session, X, about.dates, deviation)
            for X in (split.X_test, spoiled(split.X_test, session))
        ]
        least, times = min(least, *shares), []
        if timed:
            times = latencies(name, about, split, model, session, options)
            ratios.append(times[1:] / times[0])
        figures = (f"{x:,.0f}" if x == x else "" for x in (len(exported) / 1000, *times))
        seconds = (
            batch_seconds(session, feed_of(session, split.X_test, about.dates)) if batched else ()
        )
        show(name, *(f"{share:.2%}" for share in shares), *figures, *(f"{s:.2f}" for s in seconds))
    print(f"\nThe least share that agrees is {least:.2%}.")
    for label, over in zip(TIMED[1:], np.transpose(ratios), strict=False):
        if not len(over := over[over > 0]):
            continue
        print(
            f"{label} over LightGBM: {geometric_mean(over):.2f} as a geometric mean, and at most "
            f"{over.max():.2f}. It is no slower on {sum(over <= 1)} of {len(over)} tables."
        )


if __name__ == "__main__":
    main()
