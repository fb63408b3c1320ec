"""Fitting the cycles into a time limit, so that the last one still ends at a rate near zero.

The plan changes twice over: between cycles, by the speed of the one before, and within a cycle, in
case the speed changes. With time to spare it does not change at all.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from loclin.training.deadline import Deadline
from loclin.training.local.cycles import ANCHOR_POWER, Cycle, Step

_STAGE = "the local models"
_SETS_SHARE = 0.65  # of the time left; the rest is for the other terms
_SAFE = 3.0  # steps that would fit so many times over need no watching
_LOOKS = 4  # at the clock, in the steps that remain
_SLOWING = 1.2  # of a step from one cycle to the next, which has more anchors
_SHORTEST_FINISH = 4  # steps; fewer would stir the model up and leave it no time to settle


class Pacer:
    def __init__(self, deadline: Deadline, cycles: list[Cycle], finish: Cycle) -> None:
        n_steps = sum(len(cycle.steps) for cycle in cycles)
        self._deadline = deadline = deadline.share(_SETS_SHARE)
        self._of_cycles = deadline.share(n_steps / (n_steps + len(finish.steps)))
        self._step_seconds = self._pause_seconds = 0.0
        self._paused_at = deadline.now()

    def cycle(self, steps: list[Step], place: Callable[[], int]) -> Iterator[list[Step]]:
        """Ever longer heads of the steps. The caller learns each from `place()` to its end."""
        self._pause_seconds = self._deadline.now() - self._paused_at
        return self._heads(steps, place, self._of_cycles)

    def finish(self, steps: list[Step], place: Callable[[], int]) -> Iterator[list[Step]]:
        least = min(len(steps), _SHORTEST_FINISH) * self._step_seconds
        if len(steps) < 2 or place() or self._deadline.affords(least, _STAGE):
            yield from self._heads(steps, place, self._deadline)

    def replanned(self, cycles: list[Cycle], n_done: int) -> list[Cycle]:
        """The cycles that there is time for. The last takes all the time that remains."""
        done, coming = cycles[:n_done], cycles[n_done:]
        if not (coming and self._deadline.is_set and self._step_seconds):
            return cycles
        seconds = self._of_cycles.left - 2 * self._pause_seconds
        count = int(seconds / (_SLOWING * self._step_seconds))
        # A cycle is worth starting only if it is longer than the one before.
        if count >= len(coming[0].steps) * (2.5 if coming[1:] else 1):
            return cycles
        self._deadline.cut_stages.add(_STAGE)
        if count < len(done[-1].steps):
            return done
        steps = [step for cycle in coming for step in cycle.steps]
        n_seen = sum(len(cycle.steps) for cycle in done)
        length = (n_seen + count) / (n_seen + len(coming[0].steps))
        n_anchors = round(coming[0].n_anchors * length**ANCHOR_POWER)
        n_anchors = min(max(n_anchors, done[-1].n_anchors), coming[-1].n_anchors)
        return [*done, Cycle(n_anchors, _annealed(steps, count))]

    def _heads(
        self, steps: list[Step], place: Callable[[], int], deadline: Deadline
    ) -> Iterator[list[Step]]:
        planned, is_first = steps, True
        while (start := place()) < len(steps):
            count = len(planned) - start
            if deadline.is_set and not self._step_seconds:
                count = 1
            elif _SAFE * count * self._step_seconds > deadline.left:
                affordable = max(int(deadline.left / self._step_seconds), 1)
                if affordable < count:
                    deadline.cut_stages.add(_STAGE)
                count = min(count, affordable)
                if start + count != len(steps):
                    rest = [steps[start], *planned[start + 1 :]]
                    steps = steps[:start] + _annealed(rest, count, planned[-1].multipliers[1])
                count = math.ceil(count / _LOOKS)
            began = deadline.now()
            yield steps[: start + count]
            self._paused_at = deadline.now()
            seconds = (self._paused_at - began) / count
            self._step_seconds = seconds if is_first else (seconds + self._step_seconds) / 2
            is_first = False


def _annealed(steps: list[Step], count: int, last: float | None = None) -> list[Step]:
    """The first steps, with rates that fall evenly to where the last of all would have ended."""
    last = steps[-1].multipliers[1] if last is None else last
    rates = np.linspace(steps[0].multipliers[0], last, min(count, len(steps)) + 1).tolist()
    pairs = zip(steps, rates, rates[1:], strict=False)
    return [step._replace(multipliers=(first, second)) for step, first, second in pairs]
