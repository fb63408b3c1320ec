"""The convex problem that is left when anchors and codes are fixed.

    minimise  Σ_i weight_i loss_i / Σ_i weight_i + (alpha / 2) ‖penalised weights‖²

Solvers see the weights as one float64 vector.
"""

import math
import operator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from loclin.backends.base import Partitions, reduce_in_tree
from loclin.kernels.convex import gradients as convex
from loclin.kernels.convex.gradients import Design, ObjectiveConstants, WeightViews
from loclin.kernels.convex.spans import span
from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.losses.losses import Loss
from loclin.pool import ordered_map


def zeros(*shape: int) -> np.ndarray:
    """Float64 zeros that start on a cache line."""
    return aligned_zeros(2 * math.prod(shape)).view(np.float64).reshape(shape)


def copy_of(vector: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line."""
    copy = zeros(len(vector))
    copy[:] = vector
    return copy


_ROWS_AT_ONCE = 256
MOST_TASKS = 16  # into which a step is cut. They follow the data, whatever the number of threads
_TASK_WORK = 1_000_000  # weights met by its rows, so that Python's share of a task is small
_MOST_SLICED_WEIGHTS = 2**18  # with more, the tasks' gradients would strain the memory
_USES_A_WEIGHT = 20  # in a task, which has a gradient of its own to clear and to add


class WeightLayout(NamedTuple):
    """Where each weight lies in the vector. Padding stays zero, and the intercepts come last."""

    n_scores: int
    n_dense: int
    n_sparse: int
    n_anchors: int = 0
    width: int = 0

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [
            (self.n_scores, span(self.n_dense)),
            (self.n_anchors, self.n_scores, span(self.width + 1)),
            (self.n_sparse, self.n_scores),
            (self.n_scores,),
        ]

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes))

    def split(self, vector: np.ndarray) -> WeightViews:
        views, start = [], 0
        for shape in self.shapes:
            views.append(vector[start : start + math.prod(shape)].reshape(shape))
            start += views[-1].size
        return WeightViews(*views)

    def penalised(self, vector: np.ndarray) -> np.ndarray:
        return vector[: -self.n_scores]

    def terms(self, design: Design) -> np.ndarray:
        """A kernel's scratch for one row's local features."""
        return zeros(design.neighbors.shape[1], span(self.width + 1))


class Objective(NamedTuple):
    """The problem without its rows. It is small and picklable."""

    layout: WeightLayout
    constants: ObjectiveConstants

    def evaluate(self, design: Design, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row's scores, gradients and loss."""
        n_rows = len(design.targets)
        scores, gradients = np.empty((2, n_rows, self.layout.n_scores))
        results = scores, gradients, np.empty(n_rows)
        terms = self.layout.terms(design)
        convex.evaluate(design, self.constants, self.layout.split(weights), terms, *results)
        return results

    def mean_loss(self, design: Design, weights: np.ndarray) -> float:
        total = (self.evaluate(design, weights)[2] * design.weights).sum()
        return float(total / (design.weights.sum(dtype=np.float64) or 1.0))

    def keep_signs(self, weights: np.ndarray) -> None:
        """Set to zero the weights that break a monotone constraint. The dense ones come first."""
        features, signs = self.constants.signs.T
        weights[features[weights[features] * signs < 0]] = 0

    def penalty(self, weights: np.ndarray) -> float:
        penalised = self.layout.penalised(weights)
        return 0.5 * self.constants.alpha * float(penalised @ penalised)

    def accumulate(
        self, design: Design, order: np.ndarray, weights: np.ndarray, gradient: np.ndarray
    ) -> np.ndarray:
        """Add the listed rows' weighted gradients to gradient, and return their losses."""
        layout, losses = self.layout, np.empty(len(order))
        views = layout.split(weights), layout.split(gradient)
        scratch = layout.terms(design), np.empty(layout.n_scores)
        convex.accumulate(design, order, self.constants, *views, *scratch, losses)
        return losses


Sums = tuple[Any, ...]  # the weighted loss, the gradient and the weight


def raw_sums(design: Design, shared: tuple[Objective, np.ndarray, int]) -> Sums:
    """Of one partition, added up in so many slices: not divided, and not penalised."""
    return reduce_in_tree(_plus, (_slice_sums(shared, (design, n)) for n in range(shared[2])))


def _slice_sums(shared: tuple[Objective, np.ndarray, int], task: tuple[Design, int]) -> Sums:
    (objective, weights, n_slices), (design, number) = shared, task
    start, stop = (len(design.targets) * n // n_slices for n in (number, number + 1))
    gradient, row_weights = zeros(len(weights)), design.weights[start:stop]
    losses = objective.accumulate(design, np.arange(start, stop), weights, gradient)
    with np.errstate(all="ignore"):  # a step that ran away is the solver's to report
        return (losses * row_weights).sum(), gradient, row_weights.sum(dtype=np.float64)


@np.errstate(all="ignore")
def _plus(left: Sums, right: Sums) -> Sums:
    return tuple(map(operator.iadd, left, right))


@dataclass(frozen=True)
class Problem:
    loss: Loss
    objective: Objective
    partitions: Partitions[Design]
    n_rows: int
    sample: Design  # a bounded number of random rows, for choosing rates and scales
    held_out: Design | None = None
    threads: int | None = None  # of this machine. None leaves all sharing of work to the partitions

    def loss_and_gradient(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean loss, and the gradient of that plus the penalty, by map-reduce."""
        layout, constants = self.objective
        shared = self.objective, weights, self.n_slices
        if self.threads is None or self.n_slices == 1:
            loss, gradient, weight = self.partitions.sum(raw_sums, shared)
        else:  # the same tree of sums, since the slices are a power of two
            designs = self.partitions.stream(range(len(self.partitions)))
            tasks = ((design, n) for design in designs for n in range(self.n_slices))
            sums = ordered_map(partial(_slice_sums, shared), tasks, self.threads)
            loss, gradient, weight = reduce_in_tree(_plus, sums)
        gradient /= weight
        layout.penalised(gradient)[:] += constants.alpha * layout.penalised(weights)
        return float(loss / weight), gradient

    @cached_property
    def n_slices(self) -> int:
        """Of each partition, where they are too few for many cores and their rows are costly."""
        sample, layout = self.sample, self.objective.layout
        if layout.size > _MOST_SLICED_WEIGHTS:
            return 1
        entries = layout.n_dense + sample.neighbors.shape[1] * layout.width
        work = self.n_rows * layout.n_scores * (entries + np.diff(sample.rows.indptr).mean())
        n_tasks = min(work // max(_TASK_WORK, _USES_A_WEIGHT * layout.size), 1.5 * MOST_TASKS)
        return 1 << max(int(n_tasks / len(self.partitions)).bit_length() - 1, 0)

    @cached_property
    def squared_norms(self) -> np.ndarray:
        """For each sampled row, the squared length of all the features that one score sees."""
        design, constants = self.sample, self.objective.constants
        norms = squared_lengths(design.rows.dense) + sparse_squares(design.rows)
        norms += constants.intercept_feature
        for anchors, codes in zip(design.neighbors.T, design.codes.T, strict=True):
            offsets = squared_lengths(design.z - constants.origins[anchors])
            norms += codes**2 * (offsets + constants.bias_feature**2)
        return norms

    @cached_property
    def untrained_loss(self) -> float:
        return self.objective.mean_loss(self.sample, zeros(self.objective.layout.size))


def sparse_squares(rows: Rows) -> np.ndarray:
    """Each row's sum of squared sparse entries. A few rows at a time, as each may have many."""
    _, indptr, _, values = rows
    sums = [np.zeros(0)]
    for start in range(0, len(indptr) - 1, _ROWS_AT_ONCE):
        ends = indptr[start : start + _ROWS_AT_ONCE + 1]
        running = np.append(0, np.cumsum(np.square(values[ends[0] : ends[-1]], dtype=np.float64)))
        sums.append(np.diff(running[ends - ends[0]]))
    return np.concatenate(sums)


def squared_lengths(points: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", points, points, dtype=np.float64)
