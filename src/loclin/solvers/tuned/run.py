"""Training the sets cycle by cycle, for as long as held-out rows gain by it."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from loclin.backends.base import Partitions
from loclin.data.blocks import Block
from loclin.data.pool import ordered_map
from loclin.data.ragged import take_block
from loclin.kernels.tuned import AnchorSet
from loclin.model.history import Recorder, Verdict
from loclin.model.parameters import aligned
from loclin.model.scoring import score
from loclin.settings import Settings
from loclin.solvers.base import Monitor, State
from loclin.solvers.blend import Judge
from loclin.solvers.stopping import divergence
from loclin.solvers.tuned.cycles import HELD_OUT, Cycle, Step
from loclin.solvers.tuned.recipe import Recipe
from loclin.solvers.tuned.sets import SetStepper, as_parameters, copied
from loclin.solvers.tuned.start import grow

_TOLERANCE = 0.015  # of the held-out error, for a cycle that is longer than all before it
_SLIGHT_ERROR = 0.002  # of the error of a model that ignores the columns
_WILD_VALUE, _WILD_SCORE = 10, 1000  # no sound model's mean score is so far from the prior


@dataclass
class Progress:
    """All that changes in a run, and so all that a checkpoint holds."""

    sets: list[AnchorSet]
    recorder: Recorder
    best_sets: list[AnchorSet] = field(default_factory=list)
    best_scores: np.ndarray = field(default_factory=lambda: np.zeros(0))  # on the held-out rows
    best_cycle: int = -1
    cycle: int = 0  # past the last one during the finish
    step: int = 0
    stopped: int = 0  # 1 once held-out rows have stopped gaining

    def state(self) -> State:
        place = np.array([self.best_cycle, self.cycle, self.step, self.stopped])
        state = {"place": place, "best_scores": self.best_scores} | self.recorder.state()
        for group, sets in (("sets", self.sets), ("best_sets", self.best_sets)):
            if sets:
                for name, arrays in zip(AnchorSet._fields, zip(*sets, strict=True), strict=True):
                    state[f"{group}.{name}"] = np.stack(arrays)
        return state

    @classmethod
    def resumed(cls, state: State, window: int | None) -> "Progress":
        def sets(group: str) -> list[AnchorSet]:
            stacks = [state.get(f"{group}.{name}", ()) for name in AnchorSet._fields]
            return [AnchorSet(*map(aligned, arrays)) for arrays in zip(*stacks, strict=True)]

        recorder, place = Recorder(window, state), state["place"].tolist()
        return cls(sets("sets"), recorder, sets("best_sets"), state["best_scores"], *place)


@dataclass(frozen=True)
class Run:
    """The fixed side of a run. Its blocks hold the features that z is projected from."""

    recipe: Recipe
    settings: Settings
    stepper: SetStepper
    blocks: Partitions[Block]
    held_out: Block
    sample: Block
    judge: Judge
    threads: int
    monitor: Monitor

    def train(self, progress: Progress, cycles: list[Cycle], finishes: list[Cycle]) -> Verdict:
        n_steps = sum(len(cycle.steps) for cycle in (*cycles, finishes[-1]))
        while progress.cycle < len(cycles):
            done = sum(len(cycle.steps) for cycle in cycles[: progress.cycle])
            self._grow(progress, cycles[progress.cycle].n_anchors)
            self._learn(progress, cycles[progress.cycle].steps, self.recipe.n_folds, done, n_steps)
            self._review(progress, cycles)
        steps = finishes[progress.best_cycle].steps
        self._learn(progress, steps, 1, n_steps - len(steps), n_steps)
        return "converged" if progress.stopped else "still improving"

    def _grow(self, progress: Progress, n_anchors: int) -> None:
        def grown(s: int) -> AnchorSet:
            rng = np.random.default_rng([self.settings.seed, s, progress.cycle])
            sample = _without_fold(self.sample, s, self.recipe.n_folds)
            return grow(progress.sets[s], sample, n_anchors, self.recipe, rng)

        if not progress.step and n_anchors >= len(progress.sets[0].anchors):
            progress.sets = list(ordered_map(grown, range(len(progress.sets)), self.threads))

    def _learn(
        self, progress: Progress, steps: list[Step], n_folds: int, done: int, n_steps: int
    ) -> None:
        steps = steps[progress.step :]
        stream = self.blocks.stream(step.block for step in steps if step.block != HELD_OUT)
        for step in steps:
            block = self.held_out if step.block == HELD_OUT else next(stream)
            learn = partial(self._learn_block, progress, block, step, n_folds)
            losses, *_ = ordered_map(learn, range(len(progress.sets)), self.threads)
            progress.recorder.add(losses)
            if step.ends_pass:
                progress.recorder.end_pass()
            progress.step += 1
            self.monitor.advanced((done + progress.step) / n_steps, progress.state)

    def _learn_block(
        self, progress: Progress, block: Block, step: Step, n_folds: int, s: int
    ) -> np.ndarray:
        seed = self.settings.seed, s, progress.cycle, progress.step
        return self.stepper(progress.sets[s], _without_fold(block, s, n_folds), step.paces, seed)

    def _review(self, progress: Progress, cycles: list[Cycle]) -> None:
        """Keep the cycle's sets unless they are clearly worse; go on unless the gain is small."""
        scores = self._held_out_scores(progress.sets)
        self._check_for_divergence(scores)
        gain, doubt, tol = np.inf, 0.0, self.settings.tol
        errors = self._calibrated_errors(scores)
        if progress.best_sets:
            before = self._calibrated_errors(progress.best_scores)
            gain, doubt = self.judge.gain(before, errors)
        # No row is to go unseen, however little the first ones taught.
        steps_before = sum(len(cycle.steps) for cycle in cycles[: progress.cycle])
        may_stop = tol is not None and steps_before >= len(self.blocks)
        if gain > -doubt or not may_stop:
            progress.best_sets = list(map(copied, progress.sets))
            progress.best_scores, progress.best_cycle = scores, progress.cycle
        progress.cycle, progress.step = progress.cycle + 1, 0
        least_gain = tol if isinstance(tol, float | int) else _TOLERANCE
        progress.stopped = int(gain + doubt < least_gain)
        if progress.cycle == len(cycles):
            # Only a clear gain, with some error left, is a reason to advise more passes.
            unlearned = self.judge.errors(np.broadcast_to(self.judge.prior, scores.shape))
            is_exact = self.judge.gain(unlearned, errors)[0] > 1 - _SLIGHT_ERROR
            progress.stopped = int(gain - doubt < least_gain or is_exact)
        if progress.cycle == len(cycles) or (progress.stopped and may_stop):
            progress.cycle, progress.sets, progress.best_sets = len(cycles), progress.best_sets, []

    def _calibrated_errors(self, scores: np.ndarray) -> np.ndarray:
        return self.judge.errors(self.judge.blend([scores])[1])

    def _check_for_divergence(self, scores: np.ndarray) -> None:
        rate, limit = self.settings.learning_rate, np.inf
        if rate != "auto":
            limit = _WILD_VALUE if self.judge.is_regression else _WILD_SCORE
        if not np.abs(scores - self.judge.prior).mean() < limit:
            raise divergence(rate)

    def _held_out_scores(self, sets: list[AnchorSet]) -> np.ndarray:
        """Each row's mean score under the sets that have not seen it."""
        n_folds, n_rows = self.recipe.n_folds, len(self.held_out.targets)
        k = min(self.recipe.n_neighbors, len(sets[0].anchors) - 1)

        def scores_of(s: int) -> np.ndarray:
            fold = self.held_out
            if n_folds > 1:
                fold = take_block(fold, np.arange(s % n_folds, n_rows, n_folds))
            with np.errstate(all="ignore"):
                return score(as_parameters([sets[s]]), fold.rows, k, "softmax")

        scores = np.zeros((n_rows, sets[0].biases.shape[1]), np.float32)
        for s, part in enumerate(ordered_map(scores_of, range(len(sets)), self.threads)):
            scores[s % n_folds :: n_folds] += part * np.float32(n_folds / len(sets))
        return scores


def _without_fold(block: Block, s: int, n_folds: int) -> Block:
    if n_folds == 1:
        return block
    weights = block.weights.copy()
    weights[s % n_folds :: n_folds] = 0
    return block._replace(weights=weights)
