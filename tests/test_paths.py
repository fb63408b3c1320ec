"""Every way of scoring a row gives the same result, for every kind of column and every term.

A new kind of column is one more entry in COLUMNS, a new term one in TERMS, a new kind of model one
in CASES, and a new way of scoring one in PATHS.
"""

import json
import pickle
import zlib
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, issparse
from sklearn.base import clone, is_classifier

import loclin
from loclin.errors import ExportError
from loclin.server.service import Service
from loclin.settings import ClassLossName, ValueLossName
from tests.export.agreement import assert_same, graph_outputs, outputs_of
from tests.server.running import client_of

SEED = 0
N_LEARNED, N_SCORED = 1300, 150
USUAL = {"linear", "trees", "local"}
TERMS = USUAL | {"crosses", "low_rank", "forecast"}

# Each of these draws a column's cells, and their effect on the target. Later rows go beyond what
# the first ones showed.


def with_blanks(rng, cells):
    """The first cell stays, since a stream that starts with one row must show its kind."""
    return pd.Series(cells).mask((rng.random(len(cells)) < 0.08) & (np.arange(len(cells)) > 0))


def numbers(rng, n_rows, is_later):
    cells = with_blanks(rng, rng.normal(size=n_rows) * (1 + is_later))
    return cells, np.sin(2 * cells).fillna(1)


def heavy_tails(rng, n_rows, is_later):
    logs = rng.normal(size=n_rows) * (1 + is_later / 4)
    return np.exp(2 * logs), np.tanh(logs)


def placeholders(rng, n_rows, is_later):
    cells = with_blanks(rng, rng.integers(20, 70 + 20 * is_later, n_rows)).fillna(-999)
    cells = with_blanks(rng, cells.mask(rng.random(n_rows) < 0.04, -998))
    return cells, 2.0 * (cells.fillna(10) // 10 % 2) + (cells == -998)


def flags(rng, n_rows, is_later):
    cells = rng.random(n_rows) < 0.3
    return cells, cells


def categories(rng, n_rows, is_later):
    names = ["Oslo", "New York", "M\u00fcnchen", "\u6771\u4eac", "", "NA", *["Pune"] * is_later]
    codes = rng.integers(len(names), size=n_rows)
    ways = rng.choice([str, str, str.upper, *[str.lower, " {} ".format] * is_later], n_rows)
    cells = [way(names[code]) for code, way in zip(codes, ways, strict=True)]
    return with_blanks(rng, cells), codes % 3 / 2


def ids(rng, n_rows, is_later):
    """Draw many categories, of which some are rare."""
    codes = np.minimum(*rng.integers(24 + 4 * is_later, size=(2, n_rows)))
    return [f"id{code}" for code in codes], np.sin(codes**2)


def weights(rng, n_rows, is_later):
    sizes = rng.uniform(-20, 140, n_rows).round(1)
    units = rng.choice(["kg", "lb", *["KG", "st"] * is_later], n_rows)
    cells = pd.Series(map("{} {}".format, sizes, units)).mask(rng.random(n_rows) < 0.03, "light")
    return with_blanks(rng, cells), np.where(units == "kg", sizes, sizes / 2) / 50


def tags(rng, n_rows, is_later):
    names = ["C", "C++", "C#", "Visual Basic", "Go", "\u00c9l\u00e8ve", *["GO", "Zig"] * is_later]
    cells = ["|".join(rng.choice(names, rng.integers(1, 5))) for _ in range(n_rows)]
    return with_blanks(rng, cells), np.array(["C++" in cell for cell in cells])


def vectors(rng, n_rows, is_later):
    cells = rng.normal(size=(n_rows, 6)) * (1 + is_later / 2)
    return with_blanks(rng, list(cells)), np.tanh(cells[:, 0] - cells[:, 4])


def dates(rng, n_rows, is_later):
    hours = pd.to_timedelta(rng.integers(24 * (500 + 300 * is_later), size=n_rows), "h")
    cells = with_blanks(rng, pd.Timestamp("2021-01-01") + hours)
    return cells, (cells.dt.day_of_week == 2) + (cells.dt.hour > 12) / 2 + hours.days / 500


def local_times(rng, n_rows, is_later):
    cells = dates(rng, n_rows, is_later)[0].dt.tz_localize("UTC").dt.tz_convert("America/Denver")
    return cells, cells.dt.hour > 12


def durations(rng, n_rows, is_later):
    seconds = rng.integers(40_000 * (1 + is_later), size=n_rows)
    cells = pd.to_datetime(seconds, unit="s").strftime("%H:%M:%S")
    return with_blanks(rng, cells), np.sin(seconds / 9000)


def phrases(rng, n_rows, is_later):
    ranks = ["Senior", "Junior", "\u00c9l\u00e8ve", "\u4e3b\u4efb", *["ACTING"] * is_later]
    teams, jobs = ["north", "south", "east", "West (2)"], ["nurse", "cook", "clerk!", "driver"]
    cells = rng.choice([*map(" ".join, product(ranks, teams, jobs))], n_rows)
    return with_blanks(rng, cells), np.char.endswith(cells, "cook")


def free_text(rng, n_rows, is_later):
    words = [*map("".join, product("bdfgk", "aeio\u00fc", "lmN" if is_later else "lm"))]
    drawn = rng.integers(len(words), size=(n_rows, 5))
    cells = [" ".join(np.take(words, row)) for row in drawn]
    return with_blanks(rng, cells), np.char.count(cells, "ba")


class Column(NamedTuple):
    kind: str
    draw: Callable
    exported_after: tuple[str, ...] = ("fit", "partial_fit")  # whichever first taught the model


COLUMNS = {
    "number": Column("number", numbers),
    "amount": Column("number", heavy_tails),
    "age": Column("number", placeholders),
    "flag": Column("number", flags),
    "city": Column("text", categories),
    "shop": Column("text", ids),
    "item": Column("text", ids),
    "weight": Column("amount", weights),
    "skills": Column("tags", tags, exported_after=("fit",)),
    "embedding": Column("vector", vectors),
    "sold": Column("date", dates),
    "sent": Column("date", local_times),
    "opens": Column("duration", durations),
    "title": Column("words", phrases, exported_after=("fit",)),
    "review": Column("words", free_text, exported_after=()),
}


def signal_of(rng, effects):
    """Add a step for the trees and a smooth product for the local models to the sum of effects."""
    effects = np.array(effects, float)
    first, second, *_, last = effects - effects.mean(axis=1, keepdims=True)
    signal = effects.sum(axis=0) + 2 * first * second + 2 * (first > 0) * (last > 0)
    return (signal - signal.mean()) / signal.std() + rng.normal(size=len(signal)) / 10


def table(rng, n_rows, is_later, keeps=lambda column: True):
    drawn = {
        name: each.draw(rng, n_rows, is_later) for name, each in COLUMNS.items() if keeps(each)
    }
    X = pd.DataFrame({name: cells for name, (cells, _) in drawn.items()})
    return X, signal_of(rng, [effect for _, effect in drawn.values()])


def correlated(rng, n_rows, is_later):
    """Draw so many correlated columns that the local models see their principal components."""
    factors = rng.normal(size=(n_rows, 4)) * (1 + is_later / 2)
    X = factors @ np.random.default_rng(0).normal(size=(4, 70)) + rng.normal(size=(n_rows, 70)) / 9
    return X, signal_of(rng, factors.T)


def sparse(rng, n_rows, is_later):
    shape = n_rows, 200 + 10 * is_later
    cells = (rng.random(shape) < 0.02) * rng.integers(1, 4, shape)
    cells[:, :3] = rng.integers(4, size=(n_rows, 3))
    effects = [*cells.T[:2], cells[:, 3:100].sum(axis=1) / 3, cells[:, 2] % 2]
    return csr_array(cells.astype(float)), signal_of(rng, effects)


def clicks(rng, n_rows, is_later):
    """Draw ids with hidden tastes, and a pair of columns whose every pair has its own effect."""
    world, codes = np.random.default_rng(0), rng.integers(50 + 3 * is_later, size=(4, n_rows))
    codes[2:] //= 3
    tastes, pairs = world.normal(size=(2, 53)), world.normal(size=(18, 18))
    signal = tastes[0, codes[0]] * tastes[1, codes[1]] + pairs[codes[2], codes[3]]
    names = "user", "page", "hour", "site"
    X = pd.DataFrame(
        {
            n: with_blanks(rng, np.char.add("k", c.astype(str)))
            for n, c in zip(names, codes, strict=True)
        }
    )
    return X, signal / 1.4 + rng.normal(size=n_rows) / 10


def one_hot(rng, n_rows, is_later):
    X, signal = clicks(rng, n_rows, is_later)
    levels = [f"k{code}" for code in range(53)]
    flags = [X[name].to_numpy()[:, None] == np.array(levels, object) for name in X]
    return csr_array(np.hstack(flags).astype(float)), signal


def subjects(rng, n_rows, is_later):
    """Draw rows of subjects that only their constant numbers tell apart."""
    facts = np.random.default_rng(0).normal(size=(150, 4))[
        rng.integers(120 + 30 * is_later, size=n_rows)
    ]
    return np.c_[facts[:, 1:], rng.normal(size=n_rows)], facts[:, 0] + rng.normal(size=n_rows) / 10


def series(rng, n_rows, is_later):
    """Draw shops that grow at their own rates, and a season that the last day does not show."""
    days, shops = rng.integers(800 + 300 * is_later, size=n_rows), rng.integers(6, size=n_rows)
    X = pd.DataFrame({"shop": np.char.add("s", shops.astype(str)), "x": rng.normal(size=n_rows)})
    X["day"] = with_blanks(rng, pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"))
    signal = (shops - 1) * days / 1500 + X.x * np.sin(days / 58.1) - 0.5
    return X, signal.to_numpy() + rng.normal(size=n_rows) / 10


# A graph cannot read the whole table, and is slow to export for categories and phrases.
for_graph = partial(table, keeps=lambda column: "fit" in column.exported_after)
for_stream = partial(table, keeps=lambda column: "partial_fit" in column.exported_after)
numeric = partial(table, keeps=lambda column: column.kind in ("number", "date"))

Classifier, Regressor = loclin.LocallyLinearClassifier, loclin.LocallyLinearRegressor
FAST = {"effort": "fast", "max_iter": 4}
FIXED = {"n_anchors": 12, "n_neighbors": 4, "max_iter": 10}
LOG_LINKS = "poisson", "gamma", "tweedie"
TARGETS = {
    "values": lambda signal: 3 * signal + 1,
    "amounts": lambda signal: np.exp(signal / 2),
    "flags": lambda signal: signal > 0.3,
    "grades": lambda signal: np.array(["low", "mid", "top"])[np.digitize(signal, [-0.5, 0.5])],
}
FIT, MORE = [("fit", N_LEARNED)], [("partial_fit", 300)]
WARM_UP, STREAM = [("partial_fit", 1), ("partial_fit", 40)], [("partial_fit", N_LEARNED)]


class Case(NamedTuple):
    estimator: object
    draw: Callable
    target: str
    terms: set[str] = USUAL  # that the model must have after its last lesson
    lessons: list = FIT + MORE  # the paths are compared after each


def with_loss(kind, loss, **options):
    return kind(loss=loss, exposure="years" if loss in LOG_LINKS else None, **options)


def published(coding):
    return loclin.LocallyLinearSVC(coding=coding, standardize=True, **FIXED)


INTERACTING, LARGE_FIT = {"crosses", "low_rank"}, [("fit", 7000)]
LINEAR, NO_TREES = {"linear"}, {"linear", "local"}
CASES = {
    "values": Case(Regressor(), for_graph, "values", USUAL | {"forecast"}),
    "two classes": Case(Classifier(**FAST), numeric, "flags"),
    "three classes": Case(Classifier(n_anchors=70, **FAST), for_graph, "grades"),
    "free text": Case(Regressor(**FAST), table, "values"),
    "exposure": Case(with_loss(Regressor, "poisson", **FAST), numeric, "amounts"),
    "extrapolating": Case(Regressor(extrapolate=True, **FAST), numeric, "amounts", NO_TREES),
    "correlated": Case(Regressor(**FAST), correlated, "values"),
    "sparse": Case(Regressor(**FAST), sparse, "values"),
    "interactions": Case(Regressor(**FAST), clicks, "values", INTERACTING, LARGE_FIT + MORE),
    "interacting classes": Case(
        Classifier(**FAST), clicks, "grades", INTERACTING, LARGE_FIT + MORE
    ),
    "one-hot": Case(Regressor(**FAST), one_hot, "values", INTERACTING, LARGE_FIT + MORE),
    "subjects": Case(Regressor(**FAST), subjects, "values", {"crosses"}),
    "series": Case(Regressor(**FAST), series, "values", {"forecast"}),
    "series of classes": Case(Classifier(**FAST), series, "grades", {"forecast"}),
    "stream of ids": Case(Classifier(), clicks, "flags", {"low_rank"}, STREAM + MORE),
    "fixed anchors": Case(Classifier(solver="lbfgs", **FIXED), for_stream, "grades", NO_TREES),
    "reconstruction": Case(published("reconstruction"), for_stream, "grades", {"local"}, FIT),
    "inverse distance": Case(published("inverse_distance"), numeric, "flags", {"local"}, FIT),
    "linear": Case(loclin.LinearRegressor(), for_stream, "values", LINEAR),
    **{
        loss: Case(loclin.LinearClassifier(loss=loss, max_iter=3), numeric, "grades", LINEAR, FIT)
        for loss in get_args(ClassLossName)
    },
    **{
        loss: Case(with_loss(loclin.LinearRegressor, loss), numeric, "amounts", LINEAR, FIT)
        for loss in get_args(ValueLossName)
    },
    "stream": Case(Classifier(track_drift=True), for_stream, "grades", NO_TREES, WARM_UP + STREAM),
    "stream of free text": Case(with_loss(Regressor, "gamma"), table, "amounts", NO_TREES, STREAM),
    "sparse stream": Case(Classifier(), sparse, "flags", NO_TREES, STREAM),
}


def rows_of(X):
    if issparse(X):
        return [{at: cell for at, cell in enumerate(row) if cell} for row in X.toarray().tolist()]
    return X.to_dict("records") if isinstance(X, pd.DataFrame) else X.tolist()


def has_intervals(estimator):
    """A stream has none until after its warm-up."""
    return not is_classifier(estimator) and estimator.model_.n_rows >= N_LEARNED


def as_block(estimator, X):
    outputs = outputs_of(estimator, X)
    if is_classifier(estimator):
        outputs["scores"] = estimator.decision_function(X)
    if has_intervals(estimator):
        outputs["interval"] = estimator.predict_interval(X, 0.8)
    return outputs


def row_by_row(estimator, X, folder):
    if not hasattr(estimator, "predict_one"):
        return {}
    rows = rows_of(X)
    outputs = {"prediction": [*map(estimator.predict_one, rows)]}
    if is_classifier(estimator):
        chances = map(estimator.predict_proba_one, rows)
        outputs["probabilities"] = [[row[name] for name in estimator.classes_] for row in chances]
    return outputs


def reloaded(estimator, folder):
    estimator.save(folder / "model.loclin")
    return loclin.load(folder / "model.loclin")


def row_by_row_after_loading(estimator, X, folder):
    """A loaded model scores without the learner that the estimator itself may be using."""
    return row_by_row(reloaded(estimator, folder), X, folder)


def served(estimator, X, folder, learns):
    if learns and not hasattr(estimator, "partial_fit"):
        return {}
    is_table = isinstance(X, pd.DataFrame)
    rows = rows_of(X)
    if is_table:
        rows = json.loads(X.to_json(orient="records", date_format="iso", double_precision=15))
    request = {"rows": rows} | ({"interval": 0.8} if has_intervals(estimator) else {})
    with client_of(Service(estimator.model_, folder / "served" if learns else None)) as client:
        answer = client.post("/predict", json=request).raise_for_status().json()
    outputs = {"prediction": answer["predictions"]}
    if is_classifier(estimator):
        assert answer["classes"] == estimator.classes_.tolist()
        outputs["probabilities"] = answer["probabilities"]
    if has_intervals(estimator):
        outputs["interval"] = np.transpose([answer["lower"], answer["upper"]])
    return outputs


def explained(estimator, X, folder):
    """Add each row's contributions to one baseline for all rows.

    A row's own baseline is defined as the rest of its score, so it would add up whatever the
    contributions were.
    """

    def sums(label=None, offsets=0):
        why = estimator.explain(X, label)
        return np.median(why.baselines - offsets) + offsets + why.contributions.sum(axis=1)

    if is_classifier(estimator):
        labels = estimator.classes_
        return {"scores": np.transpose([*map(sums, labels)]) if len(labels) > 2 else sums()}
    if estimator.exposure:
        return {"prediction": np.exp(sums(offsets=np.log(X[estimator.exposure].to_numpy())))}
    return {"prediction": sums()}


def in_graph_type(cells):
    if cells.dtype.kind == "M":
        return (cells - pd.Timestamp(0, tz=cells.dt.tz)).dt.total_seconds()
    if cells.name == "opens":
        return pd.to_timedelta(cells).dt.total_seconds()
    if cells.name == "embedding":
        return cells.map(lambda cell: cell + np.zeros(6))
    return cells.fillna("") if cells.dtype.kind == "O" else cells


def exported(estimator, X, folder):
    if isinstance(X, pd.DataFrame):
        return graph_outputs(estimator, {name: in_graph_type(X[name]).tolist() for name in X})
    return graph_outputs(estimator, X.toarray() if issparse(X) else X)


PATHS = {
    "one row": row_by_row,
    "one row after loading": row_by_row_after_loading,
    "read-only service": partial(served, learns=False),
    "learning service": partial(served, learns=True),
    "explanation": explained,
    "ONNX": exported,
}


def test_the_columns_are_of_the_kinds_that_they_stand_for(tmp_path):
    X, signal = table(np.random.default_rng(SEED), N_LEARNED, is_later=False)
    X.assign(y=signal).to_parquet(tmp_path / "rows.parquet")
    kinds = loclin.scan(tmp_path / "rows.parquet").schema.kinds
    assert kinds == tuple(column.kind for column in COLUMNS.values())


@pytest.mark.filterwarnings("ignore:New class")
@pytest.mark.parametrize("name", CASES)
def test_all_paths_agree(name, tmp_path):
    case, rng = CASES[name], np.random.default_rng([SEED, zlib.crc32(name.encode())])
    estimator = clone(case.estimator)

    def draw(n_rows, is_later):
        X, signal = case.draw(rng, max(n_rows, 100), is_later)
        y = TARGETS[case.target](signal)
        if getattr(estimator, "exposure", None):
            X["years"] = years = rng.uniform(0.1, 3, len(y))
            y = y * years
        return X[:n_rows], y[:n_rows]

    for method, n_rows in case.lessons:
        getattr(estimator, method)(*draw(n_rows, is_later=(method, n_rows) in MORE))
        X, _ = draw(N_SCORED, is_later=True)
        expected, paths = as_block(estimator, X), dict(PATHS)
        for copy in (reloaded(estimator, tmp_path), pickle.loads(pickle.dumps(estimator))):
            np.testing.assert_equal(as_block(copy, X), expected)
        if case.draw is table:
            with pytest.raises(ExportError, match="Free text"):
                paths.pop("ONNX")(estimator, X, tmp_path)
        for path, score in paths.items():
            found = score(estimator, X, tmp_path)
            assert_same(found, expected, estimator, X, f"{path}, after {method} on {n_rows} rows")

    # Agreement would prove little about a term or a column that the model does without.
    assert case.terms <= {term.kind for term in estimator.model_.terms} <= TERMS
    if isinstance(X, pd.DataFrame):
        importance = estimator.explain(X, local=True).importance
        assert all(importance[column] > 0 for column in COLUMNS if column in X), importance
