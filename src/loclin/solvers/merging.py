"""Stochastic solvers on a cluster: workers learn a partition each from one start, then merge.

Every partition is a random sample of all the rows, so the replicas' average is close to each.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from loclin.backends.base import RemotePartitions
from loclin.kernels.convex import Design
from loclin.kernels.descent import ADAGRAD_START, Rate
from loclin.solvers.base import State
from loclin.solvers.problem import Layout, zeros
from loclin.solvers.steps import AdaGrad, Stepper, row_order

_LOSS_BINS = 256
_ROWS_A_WEIGHT = 100


class Share(NamedTuple):
    """What some replicas add to a merge. Each array is weighted by its replica's rows."""

    n_rows: int
    losses: np.ndarray  # the mean of each stretch of a partition, in the order of learning
    arrays: list[np.ndarray]

    @classmethod
    def of(cls, losses: np.ndarray, arrays: Sequence[np.ndarray]) -> "Share":
        n_rows = len(losses)
        starts = np.arange(_LOSS_BINS) * n_rows // _LOSS_BINS
        means = np.add.reduceat(losses, starts) / np.maximum(np.diff(starts, append=n_rows), 1)
        return cls(n_rows, n_rows * means, [n_rows * array for array in arrays])

    def plus(self, other: "Share") -> "Share":
        arrays = list(map(np.add, self.arrays, other.arrays))
        return Share(self.n_rows + other.n_rows, self.losses + other.losses, arrays)

    def averages(self) -> list[np.ndarray]:
        return [array / self.n_rows for array in self.arrays]

    def row_losses(self) -> np.ndarray:
        """For the loss curve, as if one learner had seen the replicas' rows side by side."""
        counts = np.diff(np.arange(_LOSS_BINS + 1) * self.n_rows // _LOSS_BINS)
        return np.repeat((self.losses / self.n_rows).astype(np.float32), counts)


def count_replicas(partitions: RemotePartitions[Any], wanted: int, n_steps: int, size: int) -> int:
    """How many replicas of a model with `size` weights can share so many partitions' steps.

    An average is less noisy than one replica, but no further on. So each must still see
    enough rows for its weights: with fewer, more workers would cost accuracy.
    """
    affordable = int(n_steps * partitions.rows / (_ROWS_A_WEIGHT * size))
    return max(1, min(wanted, affordable, len(partitions)))


def merged_rounds(
    partitions: RemotePartitions[Design], stepper: Stepper, state: State, seed: Sequence[int] | None
) -> Iterator[tuple[np.ndarray, None]]:
    """Learn the rest of a pass, giving each round's losses, which are weighted already."""
    # A sparse weight is mostly left to the replica that meets it, so these do not count.
    size = stepper.objective.layout._replace(n_sparse=0).size
    n_steps = int(state["passes"]) * len(partitions)
    n_replicas = count_replicas(partitions, partitions.lanes, n_steps, size)
    while rest := range(int(state["blocks_done"]), len(partitions))[:n_replicas]:
        share = _merged_round(partitions, rest, stepper, state, seed)
        state["blocks_done"] += len(rest)
        yield share.row_losses(), None


def _merged_round(
    partitions: RemotePartitions[Design],
    indices: Sequence[int],
    stepper: Stepper,
    state: State,
    seed: Sequence[int] | None,
) -> Share:
    """Move the state on by these partitions, all learned at once."""
    start: State = {
        name: state[name] for name in ("weights", "rate", "updates", "squares") if name in state
    }
    team = [
        (index, partial(_replica, stepper, start, len(indices), seed and [*seed, index]))
        for index in indices
    ]
    (share,) = partitions.visit([team], Share.plus)
    weights, *squares = share.averages()
    if squares:
        state["squares"][:] = squares[0]
        weights /= _confidence(stepper.objective.layout, squares[0])
    state["weights"][:] = weights
    state["updates"] += -(-share.n_rows // stepper.batch_size)
    if "paid" in state:
        state["paid"][:] = state["updates"]
    return share


def _replica(
    stepper: Stepper, start: State, n_replicas: int, seed: Sequence[int] | None, design: Design
) -> Share:
    """Its clock runs n_replicas times as fast, since the others' updates count too."""
    n_rows, updates = len(design.targets), int(start["updates"]) // n_replicas
    first, decay, fade = start["rate"].tolist()
    last_update = updates + -(-n_rows // stepper.batch_size)
    state = stepper.start(Rate(first, decay * n_replicas, min(fade * n_replicas, 1 / last_update)))
    state["weights"][:], state["updates"][...] = start["weights"], updates
    if isinstance(stepper, AdaGrad):
        state["squares"][:], state["paid"][:] = start["squares"], updates
    order = row_order(n_rows, None if seed is None else np.random.default_rng(seed))
    with np.errstate(all="ignore"):  # a run that diverges is the driver's to report
        losses = stepper(state, design, order) * design.weights[order]
        losses /= stepper.objective.form.mean_weight
        stepper.end_pass(state)
        if not isinstance(stepper, AdaGrad):
            return Share.of(losses, [state["weights"]])
        confidence = _confidence(stepper.objective.layout, state["squares"])
        return Share.of(losses, [state["weights"] * confidence, state["squares"]])


def _confidence(layout: Layout, squares: np.ndarray) -> np.ndarray:
    """A weight counts by its AdaGrad sum, so replicas that never met a feature do not dilute it."""
    confidence = zeros(layout.size)
    sums = layout._replace(n_scores=1).split(squares)
    for part, own in zip(layout.split(confidence), sums, strict=True):
        part[:] = own + ADAGRAD_START
    return confidence
