import numpy as np
from scipy import sparse

from loclin.dataset.cached import cache_rows
from loclin.io.memory.in_memory import as_source


def test_a_sample_is_bounded_uniform_and_keeps_rows_whole():
    y = np.arange(1.0, 300_001)
    source = as_source(sparse.csr_array(y[:, None]), y)
    rng = np.random.default_rng(0)
    held, n_read = cache_rows(source, 10**6, 1, rng)
    few, others = held.split(1000, rng)
    assert (n_read, few.n_rows, others.n_rows) == (300_000, 1000, held.n_rows - 1000)
    assert 15_000 < held.n_rows < 40_000
    blocks = [*few.blocks(), *others.blocks()]
    targets = np.concatenate([block.target for block in blocks])
    assert np.array_equal(targets, np.concatenate([block.sparse.values for block in blocks]))
    assert len(set(targets)) == held.n_rows
    assert np.ptp(np.histogram(targets, 4)[0]) < 0.02 * held.n_rows
