"""A trained model: all that prediction needs, and beside it the solver's state."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loclin.kernels.records import Parameters
from loclin.kernels.runtime.alignment import aligned
from loclin.losses.losses import loss_of
from loclin.model.codec import flatten, restore
from loclin.model.expansion import Expansion
from loclin.model.history import History
from loclin.model.intervals.residual_model import Noise
from loclin.model.marginals import Marginals
from loclin.model.migrations import FORMAT, Tensors
from loclin.model.parameters import check_parameters
from loclin.model.readout import Readout
from loclin.model.scores import score
from loclin.model.summary import TrainingSummary, assumed_summary
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.novelty import count_in_block, count_in_entries
from loclin.rows.entries import Entries
from loclin.rows.exposure import with_exposure
from loclin.rows.keyed import cells_of
from loclin.rows.raw import RawBlock
from loclin.settings import Settings


@dataclass(frozen=True, eq=False)
class Model:
    settings: Settings  # with the task and the loss settled
    encoder: Encoder
    expansion: Expansion | None
    parameters: Parameters
    n_neighbors: int
    temperature: float  # probabilities are those of scores / temperature
    history: History
    n_rows: int  # learned from
    n_columns: int | None = None  # of the input; a LIBSVM file has no set number
    notes: tuple[str, ...] = ()  # what was inferred about the training data
    state: dict[str, np.ndarray] = field(default_factory=dict)  # only further training reads it
    training_summary: TrainingSummary | None = None  # only explanations read it
    marginals: Marginals | None = None  # for column importance and drift
    noise: Noise | None = None  # only intervals read it

    def __post_init__(self) -> None:
        """Kernels check no bounds, so the parts must fit each other."""
        sizes = self.encoder.n_dense, self.encoder.n_sparse, self.encoder.n_scores
        check_parameters(self.parameters, *sizes, self.n_neighbors, self.expansion)
        if self.training_summary:
            self.training_summary.check(self.encoder)
        if self.marginals:
            self.marginals.check(self.encoder)
        if self.noise:
            self.noise.check(self.encoder)
        kind, task = self.settings.kind, self.settings.task
        if task != self.encoder.task or (kind, task) == ("svc", "regression"):
            raise ValueError("the settings do not fit the target")
        if self.encoder.schema.exposure and not loss_of(self.settings).target_scaling.is_relative:
            raise ValueError("the loss cannot use an exposure")
        if not 0 < self.temperature < math.inf:
            raise ValueError("the temperature is out of range")
        # Vector loads are faster from arrays that start on a cache line.
        arrays = (
            array if array.ctypes.data % 64 == 0 and array.flags.carray else aligned(array)
            for array in self.parameters
        )
        object.__setattr__(self, "parameters", Parameters(*arrays))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the model file does, so that arrays come back aligned and writable."""
        tensors: Tensors = {}
        return restore, (Model, flatten(self, "model", tensors), "model", tensors, FORMAT)

    @property
    def is_classifier(self) -> bool:
        return self.encoder.task == "classification"

    @property
    def n_anchors(self) -> int:
        return self.parameters.anchors.shape[1]

    @property
    def known_summary(self) -> TrainingSummary:
        return self.training_summary or assumed_summary(self.encoder)

    @property
    def readout(self) -> Readout:
        return Readout(loss_of(self.settings), self.encoder, self.temperature)

    def scores(self, raw: RawBlock, counts: Counter[str] | None = None) -> np.ndarray:
        """(rows, scores), on the calling thread. `counts` gathers odd values."""
        cells = cells_of(raw)
        rows = self.encoder.encode(raw, counts, cells)
        if counts is not None:
            count_in_block(self.encoder, raw, cells, counts)
        found = score(self.parameters, rows, self.n_neighbors, self.settings.coding, self.expansion)
        return with_exposure(found, raw.exposure)

    def count_novel(self, entries: Entries, counts: Counter[Any]) -> None:
        """Add the unseen categories and the values beyond their range: see `progress.by_column`."""
        count_in_entries(self.encoder, self.encoder.feature_map.table, entries, counts)
