"""The default model's fit, stage by stage.

The linear term makes it as good as a linear model where the truth is linear, the trees follow sharp
steps, and the interactions tell pairs of ids apart. They make other mistakes than the local models
do, so the blend mostly beats each.
"""

from collections import defaultdict
from functools import partial

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.errors import DataError
from loclin.losses.losses import loss_of
from loclin.model.model import Terms
from loclin.model.terms.linear import Linear
from loclin.model_selection.holdout import Split, sample_size, split_rows
from loclin.model_selection.subjects import find_subjects
from loclin.model_selection.validation import Calibrated, ValidationSet
from loclin.pool import side_by_side
from loclin.settings import Settings
from loclin.training.effort import spending_of
from loclin.training.ensemble.blender import (
    INTERACTIONS,
    INTERACTIONS_ALONE,
    LINEAR,
    LOCAL,
    TREES,
    Blender,
)
from loclin.training.ensemble.linear_part import refit_linear, try_linear
from loclin.training.ensemble.tree_part import TreePart, boosters_for_pool, bytes_a_row
from loclin.training.interactions.fit import fit_interactions
from loclin.training.interactions.subjects import fit_subject_effects
from loclin.training.local.fit import train_sets
from loclin.training.local.space import LocalSpace, choose_space
from loclin.training.solver import HeldOut, Monitor, Solution
from loclin.training.trees.boosting import Boosting

_LEADING_SHARE = 0.4
_INTERACTIONS_TIME = _LINEAR_TIME = 0.3  # shares of the time left


def fit_ensemble(dataset: Dataset, settings: Settings, monitor: Monitor) -> Solution:
    if dataset.n_rows < 2:
        raise DataError("There is only 1 sample: the default model needs at least two rows.")
    encoder, loss, deadline = dataset.encoder, loss_of(settings), monitor.deadline
    dataset.require(_bytes_needed(dataset, settings), is_last=False)
    subjects = find_subjects(dataset, dataset.sample(sample_size(dataset)))
    most_folded = spending_of(settings, encoder).most_folded
    split = split_rows(subjects.masked(dataset), subjects.duplicates, most_folded)
    class_totals = dataset.class_counts * encoder.target.class_weights
    prior = loss.prior(split.sample, class_totals, dataset.n_rows)
    validation = ValidationSet(split.held_out.targets, split.weights, prior, loss)

    # The other terms come first, to help choose and stop the local models.
    trees, threads = TreePart(split, settings, deadline), dataset.threads
    trying = partial(try_linear, split, settings, deadline.now)
    trial, validation = side_by_side(trying, partial(trees.start, validation), threads)
    fitting = partial(fit_interactions, split, validation, deadline, _INTERACTIONS_TIME)
    interactions, _ = side_by_side(fitting, trees.grow_first, threads)
    blender = Blender(validation)
    blender.add(LINEAR, trial.held_out_scores)
    blender.put(TREES, trees.stages.best)
    if interactions:
        blender.add(INTERACTIONS, interactions.linear_scores + interactions.scores)
        blender.add(INTERACTIONS_ALONE, prior + interactions.scores)
    space = _local_space(split, trees.stages.boosting, settings)
    sets = train_sets(
        split,
        space,
        validation,
        lambda scores: blender.blend(local=validation.calibrated(scores)),
        blender.best_alone,
        settings,
        monitor,
    )
    blender.add(LOCAL, sets.state.best_scores)

    def pause() -> None:
        """Let a signal stop the run, with the local models in its checkpoint."""
        monitor.advanced(1.0, sets.state.state)

    def blended_errors(stage: Calibrated) -> np.ndarray:
        pause()
        return blender.blend(trees=stage).errors

    if share := blender.blend().shares.get(TREES, 0):
        trees.grow(share, blended_errors)
    blender.put(TREES, trees.stages.best)
    blend = blender.pruned()
    if split.is_timed and not (loss.has_margin or encoder.wide):
        # The terms now learn the latest rows' level themselves, so it must not count twice.
        blend = blend._replace(offset=(1 - sum(blend.shares.values())) * prior)

    # Each term that has a share is learned again, with the held-out rows.
    shares = defaultdict(float, blend.shares)
    terms: Terms = (sets.term(shares[LOCAL]),)
    intercept = blend.offset + (shares[TREES] + shares[INTERACTIONS_ALONE]) * prior
    linears = [(1.0, Linear.constant(intercept))]
    if interactions and (share := shares[INTERACTIONS] + shares[INTERACTIONS_ALONE]):
        linear, found = interactions.finish()
        linears.append((shares[INTERACTIONS], linear))
        terms = *(term.scaled(share) for term in found), *terms
    if share := shares[LINEAR]:
        leads = share > _LEADING_SHARE * blender.parts[LINEAR].share
        pausing = Monitor(lambda stage, fraction: pause(), deadline=deadline.share(_LINEAR_TIME))
        linears.append((share, refit_linear(trial, split, leads, pausing)))
    if share := shares[TREES]:
        terms = trees.term(share), *terms
    terms = Linear.sum_of(linears), *terms
    terms += fit_subject_effects(terms, dataset, subjects, loss)
    pause()  # a signal that is still waiting would stop the run with nothing saved

    scores, recorder = blender.scores(blend), sets.state.recorder
    recorder.review(split.mean_loss(loss, scores))
    others = (split.folds, None) if split.n_folds > 1 else (None, split.sample)
    held_out = HeldOut(split.held_out, scores, *others) if split.n_held_out else None
    is_short = sets.verdict == "converged" and trees.lacks_rows(shares[TREES])
    history = recorder.history("adagrad", "short of rows" if is_short else sets.verdict)
    return Solution(terms, history, held_out=held_out, weighs_subjects=bool(subjects.duplicates))


def _local_space(split: Split, boosting: Boosting, settings: Settings) -> LocalSpace:
    # What turns up only in the latest rows needs its place in z too.
    sample = split.undivided().sample if split.is_timed else split.sample
    evidence = boosting.evidence(split.whole.encoder.n_dense)
    return choose_space(split.whole, sample, evidence, boosting.telling_words, settings)


def _bytes_needed(dataset: Dataset, settings: Settings) -> int:
    """Count the sample and its bins, the boosters, the blend, and each feature's tables."""
    encoder, n_rows = dataset.encoder, sample_size(dataset)
    n_boosters = spending_of(settings, encoder).n_boosters
    has_pool = dataset.n_rows > 2 * n_rows
    a_row = bytes_a_row(dataset, boosters_for_pool(n_boosters) if has_pool else n_boosters)
    blend = 70 * min(dataset.n_rows, max(4000, n_rows // 5), n_rows) * encoder.n_scores
    return int(n_rows * a_row) + blend + (60 + 40 * encoder.n_scores) * len(encoder.keys)
