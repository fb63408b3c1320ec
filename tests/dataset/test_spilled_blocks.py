import shutil

import numpy as np
import pytest

from loclin.dataset import survey
from loclin.dataset.dataset import prepare
from loclin.io.memory.in_memory import as_source
from loclin.settings import Resources, Settings
from tests.estimators.test_free_text import reviews


@pytest.mark.parametrize("has_numbers", [False, True])
@pytest.mark.parametrize("has_room", [False, True])
def test_blocks_of_text_come_back_from_disk_the_same(has_numbers, has_room, monkeypatch):
    monkeypatch.setattr(survey, "_BLOCK_ROWS", 200)
    X, y = reviews(800)
    X = X.assign(number=y) if has_numbers else X[["review"]]
    source = as_source(X, y, None, np.arange(800) % 50)
    with prepare(source, Settings(), Resources(1)) as dataset:
        expected = list(dataset.blocks)
        dataset.store.spill(1)
        spilled, usage = dataset.store.spilled_bytes, shutil.disk_usage(dataset.store.folder)
        if not has_room:
            monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
        sizes = []
        for _ in range(3):
            dataset.budget.clear()
            np.testing.assert_equal(list(dataset.blocks), expected)
            sizes.append(dataset.store.spilled_bytes)
        assert len(expected) == 4
        assert sizes == sizes[:1] * 3
        assert (sizes[0] > spilled) == has_room
