"""Preconditioned L-BFGS with a backtracking line search.

The state holds the last few steps and the changes of the gradient over them, so a run can be
resumed, which SciPy's cannot.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from loclin.training.convex.batch import point
from loclin.training.convex.preconditioner import Preconditioner
from loclin.training.convex.problem import Problem
from loclin.training.solver import State

_SUFFICIENT = 1e-4  # the share of the promised decrease that a step must deliver
_ROUNDING = 1e-14  # a smaller relative decrease cannot be told from none


def pairs_kept(n_weights: int) -> int:
    return min(max(2**23 // n_weights, 3), 10)


def lbfgs_step(problem: Problem, preconditioner: Preconditioner, state: State) -> bool:
    weights, gradient, objective = state["weights"], state["gradient"], state["objective"]
    count, kept = int(state["updates"]), pairs_kept(len(weights))
    slots = [n % kept for n in range(max(count - kept, 0), count)]
    pairs = [(state[f"step.{slot}"], state[f"change.{slot}"]) for slot in slots]
    descend = partial(
        _direction, pairs=pairs, preconditioner=preconditioner, loss=float(state["loss"])
    )
    direction = _within_signs(descend, weights, gradient, problem.objective.constants.signs)

    slope, length = float(gradient @ direction), 1.0
    while -slope * length > _ROUNDING * objective:
        trial = point(problem, weights + length * direction)
        rise = trial["objective"] - objective
        if rise <= _SUFFICIENT * length * slope:
            step, change = length * direction, trial["gradient"] - gradient
            if step @ change > -_ROUNDING * slope * length:  # else the loss is linear along it
                state[f"step.{count % kept}"], state[f"change.{count % kept}"] = step, change
                state["updates"] = np.array(count + 1)
            state |= trial
            return True
        to_parabolas_low = -0.5 * slope * length / (rise - slope * length)
        length *= min(to_parabolas_low, 0.5) if to_parabolas_low > 0.01 else 0.01
    return False


def _within_signs(
    descend: Callable[[np.ndarray], np.ndarray],
    weights: np.ndarray,
    gradient: np.ndarray,
    constraints: np.ndarray,
) -> np.ndarray:
    """Return the step to the quadratic model's minimum among the weights that keep their signs.

    Its dual, with one multiplier a constraint, is a small non-negative least squares problem.
    """
    direction, (features, signs) = descend(gradient), constraints.T
    slack = signs * (weights[features] + direction[features])
    if not (slack < 0).any():
        return direction
    from scipy.optimize import nnls

    def normals(multipliers: np.ndarray) -> np.ndarray:
        return np.bincount(features, signs * multipliers, len(weights))

    inverse = np.array([-signs * descend(normals(unit))[features] for unit in np.eye(len(signs))])
    units = np.sqrt(np.abs(inverse.diagonal()))
    squares, axes = np.linalg.eigh(inverse / np.outer(units, units))
    roots = np.sqrt(np.maximum(squares, _ROUNDING))
    multipliers = nnls((axes * roots).T, -(slack / units) @ axes / roots)[0] / units
    direction, bound = descend(gradient - normals(multipliers)), features[multipliers > 0]
    direction[bound] = -weights[bound]  # exactly, whatever the rounding
    return direction


def _direction(
    gradient: np.ndarray,
    pairs: list[tuple[np.ndarray, np.ndarray]],
    preconditioner: Preconditioner,
    loss: float,
) -> np.ndarray:
    """The two-loop recursion: minus the estimated inverse Hessian times the gradient."""
    direction, factors = -gradient, []
    for step, change in reversed(pairs):
        curvature = step @ change
        factors.append((step @ direction / curvature, curvature))
        direction -= factors[-1][0] * change
    direction = preconditioner.solve(direction, loss)
    if pairs:
        change = pairs[-1][1]
        direction *= factors[0][1] / (change @ preconditioner.solve(change, loss))
    for (step, change), (factor, curvature) in zip(pairs, reversed(factors), strict=True):
        direction += (factor - change @ direction / curvature) * step
    return direction
