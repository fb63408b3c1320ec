import numba
import numpy as np
import pytest

from loclin.kernels.local.records import AnchorSet, Rates
from loclin.kernels.local.step import step_projection
from loclin.kernels.runtime.alignment import aligned
from loclin.losses import losses
from loclin.model.terms.base import score
from loclin.rows.encoded import Block
from loclin.training.local.sets import SetStepper, as_term, copied, workspace
from tests.twins import local_scores, matrix_of, random_rows

LOG, SQUARED, SQUARED_HINGE = losses.LOG.code, losses.SQUARED.code, losses.SQUARED_HINGE.code
K = 4
# Sums of squares that start this high hardly change, so each step is plain gradient descent.
START = 2.0**20
PLAIN = Rates(*np.zeros(len(Rates._fields)))._replace(
    **dict.fromkeys(["weights", "biases", "trunk", "anchors", "metric", "memory"], 1),
    **dict.fromkeys(["dense_projection", "sparse_projection", "projection_memory"], 1),
    **dict.fromkeys(["weight_start", "anchor_start", "projection_start"], START),
    steepest_code=np.inf,
)


def random_set(rng, n_scores, width, n=9):
    shapes = [(7, width), (n, width), (n, width), (n, n_scores, width), (n, n_scores)]
    arrays = [0.2 * rng.standard_normal(shape) for shape in shapes]
    arrays[1][-1], arrays[2] = 0, np.exp(arrays[2])
    squares = np.zeros((n, n_scores)), np.zeros((n, 2)), np.zeros(7), np.ones(1)
    return AnchorSet(*map(aligned, (*arrays, *squares)))


def twin_scores(x, projection, anchors, metric, weights, biases, k=K):
    local = local_scores(x, projection, anchors[:-1], metric[:-1], weights[:-1], biases[:-1], k)
    return local + x[:, :7] @ projection @ weights[-1].T + biases[-1]


def twin_loss(loss, scores, target):
    if loss == SQUARED:
        return (scores[0] - target) ** 2 / 2
    if loss == SQUARED_HINGE:
        signs = np.where(np.arange(len(scores)) == target, 1, -1)
        return np.square(np.maximum(1 - signs * scores, 0)).sum()
    scores = scores if len(scores) > 1 else np.append(0, scores)
    return np.logaddexp.reduce(scores) - scores[target]


@pytest.mark.parametrize(
    ("loss", "n_scores", "width", "k"),
    [(LOG, 1, 16, K), (LOG, 19, 32, K), (SQUARED_HINGE, 3, 16, 16), (SQUARED, 1, 32, 19)],
)
def test_a_step_follows_the_numerical_gradient_of_every_parameter(loss, n_scores, width, k):
    rng = np.random.default_rng(n_scores)
    before, rows = random_set(rng, n_scores, width, k + 5), random_rows(rng, 1, 3, 6)
    after, one = copied(before), np.ones(1, np.float32)
    losses = SetStepper(loss, PLAIN, k, width, False)(after, Block(rows, one, one), (8, 8), [0])

    def loss_at(arrays):
        return twin_loss(loss, twin_scores(matrix_of(rows, 6), *arrays, k)[0], 1)

    arrays = [array.astype(float) for array in before[:5]]
    assert losses[0] == pytest.approx(loss_at(arrays), rel=1e-4)
    for name, array, moved in zip(AnchorSet._fields, arrays, after, strict=False):
        for _ in range(3):
            direction = rng.standard_normal(array.shape)
            direction[-1] *= name != "anchors"  # the trunk stays at the origin
            # The metric descends in its logarithm.
            unit = array if name == "metric" else 1
            nudged = [a + 1e-6 * direction * unit if a is array else a for a in arrays]
            gradient = (loss_at(nudged) - loss_at(arrays)) / 1e-6
            step = np.sum((array - moved) / unit * direction) * START**0.5 / 8
            assert step == pytest.approx(gradient, rel=0.04, abs=1e-3), name


def test_folding_the_trunk_into_the_anchors_keeps_the_scores():
    rng = np.random.default_rng(0)
    own, rows = random_set(rng, 3, 16), random_rows(rng, 20, 3, 6)
    expected = twin_scores(matrix_of(rows, 6), *own[:5])
    np.testing.assert_allclose(score([as_term([own], K)], rows), expected, atol=1e-5)


def test_rows_of_weight_zero_teach_nothing():
    rng = np.random.default_rng(0)
    own, zeros = random_set(rng, 3, 16), np.zeros(200, np.float32)
    before = copied(own)
    SetStepper(LOG, PLAIN, K, 16, True)(
        own, Block(random_rows(rng, 200, 3, 6), zeros, zeros), (1, 1), [0]
    )
    assert all(map(np.array_equal, own, before))


def test_the_projection_takes_a_chunks_steps_as_if_row_by_row():
    rng, n_dense, n_rows, width = np.random.default_rng(0), 21, 40, 32
    rows, work = random_rows(rng, n_rows, n_dense, 9), workspace((9, 1, width), K, width)
    # The last two sparse features have no place in z.
    projection, sums = np.zeros((n_dense + 7, width)), rng.random(n_dense + 7)
    own = random_set(rng, 1, width)._replace(
        projection=aligned(projection), projection_squares=aligned(sums)
    )
    stepped, gradients = rng.permutation(n_rows)[:30], rng.standard_normal((30, width))
    work.stepped[:30], work.z_gradients[:30] = stepped, gradients
    rates = PLAIN._replace(sparse_projection=3, projection_memory=0.9, projection_start=0.5)
    numba.njit(lambda *given: step_projection(*given))(
        own, rows, 30, Rates(*map(np.float32, rates)), np.float32(2), work
    )

    steps, size = np.where(np.arange(len(sums)) < n_dense, 2, 6), 0
    for x, gradient in zip(matrix_of(rows, 9)[stepped, : len(sums)], gradients, strict=True):
        is_read = (x != 0) | (np.arange(len(sums)) < n_dense)
        sums = np.where(is_read, 0.9 * sums + x**2 * (gradient @ gradient), sums)
        projection -= (change := np.outer(steps * x / np.sqrt(sums + 0.5), gradient))
        size += np.abs(change)
    np.testing.assert_allclose(own.projection_squares, sums, rtol=1e-4)
    assert (np.abs(own.projection - projection) <= 0.04 * size).all()  # the root is that rough


def test_neighbours_drop_out_at_the_given_rate():
    rng, n_rows = np.random.default_rng(0), 500
    own, one = random_set(rng, 1, 16), np.ones(1, np.float32)
    block, n_moved = Block(random_rows(rng, 1, 3, 6), one, one), 0
    stepper = SetStepper(SQUARED, PLAIN._replace(dropout=0.25, faint=1e-9), K, 16, False)
    for seed in range(n_rows):
        stepper(after := copied(own), block, (8, 8), [seed])
        n_moved += np.count_nonzero(after.weight_squares[:-1])
    assert n_moved / (K * n_rows) == pytest.approx(0.75, abs=0.03)
