"""From a data set to a solution, by the solver that the settings call for."""

from dataclasses import replace

from loclin.backends.threads import partitions
from loclin.data.dataset import Dataset
from loclin.settings import Resources, Settings
from loclin.solvers.base import Monitor, Solution
from loclin.solvers.blas import one_blas_thread
from loclin.solvers.convex import SAMPLE_ROWS, fit_convex, pose
from loclin.solvers.frame import place_frame
from loclin.solvers.pairings import check_pairings, is_tuned

_MAX_HELD_OUT = 20_000


def solve(dataset: Dataset, settings: Settings, resources: Resources, monitor: Monitor) -> Solution:
    settings = replace(settings, task=dataset.encoder.task)
    check_pairings(settings)
    if is_tuned(settings):
        from loclin.solvers.tuned.fit import fit_tuned

        return fit_tuned(dataset, settings, resources, monitor)

    held_out = None
    if settings.early_stopping and dataset.n_rows > 1:
        dataset, held_out = dataset.hold_out(min(max(dataset.n_rows // 10, 1), _MAX_HELD_OUT))
    with one_blas_thread():
        frame = place_frame(dataset, settings)
        blocks, sample = partitions(dataset, resources), dataset.sample(SAMPLE_ROWS)
        mean_weight = dataset.total_weight / dataset.n_rows
        problem = pose(frame, blocks, sample, dataset.n_rows, mean_weight, settings, held_out)
        return fit_convex(frame, problem, settings, monitor, dataset.require)
