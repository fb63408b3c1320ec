import numpy as np
import polars as pl
import pytest

from loclin import LinearRegressor
from loclin.errors import DataError
from loclin.io.memory.in_memory import as_source


def test_a_lazy_frame_gives_the_model_of_its_rows(monkeypatch):
    monkeypatch.setattr("loclin.io.memory.polars_lazy._BLOCK_ROWS", 100)
    x = np.random.default_rng(0).normal(size=450)
    frame, y = pl.DataFrame({"x": x, "city": ["Oslo", "Lima"] * 225}), 2 * x + np.arange(450) % 2
    assert max(map(len, as_source(frame.lazy(), y).blocks())) == 100
    lazy, eager = LinearRegressor().fit(frame.lazy(), y), LinearRegressor().fit(frame, y)
    turned = frame.lazy().select("city", "x")
    np.testing.assert_allclose(lazy.predict(turned), eager.predict(frame), atol=1e-4)
    assert lazy.score(turned, y) > 0.99
    for wrong in (y[1:], np.tile(y, 2)):
        with pytest.raises(DataError, match="X has 450 rows, but y has"):
            LinearRegressor().fit(frame.lazy(), wrong)
