"""The default model's fit, stage by stage.

The linear term makes it as good as a linear model where the truth is linear, and the trees follow
sharp steps and interactions of a few columns. Local models and trees make different mistakes, so
their blend mostly beats both.
"""

import numpy as np

from loclin.dataset.dataset import Dataset
from loclin.errors import DataError
from loclin.kernels.runtime.alignment import aligned
from loclin.kernels.trees.leaves import LEAVES
from loclin.losses.losses import loss_of
from loclin.model.model import Terms
from loclin.model.terms.linear import Linear
from loclin.model_selection.holdout import Split, sample_size, split_rows
from loclin.model_selection.subjects import find_subjects
from loclin.model_selection.validation import Calibrated, ValidationSet
from loclin.settings import Settings
from loclin.training.deadline import Deadline
from loclin.training.effort import spending_of
from loclin.training.ensemble.blender import LINEAR, LOCAL, TREES, Blender
from loclin.training.ensemble.linear_part import refit_linear, try_linear
from loclin.training.local.fit import train_sets
from loclin.training.local.space import choose_space
from loclin.training.solver import HeldOut, Monitor, Solution
from loclin.training.trees.boosting import Boosting
from loclin.training.trees.stages import Stages

_LEADING_SHARE = 0.4
_MOST_LEAF_WEIGHTS = 3_000_000
_ROUGH_ROUNDS = 6
_FIRST_STEPS = 15  # trees times their rate, before the local models learn
_FIRST_TIME, _LAST_TIME, _LINEAR_TIME = 0.3, 0.85, 0.3  # shares of the time left


def fit_ensemble(dataset: Dataset, settings: Settings, monitor: Monitor) -> Solution:
    if dataset.n_rows < 2:
        raise DataError("There is only 1 sample: the default model needs at least two rows.")
    encoder, loss, deadline = dataset.encoder, loss_of(settings), monitor.deadline
    effort = spending_of(settings, encoder)
    dataset.require(_bytes_needed(dataset, settings), is_last=False)
    subjects = find_subjects(dataset, dataset.sample(sample_size(dataset)))
    split = split_rows(subjects.masked(dataset), subjects.duplicates, effort.most_folded)
    class_totals = dataset.class_counts * encoder.target.class_weights
    prior = loss.prior(split.sample, class_totals, dataset.n_rows)
    validation = ValidationSet(split.held_out.targets, split.weights, prior, loss)

    # The linear term and the first trees come first, to help choose and stop the local models.
    trial = try_linear(split, settings, deadline.now)
    stages = _first_trees(split, validation, settings, deadline)
    boosting, validation = stages.boosting, stages.validation
    blender = Blender(validation)
    blender.add(LINEAR, trial.held_out_scores)
    blender.parts |= {TREES: stages.best} if stages.best else {}

    # What turns up only in the latest rows needs its place in z too.
    sample = split.undivided().sample if split.is_timed else split.sample
    evidence = boosting.evidence(encoder.n_dense)
    space = choose_space(dataset, sample, evidence, boosting.telling_words, settings)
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

    def blended_errors(trees: Calibrated) -> np.ndarray:
        pause()
        return blender.blend(trees=trees).errors

    stages.grow(np.inf, blended_errors, effort.least_gain / 3, deadline.share(_LAST_TIME))
    blender.parts |= {TREES: stages.best} if stages.best else {}
    blend = blender.pruned()
    if split.is_timed and not (loss.has_margin or encoder.wide):
        # The terms now learn the latest rows' level themselves, so it must not count twice.
        blend = blend._replace(offset=(1 - sum(blend.shares.values())) * prior)

    # Each term that has a share is learned again, with the held-out rows.
    terms: Terms = (sets.term(blend.shares[LOCAL]),)
    linear = Linear.constant(intercept := blend.offset + blend.shares.get(TREES, 0) * prior)
    if share := blend.shares.get(LINEAR):
        leads = share > _LEADING_SHARE * blender.parts[LINEAR].share
        pausing = Monitor(lambda stage, fraction: pause(), deadline=deadline.share(_LINEAR_TIME))
        own = refit_linear(trial, split, leads, pausing)
        linear = Linear(aligned(share * own.weights), aligned(intercept + share * own.intercept))
    if share := blend.shares.get(TREES):
        if split.is_timed:  # the earlier rows' splits miss what is new in the latest
            whole = split.undivided()
            boosting = Boosting(encoder, whole, validation, effort, settings.seed, deadline.now)
            boosting.grow(stages.best_rounds)
        terms = boosting.refit(stages.best_rounds, share), *terms
    pause()  # a signal that is still waiting would stop the run with nothing saved

    scores, recorder = blender.scores(blend), sets.state.recorder
    recorder.review(split.mean_loss(loss, scores))
    others = (split.folds, None) if split.n_folds > 1 else (None, split.sample)
    held_out = HeldOut(split.held_out, scores, *others) if split.n_held_out else None
    return Solution((linear, *terms), recorder.history("adagrad", sets.verdict), held_out=held_out)


def _first_trees(
    split: Split, validation: ValidationSet, settings: Settings, deadline: Deadline
) -> Stages:
    """Their rough scores also show which held-out rows are erratic, and so should weigh less."""
    encoder = split.whole.encoder
    effort, most_rounds = spending_of(settings, encoder), 0
    boosting = Boosting(encoder, split, validation, effort, settings.seed, deadline.now)
    if boosting.count:
        validation = validation.tempered(boosting.grow(_ROUGH_ROUNDS))
        # Trees are flat beyond the rows, and need rows that they have not seen to judge them.
        if split.n_held_out and not settings.extrapolate:
            affordable = _MOST_LEAF_WEIGHTS // (LEAVES * boosting.count * encoder.n_scores)
            most_rounds = min(affordable, effort.most_trees)
    stages = Stages(boosting, validation, most_rounds)
    # A round costs more with many classes, where trees seldom matter.
    limit = _FIRST_STEPS / effort.tree_rate * min(1, 4 / encoder.n_scores)
    stages.grow(
        limit, lambda trees: validation.errors(trees.scores), 0, deadline.share(_FIRST_TIME)
    )
    return stages


def _bytes_needed(dataset: Dataset, settings: Settings) -> int:
    """Count the sample and its bins, the boosters, the blend and the linear term's weights."""
    encoder, n_rows = dataset.encoder, sample_size(dataset)
    a_booster = 0.25 * dataset.row_bytes + 60 + 20 * encoder.n_scores
    a_row = 2 * dataset.row_bytes + spending_of(settings, encoder).n_boosters * a_booster
    blend = 70 * min(dataset.n_rows, max(4000, n_rows // 5), n_rows) * encoder.n_scores
    return int(n_rows * a_row) + blend + 40 * len(encoder.keys) * encoder.n_scores
