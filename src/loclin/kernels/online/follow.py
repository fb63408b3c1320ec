"""The online kernel: each row is scored, and then learned, before the next is looked at."""

from typing import Any, NamedTuple

import numpy as np

from loclin.kernels.local.forward import project
from loclin.kernels.local.records import AnchorSet, Rates, Workspace
from loclin.kernels.local.step import step_projection
from loclin.kernels.online import rehearsal
from loclin.kernels.online import row_step as terms
from loclin.kernels.online.arrays import ANCHORS, LOPSIDED, ROWS, Rules, Scratch, Stream
from loclin.kernels.online.low_rank import (
    SHARE,
    OnlineLowRank,
    score_low_rank,
    step_low_rank,
    weigh_low_rank,
)
from loclin.kernels.online.upkeep import calibrated_loss, tend_anchors, watch
from loclin.kernels.records import Rows
from loclin.kernels.runtime.jit import helper, kernel
from loclin.kernels.runtime.random import next_random

_REHEARSALS = 6  # made-up rows for each lopsided one
_MADE_UP_WEIGHT = 1.3  # at most
_LOPSIDED_MULTIPLIER = 2.2  # makes up for the anchors, which stand still
_REGRET_MEMORY = 0.99
_FARTHEST = 100.0  # a row so far from every anchor teaches them nothing


class _Example(NamedTuple):
    """One row to learn."""

    target: float
    weight: float
    rate_multiplier: float  # as float32
    only: int  # the one score that may change while rows are lopsided, or else -1
    other_target: float  # of made-up rows: any class but the row's
    made_up_weight: float
    random: np.uint64


@helper
def _plan(sets: AnchorSet, stream: Stream, rules: Rules, target: float, weight: float) -> _Example:
    """Count the row, and settle how it is learned."""
    n_rows, only, made_up_weight = stream.counts[ROWS], -1, 0.0
    stream.counts[ROWS] += 1
    if rules.has_classes:
        label = int(target)
        was_lopsided = stream.surprises[label] > LOPSIDED
        odds = rehearsal.count_label(stream, label)
        if stream.surprises[label] > LOPSIDED and not rules.tracks_drift:
            only = label if stream.linear.shape[2] > 1 else 0
            made_up_weight = weight * min(odds / _REHEARSALS, _MADE_UP_WEIGHT)
            if not was_lopsided:
                rehearsal.keep_old(sets, stream, only)
    boost = _LOPSIDED_MULTIPLIER if only >= 0 and stream.counts[ANCHORS] else 1.0
    rate_multiplier: Any = np.float32(boost * rules.rate_multiplier / (1 + n_rows * rules.slowing))
    random = next_random(np.uint64(rules.seed) ^ next_random(np.uint64(n_rows)))
    return _Example(
        target, weight, rate_multiplier, only, 0.0 if target else 1.0, made_up_weight, random
    )


@helper
def _learn_set(
    anchor_set: AnchorSet,
    s: int,
    stream: Stream,
    example: _Example,
    rules: Rules,
    rates: Rates,
    work: Workspace,
    scratch: Scratch,
) -> bool:
    """Learn what the linear term leaves. Returns whether the projection is to follow."""
    only, mixed, n_active = example.only, scratch.by_rate[len(scratch.shares)], 0
    gradients, random = work.gradients[: len(mixed)], example.random + np.uint64(s)
    loss, rate_multiplier = rules.loss, example.rate_multiplier
    for draw in range(1 if only < 0 else 1 + _REHEARSALS):
        r, target, weight, old_gradient = s, example.target, example.weight, 0.0
        if draw:
            r, target, random = len(stream.masses), example.other_target, next_random(random)
            share = rehearsal.make_up_point(
                anchor_set, stream, s, int(example.target), draw % 2 == 1, work, random
            )
            weight = example.made_up_weight * share
            terms.score_set(anchor_set, r, stream.counts[ANCHORS], work, scratch)
            old = rehearsal.old_local_score(anchor_set, stream, s, only, work, r)
            old_gradient = rehearsal.gradient_at(
                loss, mixed, scratch.by_set[r], only, old, target, gradients
            )
        terms.gradients_of_sum(loss, mixed, scratch.by_set[r], target, gradients)
        gradients[max(only, 0)] -= old_gradient
        n_active = terms.activate(work, len(mixed), only, weight, rates.negligible, rules.steepest)
        if n_active:
            terms.step_set(anchor_set, work, r, n_active, rates, rate_multiplier, only < 0)
    return only < 0 and n_active > 0


@helper
def _learn_linear(
    stream: Stream,
    rows: Rows,
    i: int,
    example: _Example,
    rules: Rules,
    negligible: float,
    work: Workspace,
    scratch: Scratch,
) -> None:
    """At each rate, learn what the sets leave."""
    only, local, by_rate = example.only, scratch.local, scratch.by_rate
    gradients, random = work.gradients[: len(local)], example.random
    for draw in range(1 if only < 0 else 1 + _REHEARSALS):
        target, weight, old_gradient = example.target, example.weight, 0.0
        if draw:
            target, weight = example.other_target, example.made_up_weight
            random = next_random(random ^ (random >> np.uint64(29)))
            rehearsal.make_up_row(stream, rows, i, rules.n_common, work, scratch.made_up, random)
            rows, i = scratch.made_up, 0
            terms.score_linear(stream, rows, i, rules, scratch)
            old = rehearsal.old_linear_score(stream, rows, only, rules)
            old_gradient = rehearsal.gradient_at(
                rules.loss, local, by_rate[0], only, old, target, gradients
            )
        for r in range(len(stream.regrets)):
            loss = terms.gradients_of_sum(rules.loss, by_rate[r], local, target, gradients)
            stream.regrets[r] = stream.regrets[r] * _REGRET_MEMORY + min(loss, rules.steepest)
            gradients[max(only, 0)] -= old_gradient
            rate = scratch.linear_rates[r] * example.rate_multiplier
            n_active = terms.activate(work, len(local), only, weight, negligible, rules.steepest)
            if n_active:
                terms.step_linear(stream, rows, i, r, n_active, rate, rules, work)


@helper
def _learn_low_rank(
    term: OnlineLowRank,
    mixed: np.ndarray,
    local: np.ndarray,
    example: _Example,
    rules: Rules,
    gradients: np.ndarray,
) -> None:
    """`mixed` has the products' share already. It is added to `local` too, for the linear term."""
    share, gradient_without, gradient_with = np.float32(term.gate[SHARE]), 0.0, 0.0
    for whole in range(2):
        for c in range(len(local)):
            term.rest[c] = local[c] + (whole - share) * term.scores[c]
        terms.gradients_of_sum(rules.loss, mixed, term.rest, example.target, gradients)
        gradient_without, gradient_with = gradient_with, 0.0
        for c in range(len(local)):
            gradients[c] = min(max(gradients[c], -rules.steepest), rules.steepest) * example.weight
            gradient_with += gradients[c] * term.scores[c]
    for c in range(len(local)):
        local[c] += share * term.scores[c]
        term.scores[c] = gradients[c]
    if example.only < 0:
        weigh_low_rank(term.gate, gradient_without, gradient_with)
        step_low_rank(term, term.scores, np.float64(example.rate_multiplier))


@kernel
def follow(
    sets: AnchorSet,
    stream: Stream,
    rules: Rules,
    rates: Rates,
    work: Workspace,
    scratch: Scratch,
    low_rank: OnlineLowRank | None,
    encoded: Rows,
    rows: Rows,
    local_rows: Rows,
    targets: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Fill scores, row by row. Where there are targets, fill losses too, and learn each row."""
    n_scores, n_sets = scores.shape[1], len(sets.anchors) if stream.counts[ANCHORS] else 0
    mixed, local = scratch.by_rate[len(scratch.shares)], scratch.local
    gradients, has_rivals = work.gradients[:n_scores], len(stream.class_rows) != 1
    n_watched = stream.moments.shape[1]
    for i in range(len(scores)):
        for j in range(n_watched - 1):
            rows.dense[i, j] = watch(stream.moments, j, rows.dense[i, j], len(targets) > 0)
        terms.score_linear(stream, rows, i, rules, scratch)
        for s in range(n_sets):
            project(local_rows, i, i + 1, sets.projection[s], work.z[s:])
            terms.score_set(terms.one_set(sets, s), s, stream.counts[ANCHORS], work, scratch)
        for c in range(n_scores):
            local[c] = 0
            for s in range(n_sets):
                local[c] += scratch.by_set[s, c] / n_sets
        if low_rank is not None:
            seed = rules.seed + stream.counts[ROWS]
            score_low_rank(low_rank, encoded, i, len(targets) > 0, seed)
            for c in range(n_scores):
                mixed[c] += np.float32(low_rank.gate[SHARE]) * low_rank.scores[c]
        for c in range(n_scores):
            scores[i, c] = mixed[c] + local[c]
        if not len(targets):
            continue

        target = float(np.float64(targets[i]))
        if n_watched and rules.watches_target:
            watch(stream.moments, n_watched - 1, target, n_watched > 0)
        example = _plan(sets, stream, rules, target, np.float64(weights[i]))
        if not rules.has_classes:
            losses[i] = terms.gradients_of_sum(rules.loss, mixed, local, example.target, gradients)
        else:
            rate = rules.calibration * (example.only < 0)
            losses[i] = calibrated_loss(stream, scores[i], example.target, rate, gradients)
        if low_rank is not None:
            _learn_low_rank(low_rank, mixed, local, example, rules, gradients)
        if n_sets and scratch.distances[0, work.neighbors[0, 0]] < _FARTHEST**2:
            for s in range(n_sets * has_rivals):
                anchor_set, work.stepped[0] = terms.one_set(sets, s), i
                if _learn_set(anchor_set, s, stream, example, rules, rates, work, scratch):
                    step_projection(anchor_set, local_rows, 1, rates, example.rate_multiplier, work)
                    for feature in rules.unprojected:
                        anchor_set.projection[feature] = 0
            label = int(example.target) if rules.has_classes else 0
            tend_anchors(sets, stream, label, rules, work, scratch)
        if has_rivals and not (n_sets and example.only >= 0):
            _learn_linear(stream, rows, i, example, rules, rates.negligible, work, scratch)
