import numpy as np
import pytest
from scipy.sparse import csr_array

from loclin.kernels.records import Rows
from loclin.rows.keyed import Cells, narrowed
from loclin.rows.ragged import take_ragged
from loclin.training.local.space import _first_sparse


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


@pytest.mark.parametrize("count", [0, 7, 20])
def test_keeping_the_first_features_slices_the_matrix(count):
    rng = np.random.default_rng(0)
    cells = (rng.normal(size=(30, 20)) * (rng.random((30, 20)) < 0.3)).astype(np.float32)
    matrix = csr_array(cells)
    rows = Rows(cells[:, :0].copy(), matrix.indptr.astype(np.int64), matrix.indices, matrix.data)
    _, indptr, indices, values = _first_sparse(rows.slice(4, 30), count)
    first, expected = indptr[0], matrix[4:, :count]
    np.testing.assert_array_equal(indptr - first, expected.indptr)
    np.testing.assert_array_equal(indices[first : indptr[-1]], expected.indices)
    np.testing.assert_array_equal(values[first : indptr[-1]], expected.data)
