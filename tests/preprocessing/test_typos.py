import numpy as np
import pytest

from loclin.dataset.dataset import prepare
from loclin.io.memory.in_memory import as_source
from loclin.settings import Resources, Settings


def learned_targets(y, kind="local"):
    X = np.arange(len(y), dtype=float)[:, None]
    dataset = prepare(as_source(X, y), Settings(kind, "regression"), Resources())
    encoder, targets = dataset.encoder, np.concatenate([block.targets for block in dataset.blocks])
    return targets.astype(float) * encoder.target.scale + encoder.target.center, encoder


@pytest.mark.parametrize("kind", ["local", "linear"])
@pytest.mark.parametrize("n_rows", [200, 30_000])
@pytest.mark.parametrize("factors", [[10], [-100], [10, 100, 1e200]])
def test_a_few_typos_decide_nothing(n_rows, factors, kind):
    y = np.random.default_rng(0).normal(3000, 500, n_rows)
    y[: len(factors)] *= factors
    targets, encoder = learned_targets(y, kind)
    assert encoder.target.scale == pytest.approx(500, rel=0.15)
    assert np.abs(targets - 3000).max() < 4000


@pytest.mark.parametrize("n_rows", [100, 10_000])
def test_honest_long_tails_keep_their_mean(n_rows):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        claims = rng.pareto(1.2, n_rows) * (rng.random(n_rows) < 0.1)
        for y in (rng.lognormal(10, 2, n_rows), claims):
            assert learned_targets(y)[0].mean() == pytest.approx(y.mean(), rel=1e-4)
