import numpy as np
import pytest

from loclin.rows.keyed import Cells, narrowed
from loclin.rows.ragged import take_ragged


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_taking_rows_equals_slicing_them_one_by_one(dtype):
    rng = np.random.default_rng(0)
    indptr = np.cumsum([0, *rng.choice([0, 1, 7, 16, 17, 90], 200)])
    cells = rng.integers(200, size=indptr[-1]).astype(dtype)
    rows = np.append(rng.integers(200, size=300), 199)
    ends, taken, _ = take_ragged((indptr, cells, cells), rows)
    expected = [cells[indptr[row] : indptr[row + 1]] for row in rows]
    assert np.array_equal(taken, np.concatenate(expected))
    assert list(np.diff(ends)) == list(map(len, expected))


@pytest.mark.parametrize(
    ("last", "size"),
    [(-32767, 2), (32768, 4), (0.5, 4), (np.nan, 4), (0.1, 8), (2**24 + 1, 8), (1e300, 8)],
)
def test_narrowing_loses_nothing(last, size):
    numbers = np.append(np.arange(999.0), last).reshape(-1, 2)
    narrow = narrowed(Cells(None, numbers, None)).numbers
    assert narrow.itemsize == size
    np.testing.assert_array_equal(narrow, numbers)
