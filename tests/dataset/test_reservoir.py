import numpy as np
from scipy.stats import kstest

import loclin
from loclin.dataset.reservoir import RowSample
from loclin.io.memory.in_memory import as_source


def test_the_sample_is_uniform_whole_and_the_same_in_any_blocks():
    x = np.arange(20_000.0)
    X = {"x": x, "text": [f"t{n % 7}" for n in range(len(x))]}
    encoder = loclin.LinearRegressor().fit(X, -x).model_.encoder
    (raw,) = as_source(X, -x).conform(encoder.schema, need_target=True).blocks()
    whole, cut = RowSample(encoder), RowSample(encoder)
    whole.add(raw)
    for start in range(0, len(x), 900):
        cut.add(raw.slice(start, start + 900))
    picked = cut.rows.numbers[:, 0]
    assert len(set(picked)) == 3000
    assert abs(picked.mean() - x.mean()) < 400
    np.testing.assert_array_equal(picked, whole.rows.numbers[:, 0])
    np.testing.assert_array_equal(cut.rows.target, -picked)
    assert cut.rows.texts[0].to_pylist() == [f"t{n % 7:.0f}" for n in picked]


def test_samples_of_parts_join_into_a_uniform_one():
    X = np.arange(100_000.0)[:, None]
    encoder = loclin.LinearRegressor().fit(X[:9], X[:9, 0]).model_.encoder
    whole = RowSample(encoder)
    for rows in np.split(X, [10, 500, *range(50_000, 100_000, 5000)]):
        part = RowSample(encoder)
        part.add(*as_source(rows).blocks())
        whole.include(part)
    picked = whole.rows.numbers[:, 0]
    assert len(set(picked)) == 3000
    assert kstest(picked / len(X), "uniform").pvalue > 0.01
    assert len(set(picked[picked >= 50_000] % 5000)) > 1000  # not the same places in each part
