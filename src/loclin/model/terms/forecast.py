"""What is added to the scores of rows later than all training rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np

from loclin.kernels.records import Rows
from loclin.kernels.runtime.alignment import aligned_zeros
from loclin.kernels.runtime.direct import Step
from loclin.kernels.runtime.simd import padded
from loclin.model.terms.base import Attributor, BlockScorer, LookupTerm, Reference, score
from loclin.model.terms.crosses import Crosses
from loclin.model.terms.trees.term import ObliviousTrees
from loclin.preprocessing.encoder import Encoder
from loclin.rows.select import take_rows

if TYPE_CHECKING:
    from loclin.graph.builder import Graph, Value
    from loclin.graph.encoded import Encoded

AT_ONCE = 1e12  # a rate at which the earliest of later rows has the whole of a part
_STEP = np.float32(0.5)  # a step's value as a feature, which sets how fast it learns


@dataclass(frozen=True, eq=False)
class Forecast(LookupTerm):
    """score = Σ_p (1 − exp(−rates[p] × h)) × part_p(x) @ weights[p] + the steps that h passes

    h is how far the row's encoded time is beyond `last`, so earlier rows get nothing. Each part
    sets in at its own rate: a correction at once, a trend slowly. It has a value for each of the
    fit's scores. A fit leaves each weights[p] the identity, and the steps' weights 0. Only these
    learn online, where the steps give the level its course, in whatever order the rows come.
    """

    clock: int  # the dense feature that is the time
    last: float
    rates: np.ndarray  # float32 (parts,)
    constants: np.ndarray  # float32 (parts, the fit's scores)
    # Each adds its scores to the flattened constants: trees to the first part, crosses to all.
    terms: tuple[ObliviousTrees | Crosses, ...]
    steps: np.ndarray  # float32, rising: the values of h beyond which each counts
    weights: np.ndarray  # float32 (parts × the fit's scores + steps, scores)
    kind: Literal["forecast"] = "forecast"

    def check(self, n_dense: int, n_sparse: int) -> None:
        rates, constants, steps = self.rates, self.constants, self.steps
        for term in self.terms:
            term.check(n_dense, n_sparse)
        if not (
            0 <= self.clock < n_dense
            and abs(self.last) <= np.finfo(np.float32).max
            and rates.dtype == constants.dtype == steps.dtype == np.float32
            and (rates.ndim, constants.shape[:-1]) == (1, rates.shape)
            and np.all((rates > 0) & (rates <= AT_ONCE))
            and np.isfinite(constants).all()
            and steps.ndim == 1
            and np.all(np.diff(steps, prepend=0) >= 0)
            and self.weights.shape[:-1] == (constants.size + len(steps),)
            and all(each.is_finite and each.n_scores <= constants.size for each in self.terms)
        ):
            raise ValueError("the forecast's parts do not fit together")

    def later(self, rows: Rows) -> tuple[np.ndarray, Rows, np.ndarray]:
        """Return the later rows' numbers, those rows, and how far each value has set in."""
        ahead = rows.dense[:, self.clock] - self.last
        if len(at := (ahead > 0).nonzero()[0]) < len(ahead):
            rows = take_rows(rows, at)
        return at, rows, -np.expm1(ahead[at, None] * self._decays)

    def features(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Return the later rows' numbers, and their parts' values."""
        at, rows, shares = self.later(rows)
        sums = aligned_zeros(len(at), padded(self.constants.size))
        for term in self.terms if len(at) else ():
            term.block_scorer(len(at))(rows, sums)
        return at, (sums[:, : self.constants.size] + self.constants.ravel()) * shares

    def look_up(self, rows: Rows) -> tuple[np.ndarray, int, np.float32]:
        is_passed = rows.dense[:, self.clock] - self.last > self._starts
        return is_passed - np.int32(1), 1, _STEP

    def prepend_to(self, own: Rows, rows: Rows) -> Rows:
        out, (at, values) = super().prepend_to(own, rows), self.features(rows)
        out.values[out.indptr[at, None] + np.arange(self.constants.size)] = values
        return out

    def block_scorer(self, most_rows: int) -> BlockScorer:
        def add_scores(rows: Rows, sums: np.ndarray) -> None:
            at, values = self.features(rows)
            passed = self.steps.searchsorted(rows.dense[at, self.clock] - self.last)
            sums[at, : self.n_scores] += values @ self.mixture + self._levels[passed]

        return add_scores

    def row_steps(self, row: Rows, sums: np.ndarray) -> list[Step]:
        own, total = aligned_zeros(1, padded(self.constants.size)), sums[0, : self.n_scores]
        steps = [step for term in self.terms for step in term.row_steps(row, own)]
        values, constants = own[0, : self.constants.size], self.constants.ravel()

        def add_scores() -> None:
            if (ahead := row.dense[0, self.clock] - self.last) > 0:
                values[...] = constants
                for step in steps:
                    step()
                level = self._levels[self.steps.searchsorted(ahead)]
                total[...] = level - (np.expm1(ahead * self._decays) * values).dot(self.mixture)

        return [add_scores]

    def attributor(self, reference: Reference) -> Attributor:
        return _Ahead(self, reference)

    def graph_scores(self, g: Graph, rows: Encoded, encoder: Encoder) -> Value:
        ahead = g.Relu(rows.numbers.take([self.clock]) - self.last)
        values = [g.value(self.constants.ravel())]
        for term in self.terms:
            padding = [0, 0, 0, self.constants.size - term.n_scores]
            values.append(g.Pad(term.graph_scores(g, rows, encoder), padding))
        # 1 − exp(−x) would round small x away.
        halves = g.Tanh(ahead * (self._decays / -2))
        parts = (halves * 2.0 / (halves + 1.0) * g.Sum(*values)) @ self.mixture
        return parts + g.Gather(self._levels, (ahead > self.steps).count(1))

    @property
    def graph_width(self) -> int:
        return max([len(self.steps), *(term.graph_width for term in self.terms)])

    @cached_property
    def mixture(self) -> np.ndarray:
        """The parts' weights."""
        return self.weights[: self.constants.size]

    @cached_property
    def _levels(self) -> np.ndarray:
        """The scores after each number of steps."""
        return np.pad(_STEP * self.weights[self.constants.size :], [(1, 0), (0, 0)]).cumsum(axis=0)

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.pad(self.steps, (self.constants.size, 0))[:, None]

    @cached_property
    def _decays(self) -> np.ndarray:
        return -self.rates.repeat(self.constants.shape[1])


class _Ahead(Attributor):
    """The terms split what sets a later row apart from a typical one. The rest is its date's."""

    def __init__(self, forecast: Forecast, reference: Reference) -> None:
        self._forecast, self._reference = forecast, reference
        self._attributors = [term.attributor(reference) for term in forecast.terms]
        self._typical = score([forecast], reference.typical)[0]

    def __call__(self, rows: Rows, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        forecast, (_, places, n_columns, _) = self._forecast, self._reference
        every = np.arange(len(chosen))
        rest = score([forecast], rows)[every, chosen].astype(float) - self._typical[chosen]
        keys, values = [every * n_columns + places[forecast.clock]], [rest]
        at, later, shares = forecast.later(rows)
        factors = shares * forecast.mixture.T[chosen[at]]
        for term, attributor in zip(forecast.terms, self._attributors, strict=True):
            for own in np.flatnonzero(factors[:, : term.n_scores].any(axis=0)):
                found, sizes = attributor(later, np.full(len(at), own))
                row, place = np.divmod(found, n_columns)
                keys.append(at[row] * n_columns + place)
                values.append(sizes * factors[row, own])
                rest -= np.bincount(at[row], values[-1], len(rest))
        return np.concatenate(keys), np.concatenate(values)

    def scratch(self, n_values: int) -> int:
        each = sum(attributor.scratch(n_values) for attributor in self._attributors)
        return 2 * len(self._forecast.mixture) + each * self._forecast.constants.shape[1]
