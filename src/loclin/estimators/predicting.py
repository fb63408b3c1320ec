"""Scoring rows for an estimator, on this machine or on its cluster."""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from loclin.columns.cells import listed
from loclin.columns.roles import WEIGHT
from loclin.errors import RangeWarning
from loclin.estimators.base import Estimator
from loclin.estimators.inputs import conformed, scoring_source
from loclin.io.memory.dask_collections import is_collection
from loclin.io.memory.in_memory import as_source
from loclin.io.memory.polars_lazy import is_lazy_frame
from loclin.io.source import Source
from loclin.progress import BEYOND_RANGE, by_column
from loclin.rows.raw import RawBlock
from loclin.scoring.evaluate import evaluate
from loclin.scoring.predict import map_scores

_COMMON = 0.1  # the share of rows beyond a column's range from which to warn


def _warn_if_common(counts: Counter[Any], n_rows: int) -> None:
    beyond = by_column(counts).get(BEYOND_RANGE, {})
    if names := [name for name, found in beyond.items() if found["rows"] >= _COMMON * n_rows]:
        # The text holds no counts, so Python shows the warning once for each caller.
        message = (
            f"Values beyond the training range are common in: {listed(names, 5)}. "
            "Check the units, or train on rows like these."
        )
        warnings.warn(message, RangeWarning, stacklevel=4)


class Predictor(Estimator):
    def _from_scores(
        self,
        X: Any,
        finish: Callable[[np.ndarray], np.ndarray],
        with_rows: Callable[[RawBlock, np.ndarray], np.ndarray] = lambda raw, scores: scores,
    ) -> np.ndarray:
        """Score X and apply `with_rows`, on the cluster if there is one, and then `finish`."""
        model = self.model_
        source = scoring_source(self, model, X)
        threads = self._threads()
        counts: Counter[Any] = Counter()
        # Rows in this process's memory are not worth sending to a cluster.
        if self.cluster is None or (source.in_memory and not is_collection(X)):
            parts = list(
                map_scores(model, source, lambda *both: finish(with_rows(*both)), threads, counts)
            )
        else:
            remote = map_scores(model, source, with_rows, threads, counts, cluster=self.cluster)
            parts = list(map(finish, remote))
        if counts:
            _warn_if_common(counts, sum(map(len, parts)))
        if not parts:
            return finish(np.zeros((0, model.encoder.n_scores), np.float32))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _scores_in_one_read(self, X: Any, y: Any, sample_weight: Any) -> bool:
        """Tell whether the targets must be read with the rows, and not compared afterwards."""
        if isinstance(X, Source) or is_lazy_frame(X) or is_collection(X):
            return True
        has_markers = bool(self.model_.encoder.schema.missing)
        return has_markers or isinstance(y, str | None) or isinstance(sample_weight, str)

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> Source:
        model, source = self.model_, as_source(X, y, sample_weight)
        return conformed(self, source, model.encoder.schema, model.n_columns, need_target=True)

    def _score_source(self, X: Any, y: Any, sample_weight: Any, figure: str) -> float:
        model, counts = self.model_, Counter[Any]()
        source = self._labelled(X, y, sample_weight)
        weighted = sample_weight is not None or WEIGHT.name in source.request.side
        job = model, source, self._threads(), None if weighted else counts
        metrics = evaluate(*job, cluster=self.cluster, weighted=weighted).metrics
        _warn_if_common(counts, metrics.rows)
        return np.nan if (found := metrics.summary()[figure]) is None else found
