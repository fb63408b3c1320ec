"""The default model's fit, stage by stage."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from loclin.backends.base import RemotePartitions
from loclin.backends.threads import partitions
from loclin.dataset.budget import size_of
from loclin.dataset.dataset import Dataset
from loclin.errors import DataError
from loclin.kernels.local.learn import AnchorSet
from loclin.kernels.runtime.alignment import aligned
from loclin.kernels.runtime.simd import padded
from loclin.losses.losses import loss_of
from loclin.model.expansion import Expansion
from loclin.model.history import Recorder, Verdict
from loclin.model_selection.holdout import Split, sample_size, split_rows
from loclin.model_selection.validation import ValidationSet
from loclin.pool import ordered_map
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows
from loclin.settings import Settings
from loclin.training.effort import spending_of
from loclin.training.local.cycles import plan_cycles
from loclin.training.local.global_term import GlobalTerm
from loclin.training.local.recipe import Recipe, choose_recipe
from loclin.training.local.regions import Regions, RoutedBlock, cut_regions
from loclin.training.local.rounds import RoundTrainer, most_blocks_a_round
from loclin.training.local.run import Trainer, TrainerState
from loclin.training.local.sets import SetStepper, as_parameters
from loclin.training.local.space import LocalSpace, choose_space
from loclin.training.local.start import start_set
from loclin.training.solver import HeldOut, Monitor, Solution

_COPIES_OF_THE_SETS = 4  # at work, the best so far, and both again in a checkpoint
_PLACING_ROWS = 30_000  # of the sample, among which anchors are placed


def fit_local(dataset: Dataset, settings: Settings, monitor: Monitor) -> Solution:
    if dataset.n_rows < 2:
        raise DataError("There is only 1 sample: the default model needs at least two rows.")
    encoder, loss = dataset.encoder, loss_of(settings)
    dataset.require(_term_bytes(dataset, settings), is_last=False)
    split = split_rows(dataset, settings, spending_of(settings, encoder).most_folded)
    prior = loss.prior(
        split.sample, dataset.class_counts * encoder.target.class_weights, dataset.n_rows
    )
    term = GlobalTerm(
        split,
        ValidationSet(split.held_out.targets, split.weights, prior, loss),
        settings,
        monitor.deadline,
    )
    # What turns up only in the latest rows needs its place too.
    sample = split.undivided().sample if split.is_timed else split.sample
    space = choose_space(dataset, sample, term.evidence, term.telling_words, settings)
    recipe = choose_recipe(
        settings, encoder, dataset.n_rows, split.n_folds, space.width, space.noise > 0
    )
    state, verdict = _train_sets(split, term, space, recipe, settings, monitor)
    weights = term.finish(state.best_scores, lambda: monitor.advanced(1.0, state.state))
    state.recorder.review(split.mean_loss(loss, term.held_out_scores))
    history = state.recorder.history("adagrad", verdict)
    parameters = as_parameters(state.sets, weights.sets_share)._replace(
        linear=aligned(weights.linear[None]), intercept=aligned(weights.intercept[None])
    )
    parameters.projection[:, : len(space.relevance)] *= space.relevance[:, None]
    n_neighbors = min(recipe.n_neighbors, parameters.anchors.shape[1])
    expansion, held_out = Expansion(weights.basis, space.basis), None
    if split.n_held_out:
        others = (split.folds, None) if split.n_folds > 1 else (None, split.sample)
        held_out = HeldOut(split.held_out, term.held_out_scores, *others)
    return Solution(parameters, {}, history, n_neighbors, expansion, held_out=held_out)


def _train_sets(
    split: Split,
    term: GlobalTerm,
    space: LocalSpace,
    recipe: Recipe,
    settings: Settings,
    monitor: Monitor,
) -> tuple[TrainerState, Verdict | None]:
    threads, sample, validation = split.whole.threads, split.sample, term.validation
    if split.n_folds > 1:
        sample = held_out = space.apply(sample)
    else:
        sample = slice_rows(sample, 0, _PLACING_ROWS)
        sample, held_out = ordered_map(space.apply, (sample, split.held_out), threads)
    split.whole.require(_set_bytes(split.training, sample, space, recipe))
    cycles, finishes = plan_cycles(recipe, settings, split)

    def started(s: int) -> AnchorSet:
        rng, prior = np.random.default_rng([settings.seed, s]), validation.prior
        shared = space.shared * np.exp(recipe.stretch * rng.standard_normal((len(space.shared), 1)))
        return start_set(sample.rows, shared, space.sizes, prior, cycles[0].n_anchors, rng)

    sets = list(ordered_map(started, range(recipe.n_sets), threads))
    regions = cut_regions(sets[0].projection, sample.rows, recipe.n_regions)
    if monitor.resumed:
        state = TrainerState.resumed(monitor.resumed, settings.window)
    else:
        state = TrainerState(sets, Recorder(settings.window))
        state.recorder.review(split.mean_loss(recipe.loss, term.scores_alone))
    sizes = recipe.rates, recipe.n_neighbors, space.width
    stepper = SetStepper(recipe.loss.code, *sizes, settings.shuffle, space.noise)
    blocks = partitions(split.training).map(partial(_routed, space, regions))
    is_spread = isinstance(blocks, RemotePartitions) and len(blocks) > 1
    kind = RoundTrainer if is_spread or recipe.n_regions > 1 else Trainer
    rows = blocks, held_out, sample, split
    trainer = kind(recipe, settings, stepper, *rows, validation, term.blend, threads, monitor)
    if split.finish_with == "whole":
        whole = partitions(split.whole).map(partial(_routed, space, regions))
        trainer = replace(trainer, whole=whole)
    return state, trainer.train(state, cycles, finishes)


def _routed(space: LocalSpace, regions: Regions, block: Block) -> RoutedBlock:
    return regions.route(space.apply(block))


def _term_bytes(dataset: Dataset, settings: Settings) -> int:
    """For the sample and its bins, the boosters, the blend and the linear part's weights."""
    encoder, n_rows = dataset.encoder, sample_size(dataset)
    a_booster = 0.25 * dataset.row_bytes + 60 + 20 * encoder.n_scores
    a_row = 2 * dataset.row_bytes + spending_of(settings, encoder).n_boosters * a_booster
    blend = 70 * min(dataset.n_rows, max(4000, n_rows // 5), n_rows) * encoder.n_scores
    return int(n_rows * a_row) + blend + 40 * len(encoder.keys) * encoder.n_scores


def _set_bytes(training: Dataset, sample: Block, space: LocalSpace, recipe: Recipe) -> int:
    encoder, n_sampled = training.encoder, len(sample.targets)
    n_vectors = len(space.shared) + recipe.n_anchors * (encoder.n_scores + 2)
    set_bytes = _COPIES_OF_THE_SETS * recipe.most_sets * 4 * n_vectors * (padded(space.width) + 2)
    n_blocks_held = training.threads + 1
    if recipe.n_regions > 1 and not isinstance(training.blocks, RemotePartitions):
        # A round's blocks, and each thread's region of them. On a cluster the workers hold these.
        gathered = min(training.threads, recipe.n_regions) * 2 / recipe.n_regions
        n_blocks_held += math.ceil((1 + gathered) * most_blocks_a_round(training, sample))
    n_rows_held = n_blocks_held * training.n_rows / len(training.blocks) + 2 * n_sampled
    return set_bytes + int(size_of(sample) / n_sampled * n_rows_held)
