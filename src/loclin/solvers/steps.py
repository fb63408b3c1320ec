"""The stochastic solvers' work on one block.

A step is a picklable function of the state and a block's rows in a given order. It changes the
state's arrays in place, depends on nothing else, and returns each row's loss before its update.
"""

from dataclasses import dataclass

import numpy as np

from loclin.kernels import convex
from loclin.kernels.convex import ADAGRAD_START, Design, Rate, Weights
from loclin.kernels.spans import span
from loclin.solvers.base import State
from loclin.solvers.problem import Objective, zeros

_SHUFFLED_RUNS = 4096


def row_order(n_rows: int, rng: np.random.Generator | None) -> np.ndarray:
    """A shuffle. A large block, whose rows were shuffled as it was made, moves in short runs."""
    if rng is None:
        return np.arange(n_rows)
    run = -(-n_rows // _SHUFFLED_RUNS) or 1
    n_runs = n_rows // run
    order = np.arange(n_rows)
    order[: n_runs * run] = (rng.permutation(n_runs)[:, None] * run + np.arange(run)).ravel()
    return order


def _start(objective: Objective, rate: Rate) -> State:
    return {"weights": zeros(objective.layout.size), "rate": np.array(rate), "updates": np.array(0)}


def _rate(state: State) -> Rate:
    return Rate(*state["rate"].tolist())


def current_rate(state: State) -> float:
    start, decay, fade = _rate(state)
    updates = int(state["updates"])
    return start / (1 + decay * updates) * (1 - fade * updates)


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
        (layout, form), size, weights = self.objective, self.batch_size, state["weights"]
        first = min(-int(state["waiting_rows"]) % size, len(order))
        last = len(order) - (len(order) - first) % size
        losses = np.empty(len(order))
        if first:
            losses[:first] = self._wait(state, design, order[:first])
        if last > first:
            convex.descend(
                design,
                order[first:last],
                form,
                layout.split(weights),
                layout.penalised(weights),
                _rate(state),
                int(state["updates"]),
                layout.terms(design),
                np.empty((size, layout.n_scores)),
                losses[first:last],
            )
            state["updates"] += (last - first) // size
        if last < len(order):
            losses[last:] = self._wait(state, design, order[last:])
        return losses

    def end_pass(self, state: State) -> None:
        """Step on the rows that wait, however few."""
        if not state["waiting_rows"]:
            return
        (layout, form), rate, weights = self.objective, current_rate(state), state["weights"]
        layout.penalised(weights)[:] *= 1 - rate * form.alpha
        weights -= rate / (state["waiting_rows"] * form.mean_weight) * state["waiting"]
        state["waiting"][:] = state["waiting_rows"][...] = 0
        state["updates"] += 1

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
        paid = zeros(1 + layout.n_sparse + layout.n_anchors)
        return _start(self.objective, rate) | {"squares": squares, "paid": paid}

    def __call__(self, state: State, design: Design, order: np.ndarray) -> np.ndarray:
        (layout, form), losses = self.objective, np.empty(len(order))
        convex.adagrad(
            design,
            order,
            form,
            layout.split(state["weights"]),
            self._squares(state),
            state["paid"],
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
        """Pay the penalty that every weight still owes."""
        layout, form = self.objective
        weights, squares = layout.split(state["weights"]), self._squares(state)
        owed = current_rate(state) * form.alpha * (state["updates"] - state["paid"])
        dense, sparse, local = np.split(owed, [1, 1 + layout.n_sparse])
        for part, debts in enumerate([dense, local[:, None, None], sparse[:, None]]):
            weights[part][:] /= 1 + debts / np.sqrt(ADAGRAD_START + squares[part])
        state["paid"][:] = state["updates"]

    def _squares(self, state: State) -> Weights:
        return self.objective.layout._replace(n_scores=1).split(state["squares"])


Stepper = Descent | AdaGrad
