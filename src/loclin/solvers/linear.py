"""A linear model from blocks alone, for solvers that need one as a part of theirs."""

from loclin.backends.base import Partitions
from loclin.data.blocks import Block
from loclin.settings import Settings
from loclin.solvers.base import Monitor, Solution
from loclin.solvers.convex import fit_convex, pose
from loclin.solvers.frame import linear_frame
from loclin.solvers.problem import Layout


def fit_linear(
    blocks: Partitions[Block],
    sample: Block,
    n_rows: int,
    mean_weight: float,
    n_sparse: int,
    n_scores: int,
    settings: Settings,
    monitor: Monitor | None = None,
) -> Solution:
    frame = linear_frame(Layout(n_scores, sample.rows.dense.shape[1], n_sparse))
    problem = pose(frame, blocks, sample, n_rows, mean_weight, settings)
    return fit_convex(frame, problem, settings, monitor or Monitor())
