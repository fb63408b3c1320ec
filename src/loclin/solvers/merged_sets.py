"""The default model on a cluster.

Anchor sets are independent, so each goes from worker to worker and loses nothing. Only where
lanes outnumber the sets, and rows are plenty, does a set have replicas, which start from the same
anchors and merge.
"""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np

from loclin.backends.base import RemotePartitions
from loclin.data.blocks import Block
from loclin.kernels.tuned import AnchorSet
from loclin.model.parameters import aligned
from loclin.solvers.merging import Share, count_replicas
from loclin.solvers.tuned.cycles import HELD_OUT, Step
from loclin.solvers.tuned.run import Progress, Run
from loclin.solvers.tuned.sets import SetStepper, copied


class MergedRun(Run):
    def _learn(
        self, progress: Progress, steps: list[Step], n_folds: int, done: int, n_steps: int
    ) -> None:
        blocks = cast(RemotePartitions[Block], self.blocks)
        if len(blocks) == 1:
            return super()._learn(progress, steps, n_folds, done, n_steps)
        size = progress.sets[0].weights.size + 2 * progress.sets[0].anchors.size
        n_replicas = count_replicas(blocks, blocks.lanes // len(progress.sets), len(steps), size)
        place = done + sum(step.block != HELD_OUT for step in steps[: progress.step])
        while progress.step < len(steps):
            coming = steps[progress.step : progress.step + n_replicas]
            if together := list(itertools.takewhile(lambda step: step.block != HELD_OUT, coming)):
                self._learn_together(progress, blocks, together, place, n_replicas)
                place += len(together)
                self.monitor.advanced((done + progress.step) / n_steps, progress.state)
            else:
                super()._learn(progress, steps[: progress.step + 1], n_folds, done, n_steps)

    def _learn_together(
        self,
        progress: Progress,
        blocks: RemotePartitions[Block],
        steps: list[Step],
        place: int,
        n_replicas: int,
    ) -> None:
        """Partitions are taken in turn, each set from its own offset, to keep all workers busy."""
        paces = steps[0].paces[0], steps[-1].paces[1]
        teams = []
        for s, own in enumerate(progress.sets):
            team = []
            for replica in range(len(steps)):
                seed = self.settings.seed, s, progress.cycle, progress.step + replica
                index = (place + s * n_replicas + replica) % len(blocks)
                team.append((index, partial(_replica, self.stepper, own, paces, seed)))
            teams.append(team)
        shares = blocks.visit(teams, Share.plus)
        progress.sets = [AnchorSet(*map(aligned, share.averages())) for share in shares]
        progress.recorder.add(shares[0].row_losses())
        if any(step.ends_pass for step in steps):
            progress.recorder.end_pass()
        progress.step += len(steps)


def _replica(
    stepper: SetStepper,
    start: AnchorSet,
    paces: tuple[float, float],
    seed: Sequence[int],
    block: Block,
) -> Share:
    own = copied(start)
    with np.errstate(all="ignore"):
        return Share.of(stepper(own, block, paces, seed), own)
