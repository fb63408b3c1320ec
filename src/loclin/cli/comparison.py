"""Our models and their peers, trained and timed on one split of the rows."""

import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numba.core import event
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline

from loclin.columns.keys import is_free_text
from loclin.dataset.cached import CachedRows, cache_rows
from loclin.errors import DataError
from loclin.io.source import Source
from loclin.model.history import History
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.labels import MISSING
from loclin.progress import say
from loclin.scoring.evaluate import evaluate
from loclin.scoring.predict import map_scores
from loclin.settings import Resources, Settings
from loclin.training.fit import fit

Result = TypeVar("Result")

_WIDEST_DENSE = 1000  # peers get more sparse features than this as a sparse matrix
_TEXT_COLUMNS = 50
_MOST_HELD_OUT = 20_000  # enough to tell models apart, and the kernel SVM predicts slowly
_COPIES = 8  # of the rows at once: raw, split, encoded, and the peers' own


@dataclass(frozen=True)
class Trial:
    name: str
    rows: int  # trained on
    score: float  # accuracy, or RMSE in the target's units
    fit_seconds: float
    predict_seconds: float
    bytes: int  # of what prediction needs, pickled


def cached_split(sources: list[Source], resources: Resources, seed: int) -> list[CachedRows]:
    """Cache training and test rows: those of two sources, or a random split of one."""
    rng, parts = np.random.default_rng(seed), []
    for source in sources:
        rows, n_read = cache_rows(source, resources.memory // _COPIES, resources.threads, rng)
        if rows.n_rows < n_read:
            say(f"Using a random {rows.n_rows:,} of {n_read:,} rows; a larger --memory uses more.")
        parts.append(rows)
    if len(parts) == 1:
        parts = [*rows.split(min(rows.n_rows // 5, _MOST_HELD_OUT), rng, by_group=True)][::-1]
    if not parts[1].n_rows:
        raise DataError("there are too few rows to score the models on")
    return parts


def boosted_peers(threads: int, seed: int) -> dict[str, tuple[str, dict, dict]]:
    """Return each library's prefix for its classes, their options, and those of `predict`."""
    quiet = {"logging_level": "Silent", "allow_writing_files": False}
    on_threads = {"thread_count": threads}
    return {
        "LightGBM": ("LGBM", {"n_jobs": threads, "random_state": seed, "verbose": -1}, {}),
        "CatBoost": ("CatBoost", {"random_seed": seed, **quiet, **on_threads}, on_threads),
    }


def try_ours(
    name: str, settings: Settings, train: Source, test: Source, resources: Resources
) -> Trial:
    """Train and score one of our models. The times include encoding the raw rows."""
    threads = resources.threads
    model, fit_seconds = _timed(lambda: fit(train, settings, resources))
    summary = evaluate(model, test, threads).summary()
    test = test.conform(model.encoder.schema, need_target=False)
    predictions = map_scores(model, test, lambda _, s: model.readout.predictions(s), threads)
    _, predict_seconds = _timed(lambda: list(predictions))
    size = len(pickle.dumps(replace(model, online=None, history=History())))
    score = summary["accuracy" if model.is_classifier else "rmse"]
    return Trial(name, model.n_rows, score, fit_seconds, predict_seconds, size)


def try_peer(
    name: str, peer: Any, encoder: Encoder, train: Source, test: Source, **predict_options: Any
) -> Trial:
    """Train and score a peer on our encoding: scaled numbers, one-hot text, missing flags."""
    (X, y, weights), (X_test, y_test, w) = _encoded(encoder, train), _encoded(encoder, test)
    X, X_test = _for_peers(encoder, X, X_test)
    _, fit_seconds = _timed(lambda: peer.fit(X, y, sample_weight=weights))
    predictions, predict_seconds = _timed(lambda: peer.predict(X_test, **predict_options))
    predictions = predictions.ravel()  # CatBoost gives a column for more than two classes
    if encoder.task == "classification":
        score = np.average(predictions == y_test, weights=w)
    else:
        score = np.sqrt(np.average((predictions - y_test) ** 2, weights=w)) * encoder.target.scale
    size = len(pickle.dumps(peer))
    return Trial(name, len(y), float(score), fit_seconds, predict_seconds, size)


def _timed(job: Callable[[], Result]) -> tuple[Result, float]:
    """Return the result, and the seconds that were not spent compiling or loading kernels."""
    loading: list[float] = []
    start = time.perf_counter()
    with event.install_timer("numba:compiler_lock", loading.append):
        result = job()
    return result, time.perf_counter() - start - sum(loading)


def _encoded(encoder: Encoder, source: Source) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """Return the features, targets and any weights of the rows that have a target."""
    matrices, targets, weights = [], [], []
    for raw in source.blocks():
        dense, indptr, indices, values = encoder.encode(raw)
        rest = sparse.csr_matrix((values, indices, indptr), (len(raw), encoder.n_sparse))
        if encoder.task == "classification":
            y = encoder.target.class_numbers(raw.target)
            known = y != MISSING
        else:
            y = np.asarray(raw.target)
            y = (y - encoder.target.center) / encoder.target.scale
            known = ~np.isnan(y)
        matrices.append(sparse.hstack([sparse.csr_matrix(dense), rest], format="csr")[known])
        targets.append(y[known])
        weights += [] if raw.weights is None else [raw.weights[known]]
    X = sparse.vstack(matrices, format="csr")
    joined = np.concatenate(weights) if weights else None
    # A peer's penalties are set for rows that count about once.
    relative = None if joined is None else joined / (joined.mean() or 1)
    return X, np.concatenate(targets), relative


def _for_peers(encoder: Encoder, X: Any, X_test: Any) -> tuple[Any, Any]:
    """Reduce each free text by TF-IDF and SVD, as trees are very slow with a column per word."""
    n_train, rows = X.shape[0], sparse.vstack([X, X_test], format="csr")
    parts, is_kept = [], np.ones(rows.shape[1], bool)
    for column in encoder.schema.word_columns:
        if (is_word := is_free_text(encoder.keys, (column,))).sum() > _TEXT_COLUMNS:
            words = rows[:, is_word].sign()
            reduce = make_pipeline(TfidfTransformer(), TruncatedSVD(_TEXT_COLUMNS, random_state=0))
            parts.append(sparse.csr_matrix(reduce.fit(words[:n_train]).transform(words)))
            is_kept &= ~is_word
    rows = sparse.hstack([rows[:, is_kept], *parts], format="csr")
    if not encoder.wide and is_kept[encoder.n_dense :].sum() <= _WIDEST_DENSE:
        rows = rows.toarray()
    return rows[:n_train], rows[n_train:]
