"""The convex solvers' defaults: rules of the data's shape, chosen on held-out training rows."""

from collections.abc import Sequence

import numpy as np

from loclin.losses.losses import Loss
from loclin.rows.encoded import Block
from loclin.settings import Settings, SolverName
from loclin.training.convex.problem import Problem, sparse_squares, squared_lengths
from loclin.training.far_targets import reaches_below_gaps

BATCH_SIZE = 32

_LOCAL_STRENGTH = 0.005  # alpha is this many times the rows' variance, over their number
_FREE_WIDTH = 64  # a vector's variance counts once more for each so many of its numbers
_PRECISION = 10.0  # of the prior on a weight under a log link


def default_solver(settings: Settings, problem: Problem) -> SolverName:
    """L-BFGS finds the very optimum, but needs tens of passes and copies of the weights."""
    is_smooth = problem.loss.is_smooth
    if settings.batch_size is not None:
        return "minibatch"
    if settings.learning_rate != "auto" or (settings.kind == "svc" and not is_smooth):
        return "sgd"
    layout, is_large = problem.objective.layout, problem.n_rows > 2_000_000
    is_tame = settings.standardize and not problem.loss.has_wild_gradients
    if is_large and is_tame and not (layout.n_sparse or layout.n_anchors):
        return "sgd"  # scaled dense columns need no rates of their own, which cost four times more
    enough_passes = settings.max_iter is None or settings.max_iter >= 50
    small = not is_large and layout.size <= 2_000_000
    return "lbfgs" if enough_passes and small and is_smooth else "adagrad"


def default_passes(problem: Problem) -> int:
    """For a stochastic solver: ten; up to 100 while they are cheap; fewer on very many rows."""
    sample, layout = problem.sample, problem.objective.layout
    n_sparse = np.diff(sample.rows.indptr).mean()
    entries = layout.n_dense + n_sparse + sample.neighbors.shape[1] * layout.width
    affordable = int(2e8 / (problem.n_rows * (100 + entries * layout.n_scores)))
    return max(min(affordable, 100), min(20_000_000 // problem.n_rows, 10), 1)


def default_alpha(
    settings: Settings,
    loss: Loss,
    n_rows: int,
    n_features: int,
    sample: Block,
    vectors: Sequence[np.ndarray],
) -> float:
    """In proportion to the rows' variance, so that their unit does not matter."""
    dense = sample.rows.dense
    centered = dense - dense.mean(axis=0, dtype=np.float64).astype(np.float32)
    variance = (
        float(squared_lengths(centered).sum() + sparse_squares(sample.rows).sum()) / len(dense)
        or 1.0
    )
    if settings.kind == "local":
        return _LOCAL_STRENGTH * variance / n_rows
    # A long vector lets a model fit noise in many more directions than its variance suggests.
    variance += sum(
        float(dense[:, own].var(axis=0).sum()) * len(own) / _FREE_WIDTH for own in vectors
    )
    if settings.kind == "linear":
        variance = min(variance, n_features)  # or one large raw column would silence the others
    # A regression is nearly least squares, unless its features are many and its rows not far more.
    width = min(n_features / 100, 1.0) ** 2
    strength = loss.l2_strengths.get(settings.kind, min(n_features / n_rows, 1.0) * width)
    # Where rows are noisier than the loss assumes, they count as fewer.
    return (strength * variance + _PRECISION * width * (_dispersion(loss, sample) - 1)) / n_rows


def _dispersion(loss: Loss, sample: Block) -> float:
    if not loss.has_wild_gradients:
        return 1.0
    # Far targets that were not capped are ones that the columns predict, and so are no noise.
    median, most = np.median(sample.targets), len(sample.targets) // 20
    if reaches := reaches_below_gaps(sample.targets - median, most):
        sample = sample._replace(targets=np.minimum(sample.targets, median + reaches[0]))
    scores = np.full((1, len(sample.targets)), loss.prior(sample, np.zeros(0), 0))
    weights = sample.weights / (sample.weights.mean() or 1)
    return loss.dispersion(*loss.derivatives(scores, sample.targets, weights))
