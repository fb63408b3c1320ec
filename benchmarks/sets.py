"""The public data sets, read with other libraries so that every model gets the same arrays."""

import lzma
import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_files

CLASSIFICATION = "pendigits letter usps mnist ijcnn1 cod-rna magic04 adult covtype".split()  # noqa: SIM905
REGRESSION = ["kin40k", "casp", "california"]
SUITE = CLASSIFICATION + REGRESSION
SPARSE = ["reuters", "sector"]
TARGET_FIRST = {"letter", "usps", "mnist"}


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def data_folder() -> Path:
    return Path(os.getenv("LOCLIN_DATA") or sys.exit("Set LOCLIN_DATA to the data sets' folder."))


def data_file(name: str, part: str) -> Path:
    """The `train`, `test` or `stream` file of a set."""
    folder = data_folder()
    found = sorted(Path(folder, name).glob(f"{part}.*"))
    return found[0] if found else sys.exit(f"There is no {part} file in {Path(folder, name)}.")


def load(name: str) -> Split:
    """Raw values: arrays, a data frame where there is text, sparse matrices where very wide."""
    paths = [data_file(name, part) for part in ("train", "test")]
    if ".libsvm" in paths[0].suffixes:
        X, y, X_test, y_test = load_svmlight_files(
            [lzma.open(path) if path.suffix == ".xz" else path for path in paths]  # noqa: SIM115
        )
        if name not in SPARSE:
            return Split(X.toarray(), y, X_test.toarray(), y_test)
        for matrix in (X, X_test):
            matrix.indices = matrix.indices.astype(np.int32)
            matrix.indptr = matrix.indptr.astype(np.int32)
        return Split(X, y, X_test, y_test)
    return Split(*_table(name, paths[0]), *_table(name, paths[1]))


def _table(name: str, path: Path) -> tuple[Any, np.ndarray]:
    table = pd.read_csv(path, header=None, skipinitialspace=True, na_values="?")
    target = table.pop(table.columns[0 if name in TARGET_FIRST else -1])
    if pd.api.types.is_numeric_dtype(target):
        y = target.to_numpy()
    else:
        y = target.str.rstrip(".").to_numpy(dtype=str)
    if all(map(pd.api.types.is_numeric_dtype, table.dtypes)):
        return np.ascontiguousarray(table, dtype=np.float64), y
    return table.rename(columns=str), y


def table_index(folder: str = "tables") -> pd.DataFrame:
    """A row a table: its task, lists of its special columns, and the peers' recorded errors."""
    index = pd.read_csv(data_folder() / folder / "index.csv", index_col="name")
    for kind in ("categorical", "dates", "text"):
        index[kind] = [[] if pd.isna(names) else names.split("|") for names in index[kind]]
    return index


def load_table(name: str, folder: str = "tables") -> Split:
    """Frames as people have them. Codes are declared as categories; dates and text stay strings."""
    train, test = (
        pd.read_csv(
            data_file(f"{folder}/{name}", part),
            keep_default_na=False,
            na_values=["", " "],
            low_memory=False,
        )
        for part in ("train", "test")
    )
    # Joined, a column has one type in both parts even where only one part has blanks.
    rows = pd.concat([train, test], ignore_index=True)
    y = rows.pop(rows.columns[-1]).to_numpy()
    codes = dict.fromkeys(table_index(folder).categorical[name], "category")
    n = len(train)
    return Split(rows[:n].astype(codes), y[:n], rows[n:].astype(codes), y[n:])
