"""Fitting around far targets, so that they count in the total and do not bend the other rows.

As actuaries do, the fit caps them to learn the shape, and then loads the excess back onto all
predictions. Far rows that lie on a line, such as a mansion's price by its area, are not capped:
the default model learns what the line leaves, and its linear term gets the line back.
"""

from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from loclin.backends.threads import partitions
from loclin.dataset.dataset import Dataset
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.losses.losses import Loss
from loclin.model.terms.linear import Linear
from loclin.preprocessing.target_encoder import TargetEncoder
from loclin.rows.encoded import Block
from loclin.training.far_targets import FarTargets, Line
from loclin.training.solver import Solution


@dataclass(frozen=True)
class Capping:
    """Encoded targets are capped and standardised afresh, as one far row sets their deviation."""

    bounds: tuple[float, float]
    line: Line | None
    center: float = 0.0
    scale: float = 1.0
    load: float = 0.0  # the mean target, less that of the capped ones

    @classmethod
    def of(cls, far: FarTargets, dataset: Dataset, loss: Loss) -> Self | None:
        """Return None if the targets are to be learned as they stand."""
        settings, is_robust = dataset.settings, loss.has_bounded_gradient
        is_relative = loss.target_scaling.is_relative
        needs_line = settings.is_default_model and not (is_robust or is_relative)
        plain = cls(far.bounds, far.line if needs_line else None)
        # A solver that is named, or raw units, ask for the textbook problem.
        is_open = settings.is_default_model or (settings.solver == "auto" and settings.standardize)
        has_work = plain.line or np.isfinite(far.bounds).any()
        if not (has_work and is_open and settings.fit_intercept):
            return None
        if is_robust:  # its optimum does not move, but the solvers' tolerances are relative
            return plain
        weight, *totals = partitions(dataset).sum(_totals, (plain, loss))
        load, mean, mean_square = (float(total / weight) for total in totals)
        scale = mean if is_relative else max(mean_square - mean**2, 1e-14 * mean_square) ** 0.5
        center = 0.0 if is_relative else mean
        return replace(plain, center=center, scale=scale, load=load) if scale else None

    def applied(self, dataset: Dataset) -> Dataset:
        """Return the rows for a solver to learn."""
        target = dataset.encoder.target
        center, scale = target.center + target.scale * self.center, target.scale * self.scale
        encoder = dataset.encoder.with_target(center=center, scale=scale)
        given = dataset.given and self._edit(dataset.given)
        return replace(dataset.edited(self._edit), encoder=encoder, given=given)

    def restored(self, solution: Solution, dataset: Dataset) -> tuple[Solution, Dataset]:
        """Give the line back to a solution, and to the `applied` rows that it was learned from."""
        if not self.line:
            return solution, dataset
        linear, held = cast(Linear, solution.terms[0]), solution.held_out
        weights = aligned_zeros(dataset.encoder.n_dense + dataset.encoder.n_sparse, 1)
        weights[: len(linear.weights)] = linear.weights
        weights[self.line.feature] += self.line.slope / self.scale
        if held:
            scores = held.scores + (self._along(held.block) / self.scale)[:, None]
            sample = held.sample and self._lifted(held.sample)
            held = held._replace(block=self._lifted(held.block), scores=scores, sample=sample)
        terms = replace(linear, weights=weights), *solution.terms[1:]
        return replace(solution, terms=terms, held_out=held), dataset.edited(self._lifted)

    def loaded(self, target: TargetEncoder, loss: Loss) -> TargetEncoder:
        """Put the excess into the encoder of `applied` targets, and so onto every prediction."""
        if loss.target_scaling.is_relative:
            return replace(target, scale=target.scale * (1 + self.load / self.scale))
        return replace(target, center=target.center + target.scale * self.load / self.scale)

    def encoded(self, block: Block) -> np.ndarray:
        rest = np.clip(block.targets.astype(np.float64), *self.bounds) - self._along(block)
        return (rest - self.center) / self.scale

    def _along(self, block: Block) -> np.ndarray:
        if not self.line:
            return np.zeros(len(block.targets))
        return self.line.slope * block.rows.dense[:, self.line.feature].astype(np.float64)

    def _edit(self, block: Block) -> Block:
        return block._replace(targets=self.encoded(block).astype(np.float32))

    def _lifted(self, block: Block) -> Block:
        targets = block.targets + self._along(block) / self.scale
        return block._replace(targets=targets.astype(np.float32))


def _totals(block: Block, shared: tuple[Capping, Loss]) -> tuple[float, ...]:
    capping, loss = shared
    weights, rest = loss.total_weights(block), capping.encoded(block)
    excess = block.targets - np.clip(block.targets.astype(np.float64), *capping.bounds)
    return weights.sum(), weights @ excess, weights @ rest, weights @ rest**2
