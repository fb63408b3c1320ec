import numpy as np
import pytest

from loclin.kernels.local.learn import AnchorSet, Rates
from loclin.kernels.runtime.alignment import aligned
from loclin.losses import losses
from loclin.model.terms.base import score
from loclin.rows.encoded import Block
from loclin.training.local.sets import SetStepper, as_term, copied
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


def random_set(rng, n_scores, width):
    shapes = [(7, width), (9, width), (9, width), (9, n_scores, width), (9, n_scores)]
    arrays = [0.2 * rng.standard_normal(shape) for shape in shapes]
    arrays[1][-1], arrays[2] = 0, np.exp(arrays[2])
    squares = np.zeros((9, n_scores)), np.zeros((9, 2)), np.zeros(7), np.ones(1)
    return AnchorSet(*map(aligned, (*arrays, *squares)))


def twin_scores(x, projection, anchors, metric, weights, biases):
    local = local_scores(x, projection, anchors[:-1], metric[:-1], weights[:-1], biases[:-1], K)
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
    ("loss", "n_scores", "width"),
    [(LOG, 1, 16), (LOG, 19, 32), (SQUARED_HINGE, 3, 16), (SQUARED, 1, 32)],
)
def test_a_step_follows_the_numerical_gradient_of_every_parameter(loss, n_scores, width):
    rng = np.random.default_rng(n_scores)
    before, rows = random_set(rng, n_scores, width), random_rows(rng, 1, 3, 6)
    after, one = copied(before), np.ones(1, np.float32)
    losses = SetStepper(loss, PLAIN, K, width, False)(after, Block(rows, one, one), (8, 8), [0])

    def loss_at(arrays):
        return twin_loss(loss, twin_scores(matrix_of(rows, 6), *arrays)[0], 1)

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
