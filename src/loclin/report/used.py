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
    if model.n_anchors:
        used["sets of anchors"] = _text(len(model.parameters.anchors)), "chosen in training"
    return used


def _chosen(model: Model) -> dict[str, object]:
    state, solver = model.state, model.history.solver
    chosen: dict[str, object] = {"solver": solver}
    chosen |= {"n_anchors": model.n_anchors, "n_neighbors": model.n_neighbors}
    if "alpha" in state:
        unit = model.readout.loss.scaled_alpha(1.0, model.encoder.target.scale) or 1.0
        chosen["alpha"] = float(state["alpha"]) / unit
    if "rate" in state and state["rate"].size:
        chosen["learning_rate"] = f"{state['rate'].flat[0]:.3g} at first"
    return chosen


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return ", ".join(f"{label}: {weight:g}" for label, weight in value.items())
    return "none" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)
