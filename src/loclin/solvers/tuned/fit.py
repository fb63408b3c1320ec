"""The default model's fit: derive features, start the sets, run the cycles, blend."""

from functools import partial

import numpy as np

from loclin.backends.base import RemotePartitions
from loclin.backends.threads import partitions
from loclin.data.blocks import Block
from loclin.data.budget import size_of
from loclin.data.dataset import Dataset
from loclin.data.pool import ordered_map
from loclin.data.ragged import slice_block
from loclin.errors import DataError
from loclin.kernels.losses import HUBER_BEND
from loclin.kernels.simd import padded
from loclin.kernels.tuned import AnchorSet
from loclin.model.expansion import Basis, Expansion
from loclin.model.history import Recorder
from loclin.settings import Resources, Settings
from loclin.solvers.base import Monitor, Solution
from loclin.solvers.blas import one_blas_thread
from loclin.solvers.blend import Judge
from loclin.solvers.merged_sets import MergedRun
from loclin.solvers.tuned.bases import local_basis
from loclin.solvers.tuned.cycles import plan_cycles
from loclin.solvers.tuned.global_term import GlobalTerm
from loclin.solvers.tuned.recipe import choose_recipe
from loclin.solvers.tuned.relevance import target_groups
from loclin.solvers.tuned.run import Progress, Run
from loclin.solvers.tuned.sets import SetStepper, as_parameters
from loclin.solvers.tuned.start import shared_projection, start_set, width_in_use

_SAMPLE_BYTES = 24 * 10**6
_BASIS_ROWS = 6000
_BLUR = 0.35  # of the features' deviation
_COPIES_OF_THE_SETS = 4  # at work, the best so far, and both again in a checkpoint


def fit_tuned(
    dataset: Dataset, settings: Settings, resources: Resources, monitor: Monitor
) -> Solution:
    if dataset.n_rows < 2:
        raise DataError("There is only 1 sample: the default model needs at least two rows.")
    with one_blas_thread():
        return _fit(dataset, settings, resources, monitor)


def _fit(dataset: Dataset, settings: Settings, resources: Resources, monitor: Monitor) -> Solution:
    encoder, threads = dataset.encoder, dataset.threads
    recipe = choose_recipe(settings, encoder, dataset.n_rows, len(dataset.blocks))
    n_sampled = min(recipe.n_sampled, int(_SAMPLE_BYTES / dataset.row_bytes))
    if recipe.n_folds == 1 and recipe.n_held_out:
        rest, held_out = dataset.hold_out(recipe.n_held_out)
        sample = rest.sample(n_sampled)
    else:
        rest = dataset
        sample = held_out = dataset.blocks[0] if recipe.n_held_out else dataset.sample(n_sampled)

    rng = np.random.default_rng(settings.seed)
    head = slice_block(sample, 0, min(len(sample.targets), _BASIS_ROWS))
    groups = target_groups(head.targets, recipe.is_regression)
    basis, loudness = local_basis(head.rows.dense, groups, encoder.common_scale, rng)
    # The rates suit weights of mean 1 and a target of unit deviation, whatever the encoder did.
    target_scale = 1.0
    if recipe.is_regression and not settings.standardize:
        target_scale = float(sample.targets.std()) or 1.0
    to_local = partial(
        _to_local, basis, loudness, target_scale, dataset.total_weight / dataset.n_rows
    )
    local_sample, local_held_out = ordered_map(to_local, (sample, held_out), threads)
    head_rows = local_sample.rows.slice(0, _BASIS_ROWS)
    shared, sizes = shared_projection(head_rows, basis, encoder, recipe, rng, loudness)
    used_width = width_in_use(shared, sizes)
    recipe = choose_recipe(settings, encoder, dataset.n_rows, len(dataset.blocks), used_width)

    n_vectors = len(shared) + recipe.n_anchors * (encoder.n_scores + 2)
    set_bytes = 4 * n_vectors * (padded(used_width) + 2)
    row_bytes = size_of(local_sample) / len(sample.targets)
    n_rows_held = (threads + 1) * rest.n_rows / len(rest.blocks) + 2 * len(sample.targets)
    term_bytes = 40 * (encoder.n_dense + encoder.n_sparse) * encoder.n_scores
    dataset.require(
        max(_COPIES_OF_THE_SETS * recipe.n_sets * set_bytes, term_bytes)
        + int(row_bytes * n_rows_held)
    )

    prior = _prior(dataset, local_sample)
    bend = HUBER_BEND if settings.loss == "huber" else np.inf
    judge = Judge(local_held_out.targets, held_out.weights, prior, recipe.is_regression, bend)
    cycles, finishes = plan_cycles(recipe, settings, len(rest.blocks), rest.n_rows)

    def started(s: int) -> AnchorSet:
        own_rng, n_anchors = np.random.default_rng([settings.seed, s]), cycles[0].n_anchors
        stretched = shared * np.exp(recipe.stretch * own_rng.standard_normal((len(shared), 1)))
        return start_set(local_sample.rows, stretched, sizes, prior, n_anchors, recipe, own_rng)

    if monitor.resumed:
        progress = Progress.resumed(monitor.resumed, settings.window)
    else:
        sets = list(ordered_map(started, range(recipe.n_sets), threads))
        progress = Progress(sets, Recorder(settings.window))
    # Many measurements of one kind, such as pixels, keep their class under a little noise.
    are_alike = basis.reduction.size or (encoder.common_scale and not basis.n_knots)
    blur = 0.0
    if are_alike and basis.n_dense and not (recipe.is_regression or encoder.wide):
        blur = _BLUR * float(head_rows.dense.std())
    stepper = SetStepper(
        recipe.loss, recipe.rates, recipe.n_neighbors, used_width, settings.shuffle, blur
    )
    blocks = partitions(rest, resources).map(to_local)
    run = (MergedRun if isinstance(blocks, RemotePartitions) else Run)(
        recipe, settings, stepper, blocks, local_held_out, local_sample, judge, threads, monitor
    )
    verdict = run.train(progress, cycles, finishes)

    judge = judge._replace(
        targets=held_out.targets, prior=prior * target_scale, bend=bend * target_scale
    )
    term = GlobalTerm(encoder, settings, sample, held_out, judge, recipe.n_folds)
    blend = term.choose(progress.best_scores * target_scale, threads)
    parameters = as_parameters(progress.sets, blend.local_share * target_scale)
    parameters.projection[:, : len(loudness)] *= loudness[:, None]
    if blend.settings:
        fitted = term.fit(blend, partitions(dataset, resources), dataset.n_rows)
        for array in (fitted.linear, fitted.intercept):
            array *= blend.global_share
        parameters = parameters._replace(linear=fitted.linear, intercept=fitted.intercept)
    parameters.intercept[0] += blend.prior_share * judge.prior
    return Solution(
        parameters,
        state={},
        history=progress.recorder.history("adagrad", verdict),
        n_neighbors=min(recipe.n_neighbors, parameters.anchors.shape[1]),
        expansion=Expansion(blend.basis, basis),
    )


def _to_local(
    basis: Basis, loudness: np.ndarray, target_scale: float, mean_weight: float, block: Block
) -> Block:
    rows = basis.apply(block.rows)
    if loudness.min(initial=1) < 1:
        rows.dense[:] *= loudness
    return Block(rows, block.targets / target_scale, block.weights / float(mean_weight))


def _prior(dataset: Dataset, sample: Block) -> np.ndarray:
    """The scores that suit a row about which nothing is known."""
    if dataset.settings.loss == "huber":
        return np.full(1, np.median(sample.targets), np.float32)
    if dataset.encoder.task == "regression":
        return np.full(1, np.average(sample.targets, weights=sample.weights + 1e-30), np.float32)
    totals = dataset.class_counts * dataset.encoder.class_weights
    logs = np.log(totals / totals.sum() + 0.5 / dataset.n_rows).astype(np.float32)
    return np.diff(logs) if len(logs) == 2 else logs - logs.mean()
