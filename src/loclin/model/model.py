"""A trained model: its columns and target, which the encoder holds, and its terms."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from loclin.kernels.records import Rows
from loclin.losses.losses import loss_of
from loclin.model.codec import flatten, restore
from loclin.model.history import History
from loclin.model.intervals.residual_model import ResidualModel
from loclin.model.marginals import Marginals
from loclin.model.migrations import FORMAT, Tensors
from loclin.model.online import OnlineRecord
from loclin.model.readout import Readout
from loclin.model.summary import TrainingSummary, assumed_summary
from loclin.model.terms.base import LookupTerm, Term, score
from loclin.model.terms.crosses import Crosses
from loclin.model.terms.forecast import Forecast
from loclin.model.terms.linear import Linear
from loclin.model.terms.local.term import LocalModels
from loclin.model.terms.low_rank import LowRank
from loclin.model.terms.trees.term import ObliviousTrees
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.novelty import count_in_block, count_in_entries
from loclin.rows.entries import Entries
from loclin.rows.exposure import with_exposure
from loclin.rows.keyed import cells_of
from loclin.rows.raw import RawBlock
from loclin.settings import Settings

Terms = tuple[Linear | ObliviousTrees | Crosses | LowRank | LocalModels | Forecast, ...]
T = TypeVar("T", bound=Term)


def term_of(terms: Terms, kind: type[T]) -> T | None:
    return next((term for term in terms if isinstance(term, kind)), None)


@dataclass(frozen=True, eq=False)
class Model:
    settings: Settings  # with the task and the loss settled
    encoder: Encoder
    terms: Terms  # the linear term first
    temperature: float  # probabilities are those of scores / temperature
    history: History
    n_rows: int  # learned from
    class_rows: np.ndarray  # float64 (classes,): how many of those each class had
    n_columns: int | None = None  # of the input; a LIBSVM file has no set number
    notes: tuple[str, ...] = ()  # what was inferred about the training data
    alpha: float | None = None  # a convex solver's L2 strength, on the encoded target
    first_rate: float | None = None  # and its learning rate at the start
    online: OnlineRecord | None = None  # what further learning needs, once it has learned online
    training_summary: TrainingSummary | None = None  # only explanations read it
    marginals: Marginals | None = None  # for column importance and drift
    residuals: ResidualModel | None = None  # only intervals read it

    def __post_init__(self) -> None:
        """Kernels check no bounds, so the parts must fit each other."""
        kinds = [term.kind for term in self.terms if not isinstance(term, LookupTerm)]
        encoder = self.encoder
        if not (self.terms and isinstance(self.terms[0], Linear)) or len(set(kinds)) < len(kinds):
            raise ValueError("the linear term must come first, and only lookups may come twice")
        for term in self.terms:
            term.check(encoder.n_dense, encoder.n_sparse)
            if not term.is_finite:
                raise ValueError(f"the {term.kind} term has weights that are not finite")
        if {term.n_scores for term in self.terms} != {encoder.n_scores}:
            raise ValueError("the terms' scores do not fit the target")
        if (self.class_rows.dtype, self.class_rows.shape) != (np.float64, (len(encoder.classes),)):
            raise ValueError("the classes' counts do not fit them")
        for part in self.training_summary, self.marginals, self.residuals:
            if part:
                part.check(encoder)
        if self.online:
            self.online.check(encoder, self.n_anchors)
        kind, task = self.settings.kind, self.settings.task
        if task != self.encoder.task or (kind, task) == ("svc", "regression"):
            raise ValueError("the settings do not fit the target")
        if self.encoder.schema.exposure and not loss_of(self.settings).target_scaling.is_relative:
            raise ValueError("the loss cannot use an exposure")
        if not 0 < self.temperature < math.inf:
            raise ValueError("the temperature is out of range")

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the model file does, so that arrays come back aligned and writable."""
        tensors: Tensors = {}
        return restore, (Model, flatten(self, "model", tensors), "model", tensors, FORMAT)

    @property
    def is_classifier(self) -> bool:
        return self.encoder.task == "classification"

    @property
    def linear(self) -> Linear:
        return cast(Linear, self.terms[0])

    @property
    def local(self) -> LocalModels | None:
        return term_of(self.terms, LocalModels)

    @property
    def n_anchors(self) -> int:
        return local.n_anchors if (local := self.local) else 0

    @property
    def known_summary(self) -> TrainingSummary:
        return self.training_summary or assumed_summary(self.encoder)

    @property
    def readout(self) -> Readout:
        return Readout(loss_of(self.settings), self.encoder, self.temperature)

    def scores(self, raw: RawBlock, counts: Counter[str] | None = None) -> np.ndarray:
        """Return (rows, scores), on the calling thread. `counts` gathers odd values."""
        cells = cells_of(raw)
        rows = self.encoder.encode(raw, counts, cells)
        if counts is not None:
            count_in_block(self.encoder, raw, cells, counts)
        return self.encoded_scores(rows, raw.exposure)

    def encoded_scores(self, rows: Rows, exposure: np.ndarray | None = None) -> np.ndarray:
        return with_exposure(score(self.terms, rows), exposure)

    def entry_scores(self, entries: Entries) -> np.ndarray:
        return self.encoded_scores(self.encoder.feature_map.encode(entries), entries.exposure)

    @cached_property
    def fitted_rows(self) -> np.ndarray:
        """About how many rows of the batch fit had each feature. One more 0 is for unknown keys."""
        rows = np.zeros(len(self.encoder.keys) + 1)
        if known := self.marginals:
            n_fitted = self.online.plan.n_settled if self.online else len(self.encoder.keys)
            rows[:n_fitted] = 0.5 * known.n_rows / known.n_sampled  # those that the sample missed
            rows[self.encoder.n_dense + known.indices] = known.rows
        return rows

    def rows_with(self, keys: np.ndarray) -> np.ndarray:
        """Return about how many learned rows had each key."""
        found = self.encoder.feature_map.find(keys)
        return self.fitted_rows[found] + (
            self.online.uses[found] * (found >= 0) if self.online else 0
        )

    def count_novel(self, entries: Entries, counts: Counter[Any]) -> None:
        """Add the unseen categories and the values beyond their range: see `progress.by_column`."""
        count_in_entries(self.encoder, self.encoder.feature_map.table, entries, counts)
