"""Stochastic solvers side by side: replicas learn a partition each from one start, then merge."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from loclin.backends.base import RemotePartitions, reduce_in_tree
from loclin.kernels.convex.descent import ADAGRAD_START, Rate
from loclin.kernels.convex.gradients import Design
from loclin.pool import ordered_map
from loclin.settings import Settings
from loclin.training.convex.problem import MOST_TASKS, Problem, WeightLayout, zeros
from loclin.training.convex.steps import AdaGrad, Stepper, row_order
from loclin.training.replicas import ReplicaSum, count_replicas
from loclin.training.solver import State

_SHARED = "weights", "rate", "updates", "squares"  # of the state, with each replica
# An average is less noisy than one replica, but no further on. So each must see so many rows.
_REPLICA_ROWS, _ROWS_A_WEIGHT = 500_000, 1000


def replicas_for(problem: Problem, settings: Settings, passes: int) -> int | None:
    """How many replicas share the passes; None for one learner, which needs no merging."""
    partitions, layout = problem.partitions, problem.objective.layout
    if isinstance(partitions, RemotePartitions):
        # A sparse weight is mostly left to the replica that meets it, so these do not count.
        size = layout._replace(n_sparse=0).size
        return count_replicas(partitions, partitions.lanes, passes * len(partitions), size)
    # A rate or an order of the user's own asks for the textbook's very steps.
    if not problem.threads or settings.learning_rate != "auto" or not settings.shuffle:
        return None
    affordable = passes * problem.n_rows // max(_REPLICA_ROWS, _ROWS_A_WEIGHT * layout.size)
    count = min(affordable, len(partitions), MOST_TASKS) // 2 * 2
    return count if count and not layout.n_anchors else None


def merged_rounds(
    problem: Problem, stepper: Stepper, state: State, n_replicas: int, seed: Sequence[int] | None
) -> Iterator[tuple[np.ndarray, None]]:
    """Learn the rest of a pass, giving each round's losses, which are weighted already."""
    partitions = problem.partitions
    while rest := range(int(state["blocks_done"]), len(partitions))[:n_replicas]:
        start = {name: state[name] for name in _SHARED if name in state}
        learn = partial(_replica, stepper, start, len(rest))
        team = [(index, partial(learn, seed and [*seed, index])) for index in rest]
        if isinstance(partitions, RemotePartitions):
            (total,) = partitions.visit([team], ReplicaSum.plus)
        else:
            sums = ordered_map(lambda job: job[1](partitions[job[0]]), team, problem.threads or 1)
            total = reduce_in_tree(ReplicaSum.plus, sums)
        weights, *squares = total.averages()
        if squares:
            state["squares"][:] = squares[0]
            state["decayed_at"][:] = state["updates"] + total.n_rows
            weights /= _confidence(stepper.objective.layout, squares[0])
        state["weights"][:] = weights
        state["updates"] += -(-total.n_rows // stepper.batch_size)
        state["blocks_done"] += len(rest)
        yield total.row_losses(), None


def _replica(
    stepper: Stepper, start: State, n_replicas: int, seed: Sequence[int] | None, design: Design
) -> ReplicaSum:
    """Its clock runs n_replicas times as fast, since the others' updates count too."""
    n_rows, updates = len(design.targets), int(start["updates"]) // n_replicas
    first, decay, fade = start["rate"].tolist()
    last_update = updates + -(-n_rows // stepper.batch_size)
    state = stepper.start(Rate(first, decay * n_replicas, min(fade * n_replicas, 1 / last_update)))
    state["weights"][:], state["updates"][...] = start["weights"], updates
    if isinstance(stepper, AdaGrad):
        state["squares"][:], state["decayed_at"][:] = start["squares"], updates
    order = row_order(n_rows, None if seed is None else np.random.default_rng(seed))
    with np.errstate(all="ignore"):  # a run that diverges is the driver's to report
        losses = stepper(state, design, order) * design.weights[order]
        losses /= stepper.objective.constants.mean_weight
        stepper.end_pass(state)
        if not isinstance(stepper, AdaGrad):
            return ReplicaSum.of(losses, [state["weights"]])
        confidence = _confidence(stepper.objective.layout, state["squares"])
        return ReplicaSum.of(losses, [state["weights"] * confidence, state["squares"]])


def _confidence(layout: WeightLayout, squares: np.ndarray) -> np.ndarray:
    """A weight counts by its AdaGrad sum, so replicas that never met a feature do not dilute it."""
    confidence = zeros(layout.size)
    sums = layout._replace(n_scores=1).split(squares)
    for part, part_sums in zip(layout.split(confidence), sums, strict=True):
        part[:] = part_sums + ADAGRAD_START
    return confidence
