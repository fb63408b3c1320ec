"""The fit, from a source of rows to a model."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

from loclin.dataset.dataset import Dataset, prepare
from loclin.explain.importance import marginals_of
from loclin.explain.summarize import rows_wanted, summarize_training
from loclin.io.source import Source
from loclin.losses.losses import loss_of, settled
from loclin.model.model import Model
from loclin.model_selection.holdout import notes_on_split
from loclin.pool import one_blas_thread
from loclin.progress import Progress, notes_on_counts, silent
from loclin.settings import Resources, Settings
from loclin.training.balance import balanced
from loclin.training.checkpoints import CheckpointWriter, fingerprint_of, read_checkpoint
from loclin.training.compatibility import check_compatible, read_for
from loclin.training.convex.fit import fit_convex
from loclin.training.convex.unseen import unseen_rows
from loclin.training.deadline import counting_down, notes_on_time
from loclin.training.fit_intervals import fit_noise, rows_for_noise
from loclin.training.given_rows import with_given_rows
from loclin.training.imputed_times import with_stand_ins
from loclin.training.local.fit import fit_local
from loclin.training.solver import Monitor

_SOLVERS_SHARE = 0.9  # of the time that is left once the rows are read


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
    with (
        counting_down(settings.time_limit) as deadline,
        dataset_of(source, settings, resources, progress) as dataset,
    ):
        if given:
            dataset = with_given_rows(dataset, given, settings)
        notes = notes_on(dataset) + notes_on_split(dataset, settings)
        for note in notes:
            tell(note)
        check_compatible(replace(settings, task=dataset.encoder.task))
        settings = settled(settings, dataset.encoder.task)
        loss = loss_of(settings)
        alpha = loss.scaled_alpha(settings.alpha, dataset.encoder.target.scale)
        solve = fit_local if settings.is_default_model else fit_convex
        progress("Preparing", None)
        offer = writer.offer if writer else None
        with writer or nullcontext(), one_blas_thread():
            monitor = Monitor(progress, offer, resumed, deadline.share(_SOLVERS_SHARE))
            solved = replace(settings, alpha=alpha)
            solution = solve(dataset, solved, monitor)
            if settings.is_default_model:
                solution = balanced(solution, dataset, loss, deadline.share(0.5))
            elif settings.task == "regression":
                unseen = unseen_rows(solution, dataset, solved, rows_for_noise(dataset), deadline)
                solution = replace(solution, held_out=unseen)
        model = Model(
            settings=settings,
            encoder=dataset.encoder,
            expansion=solution.expansion,
            parameters=solution.parameters,
            n_neighbors=solution.n_neighbors,
            temperature=float(solution.temperature),
            history=solution.history,
            n_rows=dataset.n_rows,
            n_columns=len(dataset.encoder.schema.features) or getattr(source, "width", None),
            notes=notes,
            state=solution.state | {"class_rows": dataset.class_counts},
        )
        model = with_stand_ins(model, dataset)
        if solution.held_out and not model.is_classifier:
            with one_blas_thread():
                model = replace(model, noise=fit_noise(model, dataset, solution.held_out))
        sample = dataset.sample(rows_wanted(model.n_anchors, dataset.row_bytes))
        summary = summarize_training(model, sample.rows)
        marginals = marginals_of(model.encoder, sample.rows, model.n_rows)
        for note in (late := notes_on_time(deadline, settings.time_limit)):
            tell(note)
        return replace(model, training_summary=summary, marginals=marginals, notes=notes + late)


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
        progress=lambda fraction, rows: progress("Reading", fraction),
    )


def notes_on(dataset: Dataset) -> tuple[str, ...]:
    """What was inferred about the data, in words for the user."""
    n_classes = len(dataset.encoder.classes)
    task = f"classification into {n_classes:,} classes" if n_classes else "regression"
    notes = [*dataset.notes, f"Task: {task}, from {dataset.n_rows:,} rows."]
    return tuple(notes + notes_on_counts(dataset.counts))
