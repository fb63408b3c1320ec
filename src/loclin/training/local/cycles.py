"""The schedule: cycles of growing length and anchors, each ending at a rate near zero.

Every cycle leaves a finished model, so held-out rows can say whether a longer one is worth it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from loclin.model_selection.holdout import Split
from loclin.settings import InverseTime, Settings
from loclin.training.local.recipe import Recipe

HELD_OUT = -1  # in place of a block's number
_GROWTH = 3  # each cycle multiplies the rows seen so far by this
ANCHOR_POWER = 0.45  # anchors go with the rows seen to this power
_FINISH = 0.15  # its length, as a share of the cycles'
_FINISH_MULTIPLIER = 0.33  # of its first rate
_LAST_MULTIPLIER = 0.02
_FEWEST_ANCHORS = 24
_FEWEST_ROWS, _FEWEST_PASSES = 120_000, 2  # a first cycle sees either


class Step(NamedTuple):
    block: int
    multipliers: tuple[float, float]  # times the rates, at the block's first and last row
    ends_pass: bool


@dataclass(frozen=True)
class Cycle:
    n_anchors: int
    steps: list[Step]


def plan_cycles(
    recipe: Recipe, settings: Settings, split: Split
) -> tuple[list[Cycle], list[Cycle]]:
    """The cycles to try, and for each the finish that would follow it.

    The finish is short and gentle. It learns the rows that were held out, twice a pass, beside the
    others.
    """
    n_blocks, n_rows = len(split.training.blocks), split.training.n_rows
    total = max(1, round(recipe.passes * n_blocks))
    # Held-out rows that are a small share of all are not worth passes over the others.
    finish = _FINISH if split.n_held_out > n_rows / 40 else 0.0
    finish *= split.finish_with != "nothing"
    budget = total - int(total * finish / (1 + finish) / n_blocks) * n_blocks
    shortest = n_blocks * min(_FEWEST_ROWS / n_rows, _FEWEST_PASSES)
    ends = [budget]
    while settings.learning_rate == "auto" and ends[0] / _GROWTH >= max(shortest * 0.7, 1):
        ends.insert(0, round(ends[0] / _GROWTH))
    # No row is to go unseen, so the earliest chance to stop is the end of the first pass.
    if ends[0] < n_blocks <= budget:
        ends[int(np.abs(np.log(np.divide(ends[:-1], n_blocks))).argmin())] = n_blocks
        ends = sorted(set(ends))

    rng = np.random.default_rng([settings.seed, n_blocks])
    n_passes = math.ceil(total / n_blocks)
    order = np.tile(np.arange(n_blocks), (n_passes, 1))
    blocks = (rng.permuted(order, axis=1) if settings.shuffle else order).ravel().tolist()
    cycles, finishes = [], []
    for start, end in zip([0, *ends], ends, strict=False):
        n_anchors = recipe.n_anchors
        if settings.n_anchors is None:
            fewer = round(n_anchors * (end / budget) ** ANCHOR_POWER)
            n_anchors = max(fewer, min(n_anchors, _FEWEST_ANCHORS))
        multipliers = _multipliers(settings, recipe, end - start, n_rows / n_blocks)
        ending = [(place + 1) % n_blocks == 0 for place in range(start, end)]
        cycles.append(Cycle(n_anchors, list(map(Step, blocks[start:end], multipliers, ending))))
        again = min(math.ceil(end * finish / n_blocks), (total - end) // n_blocks)
        again = max(again, split.finish_with == "whole")
        steps = _finish(
            split.n_folds == 1 and split.finish_with == "held_out",
            order[0].tolist(),
            again,
            multipliers[-1][1],
            settings,
        )
        if split.is_timed and end - start >= len(steps):  # the latest rows need a whole cycle
            steps = cycles[-1].steps
        finishes.append(Cycle(n_anchors, steps))
    return cycles, finishes


def _multipliers(
    settings: Settings, recipe: Recipe, n_steps: int, block_rows: float
) -> list[tuple[float, float]]:
    """A user's rate is that of the local weights; the other rates keep their proportion to it."""
    rate, places = settings.learning_rate, np.arange(n_steps + 1)
    if isinstance(rate, InverseTime):
        multipliers = rate.c1 / (places * block_rows + rate.c2) / recipe.rates.weights
    elif isinstance(rate, str):
        multipliers = np.linspace(1, _LAST_MULTIPLIER, n_steps + 1)
    else:
        multipliers = np.full(n_steps + 1, rate / recipe.rates.weights)
    return list(zip(multipliers[:-1].tolist(), multipliers[1:].tolist(), strict=True))


def _finish(
    adds_held_out: bool, blocks: list[int], n_passes: int, last: float, settings: Settings
) -> list[Step]:
    """`last` is the rate multiplier at which the cycle ended."""
    if not n_passes:
        return [Step(HELD_OUT, (last, last), False)] if adds_held_out else []
    held_out = [HELD_OUT, HELD_OUT] if adds_held_out else []
    one_pass = [*held_out, *blocks]
    sizes = np.tile([0 if block == HELD_OUT else 1 for block in one_pass], n_passes)
    first = _FINISH_MULTIPLIER if settings.learning_rate == "auto" else last
    multipliers = (first + (last - first) * np.cumsum([0, *sizes]) / sizes.sum()).tolist()
    return [
        Step(block, (multipliers[place], multipliers[place + 1]), block == blocks[-1])
        for place, block in enumerate(one_pass * n_passes)
    ]
