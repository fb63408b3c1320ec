"""Which settings can work together."""

from loclin.errors import SettingsError
from loclin.settings import LossName, Settings, Task

_LOSSES = {"classification": ("log", "squared_hinge", "hinge"), "regression": ("squared", "huber")}


def chosen_loss(settings: Settings, task: Task) -> LossName:
    if settings.loss is not None:
        return settings.loss
    if settings.kind == "svc":
        return "squared_hinge"
    return "squared" if task == "regression" else "log"


def check_pairings(settings: Settings) -> None:
    """Refuse a pairing that cannot work, naming both sides. The task may not be known yet."""
    task, loss = settings.task, settings.loss
    if task and loss and loss not in _LOSSES[task]:
        raise SettingsError(
            f"The {loss} loss cannot be used for {task}: choose from {', '.join(_LOSSES[task])}."
        )
    if settings.kind == "svc" and task == "regression":
        raise SettingsError("The svc model cannot do regression: use the local or linear model.")
    if settings.kind == "svc" and loss not in (None, "squared_hinge", "hinge"):
        raise SettingsError(
            f"The svc model cannot use the {loss} loss: use squared_hinge or hinge."
        )
    if settings.kind == "local" and settings.coding != "softmax":
        raise SettingsError(
            f"The local model cannot use {settings.coding} coding, which belongs to the svc model."
        )
    if settings.solver == "lbfgs" and loss == "hinge":
        raise SettingsError(
            "The lbfgs solver cannot minimise the hinge loss, whose slope jumps: "
            "use the squared_hinge loss, or the sgd or adagrad solver."
        )
    if settings.solver == "lbfgs" and settings.learning_rate != "auto":
        raise SettingsError(
            "The lbfgs solver cannot use a learning rate, as it finds its own steps: "
            "leave the rate at auto, or use the gd solver."
        )
