"""The settings that a fit used, with what it chose in place of "auto"."""

from dataclasses import asdict, replace

from loclin.losses.losses import LOSSES, loss_of
from loclin.model.model import Model
from loclin.settings import Settings

_IDLE = {
    "local": ("coding", "fit_intercept"),
    "svc": ("effort", "extrapolate", "track_drift"),
    "linear": ("effort", "extrapolate", "coding", "n_anchors", "n_neighbors"),
}


def used_settings(model: Model) -> dict[str, tuple[str, str]]:
    """Each one's value and where that came from. Those that played no part are left out."""
    given, defaults, chosen = asdict(model.settings), asdict(Settings()), _chosen(model)
    defaults["loss"] = loss_of(replace(model.settings, loss=None)).name
    given["learning_rate"] = model.settings.learning_rate
    idle = {"task", "window", *_IDLE[model.settings.kind]}
    idle |= {loss.setting or "" for loss in LOSSES.values()} - {model.readout.loss.setting}
    if model.settings.is_default_model:
        idle.add("early_stopping")  # it has its own
    used = {}
    for name, value in given.items():
        if name in idle:
            continue
        if value != defaults[name]:
            used[name] = _text(value), "given"
        elif value not in (None, "auto"):
            used[name] = _text(value), "default"
        elif name in chosen:
            used[name] = _text(chosen[name]), "chosen in training"
    used["passes"] = _text(model.history.passes), "chosen in training"
    if model.local:
        used["sets of anchors"] = _text(model.local.n_sets), "chosen in training"
    return used


def _chosen(model: Model) -> dict[str, object]:
    chosen: dict[str, object] = {"solver": model.history.solver, "n_anchors": model.n_anchors}
    chosen["n_neighbors"] = model.local.n_neighbors if model.local else 0
    if model.alpha is not None:
        unit = model.readout.loss.scaled_alpha(1.0, model.encoder.target.scale) or 1.0
        chosen["alpha"] = model.alpha / unit
    if model.first_rate is not None:
        chosen["learning_rate"] = f"{model.first_rate:.3g} at first"
    return chosen


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return ", ".join(f"{label}: {weight:g}" for label, weight in value.items())
    return "none" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)
