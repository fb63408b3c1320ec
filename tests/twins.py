"""The model's formula in plain NumPy, and random rows to try it on."""

import numpy as np
from scipy.sparse import csr_array, random_array
from scipy.special import softmax

from loclin.kernels.records import Rows
from loclin.model.model import term_of
from loclin.model.terms.trees.term import ObliviousTrees


def random_rows(rng, n_rows, n_dense, n_sparse):
    sparse = random_array((n_rows, n_sparse), density=0.5, format="csr", rng=rng, dtype=np.float32)
    dense = rng.standard_normal((n_rows, n_dense), np.float32)
    return Rows(dense, sparse.indptr.astype(np.int64), sparse.indices.astype(np.int32), sparse.data)


def matrix_of(rows, n_sparse):
    cells, shape = slice(rows.indptr[0], rows.indptr[-1]), (len(rows.dense), n_sparse)
    sparse = csr_array((rows.values[cells], rows.indices[cells], rows.indptr - cells.start), shape)
    return np.hstack([rows.dense, sparse.toarray()]).astype(float)


def local_scores(x, projection, anchors, metric, weights, biases, k):
    offsets = (x[:, : len(projection)] @ projection)[:, None] - anchors
    distances = np.square(offsets).sum(axis=2)
    is_near = distances <= np.sort(distances)[:, k - 1 : k]
    codes = softmax(np.where(is_near, -(metric * offsets**2).sum(axis=2), -np.inf), axis=1)
    return np.einsum("ia,iac->ic", codes, np.einsum("iaj,acj->iac", offsets, weights) + biases)


def learned_arrays(model):
    return [array for term in model.terms for array in term.arrays.values()]


def have_same_weights(first, second):
    pairs = zip(learned_arrays(first), learned_arrays(second), strict=True)
    return all(np.array_equal(*pair) for pair in pairs)


def trees_of(model):
    return term_of(model.terms, ObliviousTrees)
