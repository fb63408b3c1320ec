"""The stochastic solvers' work on one block.

A step is a picklable function of the state and a block's rows in a given order. It changes the
state's arrays in place, depends on nothing else, and returns each row's loss before its update.
"""

from dataclasses import dataclass

import numpy as np

from loclin.kernels.convex import descent
from loclin.kernels.convex.descent import ADAGRAD_START, Rate
from loclin.kernels.convex.gradients import Design, WeightViews
from loclin.kernels.convex.spans import span
from loclin.training.convex.problem import Objective, Problem, squared_lengths, zeros
from loclin.training.solver import State

_SHUFFLED_ROWS = 8192  # the most that are shuffled one by one
_RUN = 64


def row_order(n_rows: int, rng: np.random.Generator | None) -> np.ndarray:
    """A shuffle. A large block, whose rows were shuffled as it was made, moves in short runs."""
    if rng is None:
        return np.arange(n_rows)
    if n_rows <= _SHUFFLED_ROWS:
        return rng.permutation(n_rows)
    order = np.arange(n_rows)
    runs = order[: n_rows - n_rows % _RUN].reshape(-1, _RUN)
    runs[:] = runs[rng.permutation(len(runs))]
    return order


def _start(objective: Objective, rate: Rate) -> State:
    return {"weights": zeros(objective.layout.size), "rate": np.array(rate), "updates": np.array(0)}


def _rate(state: State) -> Rate:
    return Rate(*state["rate"].tolist())


def rate_at(state: State, update: float | np.ndarray) -> float:
    start, decay, fade = _rate(state)
    return float(start / (1 + decay * update) * (1 - fade * update))


@dataclass(frozen=True)
class Descent:
    """θ ← θ − rate × (the mean gradient of the next batch_size rows + alpha θ)

    A batch that spans blocks waits in the state, as the sum of its gradients so far.
    """

    objective: Objective
    batch_size: int = 1

    def start(self, rate: Rate) -> State:
        waiting = zeros(self.objective.layout.size if self.batch_size > 1 else 0)
        return _start(self.objective, rate) | {"waiting": waiting, "waiting_rows": np.array(0)}

    def __call__(self, state: State, design: Design, order: np.ndarray) -> np.ndarray:
        size = self.batch_size
        first = min(-int(state["waiting_rows"]) % size, len(order))
        last = len(order) - (len(order) - first) % size
        losses = np.empty(len(order))
        if first:
            losses[:first] = self._wait(state, design, order[:first])
        if last > first:
            self._descend(state, design, order[first:last], losses[first:last])
        if last < len(order):
            losses[last:] = self._wait(state, design, order[last:])
        return losses

    def end_pass(self, state: State) -> None:
        """Step on the rows that wait, however few."""
        if not state["waiting_rows"]:
            return
        (layout, constants), weights = self.objective, state["weights"]
        rate = rate_at(state, state["updates"])
        layout.penalised(weights)[:] *= 1 - rate * constants.alpha
        weights -= rate / (state["waiting_rows"] * constants.mean_weight) * state["waiting"]
        self.objective.keep_signs(weights)
        state["waiting"][:] = state["waiting_rows"][...] = 0
        state["updates"] += 1

    def noise(self, state: State, problem: Problem) -> float:
        """Steps at rate r hold the objective about r times this above its minimum."""
        sample, constants = problem.sample, self.objective.constants
        gradients = self.objective.evaluate(sample, state["weights"])[1]
        squares = (sample.weights / constants.mean_weight) ** 2 * squared_lengths(gradients)
        return float(np.mean(squares * problem.squared_norms)) / (4 * self.batch_size)

    def _descend(self, state: State, design: Design, order: np.ndarray, losses: np.ndarray) -> None:
        (layout, constants), weights, size = self.objective, state["weights"], self.batch_size
        views = layout.split(weights), layout.penalised(weights)
        shared = design, order, constants, *views, _rate(state), int(state["updates"])
        if size == 1 and layout.n_scores == 1 and not layout.n_anchors:
            descent.descend_linear(*shared, losses)
        else:
            gradients = np.empty((size, layout.n_scores))
            descent.descend(*shared, layout.terms(design), gradients, losses)
        state["updates"] += len(order) // size

    def _wait(self, state: State, design: Design, order: np.ndarray) -> np.ndarray:
        losses = self.objective.accumulate(design, order, state["weights"], state["waiting"])
        state["waiting_rows"] += len(order)
        if state["waiting_rows"] == self.batch_size:
            self.end_pass(state)
        return losses


@dataclass(frozen=True)
class AdaGrad:
    """One row a step, each feature at the rate over the root of its summed squared gradients."""

    objective: Objective
    batch_size = 1

    def start(self, rate: Rate) -> State:
        layout = self.objective.layout
        squares = zeros(layout._replace(n_scores=1).size)
        decayed_at = zeros(1 + layout.n_sparse + layout.n_anchors)
        return _start(self.objective, rate) | {"squares": squares, "decayed_at": decayed_at}

    def __call__(self, state: State, design: Design, order: np.ndarray) -> np.ndarray:
        (layout, constants), losses = self.objective, np.empty(len(order))
        descent.adagrad(
            design,
            order,
            constants,
            layout.split(state["weights"]),
            self._squares(state),
            state["decayed_at"],
            _rate(state),
            int(state["updates"]),
            layout.terms(design),
            np.empty(layout.n_scores),
            zeros(2, span(max(layout.n_dense, layout.width + 1))),
            losses,
        )
        state["updates"] += len(order)
        return losses

    def end_pass(self, state: State) -> None:
        """Apply the deferred L2 decay."""
        layout, constants = self.objective
        weights, squares = layout.split(state["weights"]), self._squares(state)
        decay = rate_at(state, state["updates"]) * constants.alpha
        deferred = decay * (state["updates"] - state["decayed_at"])
        dense, sparse, local = np.split(deferred, [1, 1 + layout.n_sparse])
        for part, decays in enumerate([dense, local[:, None, None], sparse[:, None]]):
            weights[part][:] /= 1 + decays / np.sqrt(ADAGRAD_START + squares[part])
        state["decayed_at"][:] = state["updates"]

    def noise(self, state: State, problem: Problem) -> float:
        """Steps at rate r hold the objective about r times this above its minimum."""
        squares = state["squares"]
        return float(np.sum(squares / np.sqrt(ADAGRAD_START + squares)) / (4 * state["updates"]))

    def _squares(self, state: State) -> WeightViews:
        return self.objective.layout._replace(n_scores=1).split(state["squares"])


Stepper = Descent | AdaGrad
