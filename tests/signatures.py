"""Lists the types that each kernel is called with, by running a small job of each kind.

    python -m tests.signatures

Run it after changing a kernel's arguments. A new kernel needs a job here that reaches it.
"""

import importlib
import itertools
import json
import pkgutil
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from loclin import kernels
from loclin.estimators.linear import LinearClassifier, LinearRegressor
from loclin.estimators.local import LocallyLinearClassifier, LocallyLinearRegressor
from loclin.estimators.svc import LocallyLinearSVC
from loclin.io.formats import csv
from loclin.io.scan import scan
from loclin.kernels.records import Rows
from loclin.kernels.runtime.cache import Cache
from loclin.kernels.runtime.signatures import PATH, Version, described
from loclin.rows.encoded import Block
from loclin.training.local.adasum import Copy, merged
from loclin.training.local.regions import cut_regions, region_of
from loclin.training.local.start import start_set

_ROWS = 600
_called = set()
_NO_ENTRIES = np.zeros(0, np.int32), np.zeros(0, np.float32)


def all_kernels():
    return {
        f"{module.name}:{name}": value
        for module in pkgutil.walk_packages(kernels.__path__, "loclin.kernels.")
        for name, value in vars(importlib.import_module(module.name)).items()
        if hasattr(value, "py_func") and value.__module__ == module.name
    }


def _versions():
    return [
        (name, [*map(described, signature)])
        for name, each in all_kernels().items()
        for signature in each.signatures
        if (each._cache, signature) in _called
    ]


def _recording(load):
    """Note the versions that Python calls, as against those that only other kernels do."""

    def load_overload(cache, signature, context):
        if not context.typing_context.callstack:
            _called.add((cache, tuple(signature)))
        return load(cache, signature, context)

    return load_overload


def listing():
    """Run the jobs, which must be the first in this process, and return the list's text."""
    Cache.load_overload = _recording(Cache.load_overload)
    with warnings.catch_warnings(action="ignore"):
        X, y = _numbers()
        LocallyLinearClassifier().fit(X, y > 1)
        in_default_fit = _versions()
        for job in _JOBS:
            job()
    versions = (Version(each[0], each in in_default_fit, each[1]) for each in _versions())
    return "".join(sorted(json.dumps(version) + "\n" for version in versions))


def _numbers() -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(0).normal(size=(_ROWS, 4))
    return X, X[:, 0] * X[:, 1] + 3 * (X[:, 2] > 0)


def _table() -> tuple[dict[str, Any], np.ndarray]:
    """Each kind of column bears on the target, so that no part of the model is left out."""
    (X, y), rng = _numbers(), np.random.default_rng(1)
    cities, words = rng.integers(40, size=_ROWS), rng.choice([*"abcdefghijkl"], (_ROWS, 4))
    table = {f"x{at}": np.where(column > 2, np.nan, column) for at, column in enumerate(X.T)}
    table["x3"] = np.where(X[:, 3] < -1.5, -999, X[:, 3])  # a placeholder
    table["city"] = np.char.add("c", cities.astype(str))
    table["note"] = np.array([" ".join(row * 3 for row in each) for each in words.tolist()])
    table["day"] = np.datetime64("2030-01-01") + rng.integers(90, size=_ROWS)
    return table, y + 2 * (cities % 2) + 4 * (words == "a").any(axis=1)


def _use(model: Any, X: Any) -> None:
    model.predict(X)
    model.explain(X)[0]
    model.explain(X, local=True)
    model.drift(X)


def _default_model() -> None:
    table, y = _table()
    model = LocallyLinearRegressor(effort="fast").fit(table, y)
    _use(model, table)
    model.predict_interval(table)
    model.predict_one({name: column[0] for name, column in table.items()})
    model.partial_fit(table | {"note": np.char.add(table["note"], " new")}, y)
    idle = {"x0": table["x0"], "note": table["note"][::-1]}  # the local models leave its words out
    LocallyLinearRegressor(effort="fast", max_iter=1).fit(idle, y)


def _interactions() -> None:
    rng = np.random.default_rng(0)
    (user, item), tastes = rng.integers(40, size=(2, 5000)), rng.normal(size=40)
    table = {"user": np.char.add("u", user.astype(str)), "item": np.char.add("i", item.astype(str))}
    y = tastes[user] * tastes[item] + rng.normal(size=(40, 40))[user, item]
    model = LocallyLinearRegressor(effort="fast", max_iter=1).fit(table, y)
    model.predict_one({name: column[0] for name, column in table.items()})
    model.partial_fit(table, y)


def _regions() -> None:
    """Only large data is split, and fitting that would take longer than compiling."""
    rows = Rows(np.eye(4, dtype=np.float32), np.zeros(5, np.int64), *_NO_ENTRIES)
    start = start_set(rows, np.eye(4), np.zeros(4), np.zeros(1), 2, np.random.default_rng(0))
    merged(start, [Copy(start, np.arange(3))])
    block = Block(rows, np.ones(4, np.float32), np.ones(4, np.float32))
    region_of([cut_regions(start.projection, rows, 2).route(block)], 0, 2)


def _online() -> None:
    X, y = _numbers()
    for model in LocallyLinearClassifier(), LinearClassifier():
        model.partial_fit(X, y > 1).learn_one(X[0], True)
        model.predict_one(X[0])


def _solvers() -> None:
    X, y = _numbers()
    for solver in "adagrad", "sgd", "minibatch", "gd", "lbfgs":
        LinearRegressor(solver=solver, max_iter=1).fit(X, y)
    for coding in "reconstruction", "inverse_distance":
        _use(LocallyLinearSVC(coding=coding, n_anchors=8, max_iter=1).fit(X, y > 1), X[:9])


def _array_types() -> None:
    X, y = _numbers()
    inputs: list[Any] = [X, X.astype(np.float32)]
    for index, real in itertools.product((np.int32, np.int64), (np.float32, np.float64)):
        inputs.append(matrix := csr_array(X.astype(real)))
        matrix.indices, matrix.indptr = matrix.indices.astype(index), matrix.indptr.astype(index)
    for rows in inputs:
        _use(LinearRegressor(max_iter=1).fit(rows, y), rows)


def _files() -> None:
    texts = {
        "plain.csv": "x,city,y\n" + "1.5,Oslo,1\n2.5,Lima,2\n" * 50,
        "quoted.csv": "x,city,y\n" + '1.5,"Oslo",1\n2.5,"Lima",2\n' * 50,
        "numbers.csv": "x,y\n" + "1.5,1\n2.5,2\n" * 50,
        "long.csv": "x,city,y\n" + '1.5,"Oslo",1\n2.5,"Lima",2\n' * 15_000,
        "sparse.libsvm": "1 1:1.5\n2 2:2.5\n" * 50,
    }
    csv._CHUNKS_BY_ARROW = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, text in texts.items():
            (path := Path(folder, name)).write_text(text)
            LinearClassifier(max_iter=1).fit(scan(path)).score(scan(path))
            list(scan(path))


_JOBS: list[Callable[[], None]] = [
    _files,
    _array_types,
    _solvers,
    _default_model,
    _interactions,
    _regions,
    _online,
]

if __name__ == "__main__":
    PATH.write_text(listing())
