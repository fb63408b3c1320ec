import numpy as np
import pytest
from scipy import sparse

from loclin.io.memory.in_memory import as_source
from loclin.preprocessing import vocabulary as module
from loclin.preprocessing.statistics import StatisticsMerger, summarize


def tallied(X, y, cuts, task=None):
    raw, tally = next(as_source(X, y).blocks()), StatisticsMerger()
    for start, stop in zip([0, *cuts], [*cuts, len(raw)], strict=True):
        tally.add(summarize(raw.slice(start, stop), task)[1])
    return tally.total()


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize("seed", range(4))
def test_merged_moments_equal_numpys(form, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(700, rng.integers(1, 300))).astype(np.float32).astype(float)
    X[rng.random(X.shape) < 0.5] = 0
    X[rng.random(X.shape) < 0.1] = np.nan
    y = rng.integers(3, size=700)
    whole = tallied(form(X), y, sorted(rng.choice(np.arange(1, 700), 25, replace=False)))
    columns = whole.columns.with_zeros(700)
    np.testing.assert_allclose(columns.mean, np.nanmean(X, 0), atol=1e-12)
    np.testing.assert_allclose(columns.squares / columns.filled, np.nanvar(X, 0))
    assert np.array_equal(columns.low, np.nanmin(X, 0))
    assert np.array_equal(columns.high, np.nanmax(X, 0))
    assert np.array_equal(columns.missing, np.isnan(X).sum(0))
    assert np.array_equal(columns.nonzero, (abs(X) > 0).sum(0))
    assert np.array_equal(whole.labels.rows, np.bincount(y))


def test_a_large_offset_costs_no_precision():
    x = np.random.default_rng(0).normal(size=(500, 1))
    columns = tallied(x + 1e10, x[:, 0], [1, 100]).columns
    assert columns.squares[0] / 500 == pytest.approx(x.var(), rel=1e-5)


def test_the_vocabulary_is_bounded_and_keeps_what_is_common(monkeypatch):
    monkeypatch.setattr(module, "_MOST_COUNTED", 100)
    words = [f"common{row % 3}" if row % 2 else f"id{row}" for row in range(3000)]
    vocabulary = tallied({"w": words}, np.zeros(3000), range(100, 3000, 100)).vocabulary
    assert len(vocabulary.keys) == 100
    assert sorted(vocabulary.rows)[-4:] == [1, 500, 500, 500]
