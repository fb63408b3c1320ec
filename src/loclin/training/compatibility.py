"""Which settings can work together."""

from typing import Any

from loclin.columns.cells import listed
from loclin.columns.schema import Schema
from loclin.dataset.constraints import signs_by_key
from loclin.errors import DataError, SettingsError, hint
from loclin.io.source import Source
from loclin.losses.losses import LOSSES, loss_of
from loclin.settings import READING_OPTIONS, Settings

_IF_CLASSES = "If the target holds classes, " + hint(
    "give --task classification.", "use a classifier."
)


def read_for(source: Source, settings: Settings) -> Source:
    """Return the source, read as a new model with these settings needs it."""
    side = source.request.side | ({"exposure": settings.exposure} if settings.exposure else {})
    options: dict[str, Any] = {
        name: tuple(dict.fromkeys(getattr(source.request, name) + getattr(settings, name)))
        for name in READING_OPTIONS
    }
    options |= {"dates": source.request.dates | (settings.dates or {}), "time": settings.time}
    source = source.for_task(settings.task).asking(
        target_range=loss_of(settings).target_range, side=side, **options
    )
    if settings.monotonic_cst:  # a wrong column is refused before all rows are read
        signs_by_key(settings, source.schema, getattr(source, "width", None))
    if settings.validation == "last" and source.schema.clock is None:
        _refuse_several_dates(source.schema)
    return source


def _refuse_several_dates(schema: Schema) -> None:
    if names := [schema.features[schema.number_columns[at]] for at in schema.times]:
        raise DataError(
            f"Which rows are the latest? There are several date columns: {listed(names)}. "
            + hint("Name the one that orders the rows with --time.")
        )


def check_compatible(settings: Settings) -> None:
    """Refuse a pairing that cannot work, naming both sides. The task may not be known yet."""
    task, loss = settings.task, loss_of(settings)
    if task and settings.loss and loss.task != task:
        others = [each.name for each in LOSSES.values() if each.task == task]
        raise SettingsError(
            f"The {loss.name} loss cannot be used for {task}: choose from {', '.join(others)}."
        )
    if settings.kind == "svc" and task == "regression":
        raise SettingsError(
            "The svc model cannot do regression: use the local or linear model. " + _IF_CLASSES
        )
    if settings.class_weight and task == "regression":
        raise SettingsError("Class weights cannot be used for regression. " + _IF_CLASSES)
    if settings.kind == "svc" and not loss.has_margin:
        raise SettingsError(
            f"The svc model cannot use the {loss.name} loss: use squared_hinge or hinge."
        )
    if settings.kind != "svc" and settings.coding != "softmax":
        raise SettingsError(
            f"The {settings.kind} model cannot use {settings.coding} coding, "
            "which belongs to the svc model."
        )
    if settings.solver == "lbfgs" and not loss.is_smooth:
        raise SettingsError(
            f"The lbfgs solver cannot minimise the {loss.name} loss, whose gradient jumps: "
            "use a smooth loss, or the sgd or adagrad solver."
        )
    if settings.solver == "lbfgs" and settings.learning_rate != "auto":
        raise SettingsError(
            "The lbfgs solver cannot use a learning rate, as it finds its own steps: "
            "leave the rate at auto, or use the gd solver."
        )
    if settings.monotonic_cst and not (settings.kind == "linear" or settings.is_default_model):
        user = "svc model" if settings.kind == "svc" else f"local model's {settings.solver} solver"
        raise SettingsError(
            f"The {user} cannot keep monotone constraints: "
            "use the local model with its own solver, or the linear model."
        )
    _refuse_idle_settings(settings)


def _refuse_idle_settings(settings: Settings) -> None:
    """Refuse settings that would have no effect."""
    kind, solver = settings.kind, settings.solver
    for loss in LOSSES.values():
        is_given = loss.setting and getattr(settings, loss.setting) != loss.parameter
        if is_given and settings.loss != loss.name:
            raise SettingsError(
                f"The {loss_of(settings).name} loss cannot use a {loss.setting}: "
                f"leave it out, or use the {loss.name} loss."
            )
    if settings.exposure and not loss_of(settings).target_scaling.is_relative:
        names = ", ".join(name for name, loss in LOSSES.items() if loss.target_scaling.is_relative)
        raise SettingsError(f"An exposure needs a loss with a log link: choose from {names}.")
    if kind == "linear" and (settings.n_anchors or settings.n_neighbors):
        raise SettingsError(
            "The linear model has no anchors or neighbors: leave them out, or use the local model."
        )
    if settings.effort != "balanced" and not settings.is_default_model:
        user = f"{solver} solver" if kind == "local" else f"{kind} model"
        raise SettingsError(
            f"The {user} cannot use an effort, which belongs to the local model's own solver."
        )
    if settings.batch_size and solver != "minibatch" and (solver != "auto" or kind == "local"):
        user = "local model's own" if solver == "auto" else solver
        raise SettingsError(
            f"The {user} solver cannot use a batch size: leave it out, or use the minibatch solver."
        )
    if not settings.fit_intercept and settings.is_default_model:
        raise SettingsError("The local model cannot do without an intercept: use the linear model.")
