"""Learning in rounds: a task for each set and region, on threads or on a cluster.

A task copies the anchors that its rows are near, and so also searches only those. After the round
each set's copies are merged.
"""

import itertools
import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from loclin.backends.base import RemotePartitions, Tour
from loclin.dataset.budget import size_of
from loclin.dataset.dataset import Dataset
from loclin.kernels.local.forward import points
from loclin.kernels.local.neighbors import nearest
from loclin.kernels.local.records import AnchorSet
from loclin.pool import ordered_map
from loclin.rows.encoded import Block
from loclin.training.local.adasum import Copy, merged
from loclin.training.local.cycles import HELD_OUT, Step
from loclin.training.local.regions import RoutedBlock, region_of
from loclin.training.local.run import Trainer, TrainerState
from loclin.training.local.sets import SetStepper, with_anchors
from loclin.training.replicas import ReplicaSum, count_replicas

# Regions drift apart between merges, so a cycle with too few rounds is not split.
_FEWEST_ROUNDS, _ROUNDS_A_PASS = 16, 4
_ROUND_BYTES, _MOST_BLOCKS = 64 * 2**20, 8
_LONE_RATE = 0.4  # no other set averages a lone one's noise away
_SLICE_ROWS = 60_000, 500_000  # the fewest and the most of a cluster's partition, in one round
_PROBING_ROWS = 1000  # an anchor that none of them is near matters to few others
_MANY_FEATURES = 2**14  # with more, a task copies only those of its rows

Outcome = tuple[Copy, ReplicaSum]  # the second has only the losses


class _Rounds(NamedTuple):
    """How a cycle is cut. A round takes several blocks, or one slice of a partition."""

    n_regions: int = 1
    n_blocks: int = 1
    n_slices: int = 1


def most_blocks_a_round(training: Dataset, sample: Block) -> int:
    block_bytes = size_of(sample) / len(sample.targets) * training.n_rows / len(training.blocks)
    most = min(_ROUND_BYTES / block_bytes, len(training.blocks) / _ROUNDS_A_PASS, _MOST_BLOCKS)
    return max(1, round(most))


class RoundTrainer(Trainer):
    def _learn(
        self, state: TrainerState, steps: list[Step], by_folds: bool, done: int, n_steps: int
    ) -> None:
        if (rounds := self._plan(state, len(steps))) is None:
            return super()._learn(state, steps, by_folds, done, n_steps)
        order = [step.block for step in steps[state.step :] if step.block != HELD_OUT]
        tour, most = self.blocks.tour(np.repeat(order, rounds.n_slices).tolist()), rounds.n_blocks
        while state.step < len(steps):
            coming = steps[state.step : state.step + most]
            if together := list(itertools.takewhile(lambda step: step.block != HELD_OUT, coming)):
                last = next((n for n, step in enumerate(together) if step.ends_pass), most)
                self._learn_steps(state, tour, rounds, together[: last + 1])
                self.monitor.advanced((done + state.step) / n_steps, state.state)
            else:
                super()._learn(state, steps[: state.step + 1], by_folds, done, n_steps)

    def _plan(self, state: TrainerState, n_steps: int) -> _Rounds | None:
        """None where each set had best learn block after block."""
        blocks, n_sets = self.blocks, len(state.sets)
        n_regions = max(self.recipe.n_regions // min(n_sets, 2), 1)
        if not state.cycle and self.settings.learning_rate == "auto":
            n_regions = 1  # this cycle is short, and in it the projection moves furthest
        if not isinstance(blocks, RemotePartitions):
            most = most_blocks_a_round(self.split.training, self.sample)
            rounds = _Rounds(n_regions, max(1, min(n_steps // _FEWEST_ROUNDS, most)))
            return rounds if n_regions > 1 and n_steps >= _FEWEST_ROUNDS else None
        # Workers wait at each merge, so there are no more rounds than accuracy needs.
        most, fewest = (math.ceil(blocks.rows / rows) for rows in _SLICE_ROWS)
        n_slices = min(max(math.ceil(_FEWEST_ROUNDS / n_steps), fewest), most)
        if n_regions > 1 and blocks.lanes > n_sets and n_steps * n_slices >= _FEWEST_ROUNDS:
            # Each region adds a copy to send and merge, so a lane gets about two.
            wanted = 2 ** math.ceil(math.log2(2 * blocks.lanes / n_sets))
            return _Rounds(min(n_regions, wanted), 1, n_slices)
        # Each partition of a round is then learned by a replica, on lanes that would be idle.
        size = state.sets[0].weights.size + 2 * state.sets[0].anchors.size
        return _Rounds(1, count_replicas(blocks, blocks.lanes // n_sets, n_steps, size))

    def _learn_steps(
        self, state: TrainerState, tour: Tour, rounds: _Rounds, steps: list[Step]
    ) -> None:
        ends = np.linspace(steps[0].multipliers[0], steps[-1].multipliers[1], rounds.n_slices + 1)
        if len(state.sets) == 1:
            ends *= _LONE_RATE
        for n, multipliers in enumerate(itertools.pairwise(ends.tolist())):
            seed = self.settings.seed, state.cycle, state.step, n
            learn = partial(_learn_region, self.stepper, rounds, n, multipliers)
            tasks = [
                partial(learn, anchor_set, region, (*seed, s))
                for s, anchor_set in enumerate(state.sets)
                for region in range(rounds.n_regions)
            ]
            self._merge(state, tour(len(steps), tasks), rounds.n_regions)
        if steps[-1].ends_pass:
            state.recorder.end_pass()
        state.step += len(steps)

    def _merge(
        self, state: TrainerState, by_task: list[list[Outcome | None]], n_regions: int
    ) -> None:
        by_set = [
            list(filter(None, itertools.chain(*by_task[first : first + n_regions])))
            for first in range(0, len(by_task), n_regions)
        ]

        def merged_set(s: int) -> AnchorSet:
            with np.errstate(all="ignore"):
                return merged(state.sets[s], [copy for copy, _ in by_set[s]])

        state.sets = list(ordered_map(merged_set, range(len(by_set)), self.threads))
        if by_set[0]:
            state.recorder.add(
                reduce(ReplicaSum.plus, [each for _, each in by_set[0]]).row_losses()
            )


def _damped(stepper: SetStepper, whole: AnchorSet) -> SetStepper:
    """Each region bends the projection and the trunk its own way, which a merge undoes.

    Where anchors lie close, as with few columns, a small bend carries rows past many of them.
    """
    share = 1 / max(float(whole.projection_unit[0]), 1) ** 2
    names = "trunk", "dense_projection", "sparse_projection"
    damped = {name: share * getattr(stepper.rates, name) for name in names}
    return stepper._replace(rates=stepper.rates._replace(**damped))


def _learn_region(
    stepper: SetStepper,
    rounds: _Rounds,
    n_slice: int,
    multipliers: tuple[float, float],
    whole: AnchorSet,
    region: int,
    seed: Sequence[int],
    blocks: Sequence[RoutedBlock],
) -> Outcome | None:
    """None if the region has no rows here."""
    slices = [block.sliced(n_slice, rounds.n_slices) for block in blocks]
    rows, anchors = region_of(slices, region, rounds.n_regions), np.arange(len(whole.anchors))
    if not len(rows.targets):
        return None
    with np.errstate(all="ignore"):
        if rounds.n_regions > 1:
            anchors = _anchors_near(whole, rows, stepper.n_neighbors, seed)
            stepper = _damped(stepper, whole)
        features = None
        if len(whole.projection) > rows.rows.dense.shape[1] + _MANY_FEATURES:
            whole, rows, features = _on_own_features(whole, rows)
        learned = with_anchors(whole, anchors)
        losses = stepper(learned, rows, multipliers, (*seed, region))
        return Copy(learned, anchors, features), ReplicaSum.of(losses, [])


def _on_own_features(whole: AnchorSet, block: Block) -> tuple[AnchorSet, Block, np.ndarray]:
    """Leave out of the projection the sparse features that no row has, and renumber the others."""
    n_dense, indices = block.rows.dense.shape[1], block.rows.indices
    is_used = np.bincount(indices, minlength=len(whole.projection) - n_dense) > 0
    features = np.flatnonzero(np.append(np.ones(n_dense, bool), is_used)[: len(whole.projection)])
    rows = block.rows._replace(indices=(np.cumsum(is_used, dtype=np.int32) - 1).take(indices))
    own = {name: getattr(whole, name)[features] for name in ("projection", "projection_squares")}
    return whole._replace(**own), block._replace(rows=rows), features


def _anchors_near(whole: AnchorSet, block: Block, k: int, seed: Sequence[int]) -> np.ndarray:
    """The neighbours of some of the rows, and last the trunk."""
    trunk, spare_rows = len(whole.anchors) - 1, max(len(block.targets) - _PROBING_ROWS, 0)
    first = int(np.random.default_rng(seed).integers(spare_rows + 1))
    z = points(whole.projection, block.rows.slice(first, first + _PROBING_ROWS))
    is_near = np.zeros(trunk + 1, bool)
    is_near[nearest(z, whole.anchors[:-1], min(k, trunk))] = is_near[trunk] = True
    return np.flatnonzero(is_near)
