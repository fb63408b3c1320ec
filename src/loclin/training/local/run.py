"""Training the sets cycle by cycle, for as long as held-out rows gain by it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from loclin.backends.base import Partitions
from loclin.kernels.local.records import AnchorSet
from loclin.kernels.runtime.alignment import aligned
from loclin.model.history import Recorder, Verdict, verdict_of
from loclin.model.terms.base import score
from loclin.model_selection.holdout import Split
from loclin.model_selection.validation import Blend, ValidationSet
from loclin.pool import ordered_map
from loclin.rows.encoded import Block
from loclin.settings import Settings
from loclin.training.divergence import check_divergence
from loclin.training.local.cycles import HELD_OUT, Cycle, Step
from loclin.training.local.pacing import Pacer
from loclin.training.local.recipe import Recipe
from loclin.training.local.regions import RoutedBlock
from loclin.training.local.sets import SetStepper, as_term, copied
from loclin.training.local.start import grow
from loclin.training.solver import Monitor, State

_CHEAP_CYCLE_ROWS, _MOST_COST_FACTOR = 2_000_000, 5
_COSTLY_ROWS = 1_500_000  # of a cycle, for which sets that add little are dropped
_IDLE_GAIN = 0.0005
_SLIGHT_ERROR = 0.002  # of the error of a model that ignores the columns


@dataclass
class TrainerState:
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
            for s, arrays in enumerate(sets):  # not stacked, since that would copy them
                state |= {f"{group}.{s}.{name}": each for name, each in arrays._asdict().items()}
        return state

    @classmethod
    def resumed(cls, state: State, window: int | None) -> "TrainerState":
        def sets(group: str) -> list[AnchorSet]:
            count = sum(name.startswith(f"{group}.") for name in state) // len(AnchorSet._fields)
            return [
                AnchorSet(*(aligned(state[f"{group}.{s}.{name}"]) for name in AnchorSet._fields))
                for s in range(count)
            ]

        recorder, place = Recorder(window, state), state["place"].tolist()
        return cls(sets("sets"), recorder, sets("best_sets"), state["best_scores"], *place)


@dataclass(frozen=True)
class Trainer:
    """The fixed side of a run. Its blocks hold the features that z is projected from."""

    recipe: Recipe
    settings: Settings
    stepper: SetStepper
    blocks: Partitions[RoutedBlock]
    held_out: Block
    sample: Block
    split: Split
    validation: ValidationSet
    blend: Callable[[np.ndarray], Blend]  # the whole model, given the sets' scores
    threads: int
    monitor: Monitor
    whole: Partitions[RoutedBlock] | None = None  # the blocks of the finish, if they are others

    def train(
        self, state: TrainerState, cycles: list[Cycle], finishes: list[Cycle]
    ) -> Verdict | None:
        n_steps = sum(len(cycle.steps) for cycle in (*cycles, finishes[-1]))
        pacer = Pacer(self.monitor.deadline, cycles, finishes[-1])
        while state.cycle < len(cycles):
            done = sum(len(cycle.steps) for cycle in cycles[: state.cycle])
            self._grow(state, cycles[state.cycle].n_anchors)
            for head in pacer.cycle(cycles[state.cycle].steps, lambda: state.step):
                self._learn(state, head, True, done, n_steps)
            cycles = pacer.replanned(cycles, state.cycle + 1)
            self._review(state, cycles)
        steps = finishes[state.best_cycle].steps
        finisher = self if self.whole is None else replace(self, blocks=self.whole)
        for head in pacer.finish(steps, lambda: state.step):
            finisher._learn(state, head, False, n_steps - len(steps), n_steps)
        return verdict_of(improves=not state.stopped, has_settled=True)

    def errors(self, set_scores: np.ndarray) -> np.ndarray:
        return self.blend(set_scores).errors

    def _grow(self, state: TrainerState, n_anchors: int) -> None:
        def grown(s: int) -> AnchorSet:
            rng = np.random.default_rng([self.settings.seed, s, state.cycle])
            sample = self.split.without_fold(self.sample, s)
            return grow(state.sets[s], sample, n_anchors, self.recipe, rng)

        if not state.step and n_anchors >= len(state.sets[0].anchors):
            state.sets = list(ordered_map(grown, range(len(state.sets)), self.threads))

    def _learn(
        self, state: TrainerState, steps: list[Step], by_folds: bool, done: int, n_steps: int
    ) -> None:
        steps = steps[state.step :]
        stream = self.blocks.stream(step.block for step in steps if step.block != HELD_OUT)
        for step in steps:
            block = self.held_out if step.block == HELD_OUT else next(stream).block
            learn = partial(self._learn_block, state, block, step, by_folds)
            losses, *_ = ordered_map(learn, range(len(state.sets)), self.threads)
            state.recorder.add(losses)
            if step.ends_pass:
                state.recorder.end_pass()
            state.step += 1
            self.monitor.advanced((done + state.step) / n_steps, state.state)

    def _learn_block(
        self, state: TrainerState, block: Block, step: Step, by_folds: bool, s: int
    ) -> np.ndarray:
        seed = self.settings.seed, s, state.cycle, state.step
        block = self.split.without_fold(block, s) if by_folds else block
        return self.stepper(state.sets[s], block, step.multipliers, seed)

    def _review(self, state: TrainerState, cycles: list[Cycle]) -> None:
        """Keep the cycle's sets unless they are clearly worse; go on unless the gain is small."""
        by_set = self._held_out_scores(state.sets)
        scores = self.split.joined(by_set)
        rate = self.settings.learning_rate
        limit = np.inf if rate == "auto" else self.recipe.loss.wildest_score
        check_divergence(np.abs(scores - self.validation.prior).mean(), limit, rate)
        gain, standard_error, tol = np.inf, 0.0, self.settings.tol
        errors = self._recorded_errors(state, scores)
        # Scale `tol` with the next cycle's rows, up to five times.
        coming_rows = self._rows_of_next(cycles, state.cycle)
        cost_factor = float(np.clip(coming_rows / _CHEAP_CYCLE_ROWS, 1, _MOST_COST_FACTOR))
        least_gain = self.recipe.cycle_gain * (1 if isinstance(tol, float) else cost_factor)
        if state.best_sets:
            gain, standard_error = self.validation.gain(self.errors(state.best_scores), errors)
        elif self.recipe.first_gain:
            gain, standard_error = self.validation.gain(self.errors(0 * scores), errors)
            least_gain = self.recipe.first_gain
        # No row is to go unseen by sets that matter, however little the last ones taught.
        steps_before = sum(len(cycle.steps) for cycle in cycles[: state.cycle + 1])
        has_seen_all = steps_before >= len(self.blocks)
        may_stop = tol is not None and (has_seen_all or self._are_idle(scores, errors, coming_rows))
        if gain > -standard_error or not (may_stop and state.best_sets):
            state.best_sets = list(map(copied, state.sets))
            state.best_scores, state.best_cycle = scores, state.cycle
        state.cycle, state.step = state.cycle + 1, 0
        state.stopped = int(gain + standard_error < least_gain)
        if state.cycle == len(cycles):
            # Only a clear gain, with some error left, is a reason to advise more passes.
            unlearned = self.validation.errors(np.broadcast_to(self.validation.prior, scores.shape))
            is_exact = self.validation.gain(unlearned, errors)[0] > 1 - _SLIGHT_ERROR
            state.stopped = int(gain - standard_error < least_gain or is_exact)
        if state.cycle == len(cycles) or (state.stopped and may_stop):
            state.cycle, state.sets, state.best_sets = len(cycles), state.best_sets, []
        else:
            state.sets = self._sets_worth_their_time(state.sets, by_set, errors, coming_rows)

    def _are_idle(self, scores: np.ndarray, errors: np.ndarray, coming_rows: float) -> bool:
        """Whether many rows have taught the sets nothing that the other terms do not know."""
        if coming_rows <= _COSTLY_ROWS:
            return False
        gain, standard_error = self.validation.gain(self.errors(0 * scores), errors)
        return gain + 2 * standard_error < _IDLE_GAIN

    def _rows_of_next(self, cycles: list[Cycle], cycle: int) -> float:
        n_steps = len(cycles[cycle + 1].steps) if cycle + 1 < len(cycles) else 0
        return n_steps * self.split.training.n_rows / len(self.blocks)

    def _recorded_errors(self, state: TrainerState, set_scores: np.ndarray) -> np.ndarray:
        blend = self.blend(set_scores)
        state.recorder.review(self.split.mean_loss(self.recipe.loss, blend.scores))
        return blend.errors

    def _sets_worth_their_time(
        self, sets: list[AnchorSet], by_set: list[np.ndarray], errors: np.ndarray, n_rows: float
    ) -> list[AnchorSet]:
        """Doubling the sets removes half as much variance as the last doubling did."""
        half, may_double = len(sets) // 2, 2 * len(sets) <= self.recipe.most_sets
        may_halve = self.recipe.n_regions > 1 and n_rows > _COSTLY_ROWS
        if half < self.split.n_folds or not (may_double or may_halve):
            return sets
        halves = [self.errors(self.split.joined(each)) for each in (by_set[:half], by_set[half:])]
        gain = self.validation.gain(np.mean(halves, axis=0), errors)[0]
        if may_double and gain / 2 > self.recipe.doubling_gain:
            return sets + list(map(copied, sets))  # the next cycle's noise takes them apart
        return sets[:half] if may_halve and gain < self.recipe.doubling_gain else sets

    def _held_out_scores(self, sets: list[AnchorSet]) -> list[np.ndarray]:
        """Score each set on the rows that it has not seen."""

        def scores_of(s: int) -> np.ndarray:
            with np.errstate(all="ignore"):
                rows = self.split.of_fold(self.held_out, s)
                return score([as_term([sets[s]], self.recipe.n_neighbors)], rows)

        return list(ordered_map(scores_of, range(len(sets)), self.threads))
