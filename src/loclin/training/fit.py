"""The fit, from a source of rows to a model."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from loclin.dataset.dataset import Dataset, prepare
from loclin.io.source import Source
from loclin.kernels.runtime.workers import WORKER_BYTES, compiling_ahead
from loclin.losses.losses import loss_of, settled
from loclin.model.marginals import marginals_of
from loclin.model.model import Model, term_of
from loclin.model.readout import Readout
from loclin.model.terms.local.term import LocalModels
from loclin.model_selection.holdout import notes_on_split
from loclin.pool import one_blas_thread
from loclin.preprocessing.target_encoder import TargetEncoder
from loclin.progress import Progress, notes_on_counts, silent
from loclin.settings import Resources, Settings
from loclin.training.balance import balanced
from loclin.training.capping import Capping
from loclin.training.checkpoints import CheckpointWriter, fingerprint_of, read_checkpoint
from loclin.training.compatibility import check_compatible, read_for
from loclin.training.convex.fit import fit_convex
from loclin.training.convex.unseen import unseen_rows
from loclin.training.deadline import Deadline, counting_down, notes_on_time
from loclin.training.ensemble.fit import fit_ensemble
from loclin.training.far_targets import find_far_targets
from loclin.training.fit_intervals import fit_residual_model, rows_for_residuals
from loclin.training.forecast.fit import fit_forecast, may_forecast
from loclin.training.given_rows import with_given_rows
from loclin.training.leaks import notes_on_leaks, rows_for_leaks
from loclin.training.solver import Monitor, Solution
from loclin.training.stray_values import ranges_without_strays
from loclin.training.summary import rows_wanted, summarize_training

_SOLVERS_SHARE = 0.9  # of the time that is left once the rows are read
_SHARE_BEFORE_FORECAST = _FORECASTS_SHARE = 0.7


def fit(
    source: Source,
    settings: Settings,
    resources: Resources,
    *,
    given: Source | None = None,
    progress: Progress = silent,
    tell: Callable[[str], None] = lambda note: None,
    checkpoint: Path | None = None,
    resume: bool = False,
) -> Model:
    """Read the source once and train on it.

    `given` rows take the place of the held-out ones.
    `tell` is given what was inferred about the data, before training starts. Checkpoints go to
    `checkpoint`, which the caller removes once the model is safe; `resume` carries on from it.
    """
    check_compatible(settings)
    source = read_for(source, settings)
    writer = resumed = None
    sources = [source, given] if given else [source]
    on_cluster = resources.cluster is not None
    if checkpoint and resume:
        resumed = read_checkpoint(checkpoint, sources, settings, on_cluster)
    if checkpoint and all(each.repeatable for each in sources):
        writer = CheckpointWriter(checkpoint, settings, fingerprint_of(sources), on_cluster)
    n_compilers = min(resources.threads - 1, resources.memory // (2 * WORKER_BYTES))
    with (
        compiling_ahead(n_compilers if settings.is_default_model else 0),
        counting_down(settings.time_limit) as deadline,
        dataset_of(source, settings, resources, progress) as dataset,
    ):
        if given:
            dataset = with_given_rows(dataset, given, settings)
        for note in (notes := notes_on(dataset) + notes_on_split(dataset, settings)):
            tell(note)
        check_compatible(replace(settings, task=dataset.encoder.task))
        settings = settled(settings, dataset.encoder.task)
        far = find_far_targets(dataset, loss := loss_of(settings))
        for note in far.notes:
            tell(note)
        if capping := Capping.of(far, dataset, loss):
            dataset = capping.applied(dataset)
        progress("Preparing", None)
        with writer or nullcontext(), one_blas_thread():
            share = _SHARE_BEFORE_FORECAST if may_forecast(dataset, loss) else _SOLVERS_SHARE
            offer, time = writer.offer if writer else None, deadline.share(share)
            solution = _solve(dataset, settings, Monitor(progress, offer, resumed, time), deadline)
        target = dataset.encoder.target
        if capping:
            solution, dataset = capping.restored(solution, dataset)
            target = capping.loaded(target, loss)
        model = _assemble(solution, dataset, target, settings, deadline)
        for note in (late := model.notes + notes_on_time(deadline, settings.time_limit)):
            tell(note)
        n_columns = len(dataset.encoder.schema.features) or getattr(source, "width", None)
        return replace(model, n_columns=n_columns, notes=notes + far.notes + late)


def _solve(dataset: Dataset, settings: Settings, monitor: Monitor, deadline: Deadline) -> Solution:
    loss = loss_of(settings)
    alpha = loss.scaled_alpha(settings.alpha, dataset.encoder.target.scale)
    settings = replace(settings, alpha=alpha)
    if settings.is_default_model:
        solution = fit_ensemble(dataset, settings, monitor)
        return balanced(solution, dataset, loss, deadline.share(0.5))
    solution = fit_convex(dataset, settings, monitor)
    if dataset.encoder.classes:
        return solution
    unseen = unseen_rows(solution, dataset, settings, rows_for_residuals(dataset), deadline)
    return replace(solution, held_out=unseen)


def _assemble(
    solution: Solution,
    dataset: Dataset,
    target: TargetEncoder,
    settings: Settings,
    deadline: Deadline,
) -> Model:
    """Add to the terms what forecasts, intervals and explanations need of the training rows."""
    terms, held_out, loss = solution.terms, solution.held_out, loss_of(settings)
    ranges, n_rows = ranges_without_strays(dataset), dataset.n_rows
    encoder = replace(dataset.encoder, target=target, ranges=ranges)
    residuals, local = None, term_of(terms, LocalModels)
    with one_blas_thread():
        if forecast := fit_forecast(solution, dataset, loss, deadline.share(_FORECASTS_SHARE)):
            terms, held_out = (*terms, forecast.term), forecast.held_out
            encoder = replace(encoder, later_times=forecast.later_times)
        if held_out and not encoder.classes:
            readout = Readout(loss, encoder, solution.temperature)
            residuals = fit_residual_model(terms, readout, dataset, held_out)
    if residuals and forecast:
        residuals = replace(residuals, widening=forecast.widening)
    n_summarized = rows_wanted(local.n_anchors if local else 0, dataset.row_bytes)
    drawn = dataset.sample(max(n_summarized, rows_for_leaks(dataset)))
    sample = drawn.rows.slice(0, n_summarized)
    return Model(
        settings=settings,
        encoder=encoder,
        terms=terms,
        temperature=float(solution.temperature),
        history=solution.history,
        n_rows=n_rows,
        class_rows=dataset.class_counts.astype(float),
        notes=((forecast.note,) if forecast else ()) + notes_on_leaks(encoder, drawn),
        alpha=solution.alpha,
        first_rate=solution.first_rate,
        training_summary=summarize_training(encoder, local, sample, n_rows),
        marginals=marginals_of(encoder, sample, n_rows),
        residuals=residuals,
    )


def dataset_of(
    source: Source, settings: Settings, resources: Resources, progress: Progress
) -> AbstractContextManager[Dataset]:
    """Read the source, here or on the cluster."""
    read: Callable[..., AbstractContextManager[Dataset]] = prepare
    if resources.cluster is not None:
        from loclin.backends.dask_dataset import prepare_on_cluster as read
    return read(
        source,
        settings,
        resources,
        target_scaling=loss_of(settings).target_scaling,
        progress=progress,
    )


def notes_on(dataset: Dataset) -> tuple[str, ...]:
    """Say what was inferred about the data, in words for the user."""
    n_classes = len(dataset.encoder.classes)
    task = f"classification into {n_classes:,} classes" if n_classes else "regression"
    notes = [*dataset.notes, f"Task: {task}, from {dataset.n_rows:,} rows."]
    return tuple(notes + notes_on_counts(dataset.counts))
