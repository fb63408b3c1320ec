"""From format 2 to format 3: the weights become terms, and the solver's state typed records."""

from typing import Any

import numpy as np

from loclin.model.intervals.recent_residuals import residual_model

Document = dict[str, Any]
Tensors = dict[str, np.ndarray]

_LEAVES = 64
_LOCAL = "projection", "anchors", "metric", "weights", "biases"
_PLAN = "anchor_budget", "budget_rows", "n_settled", "used_width", "n_watched", "projects_late"
_OPTIMIZER = (
    "weight_squares anchor_squares projection_squares projection_unit linear_squares masses "
    "regrets surprises moments gauges linear old_linear old_weights old_biases "
    "level_state pair_squares gate"
)
_ROWS = "starts", "keys", "cells", "targets", "weights", "dropped", "texts"


def make_terms(model: Document, tensors: Tensors) -> None:
    parameters, bases = model.pop("parameters"), model.pop("expansion") or {}
    weights, intercept = (_array(tensors, parameters[name])[0] for name in ("linear", "intercept"))
    basis, terms, n_neighbors = bases.get("for_global"), [], model.pop("n_neighbors")
    if basis and (trees := basis.pop("tables")):
        # The leaves' weights lay between the dense features' and the sparse ones'.
        first = len(_array(tensors, basis["kept"]))
        stop = first + _LEAVES * len(_array(tensors, trees["splits"]))
        leaves = _saved(tensors, "leaves", weights[first:stop])
        terms.append(trees | {"kind": "trees", "weights": leaves})
        weights, basis = np.delete(weights, slice(first, stop), axis=0), None
    if _array(tensors, parameters["anchors"]).shape[1]:
        local = {name: parameters[name] for name in _LOCAL} | {"n_neighbors": n_neighbors}
        local |= {"kind": "local", "coding": model["settings"]["coding"]}
        terms.append(local | {"basis": bases.get("for_local")})
        (bases.get("for_local") or {}).pop("tables", None)
    linear = {"kind": "linear", "basis": basis, "weights": _saved(tensors, "linear", weights)}
    model["terms"] = [linear | {"intercept": _saved(tensors, "intercept", intercept)}, *terms]
    model["residuals"] = residuals = model.pop("noise")
    if residuals:
        trees, logs = residuals["scale"].pop("tables"), residuals["scale"].pop("logs")
        residuals["scale"]["trees"] = trees and trees | {"kind": "trees", "weights": logs}
        residuals["widening"] = None


def type_state(model: Document, tensors: Tensors) -> None:
    """Leave behind a convex solver's own sums, which nothing read, and the latest rows' losses,
    which the history has in bins.
    """
    state = model.pop("state")

    def array(name: str, default: Any = ()) -> np.ndarray:
        return _array(tensors, state[name]) if name in state else np.array(default)

    def saved(name: str, default: Any) -> Document:
        return state.get(name) or _saved(tensors, name, np.array(default))

    class_rows = array("online.class_rows", array("class_rows")).astype(np.float64)
    model["class_rows"] = _saved(tensors, "class_rows", class_rows)
    model["alpha"] = next(map(float, array("alpha").flat), None)
    model["first_rate"] = next(map(float, array("rate").flat), None)
    model["online"] = None
    if "online.plan" not in state:
        return
    plan: Document = dict(zip(_PLAN, array("online.plan").tolist(), strict=True))
    rate_is_local, penalty = array("online.fit_terms", (0, 0)).tolist()
    plan |= {"projects_late": bool(plan["projects_late"]), "rate_is_local": bool(rate_is_local)}
    weights, warm_up = array("warm_up.weights"), None
    if "warm_up.infers_task" in state:
        kinds = model["encoder"]["schema"]["kinds"]
        no_moments = np.zeros((3, kinds.count("number") + kinds.count("date") + 1))
        state["warm_up.dropped"] = saved("warm_up.dropped", no_moments)
        warm_up = {
            "infers_task": bool(array("warm_up.infers_task")),
            "moments": saved("warm_up.moments", no_moments),
            "rows": _rows(state) if "warm_up.starts" in state else None,
        }
    model["online"] = {
        "plan": plan | {"penalty": penalty},
        "optimizer": {name: state.get(f"online.{name}") for name in _OPTIMIZER.split()},
        "slots": saved("online.slots", np.arange(len(class_rows))),
        "uses": state["online.uses"],
        "weight_scale": array("online.weight_scale", [sum(weights), len(weights)]).tolist(),
        "residuals": None,
        "excess": None,
        "warm_up": warm_up,
    }
    if intervals := _intervals(array("online.misses", np.zeros((0, 2))), tensors):
        model["residuals"] = intervals


def _intervals(pairs: np.ndarray, tensors: Tensors) -> Document | None:
    """Calibrate on the latest rows' predictions and targets, which are then left behind."""
    predictions, targets = pairs[np.isfinite(pairs).all(axis=1)].T
    if not (found := residual_model(predictions, targets, targets)):
        return None

    def saved(record: object, *names: str) -> Document:
        return {name: _saved(tensors, name, getattr(record, name)) for name in names}

    scale = {"curve": saved(found.scale.curve, "knots", "sizes"), "trees": None}
    others = {"scale": scale, "sign": found.sign, "widening": None}
    return saved(found, "centers", "levels", "quantiles") | others


def type_warm_up_file(file: Document, tensors: Tensors) -> None:
    file["rows"] = _rows(file.pop("state"))


def _rows(state: Document) -> Document:
    return {name: state.get(f"warm_up.{name}") for name in _ROWS}


def _array(tensors: Tensors, reference: Document) -> np.ndarray:
    return tensors[reference["tensor"]]


def _saved(tensors: Tensors, name: str, array: np.ndarray) -> Document:
    tensors[name] = array
    return {"tensor": name}
