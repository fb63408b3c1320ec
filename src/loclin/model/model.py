"""A trained model: all that prediction needs, and beside it the solver's state."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loclin.data.blocks import RawBlock
from loclin.data.encoder import Encoder
from loclin.kernels.records import Parameters
from loclin.model.codec import Tensors, flatten, restore
from loclin.model.expansion import Expansion
from loclin.model.history import History
from loclin.model.landscape import Landscape, assumed_landscape
from loclin.model.parameters import aligned, check_parameters
from loclin.model.scoring import score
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
    landscape: Landscape | None = None  # only explanations read it

    def __post_init__(self) -> None:
        """Kernels check no bounds, so the parts must fit each other."""
        sizes = self.encoder.n_dense, self.encoder.n_sparse, self.encoder.n_scores
        check_parameters(self.parameters, *sizes, self.n_neighbors, self.expansion)
        if self.landscape:
            self.landscape.check(self.encoder)
        kind, task = self.settings.kind, self.settings.task
        if task != self.encoder.task or (kind, task) == ("svc", "regression"):
            raise ValueError("the settings do not fit the target")
        scales = self.temperature, self.encoder.target_scale
        if min(scales) <= 0 or not all(map(math.isfinite, (*scales, self.encoder.target_center))):
            raise ValueError("the temperature or the target's scale is out of range")
        # Vector loads are faster from arrays that start on a cache line.
        arrays = (
            array if array.ctypes.data % 64 == 0 and array.flags.carray else aligned(array)
            for array in self.parameters
        )
        object.__setattr__(self, "parameters", Parameters(*arrays))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the model file does, so that arrays come back aligned and writable."""
        tensors: Tensors = {}
        return restore, (Model, flatten(self, "model", tensors), "model", tensors)

    @property
    def is_classifier(self) -> bool:
        return self.encoder.task == "classification"

    @property
    def n_anchors(self) -> int:
        return self.parameters.anchors.shape[1]

    @property
    def known_landscape(self) -> Landscape:
        return self.landscape or assumed_landscape(self.encoder)

    def scores(self, raw: RawBlock, counts: Counter[str] | None = None) -> np.ndarray:
        """float32 (rows, scores), on the calling thread. `counts` gathers odd values."""
        rows = self.encoder.encode(raw, counts)
        return score(self.parameters, rows, self.n_neighbors, self.settings.coding, self.expansion)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """float64 (rows, classes)."""
        return probabilities_of(scores, self.temperature, len(self.encoder.classes))

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Each row's class number, or its value in the target's units."""
        if self.is_classifier:
            return best_class(scores)
        values = scores[:, 0].astype(np.float64)
        return values * self.encoder.target_scale + self.encoder.target_center


def probabilities_of(scores: np.ndarray, temperature: float, n_classes: int) -> np.ndarray:
    if n_classes == 1:  # a stream that has shown no other yet
        return np.ones((len(scores), 1))
    logits = np.divide(scores, temperature, dtype=np.float64)
    if logits.shape[1] == 1:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(np.hstack([logits, -logits])))
    logits -= logits.max(axis=1, keepdims=True)
    odds = np.exp(logits, out=logits)
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def best_class(scores: np.ndarray) -> np.ndarray:
    """The number of each row's class. A single score speaks for class 1 against class 0."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)
