"""Starting and training the sets of local models."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from loclin.backends.base import RemotePartitions
from loclin.backends.threads import partitions
from loclin.dataset.budget import size_of
from loclin.dataset.dataset import Dataset
from loclin.kernels.local.records import AnchorSet
from loclin.kernels.runtime.simd import padded
from loclin.model.history import Recorder, Verdict
from loclin.model.terms.local.term import LocalModels
from loclin.model_selection.holdout import Split
from loclin.model_selection.validation import Blend, ValidationSet
from loclin.pool import ordered_map
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows
from loclin.settings import Settings
from loclin.training.local.cycles import plan_cycles
from loclin.training.local.recipe import Recipe, choose_recipe
from loclin.training.local.regions import Regions, RoutedBlock, cut_regions
from loclin.training.local.rounds import RoundTrainer, most_blocks_a_round
from loclin.training.local.run import Trainer, TrainerState
from loclin.training.local.sets import SetStepper, as_term
from loclin.training.local.space import LocalSpace
from loclin.training.local.start import start_set
from loclin.training.solver import Monitor

_COPIES_OF_THE_SETS = 3  # at work, the best so far, and the next of either
_PLACING_ROWS = 30_000  # of the sample, among which anchors are placed


class TrainedSets(NamedTuple):
    state: TrainerState
    verdict: Verdict | None
    space: LocalSpace
    n_neighbors: int

    def term(self, share: float) -> LocalModels:
        """Return the sets as a term on encoded rows, with its scores times share."""
        term, relevance = as_term(self.state.sets, self.n_neighbors, share), self.space.relevance
        term.projection[:, : len(relevance)] *= relevance[:, None]
        return replace(term, basis=self.space.basis)


def train_sets(
    split: Split,
    space: LocalSpace,
    validation: ValidationSet,
    blend: Callable[[np.ndarray], Blend],
    first_scores: np.ndarray,
    settings: Settings,
    monitor: Monitor,
) -> TrainedSets:
    """`blend` adds the other terms to the sets' held-out scores, and first_scores are theirs."""
    whole, sample, threads = split.whole, split.sample, split.whole.threads
    recipe = choose_recipe(
        settings, whole.encoder, whole.n_rows, split.n_folds, space.width, space.noise > 0
    )
    if split.n_folds > 1:
        sample = held_out = space.apply(sample)
    else:
        sample = slice_rows(sample, 0, _PLACING_ROWS)
        sample, held_out = ordered_map(space.apply, (sample, split.held_out), threads)
    kept_bytes, working_bytes = _set_bytes(split.training, sample, space, recipe)
    whole.require(kept_bytes + working_bytes)
    cycles, finishes = plan_cycles(recipe, settings, split)

    def started(s: int) -> AnchorSet:
        rng, prior = np.random.default_rng([settings.seed, s]), validation.prior
        return start_set(sample.rows, space.shared, space.sizes, prior, cycles[0].n_anchors, rng)

    sets = list(ordered_map(started, range(recipe.n_sets), threads))
    regions = cut_regions(sets[0].projection, sample.rows, recipe.n_regions)
    if monitor.resumed:
        state = TrainerState.resumed(monitor.resumed, settings.window)
    else:
        state = TrainerState(sets, Recorder(settings.window))
        state.recorder.review(split.mean_loss(recipe.loss, first_scores))
    del sets  # the state replaces them as it learns
    sizes = recipe.rates, recipe.n_neighbors, space.width
    stepper = SetStepper(recipe.loss.code, *sizes, settings.shuffle, space.noise)
    blocks = partitions(split.training).map(partial(_routed, space, regions))
    is_spread = isinstance(blocks, RemotePartitions) and len(blocks) > 1
    kind = RoundTrainer if is_spread or recipe.n_regions > 1 else Trainer
    rows = blocks, held_out, sample, split
    trainer = kind(recipe, settings, stepper, *rows, validation, blend, threads, monitor)
    if split.finish_with == "whole":
        trainer = replace(trainer, whole=partitions(whole).map(partial(_routed, space, regions)))
    verdict = trainer.train(state, cycles, finishes)
    whole.release(working_bytes)
    return TrainedSets(state, verdict, space, recipe.n_neighbors)


def _routed(space: LocalSpace, regions: Regions, block: Block) -> RoutedBlock:
    return regions.route(space.apply(block))


def _set_bytes(
    training: Dataset, sample: Block, space: LocalSpace, recipe: Recipe
) -> tuple[int, int]:
    """Count the trained sets, and what is needed beside them only while they learn."""
    encoder, n_sampled = training.encoder, len(sample.targets)
    vector_bytes, n_features = 4 * (padded(space.width) + 2), len(space.shared)
    kept = recipe.most_sets * (n_features + recipe.n_anchors * (encoder.n_scores + 2))
    n_vectors, block_rows = (_COPIES_OF_THE_SETS - 1) * kept, training.n_rows / len(training.blocks)
    n_blocks_held = training.threads + 1
    if recipe.n_regions > 1 and not isinstance(training.blocks, RemotePartitions):
        # A round's blocks, and each thread's region of them. On a cluster the workers hold these.
        gathered = min(training.threads, recipe.n_regions) * 2 / recipe.n_regions
        n_blocks = most_blocks_a_round(training, sample)
        n_blocks_held += math.ceil((1 + gathered) * n_blocks)
        # Each task copies the features that its rows have.
        n_regions = recipe.n_regions // min(recipe.n_sets, 2)
        entries = sample.rows.indices[sample.rows.indptr[0] : sample.rows.indptr[-1]]
        n_samples = max(n_blocks * block_rows / n_regions / n_sampled, 1)
        n_used = n_samples * int(np.count_nonzero(np.bincount(entries)))
        n_vectors += int(recipe.most_sets * n_regions * min(n_used, n_features))
    row_bytes = size_of(sample) / n_sampled * (n_blocks_held * block_rows + 2 * n_sampled)
    return kept * vector_bytes, n_vectors * vector_bytes + int(row_bytes)
