"""The linear part of the global term: tried quickly on the sample, and refitted if it matters."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from loclin.backends.base import Partitions
from loclin.backends.threads import ThreadPartitions, partitions
from loclin.kernels.records import Parameters
from loclin.losses.losses import SQUARED_HINGE
from loclin.model.scores import score
from loclin.model_selection.holdout import Split
from loclin.pool import ordered_map
from loclin.rows.encoded import Block
from loclin.rows.select import slice_rows
from loclin.settings import Settings
from loclin.training.convex.fit import fit_linear
from loclin.training.convex.pacing import STAGE
from loclin.training.convex.problem import WeightLayout
from loclin.training.deadline import Deadline
from loclin.training.solver import Monitor

_TRIAL_CELLS = 3_000_000  # rows × columns × scores of the sample that it is tried on
_FEWEST_TRIAL_ROWS = 4000
_TRIAL_UPDATES, _FEWEST_PASSES, _MOST_PASSES = 20_000, 2, 6
_EXACT_CELLS = 1_000_000  # up to this size a leading part is solved to its optimum
_TIMES_THE_TRIAL = 3
_ONE_PASS_ROWS = 2_000_000  # so many teach a linear model all in one pass


class LinearPart:
    def __init__(self, split: Split, settings: Settings, now: Callable[[], float]) -> None:
        self._split, self._encoder = split, split.whole.encoder
        encoder, n_rows = self._encoder, len(split.sample.targets)
        self._row_cells = (encoder.n_dense + 8) * encoder.n_scores
        if not encoder.wide and split.n_folds == 1:
            n_rows = min(n_rows, max(_TRIAL_CELLS // self._row_cells, _FEWEST_TRIAL_ROWS))
        # A support vector machine does better on text, and the blend calibrates it.
        loss = SQUARED_HINGE.name if encoder.wide and encoder.classes else settings.loss
        self._settings = Settings(
            "linear",
            encoder.task,
            loss,
            power=settings.power,
            quantile=settings.quantile,
            solver="adagrad",
            alpha=settings.alpha,
            max_iter=int(
                np.clip(_TRIAL_UPDATES // n_rows, _FEWEST_PASSES + encoder.wide, _MOST_PASSES)
            ),
            tol=None,
            seed=settings.seed,
        )
        self._sample = slice_rows(split.sample, 0, n_rows)
        began = now()
        self._tried = list(ordered_map(self._try, range(split.n_folds), split.whole.threads))
        self._seconds = now() - began
        rows = (split.of_fold(split.held_out, fold) for fold in range(split.n_folds))
        parts = [score(*each, 0, "softmax") for each in zip(self._tried, rows, strict=True)]
        self.held_out_scores = split.joined(parts)

    def final(
        self, leads: bool, pause: Callable[[], None], deadline: Deadline
    ) -> tuple[np.ndarray, np.ndarray]:
        """Its weights and intercept. A minor part that has seen most rows stays as it was tried."""
        whole, settings, models = self._split.whole, self._settings, self._tried
        if whole.n_rows > _ONE_PASS_ROWS:
            settings = replace(settings, max_iter=1)
        elif leads and (
            whole.n_rows * self._row_cells <= _EXACT_CELLS or whole.encoder.n_scores == 1
        ):
            settings = replace(settings, solver="auto", max_iter=None, tol=1e-4)
        is_wanted = leads or whole.n_rows > 2 * len(self._sample.targets)
        # With little more time than the trial took, a new fit would be no better.
        if is_wanted and deadline.affords(_TIMES_THE_TRIAL * self._seconds, STAGE):
            monitor = Monitor(lambda stage, fraction: pause(), deadline=deadline)
            models = [self._fit(settings, partitions(whole), whole.n_rows, monitor)]
        weights = np.mean([model.linear[0] for model in models], axis=0)
        return weights, np.mean([model.intercept[0] for model in models], axis=0)

    def _try(self, fold: int) -> Parameters:
        seen = self._split.without_fold(self._sample, fold)
        return self._fit(self._settings, ThreadPartitions([seen], 1), len(seen.targets), Monitor())

    def _fit(
        self, settings: Settings, blocks: Partitions[Block], n_rows: int, monitor: Monitor
    ) -> Parameters:
        encoder, sample = self._encoder, self._sample
        layout = WeightLayout(encoder.n_scores, encoder.n_dense, encoder.n_sparse)
        head = slice_rows(sample, 0, _FEWEST_TRIAL_ROWS)
        mean_weight = float(sample.weights.mean()) or 1.0
        threads = self._split.whole.threads
        return fit_linear(layout, blocks, head, n_rows, mean_weight, settings, monitor, threads)
