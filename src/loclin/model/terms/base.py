"""What every term of a model offers. A model's scores are the sum of its terms' scores."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from loclin.kernels.interactions.crosses import prepend_features
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned, aligned_zeros
from loclin.kernels.runtime.direct import Step
from loclin.kernels.runtime.simd import padded
from loclin.preprocessing.encoder import Encoder
from loclin.preprocessing.feature_map import empty_rows

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value
    from loclin.graph.encoded import Encoded

# Few enough rows that their points, codes and scores stay in the cache between the stages.
_ROWS_AT_ONCE = 2048

BlockScorer = Callable[[Rows, np.ndarray], None]


class Reference(NamedTuple):
    """What contributions are measured against."""

    typical: Rows  # one row
    places: np.ndarray  # for each encoded feature, its column's place among those in use
    n_columns: int
    is_local: bool  # local models are held fixed at the row's own anchors


class Attributor(ABC):
    """Splits a term's scores, less the typical row's, among the columns."""

    @abstractmethod
    def __call__(self, rows: Rows, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split score chosen[i] of each row i into values, keyed by row × n_columns + place."""

    @abstractmethod
    def scratch(self, n_values: int) -> int:
        """Return about how many numbers it holds for a row that has so many values."""


class Term(ABC):
    """A saved record. Its kernels check no bounds, so a model calls `check` before any of them."""

    learned: ClassVar[tuple[str, ...]]  # its fields that gradients change, all float32 arrays
    outputs: ClassVar[tuple[str, ...]] = ("weights",)

    @property
    @abstractmethod
    def n_scores(self) -> int: ...

    @abstractmethod
    def check(self, n_dense: int, n_sparse: int) -> None:
        """Raise ValueError unless it can safely score encoded rows of so many features."""

    @abstractmethod
    def block_scorer(self, most_rows: int) -> BlockScorer:
        """Return a function that adds rows' scores to (rows, padded scores)."""

    @property
    def row_shares(self) -> Sequence[float]:
        """The factor on each of the partial sums that `row_steps` fills."""
        return (1.0,)

    @abstractmethod
    def row_steps(self, row: Rows, sums: np.ndarray) -> list[Step]:
        """Return calls that add what is then in `row` to sums, (shares, padded scores).

        Before each row, sums are reset to what this method has left in them.
        """

    @abstractmethod
    def attributor(self, reference: Reference) -> Attributor: ...

    @abstractmethod
    def graph_scores(self, g: Graph, rows: Encoded, encoder: Encoder) -> Value:
        """Add the nodes that give float32 (rows, scores), or a shape that broadcasts to it."""

    @property
    @abstractmethod
    def graph_width(self) -> int:
        """The values a row has in the largest of those nodes."""

    def __post_init__(self) -> None:
        """Vector loads are faster from arrays that start on a cache line."""
        for name, array in self.arrays.items():
            if array.dtype != np.float32:
                raise ValueError(f"{name} must be float32")
            if array.ctypes.data % 64 or not array.flags.carray:
                object.__setattr__(self, name, aligned(array))

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in self.learned}

    def scaled(self, factor: float) -> Self:
        """Multiply the scores, which are linear in the learned arrays that `outputs` names."""
        arrays = {name: getattr(self, name) * np.float32(factor) for name in self.outputs}
        return replace(self, **arrays)  # type: ignore[type-var]

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(array).all() for array in self.arrays.values())


class LookupTerm(Term):
    """A term that is linear in sparse features, which it looks up. Each has a row of `weights`."""

    learned = ("weights",)
    weights: np.ndarray

    @property
    def n_scores(self) -> int:
        return self.weights.shape[-1]

    @abstractmethod
    def look_up(self, rows: Rows) -> tuple[np.ndarray, int, np.float32]:
        """Return what `prepend_features` takes: what each row has, the stride, and the value."""

    def prepend_to(self, own: Rows, rows: Rows) -> Rows:
        """Put the features of encoded rows before the sparse ones of `own`."""
        found, stride, value = self.look_up(rows)
        out = empty_rows(own.dense, len(own.dense), found.size + own.indptr[-1] - own.indptr[0])
        prepend_features(found, stride, len(self.weights), value, own, out)
        return out


def score(terms: Sequence[Term], rows: Rows) -> np.ndarray:
    """Return the terms' summed scores, float32 (rows, scores). It runs on the calling thread."""
    n_scores = terms[0].n_scores
    scores = np.empty((len(rows.dense), n_scores), np.float32)
    n_pieces = max(1, -(-len(scores) // _ROWS_AT_ONCE))
    size = max(1, -(-len(scores) // n_pieces))
    scorers = [term.block_scorer(size) for term in terms]
    for start in range(0, len(scores), size):
        piece = rows.slice(start, start + size)
        sums = aligned_zeros(len(piece.dense), padded(n_scores))
        for add_scores in scorers:
            add_scores(piece, sums)
        scores[start : start + size] = sums[:, :n_scores]
    return scores


def all_within(array: np.ndarray, low: int, high: int) -> bool:
    return bool(np.all((array >= low) & (array < high)))
